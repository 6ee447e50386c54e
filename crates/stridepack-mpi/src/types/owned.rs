//! Host datatypes that we create and must free.

use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use stridepack::Committed;
use stridepack_host::{Code, Handle, Host, SUCCESS, address_of};
use stridepack_stack::with_room_for;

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
/// A direct-mapped cache of [`OwnedType::guarded_bytes`], by their length.
static GUARDED_BYTES: Mutex<[Option<BytesEntry>; 251]> = Mutex::new([const { None }; 251]);

type BytesEntry = (usize, Arc<OwnedType>);

/// How a type with no gaps is kept from being overrun: see `Quirks::overruns_receives`.
///
/// Open MPI truncates a message properly unless it has flagged the receiving type as contiguous. `opal_datatype_add` sets
/// those flags from how a type was built, so a roundabout construction clears them and moves no byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    None,
    /// It holds for any count, and costs the host about 25 ns for each item.
    EachItem,
    /// It costs nothing, but holds only for a count above one.
    SeveralItems,
}

impl OwnedType {
    pub fn create(levels: usize, constructor: impl FnOnce(&mut Handle) -> Code) -> Option<Self> {
        let mut new = Handle::default();
        (with_room_for(levels, || constructor(&mut new)) == SUCCESS).then(|| Self { handle: new, levels })
    }

    /// Takes over a type that the host has handed out, of unknown depth.
    pub fn adopt(host: &Host, handle: Handle) -> Self {
        Self::free_unused(host);
        Self { handle, levels: usize::MAX }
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
            (host.mpi.type_struct)(count, lengths, offsets, types.address(), new)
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

    pub fn resized(&self, host: &Host, extent: i64) -> Option<Self> {
        Self::create(self.levels + 1, |new| (host.mpi.type_resized)(self.handle, 0, extent, new))
    }

    /// This type, which is committed and has no gaps, built again with a guard.
    pub fn guarded(self, host: &Host, guard: Guard) -> Option<Self> {
        const SHIFT: i64 = 64;
        let (size, levels) = (host.size_of(self.handle), self.levels);
        let guarded = match guard {
            Guard::None => return Some(self),
            // A first member whose own data does not start at zero is taken to leave a gap.
            Guard::EachItem => {
                let shifted = Self::structure(host, &[(1, SHIFT, self.handle)], levels)?;
                Self::structure(host, &[(1, -SHIFT, shifted.handle)], levels + 1)?.resized(host, size)?
            }
            // An empty member changes the extent, but not the flag which says that the extent is not the size.
            Guard::SeveralItems => {
                let nothing = Self::create(1, |new| (host.mpi.type_contiguous)(0, host.packed, new))?;
                let (items, bounds) = (self.resized(host, 0)?, nothing.resized(host, size)?);
                Self::structure(host, &[(1, 0, items.handle), (1, 0, bounds.handle)], levels + 1)?
            }
        };
        guarded.commit(host)
    }

    /// One guarded item of `len` bytes of `MPI_PACKED`.
    pub fn guarded_bytes(host: &Host, len: usize) -> Option<Arc<Self>> {
        let place = {
            let cache = lock(&GUARDED_BYTES);
            let place = len % cache.len();
            match &cache[place] {
                Some((cached, bytes)) if *cached == len => return Some(bytes.clone()),
                _ => place,
            }
        };
        let bytes = Arc::new(Self::repeat(host, len, host.packed, 0)?.guarded(host, Guard::EachItem)?);
        lock(&GUARDED_BYTES)[place] = Some((len, bytes.clone()));
        Some(bytes)
    }

    /// A committed type of plain bytes, at the same places and in the same order as an item of `layout`.
    pub fn bytes_like(host: &Host, layout: &Committed) -> Option<Self> {
        let segments =
            layout.segments(1, 0).ok()?.map(|segment| (segment.len as c_int, segment.displacement));
        let (mut lengths, mut offsets): (Vec<_>, Vec<_>) = segments.unzip();
        let (count, lengths, offsets) =
            (lengths.len().try_into().ok()?, address_of(&mut lengths[..]), address_of(&mut offsets[..]));
        // SAFETY: each list has `count` entries.
        let item = Self::create(1, |new| unsafe {
            (host.mpi.type_hindexed)(count, lengths, offsets, host.packed, new)
        })?;
        item.resized(host, layout.datatype().extent())?.commit(host)
    }

    pub fn free_all(host: &Host) {
        lock(&GUARDED_BYTES).fill(None);
        Self::free_unused(host);
    }

    pub(super) fn free_unused(host: &Host) {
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
