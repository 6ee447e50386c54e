//! From files to types: find the sections, index their units, and read only the entries that are wanted.

mod catalog;
mod entry;
mod files;
mod members;
mod names;
mod reader;
mod sections;
mod types;
mod unit;
mod units;

pub use self::catalog::{PROBE, Wanted};
pub use self::files::Binary;

type Slice<'a> = gimli::EndianSlice<'a, gimli::RunTimeEndian>;
type Read<T> = Result<T, crate::error::Fault>;

/// Where an entry is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct At {
    unit: usize,
    offset: usize,
}
