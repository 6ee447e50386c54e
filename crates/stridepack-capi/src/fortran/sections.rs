//! Moves array sections as they are passed.

use std::ffi::c_int;

use engine::Predefined::{Integer1, Integer2, Integer4, Integer8};

use super::descriptor::{Argument, Descriptor, Section, bad};
use super::errors::spk_fortran_report;
use crate::layout_cache::{Key, Kind, with_layouts};
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, SPK_ERR_BUFFER, guard};
use crate::strided::{Array, Job, Layouts};
use crate::transfer::{SPK_REPLACE, operation};

const MAX_RANK: usize = 15;

#[inline(always)]
pub(super) unsafe fn optional_op(op: *const c_int) -> Outcome<engine::Op> {
    // SAFETY: the caller passes null or an integer.
    operation(unsafe { op.as_ref() }.copied().unwrap_or(SPK_REPLACE))
}

/// The arguments of one call.
struct Call<'a> {
    kind: Kind,
    from: Argument<'a>,
    to: Argument<'a>,
    /// The dimensions of `to`, from the fastest, if they are given.
    order: Option<&'a [i64]>,
}

impl Key for Call<'_> {
    #[inline(always)]
    fn each_word(&self, visit: &mut impl FnMut(i64)) {
        visit(self.kind as i64);
        self.from.each_word(visit);
        self.to.each_word(visit);
        visit(self.order.map_or(-1, |order| order.len() as i64));
        self.order.unwrap_or_default().iter().for_each(|&dimension| visit(dimension));
    }
}

impl Call<'_> {
    /// # Safety
    /// The compiler made the descriptors.
    #[inline(always)]
    unsafe fn run(&self, job: Job) -> Outcome {
        // SAFETY: `layouts` checks that the two have equally many elements, and the rest is the caller's duty.
        with_layouts(self, &|| self.layouts(), |it| unsafe {
            it.transfer(job, self.from.data(), self.to.data())
        })
    }

    fn layouts(&self) -> Outcome<Layouts> {
        match self.kind {
            Kind::FortranPack => {
                let section = self.from.section("section")?;
                Layouts::between(section.array()?, packed_in(&self.to.section("buffer")?, &section)?)
            }
            Kind::FortranUnpack => {
                let section = self.to.section("section")?;
                Layouts::between(packed_in(&self.from.section("buffer")?, &section)?, section.array()?)
            }
            _ => reshaping(&self.from.section("from")?, &self.to.section("to")?, self.order),
        }
    }
}

/// The start of a buffer, as the array that a section packs to.
fn packed_in(buffer: &Section, section: &Section) -> Outcome<Array> {
    if buffer.contiguous_bytes().is_none() {
        return Err(bad("buffer", "is not contiguous; between two sections use `spk_copy`"));
    }
    let (holder, per_element) = if buffer.is_bytes() { (section, section.element_size) } else { (buffer, 1) };
    let (held, needed) = (buffer.len(), section.len().saturating_mul(per_element));
    if needed > held {
        let message =
            format!("`buffer` has {held} elements but the section needs {needed}; pass a longer one");
        return Err(Failure::new(SPK_ERR_BUFFER, &message));
    }
    holder.with_axes(vec![(section.len(), holder.element_size)])
}

/// For `to = reshape(from, shape(to), order=order)`.
fn reshaping(from: &Section, to: &Section, order: Option<&[i64]>) -> Outcome<Layouts> {
    let dimensions = 1..=to.rank() as i64;
    let target = match order {
        None => to.array()?,
        Some(order) if order.len() == to.rank() && dimensions.clone().all(|it| order.contains(&it)) => {
            to.with_axes(order.iter().rev().map(|&dimension| to.axis(dimension as usize - 1)).collect())?
        }
        Some(order) => {
            let fault =
                format!("is {order:?}, which is not a permutation of 1 to {}, the rank of `to`", to.rank());
            return Err(bad("order", &fault));
        }
    };
    let needed: Vec<_> = target.shape().into_iter().rev().collect();
    // Between arrays of one rank, any other shape is far more likely a mistake than a wish to reshape.
    let need = match (from.rank() == to.rank(), order) {
        (true, _) if from.shape() == needed => return Layouts::between(from.array()?, target),
        (false, _) if from.len() == to.len() => return Layouts::between(from.array()?, target),
        (true, Some(_)) => format!("with this `order`, `from` must have {needed:?}"),
        (true, None) => "they must be equal, unless `order` is given".into(),
        (false, _) => "their sizes must be equal".into(),
    };
    let message = format!("`from` has the shape {:?} and `to` has {:?}; {need}", from.shape(), to.shape());
    Err(Failure::new(SPK_ERR_ARGUMENT, &message))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_pack(
    section: *const Descriptor,
    buffer: *const Descriptor,
    ierror: *mut c_int,
) {
    // SAFETY: the compiler made the descriptors.
    unsafe {
        let code = guard(|| {
            let (from, to) = (Argument::of(section)?, Argument::of(buffer)?);
            Call { kind: Kind::FortranPack, from, to, order: None }.run(Job::Combine(engine::Op::Replace))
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
    // SAFETY: the compiler made the descriptors.
    unsafe {
        let code = guard(|| {
            let (from, to) = (Argument::of(buffer)?, Argument::of(section)?);
            Call { kind: Kind::FortranUnpack, from, to, order: None }.run(Job::Combine(optional_op(op)?))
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

#[inline(always)]
unsafe fn reshape(
    job: Job,
    from: *const Descriptor,
    to: *const Descriptor,
    order: *const Descriptor,
) -> Outcome {
    let mut dimensions = [0; MAX_RANK];
    // SAFETY: the caller vouches for the descriptors.
    unsafe {
        let order = match order.is_null() {
            true => None,
            false => Some(read_order(&Argument::of(order)?.section("order")?, &mut dimensions)?),
        };
        Call { kind: Kind::FortranReshape, from: Argument::of(from)?, to: Argument::of(to)?, order }.run(job)
    }
}

/// # Safety
/// The section is valid.
#[inline(always)]
unsafe fn read_order<'a>(order: &Section, dimensions: &'a mut [i64; MAX_RANK]) -> Outcome<&'a [i64]> {
    let fault = || bad("order", "is not a list of integers with one for each dimension of `to`");
    let list = dimensions.get_mut(..order.len() as usize).filter(|_| order.rank() == 1).ok_or_else(fault)?;
    for (index, dimension) in (0..).zip(&mut *list) {
        let entry = order.data.wrapping_offset((index * order.axis(0).1) as isize);
        // SAFETY: this is an element of `order`, which has that type.
        *dimension = unsafe {
            match order.element.0 {
                Integer1 => entry.cast::<i8>().read().into(),
                Integer2 => entry.cast::<i16>().read_unaligned().into(),
                Integer4 => entry.cast::<i32>().read_unaligned().into(),
                Integer8 => entry.cast::<i64>().read_unaligned(),
                _ => return Err(fault()),
            }
        };
    }
    Ok(list)
}
