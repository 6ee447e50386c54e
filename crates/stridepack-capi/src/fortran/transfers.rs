//! Packs, unpacks and copies array sections straight from their descriptors, with no datatype from the user.

use std::ffi::c_int;

use engine::internal::{Action, Element, Lengths, Move, Packed, Side, View};
use engine::{Class, Error, Scaling};

use super::compiler::{Compiler, Content, Descriptor};
use super::section::{Axes, Section, bad};
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, SPK_ERR_BUFFER, SPK_ERR_SIGNATURE, guard};
use crate::transfer::operation;
use crate::views::contiguous;

/// Values of `op` that ask for a pack or a cast. No reduction has these values.
const PACK: c_int = 0;
const CAST: c_int = 1;

/// Checks that two arrays have the same element type, where the engine sees only bytes and cannot check that itself.
#[inline(never)]
fn check_opaque(from: &Section, to: &Section, as_bytes: bool) -> Outcome {
    let (is_alike, is_derived) = (from.content == to.content, from.content == Content::Derived);
    let message = if !is_alike || from.view.element.size() != to.view.element.size() {
        "the source and the target hold different types; use one type for both, or a buffer of one-byte integers"
    } else if is_derived && !as_bytes {
        "a derived type may have allocatable components, which a copy of its bytes would share; if this one has none, \
         pass `as_bytes=.true.`"
    } else {
        return Ok(());
    };
    Err(Failure::new(SPK_ERR_SIGNATURE, message))
}

#[inline(always)]
fn is_opaque(section: &Section) -> bool {
    matches!(section.content, Content::Derived | Content::UnknownKind)
}

/// Packs a section into `buffer` if `op` is `PACK`. Otherwise unpacks it, combining by `op`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_stream(
    compiler: *const Compiler,
    section: *const Descriptor,
    section_rank: c_int,
    buffer: *const Descriptor,
    buffer_rank: c_int,
    op: c_int,
    as_bytes: bool,
) -> c_int {
    let [mut first, mut second] = [Axes::new(), Axes::new()];
    // SAFETY: the compiler made the descriptors, so their elements can be read and written.
    guard(|| unsafe {
        let section = first.read(compiler, (section, section_rank), "section")?;
        let buffer = second.read(compiler, (buffer, buffer_rank), "buffer")?;
        if is_opaque(&buffer) {
            check_opaque(&section, &buffer, as_bytes)?;
        }
        let (view, packed) =
            (Side::View(&section.view), Side::Packed(Packed::whole(contiguous(&buffer.view, "buffer")?)));
        let outcome = match op {
            PACK => Move::new(view, Action::COPY, packed).run(),
            _ => Move::new(packed, Action::Combine(operation(op)?), view).run(),
        };
        outcome.map(drop).map_err(|error| explained(error, &section, &buffer))
    })
}

/// Rewords an engine error in Fortran's terms: elements and kinds instead of bytes.
#[cold]
fn explained(error: Error, section: &Section, buffer: &Section) -> Failure {
    match error {
        Error::BufferTooSmall { needed, .. } => {
            let (held, needed) = (buffer.view.elements(), needed.div_ceil(buffer.view.element.size().max(1)));
            let message =
                format!("`buffer` has {held} elements but the section needs {needed}; pass a longer one");
            Failure::new(SPK_ERR_BUFFER, &message)
        }
        Error::UndefinedOp { .. } | Error::NotCastable { .. } if section.content == Content::UnknownKind => {
            let message = "this compiler does not say which kind these numbers are, so they can only be copied; to \
                           combine them, use a datatype such as 'real16' or 'long_double'";
            Failure::new(SPK_ERR_SIGNATURE, message)
        }
        other => other.into(),
    }
}

/// `to = reshape(from, shape(to), order=order)`, combining by `op` or casting. `order` and `factors` are null if
/// absent. `factors` has the real and imaginary parts of alpha, those of beta, and then 1 to conjugate the source.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_reshape(
    compiler: *const Compiler,
    from: *const Descriptor,
    from_rank: c_int,
    to: *const Descriptor,
    to_rank: c_int,
    op: c_int,
    as_bytes: bool,
    order: *const Descriptor,
    order_rank: c_int,
    factors: *const [f64; 5],
) -> c_int {
    let [mut first, mut second, mut third] = [Axes::new(), Axes::new(), Axes::new()];
    // SAFETY: the compiler made the descriptors, so their elements can be read and written.
    guard(|| unsafe {
        let (from, to) =
            (first.read(compiler, (from, from_rank), "from")?, second.read(compiler, (to, to_rank), "to")?);
        let action = if op == CAST { Action::Cast } else { Action::Combine(operation(op)?) };
        if op != CAST && (is_opaque(&from) || is_opaque(&to)) {
            check_opaque(&from, &to, as_bytes)?;
        }
        let (mut target, mut ordered) = (to.view, [Lengths::new(), Lengths::new()]);
        if !order.is_null() {
            read_order(&third.read(compiler, (order, order_rank), "order")?.view, &to.view, &mut ordered)?;
            (target.lengths, target.strides) = (&ordered[0], &ordered[1]);
        }
        let mut job = Move::new(Side::View(&from.view), action, Side::View(&target));
        // Reshape only if the ranks differ. At equal rank, a different shape is far more likely to be a mistake.
        job.reshapes = from.view.lengths.len() != to.view.lengths.len();
        let outcome = match factors.as_ref() {
            Some(&[a, b, c, d, conjugates]) => {
                job.run_scaled(Scaling { alpha: [a, b], beta: [c, d], conjugates: conjugates != 0.0 })
            }
            None => job.run(),
        };
        outcome.map(drop).map_err(|error| match error {
            Error::ShapeMismatch { .. } => {
                other_shape(&from.view, &to.view, (!order.is_null()).then_some(&target))
            }
            other => explained(other, &from, &to),
        })
    })
}

#[cold]
fn other_shape(from: &View, to: &View, ordered: Option<&View>) -> Failure {
    let need = match ordered {
        _ if from.lengths.len() != to.lengths.len() => "their sizes must be equal".into(),
        Some(ordered) => format!("with this `order`, `from` must have {:?}", ordered.lengths),
        None => "they must be equal, unless `order` is given".into(),
    };
    let message = format!("`from` has the shape {:?} and `to` has {:?}; {need}", from.lengths, to.lengths);
    Failure::new(SPK_ERR_ARGUMENT, &message)
}

/// Appends the lengths and strides of `to`, permuted as by `reshape`'s `order`: the fastest dimension comes first.
///
/// # Safety
/// The elements of `order` can be read.
#[inline(always)]
unsafe fn read_order(order: &View, to: &View, [lengths, strides]: &mut [Lengths; 2]) -> Outcome {
    let fault =
        || bad("order", &format!("is not a permutation of 1 to {}, the rank of `to`", to.lengths.len()));
    let is_integers =
        matches!(order.element, Element::Number(number) if number.element.class() == Class::Signed);
    if !is_integers || order.lengths != [to.lengths.len() as i64] {
        return Err(fault());
    }
    let mut seen = 0_u64;
    for index in 0..order.lengths[0] {
        let entry = order.first.wrapping_offset((index * order.strides[0]) as isize);
        // SAFETY: this is an element of `order`, which is an integer of that size.
        let dimension = unsafe {
            match order.element.size() {
                1 => entry.cast::<i8>().read().into(),
                2 => entry.cast::<i16>().read_unaligned().into(),
                4 => entry.cast::<i32>().read_unaligned().into(),
                8 => entry.cast::<i64>().read_unaligned(),
                _ => 0,
            }
        };
        let axis = dimension.wrapping_sub(1) as usize;
        if axis >= to.lengths.len() || seen >> axis & 1 == 1 {
            return Err(fault());
        }
        seen |= 1 << axis;
        lengths.push(to.lengths[axis]);
        strides.push(to.strides[axis]);
    }
    Ok(())
}
