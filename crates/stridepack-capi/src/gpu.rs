//! Moving data on a GPU.

use std::ffi::{c_int, c_void};

use engine::gpu::{IndexList, Region, Source, Stream, Target};
use engine::internal::{Action, Move, Side};
use engine::{Committed, Scaling};

use crate::allocation::try_map;
use crate::arguments::array;
use crate::handle::spk_type;
use crate::indexed::index_list;
use crate::status::{Outcome, guard};
use crate::transfer::{SPK_REPLACE, operation};
use crate::views::{scaling_of, spk_view, view_of};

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
        // SAFETY: the header requires live types, a valid stream, and buffers that are left alone until it has run.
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

const UNPACK: Direction = Direction::Unpack(SPK_REPLACE);

unsafe fn run_batch(
    regions: *const spk_gpu_region,
    count: usize,
    direction: Direction,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the header requires `count` regions, each with a live type and valid buffers, and a valid stream.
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
    // SAFETY: the header requires live types, a valid stream, and buffers that are left alone until it has run.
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
    // SAFETY: the header requires live types, a valid stream, and buffers that are left alone until it has run.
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
    // SAFETY: the header requires live types, a valid stream, and buffers that are left alone until it has run.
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
    // SAFETY: the header requires live types, a valid stream, and buffers that are left alone until it has run.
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
    // SAFETY: the header requires live types, a valid stream, and buffers that are left alone until it has run.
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
    // SAFETY: the header requires live types, a valid stream, and buffers that are left alone until it has run.
    guard(|| unsafe {
        let (from_type, to_type) = (checked(from_type, from_count, from)?, checked(to_type, to_count, to)?);
        let (from, to) = (Source::from_raw(from.cast()), Target::from_raw(to.cast()));
        Ok(Stream::from_raw(stream).copy(from_type, from_count, from, to_type, to_count, to)?)
    })
}

/// As `spk_cast`, queued on a GPU stream like `spk_gpu_pack`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_cast(
    from_type: *const spk_type,
    from_count: usize,
    from: *const c_void,
    to_type: *const spk_type,
    to_count: usize,
    to: *mut c_void,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the header requires live types, a valid stream, and buffers that are left alone until it has run.
    guard(|| unsafe {
        let (from_type, to_type) = (checked(from_type, from_count, from)?, checked(to_type, to_count, to)?);
        let (from, to) = (Source::from_raw(from.cast()), Target::from_raw(to.cast()));
        Ok(Stream::from_raw(stream).cast(from_type, from_count, from, to_type, to_count, to)?)
    })
}

/// # Safety
/// Both are valid views, and the stream is valid.
unsafe fn between_views(
    action: Action,
    scaling: Option<Scaling>,
    [from, to]: [*const spk_view; 2],
    stream: *mut c_void,
) -> Outcome {
    // SAFETY: a valid view's elements can be read and written.
    unsafe {
        let (from, to) = (view_of(from, "from")?, view_of(to, "to")?);
        Ok(Stream::from_raw(stream)
            .run_move(Move::new(Side::View(&from), action, Side::View(&to)), scaling)?)
    }
}

/// As `spk_view_copy`, queued on a GPU stream like `spk_gpu_pack`. The views' lengths and strides are on the host. Views
/// that share a byte are refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_view_copy(
    op: c_int,
    from: *const spk_view,
    to: *const spk_view,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the header requires two valid views and a valid stream.
    guard(|| unsafe { between_views(Action::Combine(operation(op)?), None, [from, to], stream) })
}

/// As `spk_view_cast`, queued like `spk_gpu_view_copy`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_view_cast(
    from: *const spk_view,
    to: *const spk_view,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the header requires two valid views and a valid stream.
    guard(|| unsafe { between_views(Action::Cast, None, [from, to], stream) })
}

/// As `spk_view_scale`, queued like `spk_gpu_view_copy`. The factors are on the host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_view_scale(
    alpha: *const f64,
    from: *const spk_view,
    conjugate: c_int,
    beta: *const f64,
    to: *const spk_view,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the header requires readable factors, two valid views and a valid stream.
    guard(|| unsafe {
        between_views(Action::Scale, Some(scaling_of(alpha, conjugate, beta)?), [from, to], stream)
    })
}

/// # Safety
/// The handle is live, and there are `len` such integers at `start`.
unsafe fn list_anywhere<'a>(
    index_type: *const spk_type,
    len: usize,
    start: *const c_void,
) -> Outcome<IndexList<'a>> {
    // SAFETY: only a list on the host is read.
    unsafe {
        Ok(match engine::gpu::device_of(start.cast()) {
            Some(_) => IndexList::like(index_list(index_type, 0, std::ptr::null())?, start.addr(), len),
            None => index_list(index_type, len, start)?.into(),
        })
    }
}

/// As `spk_pack_at`, queued on a GPU stream like `spk_gpu_pack`. Indices in host memory, pinned or not, are read before it
/// returns. For those in device or managed memory it waits for the stream, in order to check them. It cannot be captured in
/// a graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_pack_at(
    r#type: *const spk_type,
    count: usize,
    base: *const c_void,
    index_type: *const spk_type,
    index_count: usize,
    indices: *const c_void,
    packed: *mut c_void,
    packed_len: usize,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the header requires live types, a valid stream, and buffers that are left alone until it has run.
    guard(|| unsafe {
        let (committed, list) =
            (checked(r#type, count, base)?, list_anywhere(index_type, index_count, indices)?);
        let (items, packed) =
            (Source::from_raw(base.cast()), Target::from_raw_parts(packed.cast(), packed_len));
        Ok(Stream::from_raw(stream).pack_at(committed, count, items, list, packed)?)
    })
}

/// As `spk_unpack_at`, queued like `spk_gpu_pack_at`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_unpack_at(
    r#type: *const spk_type,
    count: usize,
    packed: *const c_void,
    packed_len: usize,
    index_type: *const spk_type,
    index_count: usize,
    indices: *const c_void,
    base: *mut c_void,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: `spk_gpu_accumulate_at` needs the valid types, buffers and stream that the header requires for this call.
    unsafe {
        spk_gpu_accumulate_at(
            SPK_REPLACE,
            r#type,
            count,
            packed,
            packed_len,
            index_type,
            index_count,
            indices,
            base,
            stream,
        )
    }
}

/// As `spk_accumulate_at`, queued like `spk_gpu_pack_at`, for the operations of `spk_gpu_accumulate`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_accumulate_at(
    op: c_int,
    r#type: *const spk_type,
    count: usize,
    packed: *const c_void,
    packed_len: usize,
    index_type: *const spk_type,
    index_count: usize,
    indices: *const c_void,
    base: *mut c_void,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the header requires live types, a valid stream, and buffers that are left alone until it has run.
    guard(|| unsafe {
        let (committed, list) =
            (checked(r#type, count, base)?, list_anywhere(index_type, index_count, indices)?);
        let (packed, items) =
            (Source::from_raw_parts(packed.cast(), packed_len), Target::from_raw(base.cast()));
        Ok(Stream::from_raw(stream).accumulate_at(committed, operation(op)?, count, packed, list, items)?)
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
    // SAFETY: the header requires live types, a valid stream, and buffers that are left alone until it has run.
    unsafe { run_batch(regions, count, Direction::Pack, stream) }
}

/// As `spk_gpu_pack_batch`, but unpacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gpu_unpack_batch(
    regions: *const spk_gpu_region,
    count: usize,
    stream: *mut c_void,
) -> c_int {
    // SAFETY: the header requires live types, a valid stream, and buffers that are left alone until it has run.
    unsafe { run_batch(regions, count, UNPACK, stream) }
}
