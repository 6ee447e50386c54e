//! Reads a routine's arguments.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use stridepack::internal::{Element, Number, View};
use stridepack::{Class, Datatype, Predefined, Scaling};
use stridepack_exchange::internal::Placed;

use super::library::Scalapack;
use super::matrix::{Distribution, LocalMatrix, Replicas};
use crate::profile::Reason;

/// Those of `p?geadd`, which has the most, and the length of its string that Fortran may add.
pub type Arguments = [usize; 14];

/// The kinds of descriptor: with blocks of one size, and with a first block of its own size.
const BLOCK_CYCLIC: i64 = 1;
const WITH_FIRST_BLOCK: i64 = 2;

/// A routine's list of arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `m, n, a, ia, ja, desca, b, ib, jb, descb, context`
    Redistribute,
    /// Likewise, with the integers by value.
    RedistributeFromC,
    /// `m, n, alpha, a, ia, ja, desca, beta, c, ic, jc, descc`
    Transpose,
    ConjugateTranspose,
    /// Likewise, after a letter that says what is done to `a`.
    Add,
}

pub struct Routine {
    pub name: &'static str,
    pub form: Form,
    pub number: Predefined,
}

/// A call, as far as it is the same on all its ranks.
pub struct Call<'a> {
    library: &'a Scalapack,
    form: Form,
    pub number: Predefined,
    /// That of the submatrix that is written.
    pub shape: [i64; 2],
    pub transposes: bool,
    pub scaling: Scaling,
    /// Every rank of this context makes the call.
    pub context: i64,
    /// For the source and the target: the array, the first row and column, and the descriptor.
    matrices: [&'a [usize]; 2],
}

/// This rank's elements of the source or of the target.
pub struct Operand {
    pub matrix: LocalMatrix,
    first: *mut u8,
    number: Predefined,
    /// Its lengths, strides, starts, global axes, blocks, grid and skips.
    lists: [[i64; 2]; 7],
}

impl<'a> Call<'a> {
    /// # Safety
    /// The arguments are as the routine requires.
    #[inline]
    pub unsafe fn read(
        library: &'a Scalapack,
        routine: &Routine,
        arguments: &'a Arguments,
    ) -> Result<Self, Reason> {
        let (form, words) = (routine.form, &arguments[usize::from(routine.form == Form::Add)..]);
        let number = if routine.number == Predefined::Int32 && library.is_wide {
            Predefined::Int64
        } else {
            routine.number
        };
        let (shape, scaling, matrices) = ([0; 2], Scaling::COPY, [&words[2..6], &words[6..10]]);
        let mut call =
            Self { library, form, number, shape, transposes: false, scaling, context: 0, matrices };
        // SAFETY: these are the places of the arguments in each form.
        unsafe {
            call.shape = [call.integer(words[0]), call.integer(words[1])];
            let letter = match form {
                Form::Redistribute | Form::RedistributeFromC => {
                    return Ok(Self { context: call.integer(words[10]), ..call });
                }
                Form::Transpose => b'T',
                Form::ConjugateTranspose => b'C',
                Form::Add => with_exposed_provenance::<u8>(arguments[0]).read().to_ascii_uppercase(),
            };
            if !b"NTC".contains(&letter) {
                return Err(Reason::BadArguments);
            }
            let conjugates = letter == b'C' && number.class() == Class::Complex;
            let scaling =
                Scaling { alpha: factor(number, words[2]), beta: factor(number, words[7]), conjugates };
            let (context, matrices) = (library.read(words[6], 1), [&words[3..7], &words[8..12]]);
            Ok(Self { transposes: letter != b'N', scaling, context, matrices, ..call })
        }
    }

    /// # Safety
    /// The word is one of the call's integer arguments.
    #[inline]
    unsafe fn integer(&self, word: usize) -> i64 {
        if self.form == Form::RedistributeFromC {
            self.library.value(word as i64)
        } else {
            // SAFETY: in the other forms it is the integer's address.
            unsafe { self.library.read(word, 0) }
        }
    }

    /// Whether the real routine makes and frees a grid, as a redistribution does unless its context is one row.
    #[inline]
    pub fn makes_a_grid(&self) -> bool {
        self.redistributes() && self.library.grid(self.context).is_some_and(|grid| grid.ranks[0] > 1)
    }

    fn redistributes(&self) -> bool {
        matches!(self.form, Form::Redistribute | Form::RedistributeFromC)
    }

    /// The bytes of the whole submatrix.
    #[inline]
    pub fn bytes(&self) -> u64 {
        self.shape
            .iter()
            .fold(self.number.size() as u64, |bytes, &len| bytes.saturating_mul(len.max(0) as u64))
    }

    /// This rank's source and target. `None` unless the real routine would accept them, and they lie apart in the CPU's
    /// memory.
    ///
    /// # Safety
    /// As for `read`.
    pub unsafe fn operands(&self) -> Option<[Operand; 2]> {
        // SAFETY: that is the same condition.
        let [source, target] = unsafe { [self.operand(0)?, self.operand(1)?] };
        let [read, written] = [&source, &target].map(Operand::view);
        let is_usable = |view: &View| {
            view.elements() == 0
                || !(view.first.is_null() || stridepack::gpu::device_of(view.first).is_some())
        };
        let share_memory = || {
            let (distance, types) = (
                written.first.addr().wrapping_sub(read.first.addr()) as i64,
                [read.datatype().ok()?, written.datatype().ok()?],
            );
            Datatype::structure([1, 1], [0, distance], types).ok()?.commit().ok()?.overlaps(1)
        };
        let are_apart = !read.may_overlap(&written) || share_memory() == Some(false);
        (is_usable(&read) && is_usable(&written) && are_apart).then_some([source, target])
    }

    /// # Safety
    /// As for `read`.
    unsafe fn operand(&self, side: usize) -> Option<Operand> {
        let &[array, row, column, descriptor] = self.matrices[side] else {
            unreachable!("a matrix has four arguments")
        };
        // SAFETY: a descriptor starts with its kind and its context, and then has as many entries as its kind says.
        let entry = |index| unsafe { self.library.read(descriptor, index) };
        let (redistributes, is_turned) = (self.redistributes(), self.transposes && side == 0);
        let replicas =
            if redistributes { Replicas::Refused } else { [Replicas::Read, Replicas::Written][side] };
        let (matrix, index) = match (self.library.grid(entry(1)), entry(0)) {
            (None, _) if redistributes => (LocalMatrix::EMPTY, 0),
            (Some(grid), kind)
                if (redistributes && kind == BLOCK_CYCLIC)
                    || (!redistributes
                        && entry(1) == self.context
                        && matches!(kind, BLOCK_CYCLIC | WITH_FIRST_BLOCK)) =>
            {
                let more = if kind == WITH_FIRST_BLOCK { 2 } else { 0 };
                let distributions = [0, 1].map(|axis| Distribution {
                    len: entry(2 + axis),
                    first_block: entry(4 + axis),
                    block: entry(4 + more + axis),
                    source: entry(6 + more + axis),
                });
                // SAFETY: these are integer arguments.
                let offsets = [row, column].map(|word| unsafe { self.integer(word) }.saturating_sub(1));
                let shape = if is_turned { [self.shape[1], self.shape[0]] } else { self.shape };
                LocalMatrix::new((distributions, entry(8 + more)), [offsets, shape], grid, replicas)?
            }
            _ => return None,
        };
        let (LocalMatrix { axes, leading_dimension }, size) = (matrix, self.number.size() as i64);
        let lists = [
            axes.map(|axis| axis.len),
            [size, size * leading_dimension],
            axes.map(|axis| axis.start),
            if is_turned { [1, 0] } else { [0, 1] },
            axes.map(|axis| axis.block),
            axes.map(|axis| axis.ranks),
            axes.map(|axis| axis.skipped),
        ];
        let first = with_exposed_provenance_mut(if array == 0 {
            0
        } else {
            array.wrapping_add((index * size) as usize)
        });
        Some(Operand { matrix, first, number: self.number, lists })
    }
}

/// # Safety
/// The address is that of such a number.
unsafe fn factor(number: Predefined, address: usize) -> [f64; 2] {
    let parts = if number.class() == Class::Complex { 2 } else { 1 };
    // SAFETY: it has that many parts.
    [0, 1].map(|part| unsafe {
        match number.size() / parts {
            _ if part == parts => 0.0,
            4 => with_exposed_provenance::<f32>(address).add(part).read_unaligned().into(),
            _ => with_exposed_provenance::<f64>(address).add(part).read_unaligned(),
        }
    })
}

impl Operand {
    pub fn view(&self) -> View<'_> {
        let element = Element::Number(Number { element: self.number, is_swapped: false });
        View::new(self.first, element, &self.lists[0], &self.lists[1])
    }

    pub fn placed(&self) -> Placed<'_> {
        let [_, _, starts, axes, blocks, grid, skips] = &self.lists;
        Placed { view: self.view(), starts, axes, blocks, grid, skips }
    }
}
