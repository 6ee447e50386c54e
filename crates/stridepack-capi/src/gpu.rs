//! Moving data on a GPU.

use std::ffi::{c_int, c_void};

use engine::Committed;
use engine::gpu::{Region, Source, Stream, Target};

use crate::allocation::try_map;
use crate::arguments::array;
use crate::handle::spk_type;
use crate::status::{Outcome, guard};
use crate::transfer::operation;

/// One pack or unpack of a batch.
#[repr(C)]
pub struct spk_gpu_region {
    /// The type of the items.
    pub r#type: *const spk_type,
    /// The number of items.
    pub count: usize,
    /// The origin of the items.
    pub base: *mut c_void,
    /// The packed buffer.
    pub packed: *mut c_void,
    /// The size of the packed buffer in bytes.
    pub packed_len: usize,
}

/// Commits the type and, in checked mode, checks the items' bounds.
unsafe fn checked<'a>(handle: *const spk_type, count: usize, base: *const c_void) -> Outcome<&'a Committed> {
    // SAFETY: the caller passes a valid handle.
    let committed = unsafe { spk_type::committed(handle) }?;
    committed.check(count, base).map(|()| &committed.inner)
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

    /// Describes the transfer to the engine. Every GPU pack, unpack and accumulate goes through here.
    unsafe fn region<'a>(&self, direction: Direction) -> Outcome<Region<'a>> {
        // SAFETY: the caller passes a valid handle.
        let committed = unsafe { checked(self.r#type, self.count, self.base) }?;
        let (base, packed, len) = (self.base.cast(), self.packed.cast(), self.packed_len);
        Ok(match direction {
            Direction::Pack => Region::pack(
                committed,
                self.count,
                Source::from_raw(base),
                Target::from_raw_parts(packed, len),
            ),
            Direction::Unpack(op) => Region::accumulate(
                committed,
                operation(op)?,
                self.count,
                Source::from_raw_parts(packed, len),
                Target::from_raw(base),
            ),
        })
    }

    unsafe fn run(self, direction: Direction, offset: Option<usize>, stream: *mut c_void) -> c_int {
        // SAFETY: the caller vouches for the type, the stream and the memory.
        guard(|| unsafe {
            let region = self.region(direction)?;
            Ok(Stream::from_raw(stream).run(offset.map_or(region, |offset| region.range_from(offset)))?)
        })
    }
}

/// Which way a region's data moves.
#[derive(Clone, Copy)]
enum Direction {
    Pack,
    /// With an operation such as `SPK_SUM`.
    Unpack(c_int),
}

const UNPACK: Direction = Direction::Unpack(crate::transfer::SPK_REPLACE);

unsafe fn run_batch(
    regions: *const spk_gpu_region,
    count: usize,
    direction: Direction,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the caller vouches for the list, and for all that it names.
    guard(|| unsafe {
        let regions =
            try_map(array(regions, count, "regions")?, "regions", |region| region.region(direction))?;
        Ok(Stream::from_raw(stream).run_batch(&regions)?)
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
    // SAFETY: the caller vouches for the types, the memory and the stream.
    unsafe { spk_gpu_region::new(r#type, count, base, packed, packed_len).run(Direction::Pack, None, stream) }
}

/// As `spk_unpack`, queued on a GPU stream like `spk_gpu_pack`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_unpack(
    r#type: *const spk_type,
    count: usize,
    packed: *const c_void,
    packed_len: usize,
    base: *mut c_void,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the caller vouches for the types, the memory and the stream.
    unsafe { spk_gpu_region::new(r#type, count, base, packed, packed_len).run(UNPACK, None, stream) }
}

/// As `spk_pack_range`, queued on a GPU stream like `spk_gpu_pack`.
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
    // SAFETY: the caller vouches for the types, the memory and the stream.
    unsafe {
        spk_gpu_region::new(r#type, count, base, packed, len).run(Direction::Pack, Some(offset), stream)
    }
}

/// As `spk_unpack_range`, queued on a GPU stream like `spk_gpu_pack`.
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
    // SAFETY: the caller vouches for the types, the memory and the stream.
    unsafe { spk_gpu_region::new(r#type, count, base, packed, len).run(UNPACK, Some(offset), stream) }
}

/// As `spk_accumulate`, queued on a GPU stream like `spk_gpu_pack`. `op` is `SPK_SUM`, `SPK_REPLACE` or `SPK_NO_OP`.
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
    // SAFETY: the caller vouches for the types, the memory and the stream.
    unsafe {
        spk_gpu_region::new(r#type, count, base, packed, packed_len).run(Direction::Unpack(op), None, stream)
    }
}

/// As `spk_copy`, queued on a GPU stream like `spk_gpu_pack`.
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
    // SAFETY: the caller vouches for the types, the memory and the stream.
    guard(|| unsafe {
        let (from_type, to_type) = (checked(from_type, from_count, from)?, checked(to_type, to_count, to)?);
        let (from, to) = (Source::from_raw(from.cast()), Target::from_raw(to.cast()));
        Ok(Stream::from_raw(stream).copy(from_type, from_count, from, to_type, to_count, to)?)
    })
}

/// Packs several regions, such as the 26 of a halo, in one launch. No region may write a byte that another reads or
/// writes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_pack_batch(
    regions: *const spk_gpu_region,
    count: usize,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the caller vouches for the types, the memory and the stream.
    unsafe { run_batch(regions, count, Direction::Pack, stream) }
}

/// As `spk_gpu_pack_batch`, but unpacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_unpack_batch(
    regions: *const spk_gpu_region,
    count: usize,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the caller vouches for the types, the memory and the stream.
    unsafe { run_batch(regions, count, UNPACK, stream) }
}
