//! Moves array sections as they are passed.

use std::ffi::c_int;

use engine::Predefined::{Integer1, Integer2, Integer4, Integer8};

use super::descriptor::{Descriptor, Section, bad};
use super::errors::spk_fortran_report;
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, SPK_ERR_BUFFER, guard};
use crate::strided::{Array, Axes, Job, transfer};
use crate::transfer::{SPK_REPLACE, operation};

#[inline(always)]
pub(super) unsafe fn optional_op(op: *const c_int) -> Outcome<engine::Op> {
    // SAFETY: the caller passes null or an integer.
    operation(unsafe { op.as_ref() }.copied().unwrap_or(SPK_REPLACE))
}

/// The start of a buffer, as the array that a section packs to.
#[inline(always)]
fn packed_in<'a>(buffer: &Section, section: &Section, axis: &'a mut [(i64, i64); 1]) -> Outcome<Array<'a>> {
    let Some(room) = buffer.contiguous_bytes() else {
        return Err(bad("buffer", "is not contiguous; between two sections use `spk_copy`"));
    };
    let holder = if buffer.is_bytes() { section } else { buffer };
    if section.len().saturating_mul(holder.element_size) > room {
        return Err(too_short(buffer, section));
    }
    *axis = [(section.len(), holder.element_size)];
    Ok(Array { data: buffer.data, ..holder.with_axes(axis) })
}

#[cold]
fn too_short(buffer: &Section, section: &Section) -> Failure {
    let needed = section.len().saturating_mul(if buffer.is_bytes() { section.element_size } else { 1 });
    let message =
        format!("`buffer` has {} elements but the section needs {needed}; pass a longer one", buffer.len());
    Failure::new(SPK_ERR_BUFFER, &message)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_pack(
    section: *const Descriptor,
    buffer: *const Descriptor,
    ierror: *mut c_int,
) {
    // SAFETY: the compiler made the descriptors, and `packed_in` checks that the buffer has room.
    unsafe {
        let code = guard(|| {
            let (section, buffer) = (Section::of(section, "section")?, Section::of(buffer, "buffer")?);
            let job = Job::Combine(engine::Op::Replace);
            transfer(job, &section.array(&mut Axes::new()), &packed_in(&buffer, &section, &mut [(0, 0)])?)
        });
        spk_fortran_report(code, ierror);
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_unpack(
    buffer: *const Descriptor,
    section: *const Descriptor,
    op: *const c_int,
    ierror: *mut c_int,
) {
    // SAFETY: as in `spk_fortran_pack`.
    unsafe {
        let code = guard(|| {
            let (section, buffer) = (Section::of(section, "section")?, Section::of(buffer, "buffer")?);
            let job = Job::Combine(optional_op(op)?);
            transfer(job, &packed_in(&buffer, &section, &mut [(0, 0)])?, &section.array(&mut Axes::new()))
        });
        spk_fortran_report(code, ierror);
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_copy(
    from: *const Descriptor,
    to: *const Descriptor,
    order: *const Descriptor,
    op: *const c_int,
    ierror: *mut c_int,
) {
    // SAFETY: the compiler made the descriptors.
    unsafe { spk_fortran_report(guard(|| reshape(Job::Combine(optional_op(op)?), from, to, order)), ierror) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_cast(
    from: *const Descriptor,
    to: *const Descriptor,
    order: *const Descriptor,
    ierror: *mut c_int,
) {
    // SAFETY: the compiler made the descriptors.
    unsafe { spk_fortran_report(guard(|| reshape(Job::Cast, from, to, order)), ierror) }
}

/// `to = reshape(from, shape(to), order=order)`.
#[inline(always)]
unsafe fn reshape(
    job: Job,
    from: *const Descriptor,
    to: *const Descriptor,
    order: *const Descriptor,
) -> Outcome {
    // SAFETY: the caller vouches for the descriptors, and the sizes are checked to be equal.
    unsafe {
        let (source, target) = (Section::of(from, "from")?, Section::of(to, "to")?);
        let (mut from_axes, mut to_axes) = (Axes::new(), Axes::new());
        let to = match order.is_null() {
            true => target.array(&mut to_axes),
            false => in_order(&target, &Section::of(order, "order")?, &mut to_axes)?,
        };
        let from = source.array(&mut from_axes);
        // Between arrays of one rank, any other shape is far more likely a mistake than a wish to reshape.
        let conforms = match source.rank() == target.rank() {
            true => from.axes.iter().map(|axis| axis.0).eq(to.axes.iter().map(|axis| axis.0)),
            false => source.len() == target.len(),
        };
        if !conforms {
            return Err(unlike_shapes(&source, &target, (!order.is_null()).then_some(to.axes)));
        }
        transfer(job, &from, &to)
    }
}

/// The array with its dimension `order(1)` the fastest, and so on.
#[inline(always)]
unsafe fn in_order<'a>(array: &Section, order: &Section, axes: &'a mut Axes) -> Outcome<Array<'a>> {
    let fault = || {
        bad("order", &format!("is not a permutation of the integers 1 to {}, the rank of `to`", array.rank()))
    };
    if order.rank() != 1 || order.len() != array.rank() as i64 {
        return Err(fault());
    }
    let mut seen = 0_u64;
    for index in (0..order.len()).rev() {
        let entry = order.data.wrapping_offset((index * order.axis(0).1) as isize);
        // SAFETY: this is an element of `order`, which has that type.
        let dimension = unsafe {
            match order.element.0 {
                Integer1 => entry.cast::<i8>().read().into(),
                Integer2 => entry.cast::<i16>().read_unaligned().into(),
                Integer4 => entry.cast::<i32>().read_unaligned().into(),
                Integer8 => entry.cast::<i64>().read_unaligned(),
                _ => 0,
            }
        };
        if !(1..=order.len()).contains(&dimension) || seen & 1 << dimension != 0 {
            return Err(fault());
        }
        seen |= 1 << dimension;
        axes.push(array.axis(dimension as usize - 1));
    }
    Ok(array.with_axes(axes))
}

/// `ordered` is the target's axes, if an order was given.
#[cold]
fn unlike_shapes(from: &Section, to: &Section, ordered: Option<&[(i64, i64)]>) -> Failure {
    let need = match ordered {
        _ if from.rank() != to.rank() => "their sizes must be equal".into(),
        Some(axes) => format!(
            "with this `order`, `from` must have {:?}",
            Vec::from_iter(axes.iter().rev().map(|it| it.0))
        ),
        None => "they must be equal, unless `order` is given".into(),
    };
    Failure::new(
        SPK_ERR_ARGUMENT,
        &format!("`from` has the shape {:?} and `to` has {:?}; {need}", from.shape(), to.shape()),
    )
}
