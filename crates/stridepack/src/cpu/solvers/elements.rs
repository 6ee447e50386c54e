//! Runs whose elements are swapped, converted or combined: one run, a loop over one, or a ragged list of them.

use std::fmt;

use crate::cpu::kernel::{Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::{Cursor, Elementwise, Offsets, Runs, Vector, each_block};
use crate::cpu::search::{Search, Solver};
use crate::cpu::task::Task;
use crate::nest::{Addressing, NestKind, Pointers, Ragged};

pub(super) const SOLVER: Solver = Solver { name: "elements", solve };

fn solve(task: &Task, _: &mut Search) -> Option<Runnable> {
    let (nest, isa) = (&task.nest, task.conditions.settings.isa);
    let (action, len, placement) = match &nest.shape {
        _ if nest.is_plain || nest.casts() => return None,
        NestKind::Run(action) => (*action, nest.size, Placement::Consecutive),
        NestKind::Loop(each) => {
            let placement = match (each.from.stride(), each.to.stride()) {
                (Some(from), Some(to)) => Placement::Strided([from, to]),
                _ => Placement::Indexed(each.from.clone(), each.to.clone()),
            };
            (each.body.run_action()?, each.body.size, placement)
        }
        NestKind::Ragged(ragged) => (ragged.fused()?, ragged.body.size, Placement::Ragged(ragged.clone())),
        NestKind::Transpose(_) | NestKind::Sequence(_) => return None,
    };
    Some(Runnable::new(
        Elements { function: Elementwise::new(action, isa), len: len as usize, placement },
        isa,
    ))
}

struct Elements {
    function: Elementwise,
    /// The packed bytes of one run, or of one trip in a ragged list.
    len: usize,
    placement: Placement,
}

enum Placement {
    Consecutive,
    Strided([i64; 2]),
    Indexed(Addressing, Addressing),
    Ragged(Ragged),
}

impl Kernel for Elements {}

impl Precompiled for Elements {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, trips: Trips) {
        let (function, len) = (self.function, self.len);
        // SAFETY: the function was made for these runs' action, and the caller vouches for each trip.
        unsafe {
            match &self.placement {
                Placement::Consecutive => function.run(pointers, trips.count * len),
                &Placement::Strided(strides) => {
                    function.run_all(pointers, &Runs { len, count: trips.count, strides })
                }
                Placement::Indexed(from, to) => {
                    let (from, to) = (from.cursor(trips.first), to.cursor(trips.first));
                    (0..trips.count).for_each(|i| function.run(pointers.offset(from.at(i), to.at(i)), len));
                }
                Placement::Ragged(ragged) => {
                    each_block(ragged, pointers, trips.first, trips.count, |block, count| {
                        function.run(block, count * len)
                    })
                }
            }
        }
    }
}

impl fmt::Display for Elements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("each is converted or combined as it moves")
    }
}
