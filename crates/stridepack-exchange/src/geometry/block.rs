//! A product of lists of indices, and its cutting into pieces.

use super::matches::Matches;

/// A cut falls on a multiple of this many elements where it can, so that a transpose has whole tiles.
const CUT_ALIGNMENT: i64 = 16;

/// Every element whose index along each axis is in that axis's list. No list is empty.
#[derive(Clone, Debug)]
pub struct Block(pub Vec<Matches>);

impl Block {
    /// Every choice of one list for each axis. The last axis varies fastest.
    pub(super) fn combinations(choices: &[Vec<Matches>]) -> impl Iterator<Item = Self> {
        (0..choices.iter().map(Vec::len).product()).map(move |mut number: usize| {
            let choose = |lists: &Vec<Matches>| {
                let chosen = lists[number % lists.len()].clone();
                number /= lists.len();
                chosen
            };
            let mut axes: Vec<_> = choices.iter().rev().map(choose).collect();
            axes.reverse();
            Self(axes)
        })
    }

    pub fn elements(&self) -> i64 {
        self.0.iter().map(Matches::count).product()
    }

    /// Cuts it into blocks of at most `most` elements, keeping their runs long under both sets of `strides`.
    pub fn cut(&self, most: i64, strides: &[Vec<i64>; 2]) -> Vec<Self> {
        let mut lengths: Vec<_> = self.0.iter().map(Matches::count).collect();
        while lengths.iter().product::<i64>() > most.max(1) {
            let run_through = |axis: usize, strides: &Vec<i64>| -> i64 {
                let is_within = |(_, stride): &(&i64, &i64)| stride.abs() <= strides[axis].abs();
                lengths.iter().zip(strides).filter(is_within).map(|(length, _)| length).product()
            };
            let shortest_run = |&axis: &usize| strides.iter().map(|side| run_through(axis, side)).min();
            let longest = (0..lengths.len()).rev().filter(|&axis| lengths[axis] > 1).max_by_key(shortest_run);
            let axis = longest.expect("there are several elements");
            let half = (lengths[axis] + 1) / 2;
            let rounded = |unit: i64| (half + unit - 1) / unit * unit;
            lengths[axis] = match self.0[axis].period() {
                // Block-cyclic pieces that hold whole repeats lie alike, and so share their code.
                Some(period) if period <= half && rounded(period) < lengths[axis] => rounded(period),
                _ if half > 2 * CUT_ALIGNMENT => rounded(CUT_ALIGNMENT),
                _ => half,
            };
        }
        let slices = |(list, length): (&Matches, i64)| {
            (0..list.count())
                .step_by(length as usize)
                .map(|start| list.slice(start..start + length))
                .collect()
        };
        Self::combinations(&self.0.iter().zip(lengths).map(slices).collect::<Vec<_>>()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::Axis;
    use super::super::matches::tests::{any_axis, listed};
    use super::*;

    fn elements(block: &Block) -> Vec<Vec<[i64; 2]>> {
        let extend = |all: Vec<Vec<_>>, list| {
            let indices = listed(list);
            all.iter()
                .flat_map(|before| indices.iter().map(move |&index| [&before[..], &[index]].concat()))
                .collect()
        };
        block.0.iter().fold(vec![Vec::new()], extend)
    }

    #[test]
    fn the_pieces_hold_each_element_once() {
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let axes: Vec<_> =
                (0..rng.usize(1..4)).map(|_| [any_axis(&mut rng, 30), any_axis(&mut rng, 30)]).collect();
            let block = Block(axes.iter().map(|[has, wants]| Matches::between(has, 0, wants)).collect());
            let (most, strides) =
                (rng.i64(1..200), [0, 1].map(|side| axes.iter().map(|it| it[side].stride).collect()));
            if block.elements() > 0 {
                let pieces = block.cut(most, &strides);
                let mut found: Vec<_> = pieces.iter().flat_map(elements).collect();
                found.sort();
                assert!(
                    pieces.iter().all(|piece| piece.elements() <= most) && found == elements(&block),
                    "seed {seed}"
                );
            }
        }
    }

    #[test]
    fn a_transpose_is_cut_into_tiles_and_a_plain_block_into_rows() {
        let axis = Axis::whole(0, 1024, 0);
        let block = Block(vec![Matches::between(&axis, 0, &axis); 2]);
        let shape =
            |to| block.cut(4096, &[vec![8192, 8], to])[0].0.iter().map(Matches::count).collect::<Vec<_>>();
        assert_eq!([shape(vec![8, 8192]), shape(vec![9000, 8])], [[64, 64], [4, 1024]]);
    }
}
