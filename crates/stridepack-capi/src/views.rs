//! Arrays that are described with each call, and the moves between them.

use std::ffi::{c_int, c_void};

use engine::Scaling;
use engine::internal::{Action, Buffer, Move, Operand, Packed, Side, View};
use engine::limits::MAX_DIMENSIONS;

use crate::arguments::{array, object, packed_target};
use crate::constructors::make;
use crate::handle::spk_type;
use crate::indexed::index_list;
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, SPK_ERR_LIMIT, guard};
use crate::transfer::operation;

/// An array with any strides. It is packed with the last index fastest. No datatype is needed: each thread builds and
/// caches those of its last 256 layouts. If a view shares memory with the other side of a call, the result is as if the
/// source had been read first.
#[repr(C)]
pub struct spk_view {
    /// The address of the first element. It is written through only when the view is a target.
    pub data: *const c_void,
    /// The type of one element.
    pub element: *const spk_type,
    pub rank: usize,
    /// For each axis: the number of elements, and the bytes from one to the next, which may be negative or zero.
    pub lengths: *const i64,
    pub strides: *const i64,
}

/// What `spk_gather` reads and `spk_scatter` writes.
#[repr(C)]
pub struct spk_items {
    /// A contiguous array, unless `type` is null.
    pub array: *const spk_view,
    /// The type of one item, or null for all the elements of `array`. The other members then do not apply.
    pub r#type: *const spk_type,
    /// The number of items. Null means 1, except that it is an error if the array holds exactly several numbers,
    /// records or whole arrays of the type, since moving only the first is probably a mistake.
    pub count: *const usize,
    /// The byte offset in the array from which the type's displacements count.
    pub origin: i64,
    /// Null, or a contiguous list of the indices of the items to move, as for `spk_pack_at`. Any item in the array may
    /// be named.
    pub indices: *const spk_view,
}

/// # Safety
/// `view` is null, or its lists have `rank` entries and its handle is live.
#[inline(always)]
pub(crate) unsafe fn view_of<'a>(view: *const spk_view, name: &str) -> Outcome<View<'a>> {
    // SAFETY: `object` and `array` refuse null. The caller guarantees `rank` entries in each list and a live element
    // type.
    unsafe {
        let &spk_view { data, element, rank, lengths, strides } = object(view, name)?;
        if rank > MAX_DIMENSIONS {
            return Err(Failure::new(
                SPK_ERR_LIMIT,
                "a view has more than 64 axes, which is the limit; merge some",
            ));
        }
        let (lengths, strides) = (array(lengths, rank, "lengths")?, array(strides, rank, "strides")?);
        Ok(View::new(data.cast_mut().cast(), spk_type::element(element)?, lengths, strides))
    }
}

/// The memory of an array that must have no gaps.
#[inline(always)]
pub(crate) fn contiguous<'a>(view: &View<'a>, name: &str) -> Outcome<Buffer<'a>> {
    #[cold]
    fn has_gaps(name: &str) -> Failure {
        let message =
            format!("`{name}` is not contiguous; pass the whole array, or use a copy between two views");
        Failure::new(SPK_ERR_ARGUMENT, &message)
    }
    match view.contiguous() {
        Some(buffer) if view.first.is_null() && buffer.room() > 0 => Err(Failure::null(name)),
        buffer => buffer.ok_or_else(|| has_gaps(name)),
    }
}

/// Runs a move, and keeps only its error.
///
/// # Safety
/// As for [`Move::run`].
#[inline(always)]
pub(crate) unsafe fn run(from: Side, action: Action, to: Side) -> Outcome {
    // SAFETY: the caller guarantees that the source is readable, the target writable, and neither used by another
    // thread.
    Ok(unsafe { Move::new(from, action, to).run() }.map(drop)?)
}

/// # Safety
/// Both are valid views.
#[inline(always)]
unsafe fn between_views(action: Action, from: *const spk_view, to: *const spk_view) -> Outcome {
    // SAFETY: a valid view's elements can be read and written.
    unsafe { run(Side::View(&view_of(from, "from")?), action, Side::View(&view_of(to, "to")?)) }
}

/// Combines each element of `from` with the element of `to` that has the same indices; `SPK_REPLACE` copies. The two have
/// one shape, and elements that match.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_view_copy(op: c_int, from: *const spk_view, to: *const spk_view) -> c_int {
    // SAFETY: the header requires valid views.
    guard(|| unsafe { between_views(Action::Combine(operation(op)?), from, to) })
}

/// As `spk_view_copy`, but converts each number as `spk_cast` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_view_cast(from: *const spk_view, to: *const spk_view) -> c_int {
    // SAFETY: the header requires valid views.
    guard(|| unsafe { between_views(Action::Cast, from, to) })
}

/// # Safety
/// Each factor is null, or two numbers.
pub(crate) unsafe fn scaling_of(alpha: *const f64, conjugate: c_int, beta: *const f64) -> Outcome<Scaling> {
    // SAFETY: `object` refuses null, and the caller guarantees two numbers behind any other pointer.
    let (&alpha, &beta) = unsafe { (object(alpha.cast(), "alpha")?, object(beta.cast(), "beta")?) };
    Ok(Scaling { alpha, beta, conjugates: conjugate != 0 })
}

/// Sets each element of `to` to `alpha * from + beta * to`, in one pass. The two have one shape, and hold one kind of real
/// or complex number, in single or double precision. Each factor is a real and an imaginary part. As in BLAS, a side whose
/// factor is 0 may hold NaNs. Unless `conjugate` is 0, the source is conjugated first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_view_scale(
    alpha: *const f64,
    from: *const spk_view,
    conjugate: c_int,
    beta: *const f64,
    to: *const spk_view,
) -> c_int {
    // SAFETY: the header requires two numbers for each factor, and valid views.
    guard(|| unsafe {
        let (scaling, from, to) =
            (scaling_of(alpha, conjugate, beta)?, view_of(from, "from")?, view_of(to, "to")?);
        Ok(Move::new(Side::View(&from), Action::Scale, Side::View(&to)).run_scaled(scaling).map(drop)?)
    })
}

/// # Safety
/// `packed` is null, or has `len` bytes.
#[inline(always)]
unsafe fn raw_stream<'a>(packed: *mut c_void, len: usize) -> Outcome<Side<'a>> {
    // SAFETY: the caller guarantees `len` bytes. The `Target` is dropped unused: only its check for null is wanted.
    unsafe { packed_target(packed, len) }
        .map(|_| Side::Packed(Packed::whole(Buffer::bytes(packed.cast(), len))))
}

/// As `spk_pack`, for all the elements of a view.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_view_pack(
    from: *const spk_view,
    packed: *mut c_void,
    packed_len: usize,
) -> c_int {
    // SAFETY: the header requires a valid view and buffer.
    guard(|| unsafe {
        run(Side::View(&view_of(from, "from")?), Action::COPY, raw_stream(packed, packed_len)?)
    })
}

/// As `spk_accumulate`, for all the elements of a view; `SPK_REPLACE` unpacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_view_unpack(
    op: c_int,
    packed: *const c_void,
    packed_len: usize,
    to: *const spk_view,
) -> c_int {
    // SAFETY: the header requires a valid view and buffer. A source is only read.
    guard(|| unsafe {
        let (op, packed) = (operation(op)?, raw_stream(packed.cast_mut(), packed_len)?);
        run(packed, Action::Combine(op), Side::View(&view_of(to, "to")?))
    })
}

/// # Safety
/// `items` is valid, and `array` is its array.
#[inline(never)]
unsafe fn operand_of<'a>(items: &spk_items, array: &View<'a>) -> Outcome<Operand<'a>> {
    // SAFETY: the caller guarantees that `items` has a live type, and a `count` and `indices` that are null or valid.
    unsafe {
        let (committed, buffer) = (&spk_type::committed(items.r#type)?.inner, contiguous(array, "array")?);
        let (datatype, buffer) = (committed.datatype(), buffer.with_origin(items.origin));
        let Some(list) = items.indices.as_ref() else {
            let count =
                items.count.as_ref().map_or_else(|| buffer.default_count(datatype), |&count| Ok(count))?;
            return Ok(Operand::new(committed, count, buffer));
        };
        let view = view_of(list, "indices")?;
        if view.lengths.len() > 1 || view.contiguous().is_none() {
            return Err(Failure::new(
                SPK_ERR_ARGUMENT,
                "`indices` is not a contiguous list; copy it into one",
            ));
        }
        let indices = Some(index_list(list.element, view.elements() as usize, list.data)?);
        Ok(Operand { indices, ..Operand::new(committed, buffer.items(datatype)?, buffer) })
    }
}

/// # Safety
/// Both pointers are null or valid.
#[inline(always)]
unsafe fn move_items(items: *const spk_items, packed: *const spk_view, unpacks: Option<Action>) -> Outcome {
    // SAFETY: a valid array can be read and written within its bounds, which the move checks.
    unsafe {
        let (items, packed) = (object(items, "items")?, view_of(packed, "packed")?);
        let (array, packed) =
            (view_of(items.array, "array")?, Side::Packed(Packed::whole(contiguous(&packed, "packed")?)));
        match (unpacks, items.r#type.is_null()) {
            (None, true) => run(Side::View(&array), Action::COPY, packed),
            (None, false) => run(Side::Items(operand_of(items, &array)?), Action::COPY, packed),
            (Some(action), true) => run(packed, action, Side::View(&array)),
            (Some(action), false) => run(packed, action, Side::Items(operand_of(items, &array)?)),
        }
    }
}

/// As `spk_pack`, but both buffers are views, so they are checked against the type. Each must hold the type's numbers
/// or single bytes; a mismatch is `SPK_ERR_SIGNATURE`. An array of several axes must have the shape and the order that
/// the type was made for. `packed` must be contiguous.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_gather(items: *const spk_items, packed: *const spk_view) -> c_int {
    // SAFETY: the header requires valid views of readable items and a writable `packed`; null pointers are refused.
    guard(|| unsafe { move_items(items, packed, None) })
}

/// The reverse of `spk_gather`. Each element is combined with the one in the array by `op`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_scatter(op: c_int, packed: *const spk_view, items: *const spk_items) -> c_int {
    // SAFETY: the header requires valid views of writable items and a readable `packed`; null pointers are refused.
    guard(|| unsafe { move_items(items, packed, Some(Action::Combine(operation(op)?))) })
}

/// The type of all the elements of a view, whose origin is its first element.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_from_view(view: *const spk_view, out: *mut *mut spk_type) -> c_int {
    // SAFETY: the header requires a valid view, and a place for the handle.
    unsafe { make(out, || Ok(view_of(view, "view")?.datatype()?)) }
}
