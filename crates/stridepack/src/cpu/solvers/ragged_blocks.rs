//! A list of plain runs that differ in length.

use std::fmt;

use crate::config::Isa;
use crate::cpu::kernel::{Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::{ByLength, Copier, Streamed, Vector, each_block};
use crate::cpu::search::{Search, Solver};
use crate::cpu::task::Task;
use crate::element::Action;
use crate::nest::{NestKind, Pointers, Ragged};

pub(super) const SOLVER: Solver = Solver { name: "ragged blocks", solve };

fn solve(task: &Task, _: &mut Search) -> Option<Runnable> {
    let NestKind::Ragged(list) = &task.nest.shape else { return None };
    if list.fused()? != Action::Copy {
        return None;
    }
    let (list, isa) = (list.clone(), task.conditions.settings.isa);
    Some(if task.conditions.streams_run(task.nest.size / task.nest.runs) {
        Runnable::new(RaggedBlocks { copier: Streamed, list, isa }, isa)
    } else {
        let copier = ByLength { memcpy_from: task.machine().plain_memcpy_from };
        Runnable::new(RaggedBlocks { copier, list, isa }, isa)
    })
}

struct RaggedBlocks<C> {
    copier: C,
    list: Ragged,
    isa: Isa,
}

impl<C: Copier> Kernel for RaggedBlocks<C> {
    fn has_rivals(&self) -> bool {
        self.isa == Isa::Avx512
    }

    /// Every unaligned move of 64 bytes straddles two cache lines, so on Ice Lake those of 32 are a third faster.
    fn rivals(&self) -> Vec<Runnable> {
        let narrower = Self { list: self.list.clone(), isa: Isa::Avx2, ..*self };
        self.has_rivals().then(|| Runnable::new(narrower, Isa::Avx2)).into_iter().collect()
    }
}

impl<C: Copier> Precompiled for RaggedBlocks<C> {
    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, trips: Trips) {
        let (copier, element) = (self.copier, self.list.body.size as usize);
        // SAFETY: `solve` found that each block is one run, and chose a copier for any length. The caller vouches for
        // the blocks.
        unsafe {
            each_block(
                &self.list,
                pointers,
                trips.first,
                trips.count,
                #[inline(always)]
                |block, elements| copier.copy::<V>(block, elements * element),
            );
            C::finish::<V>();
        }
    }
}

impl<C: Copier> fmt::Display for RaggedBlocks<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the runs differ in length; {}, with {}", C::METHOD, self.isa)
    }
}
