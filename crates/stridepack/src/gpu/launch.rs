//! From checked moves to a launch. Everything that can fail comes before the first is queued.

use std::ops::Range;

use smallvec::SmallVec;

use super::cache::{Cache, lock};
use super::pointers::Checker;
use super::ptx::{KernelMove, Variant};
use super::stream::Stream;
use crate::error::{Error, Result};

const MOST_BLOCKS: u64 = i32::MAX as u64;

/// A move whose arguments are in order, with the addresses that it touches on each side.
pub struct CheckedMove<'a> {
    pub job: KernelMove<'a>,
    pub reaches: [Range<u64>; 2],
}

impl Stream {
    /// # Safety
    /// The bytes that the moves name stay valid until they are done, and none that is written is also read.
    pub(super) unsafe fn launch<'a>(self, checked: impl IntoIterator<Item = CheckedMove<'a>>) -> Result<()> {
        let mut checked = checked.into_iter().filter(|each| each.job.bytes() > 0).peekable();
        let Some(starts) = checked.peek().map(|first| first.reaches.each_ref().map(|reach| reach.start))
        else {
            return Ok(());
        };
        let current = self.enter(&starts)?;
        let mut checker = Checker::new(&current)?;
        let (mut moves, mut key) = (SmallVec::<[_; 1]>::new(), SmallVec::<[_; 1]>::new());
        moves.reserve(checked.size_hint().1.unwrap_or(0));
        key.reserve(moves.capacity());
        for CheckedMove { mut job, reaches: [from, to] } in checked {
            let [from, to] = [checker.shift(0, from), checker.shift(1, to)];
            job.problem.pointers = job.problem.pointers.offset(from? as i64, to? as i64);
            key.push((job.sides().map(|side| side.map_or(0, |items| items.program.id())), Variant::of(&job)));
            moves.push(job);
        }
        let prepared =
            lock(&Cache::of(&current)).prepare(&current, &key, &moves, self.is_captured(&current)?)?;
        let grids = prepared.0.iter().flat_map(|kernel| &kernel.moves).map(|(grid, _)| grid);
        if grids.zip(&moves).fold(0_u64, |all, (grid, job)| all.saturating_add(grid.blocks(job.bytes())))
            > MOST_BLOCKS
        {
            return Err(Error::argument(
                "count",
                None,
                "needs more blocks than one launch has; move ranges of it".into(),
            ));
        }
        let mut jobs = moves.iter().zip(&key);
        for kernel in &prepared.0 {
            let (mut words, mut starts, mut blocks) =
                (SmallVec::<[_; 16]>::new(), SmallVec::<[_; 1]>::new(), 0);
            for ((grid, tables), (job, (_, variant))) in kernel.moves.iter().zip(&mut jobs) {
                starts.push(words.len());
                words.extend(job.arguments(*variant, blocks));
                words.extend(tables.iter().map(|table| table.as_ptr().addr() as u64));
                blocks += grid.blocks(job.bytes());
            }
            let arguments: SmallVec<[_; 1]> =
                starts.into_iter().map(|start| words[start..].as_ptr()).collect();
            // SAFETY: the arguments are in the kernel's own order, and its tables are freed only once the context has
            // finished. The caller keeps the moves' bytes valid until then.
            unsafe { kernel.module.launch(self.handle, blocks as u32, &arguments) }?;
        }
        Ok(())
    }
}
