//! Reads a routine's arguments.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use stridepack::internal::{Element, Number, View};
use stridepack::{Class, Datatype, Predefined, Scaling};
use stridepack_exchange::internal::Placed;
use stridepack_host::{Group, Handle, Host};

use super::library::{Grid, Scalapack};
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
    context: i64,
    grid: Grid,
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

impl Form {
    fn redistributes(self) -> bool {
        matches!(self, Self::Redistribute | Self::RedistributeFromC)
    }

    /// # Safety
    /// The word is one of the call's integer arguments.
    #[inline]
    unsafe fn integer(self, library: &Scalapack, word: usize) -> i64 {
        match self {
            Self::RedistributeFromC => library.value(word as i64),
            // SAFETY: in the other forms it is the integer's address.
            _ => unsafe { library.read(word, 0) },
        }
    }

    /// What a routine of PBLAS does to its source, in the letters of `p?geadd`.
    ///
    /// # Safety
    /// The arguments are of this form.
    #[inline]
    unsafe fn letter(self, arguments: &Arguments) -> u8 {
        match self {
            // SAFETY: its first argument is a string.
            Self::Add => unsafe { with_exposed_provenance::<u8>(arguments[0]).read() }.to_ascii_uppercase(),
            Self::ConjugateTranspose => b'C',
            _ => b'T',
        }
    }
}

impl<'a> Call<'a> {
    /// # Safety
    /// The arguments are as the routine requires.
    #[inline]
    pub unsafe fn read(routine: &Routine, arguments: &'a Arguments) -> Result<Self, Reason> {
        let library = Scalapack::get().ok_or(Reason::UnknownBlacs)?;
        let (form, words) = (routine.form, &arguments[usize::from(routine.form == Form::Add)..]);
        let number = if routine.number == Predefined::Int32 && library.is_wide {
            Predefined::Int64
        } else {
            routine.number
        };
        // SAFETY: these are the places of the arguments in each form.
        unsafe {
            let integer = |place: usize| form.integer(library, words[place]);
            let (letter, context, matrices) = match form {
                Form::Redistribute | Form::RedistributeFromC => {
                    (b'N', integer(10), [&words[2..6], &words[6..10]])
                }
                _ => (form.letter(arguments), library.read(words[6], 1), [&words[3..7], &words[8..12]]),
            };
            let grid =
                library.grid(context).filter(|_| b"NTC".contains(&letter)).ok_or(Reason::BadArguments)?;
            let conjugates = letter == b'C' && number.class() == Class::Complex;
            let scaling = match form.redistributes() {
                true => Scaling::COPY,
                false => {
                    Scaling { alpha: factor(number, words[2]), beta: factor(number, words[7]), conjugates }
                }
            };
            let (shape, transposes) = ([integer(0), integer(1)], letter != b'N');
            Ok(Self { library, form, number, shape, transposes, scaling, context, grid, matrices })
        }
    }

    /// Whether the real routine makes and frees a grid, as a redistribution does unless its context is one row.
    #[inline]
    pub fn makes_a_grid(&self) -> bool {
        self.form.redistributes() && self.grid.ranks[0] > 1
    }

    /// The mean of the submatrix's bytes.
    #[inline]
    pub fn bytes_per_rank(&self) -> u64 {
        let bytes =
            self.shape.iter().fold(self.number.size() as i64, |bytes, &len| bytes.saturating_mul(len.max(0)));
        (bytes as u64).div_ceil(self.grid.size() as u64)
    }

    /// The ranks that make the call. `None` if BLACS gives a communicator that cannot be theirs.
    pub fn group(&self, host: &'static Host) -> Option<Group> {
        // SAFETY: this rank is in the context.
        let comm = Handle(host.key(unsafe { self.library.communicator(self.context) }));
        let group =
            Some(comm).filter(|&comm| !host.is_null_comm(comm)).and_then(|comm| Group::of(host, comm).ok());
        group.filter(|group| !group.is_inter && i64::from(group.size) == self.grid.size())
    }

    /// This rank's source and target. `None` unless the real routine would accept them, and they lie apart in the CPU's
    /// memory.
    ///
    /// # Safety
    /// As for `read`.
    pub unsafe fn operands(&self) -> Option<[Operand; 2]> {
        // SAFETY: the call's arguments are the program's, which are valid as ScaLAPACK requires.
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
        let (redistributes, is_turned) = (self.form.redistributes(), self.transposes && side == 0);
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
                let offsets = [row, column]
                    .map(|word| unsafe { self.form.integer(self.library, word) }.saturating_sub(1));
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
