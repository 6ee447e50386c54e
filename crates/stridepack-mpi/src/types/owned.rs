//! Host datatypes of our own making.

use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use crate::arguments::{Code, Handle, SUCCESS, address_of};
use crate::host::Host;
use crate::sync::lock;

pub struct Owned(pub Handle);

/// One may be dropped inside the host's progress engine, where MPI must not be called, so it is freed later.
static UNUSED: Mutex<Vec<Handle>> = Mutex::new(Vec::new());
/// The latest [`Owned::split`] types, by their length.
static SPLITS: Mutex<[Option<Split>; 251]> = Mutex::new([const { None }; 251]);

type Split = (usize, Arc<Owned>);

impl Owned {
    pub fn create(constructor: impl FnOnce(&mut Handle) -> Code) -> Option<Self> {
        let mut new = Handle::default();
        (constructor(&mut new) == SUCCESS).then(|| Self(new))
    }

    /// Of blocks, each a length, a displacement and a type.
    pub fn structure(host: &Host, blocks: &[(c_int, i64, Handle)]) -> Option<Self> {
        let (mut lengths, mut offsets): (Vec<_>, Vec<_>) =
            blocks.iter().map(|block| (block.0, block.1)).unzip();
        let mut types = host.list_of(blocks.iter().map(|block| block.2));
        let (count, lengths, offsets) =
            (blocks.len().try_into().ok()?, address_of(&mut lengths[..]), address_of(&mut offsets[..]));
        // SAFETY: each list has `count` entries.
        Self::create(|new| unsafe {
            (host.mpi.type_struct)(count, lengths, offsets, types.numbers().start, new)
        })
    }

    /// The same layout as a type of the program's, which may then be freed.
    pub fn copy_of(host: &Host, datatype: Handle) -> Option<Self> {
        // `MPI_Type_dup` would run the program's attribute callbacks.
        Self::repeat(host, 1, datatype)
    }

    /// `count` of a type, end to end, and committed.
    pub fn repeat(host: &Host, count: usize, datatype: Handle) -> Option<Self> {
        let count = count.try_into().ok()?;
        Self::create(|new| (host.mpi.type_contiguous)(count, datatype, new))?.commit(host)
    }

    pub fn commit(mut self, host: &Host) -> Option<Self> {
        Self::free_unused(host);
        ((host.mpi.type_commit)(&mut self.0) == SUCCESS).then_some(self)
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
        let split = Arc::new(Self::structure(host, &blocks)?.commit(host)?);
        lock(&SPLITS)[place] = Some((len, split.clone()));
        Some(split)
    }

    pub fn free_all(host: &Host) {
        lock(&SPLITS).fill(None);
        Self::free_unused(host);
    }

    fn free_unused(host: &Host) {
        let unused = std::mem::take(&mut *lock(&UNUSED));
        for mut handle in unused {
            (host.mpi.type_free)(&mut handle);
        }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        lock(&UNUSED).push(self.0);
    }
}
