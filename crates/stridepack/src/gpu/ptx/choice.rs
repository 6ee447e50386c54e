//! Which of a move's possible kernels suits its pointers and its counts.

use super::code::{NARROW, WORD};
use super::moves::KernelMove;
use super::operation::Operation;
use super::tiling::Tiling;
use super::variant::Variant;
use super::{gather, records};
use crate::planner::Items;

const WIDEST_ACCESS: u64 = 16;

impl Variant {
    /// The one for a move whose window is not empty.
    pub fn of(job: &KernelMove) -> Self {
        let (operation, sides, addresses) = (job.operation, job.sides(), job.addresses());
        let (start, lens) =
            (job.problem.window.start as u64, [job.bytes(), operation.written_len(job.bytes())]);
        let is_repeated = sides.map(|side| side.is_some_and(|items| items.count > 1));
        let alignments = [0, 1].map(|side| {
            let of_items = |Items { program, .. }| {
                program.alignment() | if is_repeated[side] { program.extent as u64 } else { 0 }
            };
            lowest_bit(sides[side].map_or(0, of_items) | addresses[side] | start | lens[side])
        });
        let units = operation.units(alignments);
        let group = match sides.iter().position(Option::is_none) {
            Some(packed) if operation == Operation::Replace => {
                (lowest_bit(addresses[packed] | lens[packed]).min(WORD) / units[0]).max(1)
            }
            _ => 1,
        };
        let sizes = [0, 1].map(|side| sides[side].map_or(lens[side], |items| items.size() as u64));
        let mut variant = Self {
            operation,
            units: units.map(|unit| unit as u8),
            widths: [0, 1].map(|side| alignments[side].min(units[side]) as u8),
            group: group as u8,
            depth: gather::depth(lens[0] / (units[0] * group), job.tuning),
            is_wide: (sizes[0] / units[0]).max(sizes[1] / units[1]) >= NARROW - gather::MOST_UNITS_PER_BLOCK,
            is_repeated,
            are_words_aligned: units[0].min(units[1]) < WORD
                && matches!(operation, Operation::Replace | Operation::Cast(_))
                && (addresses[0] | addresses[1]).is_multiple_of(WORD),
            is_narrow_pack: units[0] < WORD && records::may_suit(job),
            tiled: None,
            list: job.list.map(|list| (list.kind, list.segments.is_some())),
        };
        // One whole item always has the same tiles or none, so they are sought only once, when its code is written.
        let is_one_item = is_repeated == [false; 2] && sizes == lens;
        if job.list.is_none() && (is_one_item || Tiling::of(job, variant).is_some()) {
            variant.tiled = Some(sides.map(|side| side.map_or(0, |items| items.count)));
        }
        variant
    }
}

fn lowest_bit(bits: u64) -> u64 {
    1 << (bits | WIDEST_ACCESS).trailing_zeros()
}
