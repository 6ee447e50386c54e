//! Strided arrays that are described with each call.

use std::ffi::{c_int, c_void};

use engine::limits::MAX_DIMENSIONS;
use engine::{Datatype, Op, Source, Target};

use crate::arguments::{array, object, packed_source, packed_target};
use crate::constructors::make;
use crate::handle::spk_type;
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, SPK_ERR_LIMIT, guard};
use crate::strided::{Array, Axes, Element, Job, transfer, with_type};
use crate::transfer::operation;

/// An array with any strides. Its packed order has the last index fastest. Each thread keeps the types of the last 256
/// layouts, so a call needs none to be built.
#[repr(C)]
pub struct spk_view {
    /// Its first element. A call does not write to a source.
    pub data: *const c_void,
    /// The type of one element.
    pub element: *const spk_type,
    pub rank: usize,
    /// For each axis: the number of elements, and the bytes from one to the next, which may be negative or zero.
    pub lengths: *const i64,
    pub strides: *const i64,
}

/// Reads a view, into `axes`.
#[inline(always)]
unsafe fn read<'a>(view: *const spk_view, name: &str, axes: &'a mut Axes) -> Outcome<Array<'a>> {
    // SAFETY: the caller passes null, or a view whose lists have `rank` entries and whose handle is live.
    unsafe {
        let &spk_view { data, element, rank, lengths, strides } = object(view, name)?;
        if rank > MAX_DIMENSIONS {
            let message = format!("`{name}` has {rank} axes, past the limit of {MAX_DIMENSIONS}; merge some");
            return Err(Failure::new(SPK_ERR_LIMIT, &message));
        }
        let (lengths, strides) = (array(lengths, rank, "lengths")?, array(strides, rank, "strides")?);
        axes.extend(lengths.iter().copied().zip(strides.iter().copied()));
        if data.is_null() && !lengths.contains(&0) {
            return Err(Failure::null("data"));
        }
        let element = Element::Described(&spk_type::resolve(element)?.datatype);
        Ok(Array { data: data.cast_mut().cast(), element, axes })
    }
}

#[inline(always)]
unsafe fn between_views(job: Job, from: *const spk_view, to: *const spk_view) -> Outcome {
    let mut axes = [Axes::new(), Axes::new()];
    let [from_axes, to_axes] = &mut axes;
    // SAFETY: the caller vouches for both views, and they are checked to have one shape.
    unsafe {
        let (from, to) = (read(from, "from", from_axes)?, read(to, "to", to_axes)?);
        if !from.axes.iter().map(|axis| axis.0).eq(to.axes.iter().map(|axis| axis.0)) {
            return Err(unlike_shapes(from.axes, to.axes));
        }
        transfer(job, &from, &to)
    }
}

#[cold]
fn unlike_shapes(from: &[(i64, i64)], to: &[(i64, i64)]) -> Failure {
    let [from, to] = [from, to].map(|axes| axes.iter().map(|axis| axis.0).collect::<Vec<_>>());
    Failure::new(
        SPK_ERR_ARGUMENT,
        &format!("the source has the shape {from:?} but the target {to:?}; they must be equal"),
    )
}

/// Combines each element of `from` with the element of `to` that has the same indices; `SPK_REPLACE` copies. The two have
/// one shape, and elements that match. If they share memory, the result is as if `from` had been read first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_view_copy(op: c_int, from: *const spk_view, to: *const spk_view) -> c_int {
    // SAFETY: the caller vouches for both views.
    guard(|| unsafe { between_views(Job::Combine(operation(op)?), from, to) })
}

/// As `spk_view_copy`, but converts each number as `spk_cast` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_view_cast(from: *const spk_view, to: *const spk_view) -> c_int {
    // SAFETY: the caller vouches for both views.
    guard(|| unsafe { between_views(Job::Cast, from, to) })
}

/// As `spk_pack`, for all the elements of a view.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_view_pack(
    from: *const spk_view,
    packed: *mut c_void,
    packed_len: usize,
) -> c_int {
    // SAFETY: the caller vouches for the view and the buffer.
    guard(|| unsafe {
        let mut axes = Axes::new();
        let from = read(from, "from", &mut axes)?;
        with_type(&from, |committed| {
            Ok(committed
                .pack(1, Source::from_raw(from.data), packed_target(packed, packed_len)?)
                .map(drop)?)
        })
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
    // SAFETY: the caller vouches for the view and the buffer.
    guard(|| unsafe {
        let mut axes = Axes::new();
        let (op, packed, to) =
            (operation(op)?, packed_source(packed, packed_len)?, read(to, "to", &mut axes)?);
        with_type(&to, |committed| {
            match op {
                Op::Replace => committed.unpack(1, packed, Target::from_raw(to.data)),
                _ => committed.accumulate(op, 1, packed, Target::from_raw(to.data)),
            }?;
            Ok(())
        })
    })
}

/// The type of all the elements of a view, whose origin is its first element.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_from_view(view: *const spk_view, out: *mut *mut spk_type) -> c_int {
    // SAFETY: the caller vouches for both pointers.
    unsafe {
        make(out, || {
            let mut axes = Axes::new();
            let view = read(view, "view", &mut axes)?;
            Ok(Datatype::strided(view.axes, view.element.datatype()?)?)
        })
    }
}
