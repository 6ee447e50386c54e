//! What we ask the host about an open file.
//!
//! These are calls that the program did not make, so they are few. In particular, places in the file are worked out from
//! the view's own datatype, since Open MPI's `MPI_File_get_byte_offset` overflows at 2 GiB.

use std::ffi::CStr;

use stridepack::Committed;
use stridepack_host::abi::LONGEST_REPRESENTATION;
use stridepack_host::functions::FileFunctions;
use stridepack_host::{Code, Handle, Host, SUCCESS, StatusStorage, address_of, ask};

use crate::types::{Description, OwnedType};

/// A file as its current view shows it. Offsets count etypes, the view's unit.
pub struct FileView {
    host: &'static Host,
    files: &'static FileFunctions,
    file: Handle,
    displacement: i64,
    etype_size: i64,
    filetype: Handle,
    _held: Option<OwnedType>,
    /// Whether the file holds the bytes as memory does.
    pub is_native: bool,
}

impl FileView {
    /// An error means that the host has rejected the file, and has called the error handler.
    pub fn of(host: &'static Host, files: &'static FileFunctions, file: Handle) -> Result<Self, Code> {
        let (mut etype, mut filetype) = (Handle::default(), Handle::default());
        let mut name = [0u8; LONGEST_REPRESENTATION + 1];
        // SAFETY: no representation's name is longer.
        let displacement = ask(|start| unsafe {
            (files.view)(file, start, &mut etype, &mut filetype, address_of(&mut name))
        })?;
        let etype_size = host.size_of(etype);
        host.release(etype);
        let _held = host.is_derived(filetype).then(|| OwnedType::adopt(host, filetype));
        let is_native = CStr::from_bytes_until_nul(&name).is_ok_and(|name| name == c"native");
        Ok(Self { host, files, file, displacement, etype_size, filetype, _held, is_native })
    }

    /// The individual file pointer.
    pub fn position(&self) -> Result<i64, Code> {
        ask(|offset| (self.files.position)(self.file, offset))
    }

    /// How many of the `len` bytes from `offset` on lie before the end of the file. `None` if that cannot be determined.
    pub fn bytes_before_end(&self, offset: i64, len: usize) -> Option<usize> {
        let (mpi, tile_size) = (&self.host.mpi, self.host.size_of(self.filetype));
        let first = offset.checked_mul(self.etype_size).filter(|&first| first >= 0)?;
        let last_tile = first.checked_add(len as i64 - 1)?.checked_div(tile_size)?;
        let (mut extent, mut true_lb, mut true_extent) = (0, 0, 0);
        (mpi.type_extent)(self.filetype, &mut 0, &mut extent);
        (mpi.type_true_extent)(self.filetype, &mut true_lb, &mut true_extent);
        let end_of_view = || {
            let size = self.may_be_open().then(|| ask(|size| (self.files.size)(self.file, size)).ok())??;
            size.checked_sub(self.displacement)
        };
        let end = end_of_view()?;
        if last_tile.checked_mul(extent)?.checked_add(true_lb + true_extent)? <= end {
            return Some(len);
        }
        let tile = Description::of(self.host, self.filetype).decoded.ok()?.datatype.commit().ok()?;
        if bytes_before(&tile, first as usize, len, end)? == len {
            return Some(len);
        }
        self.refresh_size(offset.checked_add((len as i64 - 1) / self.etype_size.max(1))?);
        bytes_before(&tile, first as usize, len, end_of_view()?)
    }

    /// Under this hint of ROMIO's only some ranks open the file, and asking for its size would open it on this one.
    fn may_be_open(&self) -> bool {
        let (mut hints, mut value, mut is_set) = (Handle::default(), [0u8; 16], 0);
        if (self.files.hints)(self.file, &mut hints) != SUCCESS {
            return false;
        }
        let mut key = *b"romio_no_indep_rw\0";
        // SAFETY: the key is a C string, and the value has room for the length given and a NUL.
        unsafe {
            (self.files.hint)(
                hints,
                address_of(&mut key),
                value.len() as i32 - 1,
                address_of(&mut value),
                &mut is_set,
            )
        };
        (self.files.free_hints)(&mut hints);
        is_set == 0 || !value[..4].eq_ignore_ascii_case(b"true")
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

/// Of the `len` bytes from `first` on in a stream of `tile`s, how many have displacements below `end`. MPI requires a
/// view's displacements not to decrease.
fn bytes_before(tile: &Committed, first: usize, len: usize, end: i64) -> Option<usize> {
    let tiles = (first + len).div_ceil(tile.datatype().size() as usize);
    let (mut before, mut beyond) = (0, len);
    while before < beyond {
        let middle = before.midpoint(beyond);
        let displacement = tile.segments(tiles, first + middle).ok()?.next()?.displacement;
        if displacement < end { before = middle + 1 } else { beyond = middle }
    }
    Some(before)
}

#[cfg(test)]
mod tests {
    use stridepack::Datatype;

    use super::*;

    fn before(tile: &str, first: usize, len: usize, end: i64) -> usize {
        bytes_before(&Datatype::parse(tile).unwrap().commit().unwrap(), first, len, end).unwrap()
    }

    #[test]
    fn the_bytes_before_the_end_are_those_of_the_view() {
        for (end, bytes) in [(-9, 0), (0, 0), (3, 3), (8, 8), (24, 8), (29, 13), (223, 79), (999, 80)] {
            assert_eq!(before("resized(0, 24, float64)", 0, 80, end), bytes, "at {end}");
        }
        assert_eq!(before("resized(0, 24, float64)", 16, 80, 75), 11);
    }

    #[test]
    fn a_block_of_over_two_gibibytes_is_measured_exactly() {
        let second_half = "subarray([3072, 262144], [1536, 262144], [1536, 0], c, float64)";
        assert_eq!(before(second_half, 0, 1 << 21, 6 << 30), 1 << 21);
        assert_eq!(before(second_half, 5 << 29, 1 << 21, (11 << 29) + 77), 77);
    }
}
