//! Moving data on a GPU.

use std::ffi::{c_int, c_void};

use engine::Committed;
use engine::gpu::{Region, Source, Stream, Target};

use crate::arguments::array;
use crate::handle::spk_type;
use crate::status::{Outcome, guard};
use crate::transfer::operation;

/// One pack or unpack of a batch.
#[repr(C)]
pub struct spk_gpu_region {
    /// The type of the items.
    pub r#type: *const spk_type,
    /// How many there are.
    pub count: usize,
    /// Their origin.
    pub base: *mut c_void,
    /// Their packed bytes.
    pub packed: *mut c_void,
    /// The room there.
    pub packed_len: usize,
}

/// The committed type, for items that checked mode has passed.
unsafe fn checked<'a>(handle: *const spk_type, count: usize, base: *const c_void) -> Outcome<&'a Committed> {
    // SAFETY: the caller passes a valid handle.
    let ready = unsafe { spk_type::ready(handle) }?;
    ready.check(count, base).map(|()| &ready.committed)
}

impl spk_gpu_region {
    fn new(
        r#type: *const spk_type,
        count: usize,
        base: *const c_void,
        packed: *const c_void,
        packed_len: usize,
    ) -> Self {
        Self { r#type, count, base: base.cast_mut(), packed: packed.cast_mut(), packed_len }
    }

    /// A pack, or with an operation an unpack.
    unsafe fn region<'a>(&self, op: Option<c_int>) -> Outcome<Region<'a>> {
        // SAFETY: the caller passes a valid handle.
        let committed = unsafe { checked(self.r#type, self.count, self.base) }?;
        let (base, packed, len) = (self.base.cast(), self.packed.cast(), self.packed_len);
        Ok(match op.map(operation).transpose()? {
            None => Region::pack(
                committed,
                self.count,
                Source::from_raw(base),
                Target::from_raw_parts(packed, len),
            ),
            Some(op) => Region::accumulate(
                committed,
                op,
                self.count,
                Source::from_raw_parts(packed, len),
                Target::from_raw(base),
            ),
        })
    }

    unsafe fn run(self, op: Option<c_int>, offset: Option<usize>, stream: *mut c_void) -> c_int {
        // SAFETY: the caller vouches for the type, the stream and the memory.
        guard(|| unsafe {
            let region = self.region(op)?;
            Ok(Stream::from_raw(stream).run(offset.map_or(region, |offset| region.range_from(offset)))?)
        })
    }
}

const UNPACK: Option<c_int> = Some(crate::transfer::SPK_REPLACE);

unsafe fn run_batch(
    regions: *const spk_gpu_region,
    count: usize,
    op: Option<c_int>,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the caller vouches for the list, and for all that it names.
    guard(|| unsafe {
        let regions = array(regions, count, "regions")?.iter().map(|region| region.region(op));
        Ok(Stream::from_raw(stream).run_batch(&regions.collect::<Outcome<Vec<_>>>()?)?)
    })
}

/// As `spk_pack`, on an NVIDIA GPU, in one launch. It returns once that is queued on `stream`, a `cudaStream_t` or
/// `CUstream` that may be null. Both buffers are device, managed or pinned memory, and must be left alone until the
/// stream has run it. The type may be freed at once. The `spk_gpu_` functions have not run on a real GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_pack(
    r#type: *const spk_type,
    count: usize,
    base: *const c_void,
    packed: *mut c_void,
    packed_len: usize,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the caller's duty.
    unsafe { spk_gpu_region::new(r#type, count, base, packed, packed_len).run(None, None, stream) }
}

/// As `spk_unpack`, in the way of `spk_gpu_pack`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_unpack(
    r#type: *const spk_type,
    count: usize,
    packed: *const c_void,
    packed_len: usize,
    base: *mut c_void,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the caller's duty.
    unsafe { spk_gpu_region::new(r#type, count, base, packed, packed_len).run(UNPACK, None, stream) }
}

/// As `spk_pack_range`, in the way of `spk_gpu_pack`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_pack_range(
    r#type: *const spk_type,
    count: usize,
    base: *const c_void,
    offset: usize,
    packed: *mut c_void,
    len: usize,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the caller's duty.
    unsafe { spk_gpu_region::new(r#type, count, base, packed, len).run(None, Some(offset), stream) }
}

/// As `spk_unpack_range`, in the way of `spk_gpu_pack`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_unpack_range(
    r#type: *const spk_type,
    count: usize,
    offset: usize,
    packed: *const c_void,
    len: usize,
    base: *mut c_void,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the caller's duty.
    unsafe { spk_gpu_region::new(r#type, count, base, packed, len).run(UNPACK, Some(offset), stream) }
}

/// As `spk_accumulate`, in the way of `spk_gpu_pack`, for `SPK_SUM`, `SPK_REPLACE` and `SPK_NO_OP`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_accumulate(
    op: c_int,
    r#type: *const spk_type,
    count: usize,
    packed: *const c_void,
    packed_len: usize,
    base: *mut c_void,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the caller's duty.
    unsafe { spk_gpu_region::new(r#type, count, base, packed, packed_len).run(Some(op), None, stream) }
}

/// As `spk_copy`, in the way of `spk_gpu_pack`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_copy(
    from_type: *const spk_type,
    from_count: usize,
    from: *const c_void,
    to_type: *const spk_type,
    to_count: usize,
    to: *mut c_void,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the caller's duty.
    guard(|| unsafe {
        let (from_type, to_type) = (checked(from_type, from_count, from)?, checked(to_type, to_count, to)?);
        let (from, to) = (Source::from_raw(from.cast()), Target::from_raw(to.cast()));
        Ok(Stream::from_raw(stream).copy(from_type, from_count, from, to_type, to_count, to)?)
    })
}

/// Packs several regions, such as the 26 of a halo, in one launch. No byte that one writes may be another's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_pack_batch(
    regions: *const spk_gpu_region,
    count: usize,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the caller's duty.
    unsafe { run_batch(regions, count, None, stream) }
}

/// As `spk_gpu_pack_batch`, but unpacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_unpack_batch(
    regions: *const spk_gpu_region,
    count: usize,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the caller's duty.
    unsafe { run_batch(regions, count, UNPACK, stream) }
}
