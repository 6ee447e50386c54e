//! Reads types from DWARF: finds the debug sections, indexes their units, and parses only the entries that are needed.

mod arrays;
mod catalog;
mod entry;
mod files;
mod members;
mod methods;
mod names;
mod origins;
mod pointees;
mod reader;
mod scalars;
mod sections;
mod types;
mod unit;
mod units;

pub use self::catalog::{Knowledge, PROBE, TypeFilter};
pub use self::files::Binary;

type Slice<'a> = gimli::EndianSlice<'a, gimli::RunTimeEndian>;
type ReadResult<T> = Result<T, crate::error::FormatError>;

/// The location of an entry: its unit's number, and its offset in that unit.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct EntryRef {
    unit: usize,
    offset: usize,
}
