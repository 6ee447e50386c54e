//! Host datatypes that we create and must free.

use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use stridepack_stack::with_room_for;

use crate::arguments::{Code, Handle, SUCCESS, address_of};
use crate::host::Host;
use crate::sync::lock;

/// A host datatype that we have created, and that is freed some time after this is dropped.
pub struct OwnedType {
    pub handle: Handle,
    /// How deeply it is nested. Hosts create, commit and free types recursively, so for a deep type those calls run on
    /// the spare stack.
    pub levels: usize,
}

/// The handles and levels of dropped types. They are freed later, because a drop may happen inside the host's progress
/// engine, where MPI must not be called.
static UNUSED: Mutex<Vec<(Handle, usize)>> = Mutex::new(Vec::new());
/// A direct-mapped cache of [`OwnedType::gapped`] types, by their length.
static GAPPED: Mutex<[Option<GappedEntry>; 251]> = Mutex::new([const { None }; 251]);

type GappedEntry = (usize, Arc<OwnedType>);

impl OwnedType {
    pub fn create(levels: usize, constructor: impl FnOnce(&mut Handle) -> Code) -> Option<Self> {
        let mut new = Handle::default();
        (with_room_for(levels, || constructor(&mut new)) == SUCCESS).then(|| Self { handle: new, levels })
    }

    /// A struct of `blocks`, each a length, a displacement and a type. `inner_levels` is the deepest nesting among
    /// those types.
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

    /// A committed copy of a type of the program's, which stays valid if the program frees the original.
    pub fn copy_of(host: &Host, datatype: Handle, inner_levels: usize) -> Option<Self> {
        // `MPI_Type_dup` would run the program's attribute callbacks.
        Self::repeat(host, 1, datatype, inner_levels)
    }

    /// A committed contiguous type of `count` items.
    pub fn repeat(host: &Host, count: usize, datatype: Handle, inner_levels: usize) -> Option<Self> {
        let count = count.try_into().ok()?;
        Self::create(inner_levels + 1, |new| (host.mpi.type_contiguous)(count, datatype, new))?.commit(host)
    }

    pub fn commit(mut self, host: &Host) -> Option<Self> {
        Self::free_unused(host);
        (with_room_for(self.levels, || (host.mpi.type_commit)(&mut self.handle)) == SUCCESS).then_some(self)
    }

    /// A type of `len` bytes of `MPI_PACKED`, with a one-byte gap before the last. `len` is at least two.
    pub fn gapped(host: &Host, len: usize) -> Option<Arc<Self>> {
        let place = {
            let cache = lock(&GAPPED);
            let place = len % cache.len();
            match &cache[place] {
                Some((cached, gapped)) if *cached == len => return Some(gapped.clone()),
                _ => place,
            }
        };
        let blocks = [(c_int::try_from(len - 1).ok()?, 0, host.packed), (1, len as i64, host.packed)];
        let gapped = Arc::new(Self::structure(host, &blocks, 0)?.commit(host)?);
        lock(&GAPPED)[place] = Some((len, gapped.clone()));
        Some(gapped)
    }

    pub fn free_all(host: &Host) {
        lock(&GAPPED).fill(None);
        Self::free_unused(host);
    }

    fn free_unused(host: &Host) {
        let unused = std::mem::take(&mut *lock(&UNUSED));
        for (mut handle, levels) in unused {
            with_room_for(levels, || (host.mpi.type_free)(&mut handle));
        }
    }
}

impl Drop for OwnedType {
    fn drop(&mut self) {
        lock(&UNUSED).push((self.handle, self.levels));
    }
}
