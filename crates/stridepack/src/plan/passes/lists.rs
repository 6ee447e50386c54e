//! Makes an index table or a ragged list from blocks of one body.
//!
//! Empty blocks are dropped, touching ones fused where that halves the list, regular stretches become loops,
//! and lengths that are nearly all equal become one length, since a table runs without a branch.

use std::borrow::Cow;
use std::ops::Range;

use super::SHORT_LIST;
use super::recover_strides::{Entries, Stretch, stretches};
use crate::plan::builder::Builder;
use crate::plan::{NodeKind, Placed, Table};

/// Blocks as a constructor gave them, borrowed so that a long list is not copied.
#[derive(Clone, Copy)]
pub(in crate::plan) struct Blocks<'a> {
    displacements: &'a [i64],
    unit: i64,
    /// One count for each block, or a single one for all.
    counts: &'a [i64],
}

impl<'a> Blocks<'a> {
    pub fn new(displacements: &'a [i64], unit: i64, counts: &'a [i64]) -> Self {
        let uniform = counts.windows(2).all(|pair| pair[0] == pair[1]);
        Self { displacements, unit, counts: if uniform { &counts[..counts.len().min(1)] } else { counts } }
    }

    fn len(&self) -> usize {
        self.displacements.len()
    }

    fn count(&self, i: usize) -> i64 {
        self.counts[i.min(self.counts.len() - 1)]
    }

    fn slice(&self, range: Range<usize>) -> Self {
        let counts = if self.counts.len() == 1 { self.counts } else { &self.counts[range.clone()] };
        Self::new(&self.displacements[range], self.unit, counts)
    }

    /// How many blocks start where the one before ends.
    fn touching(&self, step: i64) -> usize {
        let apart = self.displacements.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]));
        let distances = apart.clone().map(|apart| apart.wrapping_mul(self.unit));
        match self.counts {
            counts @ [_, _, ..] if self.unit == step => {
                apart.zip(counts).filter(|(apart, count)| apart == *count).count()
            }
            [count] => distances.filter(|&distance| distance == count.wrapping_mul(step)).count(),
            counts => distances
                .zip(counts)
                .filter(|(distance, count)| *distance == count.wrapping_mul(step))
                .count(),
        }
    }

    /// Offsets and counts, without empty blocks and with touching ones joined.
    fn compacted(&self, step: i64) -> (Vec<i64>, Vec<i64>) {
        let (mut offsets, mut counts, mut end) = (Vec::new(), Vec::<i64>::new(), 0);
        for i in (0..self.len()).filter(|&i| self.count(i) > 0) {
            match counts.last_mut() {
                Some(last) if self.offset(i) == end => *last += self.count(i),
                _ => {
                    offsets.push(self.offset(i));
                    counts.push(self.count(i));
                }
            }
            end = self.offset(i).wrapping_add(self.count(i).wrapping_mul(step));
        }
        (offsets, counts)
    }
}

impl Entries for Blocks<'_> {
    fn offset(&self, i: usize) -> i64 {
        self.displacements[i].wrapping_mul(self.unit)
    }

    fn alike(&self, i: usize, j: usize) -> bool {
        self.count(i) == self.count(j)
    }
}

impl Builder {
    /// Each block is `count` copies of `body`, `step` bytes apart.
    pub(in crate::plan) fn list(&mut self, blocks: Blocks, step: i64, body: Placed) -> Option<Placed> {
        let touching = blocks.touching(step);
        let has_empty = blocks.counts.iter().fold(0, |bits, count| bits | (count - 1)) < 0;
        if has_empty || (touching > 0 && 2 * touching >= blocks.len()) {
            let (offsets, counts) = blocks.compacted(step);
            return self.list(Blocks::new(&offsets, 1, &counts), step, body);
        }
        if blocks.len() <= SHORT_LIST {
            let parts = self.spelled_out(blocks, step, body);
            return self.sequence(parts);
        }
        let mut parts = Vec::new();
        for stretch in stretches(&blocks, blocks.len()) {
            match stretch {
                Stretch::Periodic { pattern, repeats, stride } => {
                    let pattern = self.list(blocks.slice(pattern), step, body)?;
                    parts.push(self.repeat(repeats, stride, pattern));
                }
                Stretch::Irregular(range) if range.len() <= SHORT_LIST => {
                    parts.extend(self.spelled_out(blocks.slice(range), step, body));
                }
                Stretch::Irregular(range) => parts.push(self.irregular(blocks.slice(range), step, body)),
            }
        }
        self.joined(parts)
    }

    fn spelled_out(&mut self, blocks: Blocks, step: i64, body: Placed) -> Vec<Placed> {
        (0..blocks.len())
            .map(|i| self.repeat(blocks.count(i) as u64, step, body).shifted(blocks.offset(i)))
            .collect()
    }

    fn irregular(&mut self, blocks: Blocks, step: i64, body: Placed) -> Placed {
        let common = common_divisor(blocks.counts);
        let piece = self.repeat(common as u64, step, body);
        let (first, stride, body) = (blocks.offset(0), step.wrapping_mul(common), piece.node);
        let offset = |displacement: &i64| displacement.wrapping_mul(blocks.unit).wrapping_sub(first);
        let offsets = blocks.displacements.iter().map(offset);
        let pieces: Cow<[i64]> = if common == 1 {
            blocks.counts.into()
        } else {
            blocks.counts.iter().map(|count| count / common).collect()
        };
        let (len, total, pieces) = (blocks.len(), pieces.iter().sum::<i64>(), pieces.iter().copied());
        let shape = if blocks.counts.len() == 1 {
            NodeKind::Table { offsets: self.share(Table::build(2, len, offsets)), body }
        } else if total <= 2 * len as i64 {
            let each =
                offsets.zip(pieces).flat_map(|(offset, count)| (0..count).map(move |i| offset + i * stride));
            NodeKind::Table { offsets: self.share(Table::build(2, total as usize, each)), body }
        } else {
            let sums = pieces.scan(0, |sum, count| {
                *sum += count;
                Some(*sum)
            });
            // The ragged kernel is fastest with 32 bits in both its tables.
            let before = self.share(Table::build(4, len + 1, std::iter::once(0).chain(sums)));
            NodeKind::Ragged { offsets: self.share(Table::build(4, len, offsets)), before, stride, body }
        };
        self.place(piece.offset.wrapping_add(first), shape)
    }
}

fn common_divisor(counts: &[i64]) -> i64 {
    let mut common = 0;
    for &count in counts {
        common = crate::plan::gcd::gcd(count as u64, common);
        if common == 1 {
            break;
        }
    }
    common as i64
}

#[cfg(test)]
mod tests {
    use crate::plan::passes::plan_of;

    fn squares(scale: i64) -> Vec<i64> {
        (0..40).map(|i| scale * (i * i + 50 * i)).collect()
    }

    #[test]
    fn tables_are_as_narrow_as_their_offsets_allow() {
        for (scale, width) in [(1, "i16"), (1 << 10, "i32"), (1 << 30, "i64")] {
            let plan = plan_of(&format!("hindexed_block(1, {:?}, char)", squares(scale)));
            assert_eq!(plan, format!("table 40 {width} {{ run 1 }}"));
        }
    }

    #[test]
    fn a_table_is_the_same_spelled_by_block_by_length_by_element_or_as_a_struct() {
        let (starts, threes) = (squares(1), [3; 40]);
        let elements: Vec<i64> = starts.iter().flat_map(|&at| at..at + 3).collect();
        let (bytes, types) = (squares(4), ["float32"; 40].join(","));
        for notation in [
            format!("indexed_block(3, {starts:?}, float32)"),
            format!("indexed({threes:?}, {starts:?}, float32)"),
            format!("indexed_block(1, {elements:?}, float32)"),
            format!("struct({threes:?}, {bytes:?}, [{types}])"),
        ] {
            assert_eq!(plan_of(&notation), "table 40 i16 { run 12 }");
        }
    }

    #[test]
    fn a_few_longer_blocks_are_split_to_the_common_length() {
        let lengths: Vec<i64> = (0..40).map(|i| if i % 10 == 3 { 4 } else { 2 }).collect();
        assert_eq!(
            plan_of(&format!("indexed({lengths:?}, {:?}, int32)", squares(1))),
            "table 44 i16 { run 8 }"
        );
    }

    #[test]
    fn a_triangle_is_ragged() {
        let (lengths, starts): (Vec<i64>, Vec<i64>) = (0..30).map(|row| (row + 1, row * 30)).unzip();
        let plan = plan_of(&format!("indexed({lengths:?}, {starts:?}, float64)"));
        assert_eq!(plan, "ragged 30 i32 of 465 stride 8 { run 8 }");
    }

    #[test]
    fn siblings_share_one_table() {
        let at = squares(8);
        let notation = format!(
            "struct([1, 1], [0, 1000000], [hindexed_block(1, {at:?}, int64), hindexed_block(1, {at:?}, int32)])"
        );
        let plan = crate::plan::Plan::of(&notation.parse().unwrap(), crate::element::Rule::Bytes);
        let tables: Vec<_> = (plan.nodes.iter())
            .filter_map(|node| match &node.shape {
                crate::plan::NodeKind::Table { offsets, .. } => Some(offsets.as_ptr()),
                _ => None,
            })
            .collect();
        assert_eq!(tables, [tables[0]; 2]);
    }
}
