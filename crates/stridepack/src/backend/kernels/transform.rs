//! Kernels for runs that are not plain copies: swapped, converted or combined, element by element.
//!
//! Each leaf has one function, which the compiler vectorises, for a strided loop of runs.

use std::marker::PhantomData;

use half::{bf16, f16};

use super::arch::transformer;
use super::arithmetic::{Binary128, Integer, Is, Number, Operation, Real, X87};
use super::blocks::{Cursor, Either};
use super::ragged::each_block;
use super::vector::Vector;
use super::{Body, Call};
use crate::backend::context::Ends;
use crate::backend::nest::Shape;
use crate::config::Isa;
use crate::datatype::{Class, Predefined};
use crate::element::{Architecture, Leaf, LongDouble, Op};

/// `count` runs of `len` packed bytes, a stride apart on each side.
#[derive(Clone, Copy)]
pub(super) struct Runs {
    len: usize,
    count: usize,
    strides: [i64; 2],
}

type Function = unsafe fn(Ends, &Runs, &Leaf);

/// A leaf with its function.
#[derive(Clone, Copy)]
pub(crate) struct Transform {
    leaf: Leaf,
    function: Function,
}

impl Transform {
    /// A leaf that combines must have an operation that is defined for its type.
    pub fn new(leaf: Leaf, isa: Isa) -> Self {
        let function = match leaf {
            Leaf::Copy | Leaf::Swap { unit: 1 } => transformer::<Swapped<u8>>(isa),
            Leaf::Swap { unit: 2 } => transformer::<Swapped<u16>>(isa),
            Leaf::Swap { unit: 4 } => transformer::<Swapped<u32>>(isa),
            Leaf::Swap { unit: 8 } => transformer::<Swapped<u64>>(isa),
            Leaf::Swap { unit: 16 } => transformer::<Swapped<u128>>(isa),
            Leaf::Swap { .. } => unreachable!("only conversion gives a number another size"),
            Leaf::Convert { .. } => transformer::<Converted>(Isa::Baseline),
            Leaf::Combine { op, value } => combining(op, value, isa),
        };
        Self { leaf, function }
    }

    /// # Safety
    /// Both ends are valid for one run of the leaf that packs to `len` bytes, and are apart.
    #[inline]
    pub unsafe fn run(&self, ends: Ends, len: usize) {
        // SAFETY: the caller's duty.
        unsafe { (self.function)(ends, &Runs { len, count: 1, strides: [0; 2] }, &self.leaf) }
    }
}

pub(super) trait Elementwise {
    /// The bytes of an element on each side, where a run may hold several.
    const SIZE: Option<usize>;

    /// # Safety
    /// Both ends are valid for one element of the leaf, and are apart.
    unsafe fn one(ends: Ends, leaf: &Leaf);

    /// # Safety
    /// As for `one`, for every element of the runs.
    #[inline(always)]
    unsafe fn runs(mut ends: Ends, &Runs { len, count, strides: [from, to] }: &Runs, leaf: &Leaf) {
        // SAFETY: these are the elements that the caller vouches for.
        unsafe {
            match Self::SIZE.filter(|&size| len > size) {
                None => (0..count as i64).for_each(|i| Self::one(ends.offset(i * from, i * to), leaf)),
                Some(size) => {
                    for _ in 0..count {
                        for at in (0..len / size).map(|i| i * size) {
                            Self::one(Ends { from: ends.from.add(at), to: ends.to.add(at) }, leaf);
                        }
                        ends = ends.offset(from, to);
                    }
                }
            }
        }
    }
}

struct Swapped<T>(PhantomData<T>);

macro_rules! swapped {
    ($($word:ty),*) => {$(
        impl Elementwise for Swapped<$word> {
            const SIZE: Option<usize> = Some(size_of::<$word>());

            #[inline(always)]
            unsafe fn one(ends: Ends, _: &Leaf) {
                // SAFETY: the caller vouches for one word on each side.
                unsafe { ends.to.cast::<$word>().write_unaligned(ends.from.cast::<$word>().read_unaligned().swap_bytes()) }
            }
        }
    )*};
}

swapped!(u8, u16, u32, u64, u128);

struct Converted;

impl Elementwise for Converted {
    const SIZE: Option<usize> = None;

    #[inline(always)]
    unsafe fn one(ends: Ends, leaf: &Leaf) {
        let Leaf::Convert { from, to } = *leaf else { unreachable!("chosen for a conversion") };
        let converted = &mut [0; 16][..to.size.into()];
        // SAFETY: the caller vouches for one number of each format.
        unsafe {
            from.convert(std::slice::from_raw_parts(ends.from, from.size.into()), to, converted);
            std::ptr::copy_nonoverlapping(converted.as_ptr(), ends.to, converted.len());
        }
    }
}

struct Combined<O, T>(PhantomData<(O, T)>);

impl<O: Operation<T>, T> Elementwise for Combined<O, T> {
    const SIZE: Option<usize> = Some(size_of::<T>());

    #[inline(always)]
    unsafe fn one(ends: Ends, _: &Leaf) {
        let (from, to) = (ends.from.cast::<T>(), ends.to.cast::<T>());
        // SAFETY: the caller vouches for one value on each side, and any bits are a number.
        unsafe { to.write_unaligned(O::apply(from.read_unaligned(), to.read_unaligned())) }
    }
}

/// A packed pair, combined with one laid out in memory.
struct Located<const GREATEST: bool, T, I>(PhantomData<(T, I)>);

impl<const GREATEST: bool, T: Real, I: Real> Elementwise for Located<GREATEST, T, I> {
    const SIZE: Option<usize> = None;

    #[inline(always)]
    unsafe fn one(ends: Ends, _: &Leaf) {
        let indices =
            ends.offset(size_of::<T>() as i64, size_of::<T>().next_multiple_of(size_of::<I>()) as i64);
        let (value, index) = (ends.to.cast::<T>(), indices.to.cast::<I>());
        // SAFETY: the caller vouches for the members of one pair on each side, and any bits are a number.
        unsafe {
            let (new, new_index) =
                (ends.from.cast::<T>().read_unaligned(), indices.from.cast::<I>().read_unaligned());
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
        transformer::<Combined<Is<{ Op::$op as u8 }>, $value>>($isa)
    };
}

fn combining(op: Op, value: Predefined, isa: Isa) -> Function {
    fn number<T: Number>(op: Op, isa: Isa) -> Function {
        if op == Op::Sum { combined!(Sum, T, isa) } else { combined!(Product, T, isa) }
    }

    fn ordered<T: Real>(op: Op, isa: Isa) -> Function {
        if op == Op::Min { combined!(Min, T, isa) } else { combined!(Max, T, isa) }
    }

    fn real<T: Real>(op: Op, isa: Isa) -> Function {
        if matches!(op, Op::Min | Op::Max) { ordered::<T>(op, isa) } else { number::<T>(op, isa) }
    }

    /// Signed and unsigned alike, but for order.
    fn integer<T: Integer>(op: Op, isa: Isa) -> Function {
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

    fn pair<T: Real, I: Real>(op: Op, _: Isa) -> Function {
        let locate = if op == Op::Maxloc {
            transformer::<Located<true, T, I>>
        } else {
            transformer::<Located<false, T, I>>
        };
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
            [real::<f16>, real::<f32>, real::<f64>, real::<Binary128>][size.ilog2() as usize - 1]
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

/// The kernel of a run, a loop over one, or a ragged list of them.
pub(super) struct Transformed;

impl Body for Transformed {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(call: Call) {
        let (nest, transform) = (&call.kernel.nest, call.kernel.transform.expect("chosen with a transform"));
        // SAFETY: the transform is that of the nest's runs, for which the caller vouches.
        unsafe {
            match &nest.shape {
                Shape::Loop(each) if let (Some(from), Some(to)) = (each.from.stride(), each.to.stride()) => {
                    let runs = Runs { len: each.body.size as usize, count: call.trips, strides: [from, to] };
                    (transform.function)(call.ends, &runs, &transform.leaf);
                }
                Shape::Loop(each) => {
                    let (from, to) = (Either::new(&each.from, call.first), Either::new(&each.to, call.first));
                    (0..call.trips).for_each(|i| {
                        transform.run(call.ends.offset(from.at(i), to.at(i)), each.body.size as usize)
                    });
                }
                Shape::Ragged(ragged) => {
                    each_block(call, |ends, trips| transform.run(ends, trips * ragged.body.size as usize))
                }
                _ => transform.run(call.ends, call.trips * nest.size as usize),
            }
        }
    }
}
