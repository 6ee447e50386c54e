//! Encodes an innermost loop, several trips to a pass.

use iced_x86::Code::*;
use iced_x86::Instruction;

use super::assembler::Emitted;
use super::moves::Place;
use super::{BATCH, Emitter, POINTERS, SIDES, TRIPS, Technique};
use crate::backend::jit::routine::{NEAR, Pace, Repeat};
use crate::backend::jit::schedule::Schedule;
use crate::backend::nest::Segment;
use crate::backend::tuning::{CACHE_LINE, Scale, knob};
use crate::plan::LOOKAHEAD;

/// The moves in one pass of a loop over a table.
const TABLE_PASS_MOVES: u64 = 32;

/// The trips of one pass.
struct Group {
    trips: u64,
    /// Of all the trips where both sides have strides, and of one where a side has a table.
    schedule: Schedule,
}

impl Emitter<'_> {
    pub(super) fn innermost(&mut self, repeat: &Repeat, runs: &[Segment]) -> Emitted {
        let setting = self.setting;
        let longest = repeat.paces.iter().map(|pace| pace.stride().unsigned_abs()).max().unwrap_or(0);
        let most = repeat.count.unwrap_or(u64::MAX).min(NEAR / longest.max(1)).max(1);
        let group = |trips: u64| match repeat.strides() {
            Some(strides) => Group { trips, schedule: Schedule::of_trips(runs, trips, strides, setting) },
            None => Group { trips, schedule: Schedule::of(runs, setting) },
        };
        let main = match repeat.strides() {
            Some(strides) => {
                let (trips, schedule) = Schedule::unrolled(runs, strides, most, setting);
                Group { trips, schedule }
            }
            None => {
                let one = group(1);
                let trips = (TABLE_PASS_MOVES / one.schedule.moves.len() as u64).clamp(1, BATCH.len() as u64);
                Group { trips: most.min(1 << trips.ilog2()), ..one }
            }
        };
        self.hold_constants(&main.schedule)?;
        if let Some(count) = repeat.count {
            self.counted(Some(count / main.trips), |emitter| emitter.main_pass(repeat, runs, &main))?;
            if count % main.trips > 0 {
                self.group(repeat, &group(count % main.trips))?;
            }
        } else {
            self.while_trips_last(main.trips, true, |emitter| emitter.main_pass(repeat, runs, &main))?;
            for (trips, _) in
                [(4, main.trips > 8), (1, main.trips > 1)].into_iter().filter(|(_, needed)| *needed)
            {
                self.while_trips_last(trips, false, |emitter| emitter.pass(repeat, &group(trips)))?;
            }
        }
        self.held.clear();
        Ok(())
    }

    /// Makes passes of `trips` for as long as `TRIPS` holds that many, and leaves the rest in it.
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

    fn main_pass(&mut self, repeat: &Repeat, runs: &[Segment], group: &Group) -> Emitted {
        SIDES.into_iter().try_for_each(|side| self.prefetch(repeat, runs, group.trips as i64, side))?;
        self.pass(repeat, group)
    }

    fn pass(&mut self, repeat: &Repeat, group: &Group) -> Emitted {
        self.group(repeat, group)?;
        self.advance(repeat, group.trips)
    }

    fn group(&mut self, repeat: &Repeat, group: &Group) -> Emitted {
        if repeat.strides().is_some() {
            return self.schedule(&group.schedule, POINTERS.map(Place::of));
        }
        // Entries are loaded a batch ahead of the moves, so that no load waits on a store of unknown address.
        let same_table = repeat.paces[0] == repeat.paces[1];
        let two_tables = !same_table && repeat.paces.iter().all(|pace| matches!(pace, Pace::Table { .. }));
        let (first_half, second_half) = BATCH.split_at(BATCH.len() / 2);
        let registers = if two_tables { [first_half, second_half] } else { [&BATCH[..]; 2] };
        let trips: Vec<i64> = (0..group.trips as i64).collect();
        for batch in trips.chunks(registers[0].len()) {
            for &side in &SIDES[..if same_table { 1 } else { 2 }] {
                self.load_entries(repeat, side, batch[0], &registers[side][..batch.len()])?;
            }
            for (i, &trip) in batch.iter().enumerate() {
                self.schedule(
                    &group.schedule,
                    SIDES.map(|side| repeat.place(side, trip, registers[side][i])),
                )?;
            }
        }
        Ok(())
    }

    /// Asks for the lines that later trips will touch, where the hardware would not see them coming.
    fn prefetch(&mut self, repeat: &Repeat, runs: &[Segment], trips: i64, side: usize) -> Emitted {
        let ahead = match repeat.paces[side] {
            _ if self.setting.scale == Scale::Cached => 0,
            Pace::Stride(stride)
                if !(2 * CACHE_LINE..knob("K_PMAX", 1024) as u64).contains(&stride.unsigned_abs()) =>
            {
                0
            }
            Pace::Stride(_) => knob(["K_PSF", "K_PST"][side], 0),
            Pace::Table { .. } => knob(["K_PTF", "K_PTT"][side], 0),
        };
        if ahead == 0 {
            return Ok(());
        }
        assert!(ahead as usize <= LOOKAHEAD);
        self.techniques.insert(Technique::Prefetch);
        let mut lines: Vec<i64> = Vec::new();
        for run in runs {
            let start = [run.from, run.to][side];
            for at in (start..start + run.len).step_by(CACHE_LINE as usize) {
                if lines.last().is_none_or(|last| at.abs_diff(*last) >= CACHE_LINE) {
                    lines.push(at);
                }
            }
        }
        for first in (ahead..ahead + trips).step_by(2) {
            let registers = &BATCH[..(ahead + trips - first).min(2) as usize];
            self.load_entries(repeat, side, first, registers)?;
            for (trip, &register) in (first..).zip(registers) {
                let place = repeat.place(side, trip, register);
                lines
                    .iter()
                    .try_for_each(|&line| self.asm.emit(Instruction::with1(Prefetcht0_m8, place.at(line))))?;
            }
        }
        Ok(())
    }
}
