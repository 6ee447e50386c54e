//! Overlap among nests of strided loops, by arithmetic.
//!
//! Two runs meet where a sum of multiples of the strides falls in an interval. Trying the largest stride first
//! leaves few multiples to try, and at most two where the loops nest cleanly.

use super::Copies;
use crate::plan::{NodeId, NodeKind, Plan};

const MOST_RUNS: usize = 64;

/// A run inside loops, each an ascending stride and its last index.
struct StridedRun {
    offset: i128,
    len: i128,
    loops: Vec<(i128, i128)>,
}

/// A stride that may be taken `least..=most` times.
#[derive(Clone, Copy)]
struct Term {
    stride: i128,
    least: i128,
    most: i128,
}

/// `None` where the copies hold a table, or `steps` were not enough.
pub(super) fn overlaps(plan: &Plan, copies: Copies, steps: &mut u64) -> Option<bool> {
    let mut nests = Vec::new();
    collect_loop(plan, copies, 0, &mut Vec::new(), &mut nests)?;
    for (i, nest) in nests.iter().enumerate() {
        if meets_itself(nest, steps)? {
            return Some(true);
        }
        for other in &nests[..i] {
            let forwards = nest.loops.iter().map(|&(stride, last)| Term { stride, least: 0, most: last });
            let backwards = other.loops.iter().map(|&(stride, last)| Term { stride, least: -last, most: 0 });
            let distance = other.offset - nest.offset;
            if reaches(forwards.chain(backwards), distance - nest.len + 1, distance + other.len - 1, steps)? {
                return Some(true);
            }
        }
    }
    Some(false)
}

fn collect_loop(
    plan: &Plan,
    copies: Copies,
    offset: i128,
    loops: &mut Vec<(i128, i128)>,
    nests: &mut Vec<StridedRun>,
) -> Option<()> {
    let (stride, last) = (i128::from(copies.stride), i128::from(copies.count - 1));
    loops.push((stride.abs(), last));
    collect(plan, copies.node, offset + (stride * last).min(0), loops, nests)?;
    loops.pop().map(drop)
}

fn collect(
    plan: &Plan,
    node: NodeId,
    offset: i128,
    loops: &mut Vec<(i128, i128)>,
    nests: &mut Vec<StridedRun>,
) -> Option<()> {
    match &plan[node].shape {
        NodeKind::Run { len, .. } if nests.len() < MOST_RUNS => {
            let loops = loops.iter().copied().filter(|&(_, last)| last > 0).collect();
            nests.push(StridedRun { offset, len: (*len).into(), loops });
            Some(())
        }
        &NodeKind::Loop { count, stride, body } => {
            collect_loop(plan, Copies { count, stride, node: body }, offset, loops, nests)
        }
        NodeKind::Sequence(parts) => parts
            .iter()
            .try_for_each(|part| collect(plan, part.node, offset + i128::from(part.offset), loops, nests)),
        _ => None,
    }
}

/// Two different trips differ first in some loop, and there the later one may be taken as ahead.
fn meets_itself(nest: &StridedRun, steps: &mut u64) -> Option<bool> {
    for (i, &(stride, last)) in nest.loops.iter().enumerate() {
        let others =
            nest.loops[i + 1..].iter().map(|&(stride, last)| Term { stride, least: -last, most: last });
        if reaches(others.chain([Term { stride, least: 1, most: last }]), 1 - nest.len, nest.len - 1, steps)?
        {
            return Some(true);
        }
    }
    Some(false)
}

/// Whether some choice of multiples sums to within `low..=high`.
fn reaches(terms: impl Iterator<Item = Term>, low: i128, high: i128, steps: &mut u64) -> Option<bool> {
    let mut terms: Vec<Term> = terms.filter(|term| term.stride > 0).collect();
    terms.sort_unstable_by_key(|term| -term.stride);
    terms.dedup_by(|term, kept| {
        let same = term.stride == kept.stride;
        if same {
            (kept.least, kept.most) = (kept.least + term.least, kept.most + term.most);
        }
        same
    });
    search(&terms, low, high, steps)
}

fn search(terms: &[Term], low: i128, high: i128, steps: &mut u64) -> Option<bool> {
    *steps = steps.checked_sub(1)?;
    let Some((term, rest)) = terms.split_first() else { return Some(low <= 0 && 0 <= high) };
    let rest_least: i128 = rest.iter().map(|term| term.stride * term.least).sum();
    let rest_most: i128 = rest.iter().map(|term| term.stride * term.most).sum();
    let first = term.least.max(-(rest_most - low).div_euclid(term.stride));
    let last = term.most.min((high - rest_least).div_euclid(term.stride));
    for multiple in first..=last {
        if search(rest, low - multiple * term.stride, high - multiple * term.stride, steps)? {
            return Some(true);
        }
    }
    Some(false)
}
