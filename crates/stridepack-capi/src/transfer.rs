//! Moving data: pack, unpack, ranges, copy, accumulate, and I/O vectors.

use std::ffi::{c_int, c_void};

use engine::{Op, Source, Target};
use libc::iovec;

use crate::arguments::{out, out_array, packed_source, packed_target, store_if_wanted};
use crate::handle::spk_type;
use crate::query::query;
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, guard};

/// For integers, and real and complex numbers. Every operation's value is the one in MPI's standard ABI.
pub const SPK_SUM: c_int = 33;
/// For integers and real numbers.
pub const SPK_MIN: c_int = 34;
/// For integers and real numbers.
pub const SPK_MAX: c_int = 35;
/// For integers, and real and complex numbers.
pub const SPK_PROD: c_int = 36;
/// For integers and bytes.
pub const SPK_BAND: c_int = 40;
/// For integers and bytes.
pub const SPK_BOR: c_int = 41;
/// For integers and bytes.
pub const SPK_BXOR: c_int = 42;
/// For logical types and C's integers.
pub const SPK_LAND: c_int = 48;
/// For logical types and C's integers.
pub const SPK_LOR: c_int = 49;
/// For logical types and C's integers.
pub const SPK_LXOR: c_int = 50;
/// For pairs.
pub const SPK_MINLOC: c_int = 56;
/// For pairs.
pub const SPK_MAXLOC: c_int = 57;
/// For every type.
pub const SPK_REPLACE: c_int = 60;
/// For every type.
pub const SPK_NO_OP: c_int = 61;

#[inline(always)]
pub(crate) fn operation(op: c_int) -> Outcome<Op> {
    Ok(match op {
        SPK_SUM => Op::Sum,
        SPK_MIN => Op::Min,
        SPK_MAX => Op::Max,
        SPK_PROD => Op::Product,
        SPK_BAND => Op::BitAnd,
        SPK_BOR => Op::BitOr,
        SPK_BXOR => Op::BitXor,
        SPK_LAND => Op::LogicalAnd,
        SPK_LOR => Op::LogicalOr,
        SPK_LXOR => Op::LogicalXor,
        SPK_MINLOC => Op::Minloc,
        SPK_MAXLOC => Op::Maxloc,
        SPK_REPLACE => Op::Replace,
        SPK_NO_OP => Op::NoOp,
        _ => {
            return Err(Failure::new(
                SPK_ERR_ARGUMENT,
                &format!("{op} is not an operation; use a constant such as SPK_SUM"),
            ));
        }
    })
}

/// The bytes that `count` items pack to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_pack_size(r#type: *const spk_type, count: usize, out: *mut usize) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { query(r#type, out, |_| Ok(spk_type::committed(r#type)?.inner.packed_size(count)?)) }
}

/// Gathers `count` items, whose origin is `base`, into the start of `packed`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_pack(
    r#type: *const spk_type,
    count: usize,
    base: *const c_void,
    packed: *mut c_void,
    packed_len: usize,
) -> c_int {
    // SAFETY: the header requires a live type, readable items at `base`, and a writable packed buffer of the stated
    // length that does not overlap them.
    unsafe {
        match spk_type::fast_path(r#type).filter(|_| !packed.is_null()) {
            Some(committed) => guard(|| {
                Ok(committed
                    .pack(
                        count,
                        Source::from_raw(base.cast()),
                        Target::from_raw_parts(packed.cast(), packed_len),
                    )
                    .map(drop)?)
            }),
            None => pack_slow_path(r#type, count, base, packed, packed_len),
        }
    }
}

/// Handles a first use, a predefined type, a null buffer and checked mode. It is out of line so that the fast path
/// saves no registers for it.
#[cold]
#[inline(never)]
unsafe extern "C" fn pack_slow_path(
    handle: *const spk_type,
    count: usize,
    base: *const c_void,
    packed: *mut c_void,
    len: usize,
) -> c_int {
    // SAFETY: the caller of `spk_pack` passes a live type, readable items, and `len` writable bytes apart from them.
    guard(|| unsafe {
        let committed = spk_type::committed(handle)?;
        committed.inner.pack(count, committed.source(count, base)?, packed_target(packed, len)?)?;
        Ok(())
    })
}

/// Scatters `count` items from the start of `packed` to the origin `base`. Items that overlap are refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_unpack(
    r#type: *const spk_type,
    count: usize,
    packed: *const c_void,
    packed_len: usize,
    base: *mut c_void,
) -> c_int {
    // SAFETY: the header requires a live type, writable items at `base`, and a readable packed buffer of the stated
    // length that does not overlap them.
    unsafe {
        match spk_type::fast_path(r#type).filter(|_| !packed.is_null()) {
            Some(committed) => guard(|| {
                Ok(committed
                    .unpack(
                        count,
                        Source::from_raw_parts(packed.cast(), packed_len),
                        Target::from_raw(base.cast()),
                    )
                    .map(drop)?)
            }),
            None => unpack_slow_path(r#type, count, packed, packed_len, base),
        }
    }
}

/// As [`pack_slow_path`].
#[cold]
#[inline(never)]
unsafe extern "C" fn unpack_slow_path(
    handle: *const spk_type,
    count: usize,
    packed: *const c_void,
    len: usize,
    base: *mut c_void,
) -> c_int {
    // SAFETY: the caller of `spk_unpack` passes a live type, writable items, and `len` readable bytes apart from them.
    guard(|| unsafe {
        let committed = spk_type::committed(handle)?;
        committed.inner.unpack(count, packed_source(packed, len)?, committed.target(count, base)?)?;
        Ok(())
    })
}

/// Packs bytes `[offset, offset + len)` of the stream. Either end may fall inside an element.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_pack_range(
    r#type: *const spk_type,
    count: usize,
    base: *const c_void,
    offset: usize,
    packed: *mut c_void,
    len: usize,
) -> c_int {
    // SAFETY: the header requires a live type, readable items at `base`, and a writable packed buffer of the stated
    // length that does not overlap them.
    guard(|| unsafe {
        let committed = spk_type::committed(r#type)?;
        Ok(committed.inner.pack_range(
            count,
            committed.source(count, base)?,
            offset,
            packed_target(packed, len)?,
        )?)
    })
}

/// Unpacks bytes `[offset, offset + len)` of the stream. Either end may fall inside an element.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_unpack_range(
    r#type: *const spk_type,
    count: usize,
    offset: usize,
    packed: *const c_void,
    len: usize,
    base: *mut c_void,
) -> c_int {
    // SAFETY: the header requires a live type, writable items at `base`, and a readable packed buffer of the stated
    // length that does not overlap them.
    guard(|| unsafe {
        let committed = spk_type::committed(r#type)?;
        Ok(committed.inner.unpack_range(
            count,
            offset,
            packed_source(packed, len)?,
            committed.target(count, base)?,
        )?)
    })
}

/// As `spk_unpack`, but combines each element with the one in memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_accumulate(
    op: c_int,
    r#type: *const spk_type,
    count: usize,
    packed: *const c_void,
    packed_len: usize,
    base: *mut c_void,
) -> c_int {
    // SAFETY: the header requires a live type, writable items at `base`, and a readable packed buffer of the stated
    // length that does not overlap them.
    guard(|| unsafe {
        let committed = spk_type::committed(r#type)?;
        committed.inner.accumulate(
            operation(op)?,
            count,
            packed_source(packed, packed_len)?,
            committed.target(count, base)?,
        )?;
        Ok(())
    })
}

/// As `spk_unpack_range`, but combines each element with the one in memory. Unless `op` is `SPK_REPLACE`, the range
/// must start and end between elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_accumulate_range(
    op: c_int,
    r#type: *const spk_type,
    count: usize,
    offset: usize,
    packed: *const c_void,
    len: usize,
    base: *mut c_void,
) -> c_int {
    // SAFETY: the header requires a live type, writable items at `base`, and a readable packed buffer of the stated
    // length that does not overlap them.
    guard(|| unsafe {
        let committed = spk_type::committed(r#type)?;
        Ok(committed.inner.accumulate_range(
            operation(op)?,
            count,
            offset,
            packed_source(packed, len)?,
            committed.target(count, base)?,
        )?)
    })
}

/// Copies one layout straight into another with the same type signature. The source may be shorter than the target; a
/// longer one is `SPK_ERR_TRUNCATE`. The two may interleave in one array, but sharing a byte is `SPK_ERR_OVERLAP`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_copy(
    from_type: *const spk_type,
    from_count: usize,
    from: *const c_void,
    to_type: *const spk_type,
    to_count: usize,
    to: *mut c_void,
) -> c_int {
    // SAFETY: `spk_accumulate_copy` needs the live types and valid items that the header requires for this call.
    unsafe {
        spk_accumulate_copy(
            SPK_REPLACE,
            from_type,
            from_count,
            from,
            to_type,
            to_count,
            to,
            std::ptr::null_mut(),
        )
    }
}

/// As `spk_copy`, but combines each element with the one in the target. Stores the bytes read from the source in
/// `*copied` unless that is null. With `SPK_REPLACE` it is a plain copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_accumulate_copy(
    op: c_int,
    from_type: *const spk_type,
    from_count: usize,
    from: *const c_void,
    to_type: *const spk_type,
    to_count: usize,
    to: *mut c_void,
    copied: *mut usize,
) -> c_int {
    // SAFETY: the header requires live types, readable items at `from`, writable items at `to`, and a null or writable
    // `copied`. The copy itself checks that the items do not overlap.
    guard(|| unsafe {
        let (reader, writer) = (spk_type::committed(from_type)?, spk_type::committed(to_type)?);
        let (source, target) = (reader.source(from_count, from)?, writer.target(to_count, to)?);
        store_if_wanted(
            copied,
            reader.inner.accumulate_copy(
                operation(op)?,
                from_count,
                source,
                &writer.inner,
                to_count,
                target,
            )?,
        );
        Ok(())
    })
}

/// The number of contiguous segments in `count` items.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_iov_count(r#type: *const spk_type, count: usize, out: *mut u64) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { query(r#type, out, |_| Ok(spk_type::committed(r#type)?.inner.segment_count(count)?)) }
}

/// Lists up to `room` segments from byte `offset` of the stream, ready for `writev`. Stores their number in `*filled`
/// and, unless `bytes` is null, their total length in `*bytes`. Add that length to `offset` to get the next segments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_iov(
    r#type: *const spk_type,
    count: usize,
    base: *const c_void,
    offset: usize,
    segments: *mut iovec,
    room: usize,
    filled: *mut usize,
    bytes: *mut usize,
) -> c_int {
    // SAFETY: the header requires a live type, `room` entries at `segments`, and outputs that are null or writable.
    // `base` is never dereferenced.
    guard(|| unsafe {
        let (committed, filled) = (spk_type::committed(r#type)?, out(filled, "filled")?);
        committed.check(count, base)?;
        let (places, mut number, mut total) = (out_array(segments, room, room, "segments")?, 0, 0);
        for (place, segment) in places.iter_mut().zip(committed.inner.segments(count, offset)?) {
            place.write(iovec {
                iov_base: base.cast_mut().wrapping_byte_offset(segment.displacement as isize),
                iov_len: segment.len,
            });
            (number, total) = (number + 1, total + segment.len);
        }
        filled.write(number);
        store_if_wanted(bytes, total);
        Ok(())
    })
}

/// Sets the maximum number of threads for one large call, for the whole process. Overrides `STRIDEPACK_THREADS`.
#[unsafe(no_mangle)]
pub extern "C" fn spk_set_threads(threads: c_int) -> c_int {
    guard(|| Ok(engine::set_threads(threads.max(0) as usize)?))
}
