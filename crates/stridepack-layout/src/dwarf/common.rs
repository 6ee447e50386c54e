//! The small types that all parts of the DWARF reader use.

pub type Slice<'a> = gimli::EndianSlice<'a, gimli::RunTimeEndian>;
pub type ReadResult<T> = Result<T, crate::error::FormatError>;

/// The location of an entry: its unit's number, and its offset in that unit.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct EntryRef {
    pub unit: usize,
    pub offset: usize,
}
