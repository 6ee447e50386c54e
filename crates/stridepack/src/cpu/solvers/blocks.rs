//! A loop over plain runs of one length, placed on each side by a stride or by an index table.

use std::fmt;

use crate::config::Isa;
use crate::cpu::kernel::{Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::{
    Copier, Cursor, Exact, Indexed, LONGEST_FIXED, Memcpy, Offsets, Pair, Streamed, Strided, Vector,
    VectorLoop,
};
use crate::cpu::search::{Search, Solver};
use crate::cpu::task::Task;
use crate::element::Action;
use crate::nest::{Addressing, Loop, NestKind, Pointers};

pub(super) const SOLVER: Solver = Solver { name: "blocks", solve };

fn solve(task: &Task, _: &mut Search) -> Option<Runnable> {
    let NestKind::Loop(each) = &task.nest.shape else { return None };
    if each.body.run_action()? != Action::Copy {
        return None;
    }
    let (settings, len) = (&task.conditions.settings, each.body.size);
    let with_copier = match len {
        _ if task.conditions.streams_run(len) => kernel::<Streamed>,
        1 => kernel::<Exact<1>>,
        2 => kernel::<Exact<2>>,
        3 => kernel::<Pair<2>>,
        4 => kernel::<Exact<4>>,
        5..8 => kernel::<Pair<4>>,
        8 => kernel::<Exact<8>>,
        9..16 => kernel::<Pair<8>>,
        16 => kernel::<Exact<16>>,
        17..32 => kernel::<Pair<16>>,
        32 => kernel::<Exact<32>>,
        33..=64 => kernel::<Pair<32>>,
        65..=LONGEST_FIXED => kernel::<Pair<64>>,
        _ if len >= settings.memcpy_from() => kernel::<Memcpy>,
        _ => kernel::<VectorLoop>,
    };
    Some(with_copier(each, settings.isa))
}

/// The common kinds of side get a loop of their own, and the rest share one that tests the kind on each trip.
fn kernel<C: Copier + Default>(each: &Loop, isa: Isa) -> Runnable {
    macro_rules! between {
        ($from:expr, $to:expr) => {
            Runnable::new(
                Blocks { copier: C::default(), from: $from, to: $to, len: each.body.size as usize },
                isa,
            )
        };
    }
    use Addressing::{Stride, Table};
    match (&each.from, &each.to) {
        (&Stride(from), &Stride(to)) => between!(Strided(from), Strided(to)),
        (Table(from), &Stride(to)) if let Some(from) = Indexed::<i16>::of(from) => {
            between!(from, Strided(to))
        }
        (Table(from), &Stride(to)) if let Some(from) = Indexed::<i32>::of(from) => {
            between!(from, Strided(to))
        }
        (&Stride(from), Table(to)) if let Some(to) = Indexed::<i16>::of(to) => between!(Strided(from), to),
        (&Stride(from), Table(to)) if let Some(to) = Indexed::<i32>::of(to) => between!(Strided(from), to),
        (from, to) => between!(from.clone(), to.clone()),
    }
}

struct Blocks<C, F, T> {
    copier: C,
    from: F,
    to: T,
    len: usize,
}

impl<C: Copier, F: Offsets, T: Offsets> Kernel for Blocks<C, F, T> {}

impl<C: Copier, F: Offsets, T: Offsets> Precompiled for Blocks<C, F, T> {
    const USES_VECTORS: bool = C::USES_VECTORS;

    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, trips: Trips) {
        const UNROLL: usize = 4;
        let (from, to) = (self.from.cursor(trips.first), self.to.cursor(trips.first));
        let (copier, len) = (self.copier, self.len);
        let unrolled = if C::IS_SHORT { trips.count / UNROLL * UNROLL } else { 0 };
        // SAFETY: `solve` matched the copier to the length, and the caller vouches for each trip.
        unsafe {
            for group in (0..unrolled).step_by(UNROLL) {
                // Compute all the addresses first, so that no load of a table entry waits on a store.
                let places: [_; UNROLL] = std::array::from_fn(
                    #[inline(always)]
                    |i| pointers.offset(from.at(group + i), to.at(group + i)),
                );
                for place in places {
                    copier.copy::<V>(place, len);
                }
            }
            for trip in unrolled..trips.count {
                copier.copy::<V>(pointers.offset(from.at(trip), to.at(trip)), len);
            }
            C::finish::<V>();
        }
    }
}

impl<C: Copier, F: Offsets, T: Offsets> fmt::Display for Blocks<C, F, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let placed = if F::IS_STRIDED && T::IS_STRIDED { "strided" } else { "indexed" };
        write!(f, "{placed} runs of {} bytes; {}", self.len, C::METHOD)
    }
}
