//! The constant handles of the predefined types, and the lookup from a handle to its type.

use super::predefined::{HANDLES, Predefined};

/// Every handle lies in `FIRST..FIRST + SPAN`.
const FIRST: usize = 512;
const SPAN: usize = 528;

static BY_HANDLE: [Option<Predefined>; SPAN] = {
    let (mut table, mut i) = ([None; SPAN], 0);
    while i < HANDLES.len() {
        assert!(table[HANDLES[i] as usize - FIRST].is_none(), "two types have one handle");
        table[HANDLES[i] as usize - FIRST] = Some(Predefined::ALL[i]);
        i += 1;
    }
    table
};

impl Predefined {
    /// Its handle in MPI's standard ABI. A type that the ABI lacks has one from 1024 up; all are below 4096.
    #[inline]
    pub const fn handle(self) -> usize {
        HANDLES[self as usize] as usize
    }

    /// The type with a [`handle`](Self::handle), by one look in a table made at compile time.
    #[inline]
    pub fn from_handle(handle: usize) -> Option<Self> {
        *BY_HANDLE.get(handle.wrapping_sub(FIRST))?
    }
}
