//! Functions for runs that are not plain copies: swapped, converted or combined, element by element.
//!
//! Each action has one function, which the compiler vectorises, for a strided loop of runs.

use std::marker::PhantomData;

use half::{bf16, f16};

use super::arithmetic::{Binary128, ConstOp, Integer, Number, Operation, Real, X87};
use super::caster::note_out_of_range;
use super::halves::combining_halves;
use super::resizing::resizing;
use super::runs::{Runs, RunsCode};
use super::scaler::{Scalable, scale};
use crate::config::Isa;
use crate::element::{Action, Architecture, Class, LongDouble, Op, Predefined};
use crate::nest::Pointers;

/// An action with its function.
#[derive(Clone, Copy)]
pub(crate) struct Elementwise {
    action: Action,
    function: RunsCode,
}

impl Elementwise {
    /// An action that combines or scales must be defined for its type.
    pub fn new(action: Action, isa: Isa) -> Self {
        let function = match action {
            Action::Copy | Action::Swap { unit: 1 } => compile::<Swapped<u8>>(isa),
            Action::Swap { unit: 2 } => compile::<Swapped<u16>>(isa),
            Action::Swap { unit: 4 } => compile::<Swapped<u32>>(isa),
            Action::Swap { unit: 8 } => compile::<Swapped<u64>>(isa),
            Action::Swap { unit: 16 } => compile::<Swapped<u128>>(isa),
            Action::Swap { .. } => unreachable!("only conversion gives a number another size"),
            Action::Convert { from, to } => {
                resizing(from, to, isa).unwrap_or(compile::<Converted>(Isa::Baseline))
            }
            Action::Combine { op, value } if (value.class(), value.size()) == (Class::Float, 2) => {
                combining_halves(op, isa)
            }
            Action::Combine { op, value } => combining(op, value, isa),
            Action::Scale { value } => match (value.class(), value.size()) {
                (Class::Float, 4) => compile::<Scaled<f32>>(isa),
                (Class::Float, _) => compile::<Scaled<f64>>(isa),
                (_, 8) => compile::<Scaled<[f32; 2]>>(isa),
                _ => compile::<Scaled<[f64; 2]>>(isa),
            },
            Action::Cast(_) => unreachable!("a cast has a `Caster`"),
        };
        Self { action, function }
    }

    /// # Safety
    /// Both ends are valid for one run of the action that packs to `len` bytes, and are apart.
    #[inline]
    pub unsafe fn run(&self, pointers: Pointers, len: usize) {
        // SAFETY: the caller guarantees that both ends are valid for this one run, and apart.
        unsafe { self.run_all(pointers, &Runs { len, count: 1, strides: [0; 2] }) }
    }

    /// # Safety
    /// As for [`run`](Self::run), for each of the runs.
    #[inline]
    pub(in crate::cpu) unsafe fn run_all(&self, pointers: Pointers, runs: &Runs) {
        // SAFETY: the function was compiled for this action, and the caller guarantees that each run is valid at both
        // ends.
        unsafe { (self.function)(pointers, runs, &self.action) }
    }
}

/// The function for runs of `E`, vectorised for AVX2 where the instruction set has it.
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
fn compile<E: RunsFunction>(isa: Isa) -> RunsCode {
    #[cfg(target_arch = "x86_64")]
    if isa >= Isa::Avx2 {
        #[target_feature(enable = "avx2")]
        unsafe fn avx2<E: RunsFunction>(pointers: Pointers, runs: &Runs, action: &Action) {
            // SAFETY: the caller guarantees that both ends are valid for each run, and apart.
            unsafe { E::runs(pointers, runs, action) }
        }
        return avx2::<E>;
    }
    E::runs
}

trait RunsFunction {
    /// # Safety
    /// Both ends are valid for each of the runs, and are apart.
    unsafe fn runs(pointers: Pointers, runs: &Runs, action: &Action);
}

trait ElementFunction {
    /// The bytes of an element on each side, where a run may hold several.
    const SIZE: Option<usize>;

    /// # Safety
    /// Both ends are valid for one element of the action, and are apart.
    unsafe fn one(pointers: Pointers, action: &Action);
}

impl<E: ElementFunction> RunsFunction for E {
    #[inline(always)]
    unsafe fn runs(pointers: Pointers, runs: &Runs, action: &Action) {
        // SAFETY: these are the elements that the caller vouches for.
        unsafe { runs.for_each(pointers, E::SIZE.unwrap_or(usize::MAX), |at| E::one(at, action)) }
    }
}

struct Scaled<T>(PhantomData<T>);

impl<T: Scalable> RunsFunction for Scaled<T> {
    #[inline(always)]
    unsafe fn runs(pointers: Pointers, runs: &Runs, _: &Action) {
        // SAFETY: the caller guarantees that both ends are valid for each run, and apart.
        unsafe { scale::<T>(pointers, runs) }
    }
}

struct Swapped<T>(PhantomData<T>);

macro_rules! swapped {
    ($($word:ty),*) => {$(
        impl ElementFunction for Swapped<$word> {
            const SIZE: Option<usize> = Some(size_of::<$word>());

            #[inline(always)]
            unsafe fn one(pointers: Pointers, _: &Action) {
                // SAFETY: the caller vouches for one word on each side.
                unsafe { pointers.to.cast::<$word>().write_unaligned(pointers.from.cast::<$word>().read_unaligned().swap_bytes()) }
            }
        }
    )*};
}

swapped!(u8, u16, u32, u64, u128);

struct Converted;

impl ElementFunction for Converted {
    const SIZE: Option<usize> = None;

    #[inline(always)]
    unsafe fn one(pointers: Pointers, action: &Action) {
        let Action::Convert { from, to } = *action else { unreachable!("chosen for a conversion") };
        let converted = &mut [0; 16][..to.size.into()];
        // SAFETY: the caller vouches for one number of each format.
        unsafe {
            let number = std::slice::from_raw_parts(pointers.from, from.size.into());
            if from.narrows_to(to) && !from.fits(number, to) {
                note_out_of_range();
            }
            from.convert(number, to, converted);
            std::ptr::copy_nonoverlapping(converted.as_ptr(), pointers.to, converted.len());
        }
    }
}

struct Combined<O, T>(PhantomData<(O, T)>);

impl<O: Operation<T>, T> ElementFunction for Combined<O, T> {
    const SIZE: Option<usize> = Some(size_of::<T>());

    #[inline(always)]
    unsafe fn one(pointers: Pointers, _: &Action) {
        let (from, to) = (pointers.from.cast::<T>(), pointers.to.cast::<T>());
        // SAFETY: the caller vouches for one value on each side, and any bits are a number.
        unsafe { to.write_unaligned(O::apply(from.read_unaligned(), to.read_unaligned())) }
    }
}

/// `minloc` or `maxloc` of a packed value and index with the pair in memory, which may have a gap.
struct Extremum<const GREATEST: bool, T, I>(PhantomData<(T, I)>);

impl<const GREATEST: bool, T: Real, I: Real> ElementFunction for Extremum<GREATEST, T, I> {
    const SIZE: Option<usize> = None;

    #[inline(always)]
    unsafe fn one(pointers: Pointers, _: &Action) {
        let indices =
            pointers.offset(size_of::<T>() as i64, size_of::<T>().next_multiple_of(size_of::<I>()) as i64);
        let (value, index) = (pointers.to.cast::<T>(), indices.to.cast::<I>());
        // SAFETY: the caller vouches for the members of one pair on each side, and any bits are a number.
        unsafe {
            let (new, new_index) =
                (pointers.from.cast::<T>().read_unaligned(), indices.from.cast::<I>().read_unaligned());
            let (old, old_index) = (value.read_unaligned(), index.read_unaligned());
            if (if GREATEST { new > old } else { new < old }) || (new == old && new_index < old_index) {
                value.write_unaligned(new);
                index.write_unaligned(new_index);
            }
        }
    }
}

macro_rules! combined {
    ($op:ident, $value:ty, $isa:expr) => {
        compile::<Combined<ConstOp<{ Op::$op as u8 }>, $value>>($isa)
    };
}

fn combining(op: Op, value: Predefined, isa: Isa) -> RunsCode {
    fn number<T: Number>(op: Op, isa: Isa) -> RunsCode {
        if op == Op::Sum { combined!(Sum, T, isa) } else { combined!(Product, T, isa) }
    }

    fn ordered<T: Real>(op: Op, isa: Isa) -> RunsCode {
        if op == Op::Min { combined!(Min, T, isa) } else { combined!(Max, T, isa) }
    }

    fn real<T: Real>(op: Op, isa: Isa) -> RunsCode {
        if matches!(op, Op::Min | Op::Max) { ordered::<T>(op, isa) } else { number::<T>(op, isa) }
    }

    /// Signed and unsigned integers share these, since only `min` and `max` tell them apart.
    fn integer<T: Integer>(op: Op, isa: Isa) -> RunsCode {
        match op {
            Op::LogicalAnd => combined!(LogicalAnd, T, isa),
            Op::LogicalOr => combined!(LogicalOr, T, isa),
            Op::LogicalXor => combined!(LogicalXor, T, isa),
            Op::BitAnd => combined!(BitAnd, T, isa),
            Op::BitOr => combined!(BitOr, T, isa),
            Op::BitXor => combined!(BitXor, T, isa),
            _ => real::<T>(op, isa),
        }
    }

    fn pair<T: Real, I: Real>(op: Op, _: Isa) -> RunsCode {
        let locate =
            if op == Op::Maxloc { compile::<Extremum<true, T, I>> } else { compile::<Extremum<false, T, I>> };
        locate(Isa::Baseline)
    }

    let is_x87 = Architecture::NATIVE.long_double == LongDouble::X87In16;
    let (first, second) =
        value.members().map_or((value, None), |[(value, _), (index, _)]| (value, Some(index.class())));
    let is_order = matches!(op, Op::Min | Op::Max);
    let choose = match (first.class(), first.size(), second) {
        (Class::Signed, 2, Some(_)) => pair::<i16, i32>,
        (Class::Signed, 4, Some(_)) => pair::<i32, i32>,
        (Class::Signed, _, Some(_)) => pair::<i64, i32>,
        (_, 4, Some(Class::Float)) => pair::<f32, f32>,
        (_, _, Some(Class::Float)) => pair::<f64, f64>,
        (_, 4, Some(_)) => pair::<f32, i32>,
        (_, 8, Some(_)) => pair::<f64, i32>,
        (_, _, Some(_)) if is_x87 => pair::<X87, i32>,
        (_, _, Some(_)) => pair::<Binary128, i32>,
        (Class::BFloat, ..) => real::<bf16>,
        (Class::LongDouble, ..) if is_x87 => real::<X87>,
        (Class::LongDoubleComplex, ..) if is_x87 => number::<[X87; 2]>,
        (Class::Float | Class::LongDouble, size, _) => {
            [real::<f32>, real::<f64>, real::<Binary128>][size.ilog2() as usize - 2]
        }
        (Class::Complex | Class::LongDoubleComplex, size, _) => {
            [number::<[f16; 2]>, number::<[f32; 2]>, number::<[f64; 2]>, number::<[Binary128; 2]>]
                [size.ilog2() as usize - 2]
        }
        (Class::Unsigned, size, _) if is_order => {
            [ordered::<u8>, ordered::<u16>, ordered::<u32>, ordered::<u64>][size.ilog2() as usize]
        }
        (_, size, _) => [integer::<i8>, integer::<i16>, integer::<i32>, integer::<i64>, integer::<i128>]
            [size.ilog2() as usize],
    };
    choose(op, isa)
}
