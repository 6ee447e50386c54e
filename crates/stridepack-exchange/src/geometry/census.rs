//! Every rank's two parts of one array, and what follows from them for one rank.

use std::ops::Range;

use super::axis::Axis;
use super::matches::Matches;
use super::share::{HAS, Share, WANTS};
use crate::error::{ErrorKind, Result};

/// The parts of all the ranks.
pub struct Census<'a> {
    /// For each rank, the axes of the part that it has and then those of the part that it wants.
    pub axes: &'a [Axis],
    /// How many ranks there are.
    pub ranks: usize,
    /// The entries of `axes` from one rank to the next.
    pub pitch: usize,
    /// For each axis, its length if it is periodic, and otherwise 0.
    pub periods: &'a [i64],
}

/// What one rank sends and receives, each share with the rank at its other end.
#[derive(Debug, Default)]
pub struct Shares {
    /// What it has that others want.
    pub given: Vec<(usize, Share)>,
    /// What it wants that others have.
    pub taken: Vec<(usize, Share)>,
    /// What it wants and has.
    pub own: Option<Share>,
}

impl Census<'_> {
    #[inline]
    fn part(&self, rank: usize, side: usize) -> &[Axis] {
        &self.axes[rank * self.pitch + side * self.periods.len()..][..self.periods.len()]
    }

    /// It fails if another rank has one of this rank's elements, or nobody has one that it wants.
    pub fn shares_of(&self, rank: usize) -> Result<Shares> {
        let (has, wants, mut shares) = (self.part(rank, HAS), self.part(rank, WANTS), Shares::default());
        shares.own = Share::between(has, wants, self.periods);
        // Each rank starts with the rank after it, so that they do not all contact the same rank at once.
        for other in (rank + 1..self.ranks).chain(0..rank) {
            let (their_has, their_wants) = (self.part(other, HAS), self.part(other, WANTS));
            if Share::between(their_has, has, self.periods).is_some() {
                let element = self.first_common(their_has, has);
                return Err(ErrorKind::Overlap.because(format!(
                    "it has the element {element:?}, which rank {other} has too; give each element to one rank, and leave \
                     ghost cells out of the part that a rank has"
                )));
            }
            shares.given.extend(Share::between(has, their_wants, self.periods).map(|share| (other, share)));
            shares.taken.extend(Share::between(their_has, wants, self.periods).map(|share| (other, share)));
        }
        let owners: Vec<_> = shares.taken.iter().map(|&(other, _)| other).chain([rank]).collect();
        let inside: Vec<_> = (0..wants.len()).map(|axis| self.inside_edges(axis, &wants[axis])).collect();
        match self.missing_from(&inside, &owners) {
            0 => Ok(shares),
            missing => {
                let element = self.first_missing(inside, &owners);
                Err(ErrorKind::Argument.because(format!(
                    "it wants {missing} element(s) that no rank has, such as {element:?}; check each rank's starts and \
                     lengths, and the periods"
                )))
            }
        }
    }

    /// The elements of `wants` that do not lie beyond an edge. Along an axis that is not periodic, the array ends where
    /// the ranks' parts do.
    fn inside_edges(&self, axis: usize, wants: &Axis) -> Axis {
        if self.periods[axis] > 0 {
            return *wants;
        }
        let parts =
            (0..self.ranks).map(|rank| self.part(rank, HAS)).filter(|part| part.iter().all(|it| it.len > 0));
        let spans = parts.map(|part| part[axis].start..part[axis].end());
        let Range { start, end } =
            spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0);
        wants.slice(wants.count_before(start)..wants.count_before(end))
    }

    /// How many elements of a part none of `owners` has. If two owners have the same element, those ranks report the
    /// overlap.
    fn missing_from(&self, part: &[Axis], owners: &[usize]) -> i64 {
        let shares =
            owners.iter().filter_map(|&owner| Share::between(self.part(owner, HAS), part, self.periods));
        shares.fold(part.iter().map(|axis| axis.len).product(), |left: i64, share| {
            (left - share.elements()).max(0)
        })
    }

    /// Bisects a part that has an unowned element, until only that element is left.
    fn first_missing(&self, mut part: Vec<Axis>, owners: &[usize]) -> Vec<i64> {
        while let Some(axis) = part.iter().position(|axis| axis.len > 1) {
            let whole = part[axis];
            part[axis] = whole.slice(0..whole.len / 2);
            if self.missing_from(&part, owners) == 0 {
                part[axis] = whole.slice(whole.len / 2..whole.len);
            }
        }
        part.iter().map(|axis| axis.start).collect()
    }

    /// The global indices, in `ours`, of an element that both parts have.
    fn first_common(&self, theirs: &[Axis], ours: &[Axis]) -> Vec<i64> {
        let along = |((theirs, ours), &period): ((&Axis, &Axis), &i64)| {
            let mut images =
                theirs.shifts_towards(ours, period).map(|shift| Matches::between(theirs, shift, ours));
            images.find(|matches| matches.count() > 0).map(|matches| ours.global(matches.seen_from(WANTS).0))
        };
        theirs.iter().zip(ours).zip(self.periods).filter_map(along).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::Flow;
    use super::*;

    /// Each part is a start and a length for each axis.
    fn shares(parts: &[[&[(i64, i64)]; 2]], periods: &[i64], rank: usize) -> Result<Shares> {
        let axes = parts.iter().flatten().copied().flatten().map(|&(start, len)| Axis::whole(start, len, 8));
        Census { axes: &axes.collect::<Vec<_>>(), ranks: parts.len(), pitch: 2 * periods.len(), periods }
            .shares_of(rank)
    }

    #[test]
    fn a_periodic_halo_is_one_block_for_each_neighbour() {
        let parts: [[&[_]; 2]; 2] =
            [[&[(0, 4), (0, 5)], &[(-1, 6), (-1, 7)]], [&[(4, 4), (0, 5)], &[(3, 6), (-1, 7)]]];
        let Shares { given, taken, own } = shares(&parts, &[8, 5], 0).unwrap();
        let sizes = |share: &Share, flow, is_in_place| -> Vec<_> {
            share.blocks(flow, is_in_place).iter().map(|block| block.elements()).collect()
        };
        assert_eq!(
            [sizes(&given[0].1, Flow::Forwards, false), sizes(&taken[0].1, Flow::Forwards, false)],
            [[14]; 2]
        );
        assert_eq!(sizes(&taken[0].1, Flow::Backwards, false), [1, 5, 1, 1, 5, 1]);
        assert_eq!(sizes(&own.unwrap(), Flow::Forwards, true), [8]);
    }

    #[test]
    fn a_gap_is_a_mistake_but_an_edge_is_not() {
        let with_gap: [[&[_]; 2]; 2] = [[&[(0, 4)], &[(-2, 8)]], [&[(5, 4)], &[(5, 9)]]];
        let error = shares(&with_gap, &[0], 0).unwrap_err().to_string();
        assert!(error.contains("1 element(s) that no rank has, such as [4]"), "{error}");
        assert!(shares(&with_gap, &[0], 1).is_ok());
        assert!(shares(&with_gap, &[10], 1).unwrap_err().to_string().contains("such as [9]"));
    }

    #[test]
    fn an_element_with_two_owners_is_named_even_across_a_period() {
        let parts: [[&[_]; 2]; 2] = [[&[(0, 4)], &[(0, 0)]], [&[(4, 5)], &[(0, 0)]]];
        assert!(shares(&parts, &[9], 1).is_ok());
        assert!(
            shares(&parts, &[8], 1).unwrap_err().to_string().contains("element [8], which rank 0 has too")
        );
    }
}
