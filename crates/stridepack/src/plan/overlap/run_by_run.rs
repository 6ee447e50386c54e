//! Overlap among any runs at all, by marking them in a bitmap or by sorting them, whichever takes less memory.

use std::ops::ControlFlow::{self, Break, Continue};

use super::Copies;
use crate::error::Result;
use crate::error::allocation::reserve;
use crate::plan::Plan;

pub(super) fn overlaps(plan: &Plan, copies: Copies) -> Result<bool> {
    let Copies { count, stride, node } = copies;
    let reach = stride * (count as i64 - 1);
    let (at, span) = (-(plan[node].low + reach.min(0)), plan[node].span() + reach.unsigned_abs());
    let (runs, words) = (plan[node].runs * count, span.div_ceil(64));
    if words / 2 <= runs {
        let mut marks = reserve(words as usize, "check for overlap")?;
        marks.resize(words as usize, 0_u64);
        let mut mark = |start: i64, len, _| mark(&mut marks, start as u64, start as u64 + len);
        return Ok(plan.each_run(copies, at, 0, &mut mark).is_break());
    }
    let mut spans = reserve(runs as usize, "check for overlap")?;
    let _: ControlFlow<()> = plan.each_run(copies, at, 0, &mut |start, len, _| {
        spans.push((start, start + len as i64));
        Continue(())
    });
    spans.sort_unstable_by_key(|span| span.0);
    Ok(!spans.is_sorted_by(|a, b| a.1 <= b.0))
}

/// Sets bits `start..end`, and breaks if one was set already.
fn mark(marks: &mut [u64], mut start: u64, end: u64) -> ControlFlow<()> {
    while start < end {
        let len = (end - start).min(64 - start % 64);
        let (word, bits) = (&mut marks[(start / 64) as usize], (u64::MAX >> (64 - len)) << (start % 64));
        if *word & bits != 0 {
            return Break(());
        }
        *word |= bits;
        start += len;
    }
    Continue(())
}
