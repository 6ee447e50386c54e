//! What we ask the host about an open file.

use std::ffi::CStr;

use super::abi::LONGEST_REPRESENTATION;
use super::functions::FileFunctions;
use super::instance::{Host, ask};
use super::status::StatusStorage;
use crate::arguments::{Code, Handle, address_of};

/// A file as its current view shows it. Offsets count etypes, the view's unit.
pub struct View {
    host: &'static Host,
    files: &'static FileFunctions,
    file: Handle,
    etype_size: i64,
    /// Whether an etype has no gaps.
    etype_is_dense: bool,
    /// Whether the file holds the bytes as memory does.
    pub is_native: bool,
}

impl View {
    /// An error means that the host has rejected the file, and has called the error handler.
    pub fn of(host: &'static Host, files: &'static FileFunctions, file: Handle) -> Result<Self, Code> {
        let (mut etype, mut filetype) = (Handle::default(), Handle::default());
        let mut name = [0u8; LONGEST_REPRESENTATION + 1];
        // SAFETY: no representation's name is longer.
        ask(|start| unsafe { (files.view)(file, start, &mut etype, &mut filetype, address_of(&mut name)) })?;
        let (mut etype_size, mut span) = (0, 0);
        (host.mpi.type_size)(etype, &mut etype_size);
        (host.mpi.type_true_extent)(etype, &mut 0, &mut span);
        host.release(etype);
        host.release(filetype);
        let is_native = CStr::from_bytes_until_nul(&name).is_ok_and(|name| name == c"native");
        Ok(Self { host, files, file, etype_size, etype_is_dense: etype_size == span, is_native })
    }

    /// The individual file pointer.
    pub fn position(&self) -> Result<i64, Code> {
        ask(|offset| (self.files.position)(self.file, offset))
    }

    /// How many of the `len` bytes from `offset` on lie before the end of the file. If that cannot be determined, all
    /// of them.
    pub fn bytes_before_end(&self, offset: i64, len: usize) -> usize {
        let measure = || {
            let etypes = (len as i64).checked_div(self.etype_size).filter(|&etypes| etypes > 0)?;
            let place = |i: i64| ask(|byte| (self.files.byte_offset)(self.file, offset + i, byte)).ok();
            let size = || ask(|size| (self.files.size)(self.file, size)).ok();
            let last = place(etypes - 1)?;
            if last + self.etype_size <= size()? {
                return None;
            }
            self.refresh_size(offset + etypes - 1);
            bytes_before(size()?, etypes, (self.etype_size, self.etype_is_dense), place)
        };
        measure().map_or(len, |bytes| bytes as usize)
    }

    /// Refreshes the file's size. An NFS client may have a stale one, even though other ranks have read newer data on
    /// this rank's behalf. A read by this rank takes a lock, which makes the client fetch the size again.
    fn refresh_size(&self, offset: i64) {
        let (mut etype, mut status) = (vec![0u8; self.etype_size as usize], StatusStorage::default());
        let (len, bytes, status) = (etype.len() as i32, address_of(&mut etype[..]), address_of(&mut status));
        // SAFETY: the buffer and the status are our own, and are as long as the host is told.
        unsafe { (self.files.read_at)(self.file, offset, bytes, len, self.host.packed, status) };
    }
}

/// How many bytes of `etypes` etypes lie before the file offset `end`. `place` gives their offsets, which ascend. An
/// etype with gaps counts in full if it starts before `end`.
fn bytes_before(
    end: i64,
    etypes: i64,
    (size, is_dense): (i64, bool),
    place: impl Fn(i64) -> Option<i64>,
) -> Option<i64> {
    let (mut begun, mut beyond) = (0, etypes);
    while begun < beyond {
        let middle = begun.midpoint(beyond);
        if place(middle)? < end { begun = middle + 1 } else { beyond = middle }
    }
    let missing = if begun > 0 && is_dense { (place(begun - 1)? + size - end).max(0) } else { 0 };
    Some(begun * size - missing)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_before_the_end_are_those_of_the_view() {
        // Ten 8-byte etypes, one in every 24 bytes from byte 100 on.
        let before = |end, is_dense| bytes_before(end, 10, (8, is_dense), |i| Some(100 + 24 * i)).unwrap();
        for (end, bytes) in [(0, 0), (100, 0), (103, 3), (108, 8), (124, 8), (129, 13), (323, 79), (999, 80)]
        {
            assert_eq!(before(end, true), bytes, "at {end}");
        }
        assert_eq!(before(129, false), 16);
    }
}
