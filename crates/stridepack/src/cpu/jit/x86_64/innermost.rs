//! Encodes an innermost loop, several trips to a pass.

use iced_x86::Code::*;
use iced_x86::Instruction;
use iced_x86::Register::{XMM0, XMM1, YMM0, YMM1, YMM2};

use super::assembler::Emitted;
use super::moves::Place;
use super::{BATCH, CURSORS, Emitter, POINTERS, SIDES, TRIPS, Technique};
use crate::config::Isa;
use crate::cpu::jit::routine::{Advance, LoopStep, NEAR};
use crate::cpu::jit::schedule::{Move, Schedule, VECTOR};
use crate::element::Action;
use crate::machine::{CodeStyle, WorkingSet};
use crate::nest::Segment;
use crate::plan::LOOKAHEAD;
use crate::sys::hardware::CACHE_LINE;

/// The trips of one pass.
struct Group {
    trips: u64,
    /// It covers all the trips if both sides have strides, and only one if a side has a table.
    schedule: Schedule,
}

impl Emitter<'_> {
    pub(super) fn innermost(&mut self, each: &LoopStep, runs: &[Segment]) -> Emitted {
        let (conditions, style) = (self.conditions, self.conditions.settings.style);
        let machine = conditions.settings.machine;
        let longest = each.advances.iter().map(|advance| advance.stride().unsigned_abs()).max().unwrap_or(0);
        let most = each.count.unwrap_or(u64::MAX).min(NEAR / longest.max(1)).max(1);
        let group = |trips: u64| match each.strides() {
            Some(strides) => Group { trips, schedule: Schedule::of_trips(runs, trips, strides, conditions) },
            None => Group { trips, schedule: Schedule::of(runs, conditions) },
        };
        let main = match each.strides() {
            Some(strides) => {
                let (trips, schedule) = Schedule::unrolled(runs, strides, most, conditions);
                Group { trips, schedule }
            }
            None => {
                let one = group(1);
                let trips = style.unrolling(
                    (machine.table_pass_moves / one.schedule.moves.len() as u64).clamp(1, BATCH.len() as u64),
                );
                Group { trips: most.min(1 << trips.ilog2()), ..one }
            }
        };
        self.hold_constants(&main.schedule)?;
        if let Some(count) = each.count {
            self.counted(Some(count / main.trips), |emitter| emitter.main_pass(each, runs, &main))?;
            if count % main.trips > 0 {
                self.group(each, &group(count % main.trips))?;
            }
        } else {
            self.while_trips_last(main.trips, true, |emitter| emitter.main_pass(each, runs, &main))?;
            for (trips, _) in
                [(4, main.trips > 8), (1, main.trips > 1)].into_iter().filter(|(_, needed)| *needed)
            {
                self.while_trips_last(trips, false, |emitter| emitter.pass(each, &group(trips)))?;
            }
        }
        self.release_constants();
        Ok(())
    }

    /// Emits a loop that makes `trips` trips a pass while `TRIPS` has that many left. The remainder stays in `TRIPS`.
    fn while_trips_last(
        &mut self,
        trips: u64,
        aligned: bool,
        pass: impl FnOnce(&mut Self) -> Emitted,
    ) -> Emitted {
        let take = || Instruction::with2(Sub_rm64_imm32, TRIPS, trips as i32);
        self.asm.emit(take())?;
        let too_few = self.asm.jump_forward(Jb_rel32_64)?;
        let top = if aligned { self.asm.loop_top()? } else { self.asm.here() };
        pass(self)?;
        self.asm.emit(take())?;
        self.asm.jump(Jae_rel32_64, top)?;
        self.asm.land(too_few)?;
        self.add(TRIPS, trips as i64)
    }

    fn main_pass(&mut self, each: &LoopStep, runs: &[Segment], group: &Group) -> Emitted {
        self.prefetch(each, runs, group.trips as i64)?;
        self.pass(each, group)
    }

    fn pass(&mut self, each: &LoopStep, group: &Group) -> Emitted {
        self.group(each, group)?;
        self.advance(each, group.trips)
    }

    fn group(&mut self, each: &LoopStep, group: &Group) -> Emitted {
        if each.strides().is_some() {
            return self.schedule(&group.schedule, POINTERS.map(Place::of));
        }
        // Entries are loaded a batch ahead of the moves, so that no load waits on a store of unknown address.
        let same_table = each.advances[0] == each.advances[1];
        let two_tables =
            !same_table && each.advances.iter().all(|advance| matches!(advance, Advance::Table { .. }));
        let (first_half, second_half) = BATCH.split_at(BATCH.len() / 2);
        let registers = if two_tables { [first_half, second_half] } else { [&BATCH[..]; 2] };
        let trips: Vec<i64> = (self.gather(each, group)?..group.trips as i64).collect();
        for batch in trips.chunks(registers[0].len()) {
            for &side in &SIDES[..if same_table { 1 } else { 2 }] {
                self.load_entries(each, side, batch[0], &registers[side][..batch.len()])?;
            }
            for (i, &trip) in batch.iter().enumerate() {
                self.schedule(&group.schedule, SIDES.map(|side| each.place(side, trip, registers[side][i])))?;
            }
        }
        Ok(())
    }

    /// Emits hardware gathers for as many trips as possible, if gathers are enabled, and returns that number.
    fn gather(&mut self, each: &LoopStep, group: &Group) -> Emitted<i64> {
        let (
            [Move::Copy { from, to, width: element @ (4 | 8), action: Action::Copy }],
            [Advance::Table { width: entry @ (2 | 4), .. }, Advance::Stride(stride)],
        ) = (&group.schedule.moves[..], each.advances)
        else {
            return Ok(0);
        };
        if stride != *element
            || self.conditions.settings.style != CodeStyle::Gathers
            || self.isa() == Isa::Baseline
        {
            return Ok(0);
        }
        let (load, indices, gather) = match (element, entry) {
            (4, 2) => (VEX_Vpmovsxwd_ymm_xmmm128, YMM1, VEX_Vgatherdps_ymm_vm32y_ymm),
            (4, _) => (VEX_Vmovdqu_ymm_ymmm256, YMM1, VEX_Vgatherdps_ymm_vm32y_ymm),
            (_, 2) => (VEX_Vpmovsxwd_xmm_xmmm64, XMM1, VEX_Vgatherdpd_ymm_vm32x_ymm),
            _ => (VEX_Vmovdqu_xmm_xmmm128, XMM1, VEX_Vgatherdpd_ymm_vm32x_ymm),
        };
        let per_vector = VECTOR as i64 / element;
        let trips = group.trips as i64 / per_vector * per_vector;
        for trip in (0..trips).step_by(per_vector as usize) {
            self.used_wide_registers = true;
            self.techniques.insert(Technique::Gathers);
            self.asm.emit(Instruction::with2(
                load,
                indices,
                Place::of(CURSORS[0]).at(trip * entry as i64),
            ))?;
            // Clear the target, since a gather merges into it and would depend on its old value. A gather also clears
            // its mask.
            self.asm.emit(Instruction::with3(VEX_Vpxor_xmm_xmm_xmmm128, XMM0, XMM0, XMM0))?;
            self.asm.emit(Instruction::with3(VEX_Vpcmpeqd_ymm_ymm_ymmm256, YMM2, YMM2, YMM2))?;
            self.asm.emit(Instruction::with3(gather, YMM0, each.place(0, trip, indices).at(*from), YMM2))?;
            self.store(each.place(1, trip, indices).at(*to), VECTOR as i64, None)?;
        }
        Ok(trips)
    }

    /// Prefetches the cache lines of short runs that later trips will read. Doing so for plain stores does not pay.
    fn prefetch(&mut self, each: &LoopStep, runs: &[Segment], trips: i64) -> Emitted {
        const READ: usize = SIDES[0];
        let machine = self.conditions.settings.machine;
        let (ahead, usual) = match each.advances[READ] {
            Advance::Stride(stride) if !(CACHE_LINE..=NEAR / 64).contains(&stride.unsigned_abs()) => {
                return Ok(());
            }
            Advance::Stride(stride) => {
                (machine.strides_ahead, machine.prefetched_strides.contains(&stride.unsigned_abs()))
            }
            // Limit the prefetch distance to the padding at the end of the table.
            Advance::Table { sparse, .. } => (machine.entries_ahead.min(LOOKAHEAD as i64), sparse),
        };
        let usual = usual
            && self.conditions.working_set != WorkingSet::Cached
            && runs.iter().all(|run| run.len as u64 <= CACHE_LINE);
        if usual == (self.conditions.settings.style == CodeStyle::OtherPrefetch) {
            return Ok(());
        }
        self.techniques.insert(Technique::Prefetch);
        let mut lines: Vec<i64> = Vec::new();
        for run in runs {
            if lines.iter().all(|line| run.from.abs_diff(*line) >= CACHE_LINE) {
                lines.push(run.from);
            }
        }
        for first in (ahead..ahead + trips).step_by(2) {
            let registers = &BATCH[..(ahead + trips - first).min(2) as usize];
            self.load_entries(each, READ, first, registers)?;
            for (trip, &register) in (first..).zip(registers) {
                let place = each.place(READ, trip, register);
                lines
                    .iter()
                    .try_for_each(|&line| self.asm.emit(Instruction::with1(Prefetcht0_m8, place.at(line))))?;
            }
        }
        Ok(())
    }
}
