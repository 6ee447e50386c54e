//! Host datatypes of our own making.

use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use stridepack_stack::with_room_for;

use crate::arguments::{Code, Handle, SUCCESS, address_of};
use crate::host::Host;
use crate::sync::lock;

/// A host datatype that we have created, and that is freed some time after this is dropped.
pub struct Owned {
    pub handle: Handle,
    /// How deeply it is nested. Hosts create, commit and free types recursively, so for a deep type those calls run on
    /// the spare stack.
    pub levels: usize,
}

/// One may be dropped inside the host's progress engine, where MPI must not be called, so it is freed later.
static UNUSED: Mutex<Vec<(Handle, usize)>> = Mutex::new(Vec::new());
/// The latest [`Owned::split`] types, by their length.
static SPLITS: Mutex<[Option<Split>; 251]> = Mutex::new([const { None }; 251]);

type Split = (usize, Arc<Owned>);

impl Owned {
    pub fn create(levels: usize, constructor: impl FnOnce(&mut Handle) -> Code) -> Option<Self> {
        let mut new = Handle::default();
        (with_room_for(levels, || constructor(&mut new)) == SUCCESS).then(|| Self { handle: new, levels })
    }

    /// Of blocks, each a length, a displacement and a type.
    pub fn structure(host: &Host, blocks: &[(c_int, i64, Handle)], inner_levels: usize) -> Option<Self> {
        let (mut lengths, mut offsets): (Vec<_>, Vec<_>) =
            blocks.iter().map(|block| (block.0, block.1)).unzip();
        let mut types = host.list_of(blocks.iter().map(|block| block.2));
        let (count, lengths, offsets) =
            (blocks.len().try_into().ok()?, address_of(&mut lengths[..]), address_of(&mut offsets[..]));
        // SAFETY: each list has `count` entries.
        Self::create(inner_levels + 1, |new| unsafe {
            (host.mpi.type_struct)(count, lengths, offsets, types.numbers().start, new)
        })
    }

    /// The same layout as a type of the program's, which may then be freed.
    pub fn copy_of(host: &Host, datatype: Handle, inner_levels: usize) -> Option<Self> {
        // `MPI_Type_dup` would run the program's attribute callbacks.
        Self::repeat(host, 1, datatype, inner_levels)
    }

    /// `count` of a type, end to end, and committed.
    pub fn repeat(host: &Host, count: usize, datatype: Handle, inner_levels: usize) -> Option<Self> {
        let count = count.try_into().ok()?;
        Self::create(inner_levels + 1, |new| (host.mpi.type_contiguous)(count, datatype, new))?.commit(host)
    }

    pub fn commit(mut self, host: &Host) -> Option<Self> {
        Self::free_unused(host);
        (with_room_for(self.levels, || (host.mpi.type_commit)(&mut self.handle)) == SUCCESS).then_some(self)
    }

    /// `len` packed bytes, two or more, with a gap of one before the last.
    pub fn split(host: &Host, len: usize) -> Option<Arc<Self>> {
        let place = {
            let splits = lock(&SPLITS);
            let place = len % splits.len();
            match &splits[place] {
                Some((cached, split)) if *cached == len => return Some(split.clone()),
                _ => place,
            }
        };
        let blocks = [(c_int::try_from(len - 1).ok()?, 0, host.packed), (1, len as i64, host.packed)];
        let split = Arc::new(Self::structure(host, &blocks, 0)?.commit(host)?);
        lock(&SPLITS)[place] = Some((len, split.clone()));
        Some(split)
    }

    pub fn free_all(host: &Host) {
        lock(&SPLITS).fill(None);
        Self::free_unused(host);
    }

    fn free_unused(host: &Host) {
        let unused = std::mem::take(&mut *lock(&UNUSED));
        for (mut handle, levels) in unused {
            with_room_for(levels, || (host.mpi.type_free)(&mut handle));
        }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        lock(&UNUSED).push((self.handle, self.levels));
    }
}
