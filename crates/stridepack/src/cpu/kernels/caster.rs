//! Casts consecutive elements.
//!
//! A kernel for each pair of types, in each byte order, would be a thousand kernels. So a cast is a chain of
//! [`conversions`](super::conversions), such as a swap and then a widening, which pass a batch along in the first cache.
//! Most casts are one step, from the source straight to the target.

use std::cell::Cell;
use std::mem::MaybeUninit;

use super::arch::{for_isa, prefetch, vectors};
use super::conversions::{
    BLOCK, Conversion, Flag, FromBfloat, FromHalf, Optimistic, Plain, RealPart, Swap, ToBfloat, ToComplex,
    ToDoubleKeepingNan, ToHalf, ToOddSingle,
};
use super::copiers::{Copier, Streamed};
use super::vector::Vector;
use crate::config::Isa;
use crate::element::{Cast, Scalar};
use crate::nest::Pointers;
use crate::sys::hardware::CACHE_LINE;

const LINE: usize = CACHE_LINE as usize;

/// The elements in a batch. The first may be a line longer, to align the rest, and the last a block longer.
const BATCH: usize = 256;
const WIDEST_ELEMENT: usize = 16;

#[repr(align(64))]
struct Buffer {
    _bytes: [u8; (BATCH + LINE + BLOCK) * WIDEST_ELEMENT],
}

thread_local! {
    static WAS_OUT_OF_RANGE: Cell<bool> = const { Cell::new(false) };
}

/// Whether a cast by this thread has met a value outside the range of its new type since it last asked. Like the CPU's
/// own floating-point flags, it is set by any cast and cleared by asking.
#[inline]
pub(crate) fn take_out_of_range() -> bool {
    WAS_OUT_OF_RANGE.replace(false)
}

#[cold]
pub(crate) fn note_out_of_range() {
    WAS_OUT_OF_RANGE.set(true);
}

/// Converts some values, at least a [`BLOCK`] of them.
type StepFunction = unsafe fn(Pointers, usize);

#[derive(Clone, Copy)]
struct Step {
    function: StepFunction,
    /// The values that it converts for each element: two where it takes the parts of a complex number one by one.
    parts: usize,
}

#[derive(Clone)]
pub(crate) struct Caster {
    steps: Box<[Step]>,
    /// The bytes in an element of the source and of the target.
    pub sizes: [usize; 2],
    /// Takes each batch to the target by non-temporal stores, where those are wanted.
    stream: Option<StepFunction>,
}

impl Caster {
    /// If it `streams`, then [`finish`](Self::finish) must follow its last run.
    pub fn new(cast: Cast, isa: Isa, streams: bool) -> Self {
        let steps = chain(cast).into_iter().map(|(compile, parts)| Step { function: compile(isa), parts });
        Self {
            steps: steps.collect(),
            sizes: [cast.from.size(), cast.to.size()],
            stream: streams.then(|| streamer(isa)),
        }
    }

    /// # Safety
    /// Both ends are valid for `count` elements, and are apart.
    #[inline]
    pub unsafe fn run(&self, pointers: Pointers, count: usize) {
        // SAFETY: the caller passes `count` valid elements at each end, and the match picks a method that accepts that
        // count.
        unsafe {
            match *self.steps {
                _ if count < BLOCK => self.run_padded(pointers, count),
                [only] if self.stream.is_none() => (only.function)(pointers, count * only.parts),
                _ => self.run_in_batches(pointers, count),
            }
        }
    }

    #[inline]
    pub fn finish(&self) {
        if self.stream.is_some() {
            // SAFETY: every CPU has its baseline.
            unsafe { vectors::Baseline::fence() }
        }
    }

    /// For less than a block.
    #[inline(never)]
    unsafe fn run_padded(&self, pointers: Pointers, count: usize) {
        let [mut padded, mut result] = [[0_u8; BLOCK * WIDEST_ELEMENT]; 2];
        // SAFETY: each array holds a block, and the caller vouches for `count` elements.
        unsafe {
            std::ptr::copy_nonoverlapping(pointers.from, padded.as_mut_ptr(), count * self.sizes[0]);
            self.run(Pointers { from: padded.as_ptr(), to: result.as_mut_ptr() }, BLOCK);
            std::ptr::copy_nonoverlapping(result.as_ptr(), pointers.to, count * self.sizes[1]);
        }
    }

    /// For at least a block.
    #[inline(never)]
    unsafe fn run_in_batches(&self, mut pointers: Pointers, mut count: usize) {
        let mut buffers = MaybeUninit::<[Buffer; 2]>::uninit();
        let buffer =
            |step: usize, buffers: *mut [Buffer; 2]| buffers.cast::<Buffer>().wrapping_add(step % 2).cast();
        let [from_size, to_size] = self.sizes;
        let mut batch = BATCH + ((pointers.to.addr().wrapping_neg() % LINE) >> to_size.trailing_zeros());
        while count > 0 {
            batch = if count < batch + BLOCK { count } else { batch };
            let mut from = pointers.from;
            // Only the first step reads the source, so the hardware would fetch none of it during the others.
            let later = from.wrapping_add(2 * BATCH * from_size);
            (0..BATCH * from_size).step_by(LINE).for_each(|at| prefetch(later.wrapping_add(at)));
            // SAFETY: the batch is part of the caller's elements, is at least a block, and fits a buffer.
            unsafe {
                for (index, step) in self.steps.iter().enumerate() {
                    let is_last = index + 1 == self.steps.len() && self.stream.is_none();
                    let to = if is_last { pointers.to } else { buffer(index, buffers.as_mut_ptr()) };
                    (step.function)(Pointers { from, to }, batch * step.parts);
                    from = to;
                }
                if let Some(stream) = self.stream {
                    stream(Pointers { from, ..pointers }, batch * to_size);
                }
            }
            pointers = pointers.offset((batch * from_size) as i64, (batch * to_size) as i64);
            (count, batch) = (count - batch, BATCH);
        }
    }
}

fn streamer(isa: Isa) -> StepFunction {
    for_isa!(isa if true, "Rust" fn<V>(pointers: Pointers, len: usize) {
        Streamed.copy::<V>(pointers, len)
    })
}

type Compile = fn(Isa) -> StepFunction;

fn compile<C: Conversion>(isa: Isa) -> StepFunction {
    for_isa!(isa if true, "Rust" fn<V, C: Conversion>(pointers: Pointers, count: usize) {
        convert::<C, V>(pointers, count)
    })
}

fn compile_optimistic<C: Optimistic>(isa: Isa) -> StepFunction {
    for_isa!(isa if true, "Rust" fn<V, C: Optimistic>(pointers: Pointers, count: usize) {
        convert_optimistically::<C, V>(pointers, count)
    })
}

/// Converts whole blocks by the cheap `guess`, and redoes a stretch exactly if any guess was doubtful.
#[inline(always)]
unsafe fn convert_optimistically<C: Optimistic, V: Vector>(pointers: Pointers, count: usize) {
    const STRETCH: usize = 64 * BLOCK;
    let (from, to) = (pointers.from.cast::<C::From>(), pointers.to.cast::<C::To>());
    let (mut at, mut len) = (0, if count > STRETCH { BLOCK } else { count / BLOCK * BLOCK });
    let mut next = if count > STRETCH { first_aligned(to) } else { len };
    loop {
        let mut doubt = C::Doubt::default();
        // SAFETY: the stretch lies among the caller's values, and any bits are a value.
        unsafe {
            for index in at..at + len / BLOCK * BLOCK {
                let (result, new_doubt) = C::guess(from.add(index).read_unaligned());
                to.add(index).write_unaligned(result);
                doubt = doubt | new_doubt;
            }
            if doubt != C::Doubt::default() {
                convert::<C, V>(Pointers { from: from.add(at).cast(), to: to.add(at).cast() }, len);
            }
        }
        if next == count {
            return;
        }
        at = next.min(count - BLOCK);
        len = STRETCH.min((count - at) / BLOCK * BLOCK);
        next = at + len;
    }
}

/// Where the second block starts, so that no later store straddles two cache lines.
#[inline(always)]
fn first_aligned<T>(to: *mut T) -> usize {
    BLOCK - to.addr() / size_of::<T>() % BLOCK
}

/// The second block is shifted back for alignment, and the last to fit, so some values are written twice.
#[inline(always)]
unsafe fn convert<C: Conversion, V: Vector>(pointers: Pointers, count: usize) {
    let (from, to) = (pointers.from.cast::<C::From>(), pointers.to.cast::<C::To>());
    let (mut at, mut is_out_of_range) = (0, false);
    let mut step = if count > 4 * BLOCK { first_aligned(to) } else { BLOCK };
    while at < count {
        at = at.min(count - BLOCK);
        // SAFETY: the block lies among the caller's values, and any bits are a value.
        unsafe {
            let block = from.add(at).cast::<[C::From; BLOCK]>().read_unaligned();
            match C::by_hardware::<V>(&block) {
                Some(results) => to.add(at).cast::<[C::To; BLOCK]>().write_unaligned(results),
                None => {
                    for (index, &value) in block.iter().enumerate() {
                        let (result, overflows) = C::one(value);
                        to.add(at + index).write_unaligned(result);
                        is_out_of_range |= overflows;
                    }
                }
            }
        }
        at += std::mem::replace(&mut step, BLOCK);
    }
    if is_out_of_range {
        note_out_of_range();
    }
}

/// The step of a kind for words as wide as a scalar.
macro_rules! for_width {
    ($kind:ident, $scalar:expr) => {
        match $scalar.size() {
            2 => compile::<$kind<u16>> as Compile,
            4 => compile::<$kind<u32>>,
            _ => compile::<$kind<u64>>,
        }
    };
}

/// The steps of a cast between two unlike types, each with its [`Step::parts`].
fn chain(Cast { from, to }: Cast) -> Vec<(Compile, usize)> {
    let mut steps = Vec::new();
    // A complex number is true if either part is, so both are cast.
    let tests_both_parts = from.is_complex() && to.scalar() == Scalar::Bool;
    let parts = if tests_both_parts { 2 } else { from.parts().min(to.parts()) };
    if from.is_swapped {
        steps.push((for_width!(Swap, from.scalar()), from.parts()));
    }
    if parts < from.parts() {
        steps.push((for_width!(RealPart, from.scalar()), 1));
    }
    steps.extend(scalar_chain(from.scalar(), to.scalar()).into_iter().map(|compile| (compile, parts)));
    if tests_both_parts {
        steps.push((compile::<Plain<u16, Flag>>, 1));
    }
    if parts < to.parts() {
        steps.push((for_width!(ToComplex, to.scalar()), 1));
    }
    if to.is_swapped {
        steps.push((for_width!(Swap, to.scalar()), to.parts()));
    }
    assert!(!steps.is_empty(), "a cast between equal types is a copy");
    steps
}

fn scalar_chain(from: Scalar, to: Scalar) -> Vec<Compile> {
    use Scalar::{Bf16, F16, F32, F64};
    let then = |first: Vec<Compile>, second: Vec<Compile>| [first, second].concat();
    match (from, to) {
        _ if from == to => vec![],
        (F64, F16) => vec![compile_optimistic::<ToOddSingle>, compile::<ToHalf>],
        (F16, F64) => vec![compile::<FromHalf>, compile::<ToDoubleKeepingNan>],
        (F16, _) => then(vec![compile::<FromHalf>], scalar_chain(F32, to)),
        (Bf16, _) => then(vec![compile::<FromBfloat>], scalar_chain(F32, to)),
        (_, F16) => then(scalar_chain(from, F32), vec![compile::<ToHalf>]),
        (_, Bf16) => then(scalar_chain(from, F32), vec![compile::<ToBfloat>]),
        _ => vec![plain(from, to)],
    }
}

/// Evaluates `$result` with `$name` as the Rust type of a scalar, which is one of those listed.
macro_rules! with_type {
    ($scalar:ident as $name:ident in [$($variant:ident $type:ty),*] => $result:expr) => {
        match $scalar {
            $(Scalar::$variant => { type $name = $type; $result })*
            _ => unreachable!("the caller has ruled out any other"),
        }
    };
    ($scalar:ident as $name:ident in integers $(+ $variant:ident $type:ident)* => $result:expr) => {
        with_type!($scalar as $name in [I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64
            $(, $variant $type)*] => $result)
    };
}

/// The step between two scalars that Rust has types for.
fn plain(from: Scalar, to: Scalar) -> Compile {
    use Scalar::{Bool, F32, F64};
    match (from, to) {
        (F64, F32) => compile_optimistic::<Plain<f64, f32>>,
        (F32, F64) => compile::<Plain<f32, f64>>,
        (F32 | F64, Bool) => {
            with_type!(from as F in [F32 f32, F64 f64] => compile::<Plain<F, Flag>> as Compile)
        }
        (F32 | F64, _) => with_type!(from as F in [F32 f32, F64 f64] => {
            with_type!(to as T in integers => compile_optimistic::<Plain<F, T>> as Compile)
        }),
        _ => with_type!(from as F in integers + Bool Flag => {
            with_type!(to as T in integers + Bool Flag + F32 f32 + F64 f64 => compile::<Plain<F, T>> as Compile)
        }),
    }
}
