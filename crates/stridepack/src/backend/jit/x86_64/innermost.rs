//! Encodes an innermost loop, several trips to a pass.

use iced_x86::Code::*;
use iced_x86::Instruction;

use super::assembler::Emitted;
use super::moves::Place;
use super::{BATCH, Emitter, POINTERS, SIDES, TRIPS, Technique};
use crate::backend::jit::routine::{NEAR, Pace, Repeat};
use crate::backend::jit::schedule::{LANE, Move, Schedule};
use crate::backend::nest::Segment;
use crate::backend::tuning::{CACHE_LINE, Scale};
use crate::config::Isa;
use crate::plan::LOOKAHEAD;

const WORD: i64 = 4;
const LANE_WORDS: usize = (LANE / WORD) as usize;

/// The moves in one pass of a loop over a table.
const TABLE_PASS_MOVES: u64 = 32;

/// Prefetching gained up to a tenth on `wrf_x`, `lammps` and `specfem_cm`, and lost on the wider `faces`.
const PREFETCHED_STRIDES: std::ops::Range<u64> = 2 * CACHE_LINE + 1..512;
const STRIDES_AHEAD: i64 = 16;
const ENTRIES_AHEAD: i64 = 32;
const _: () = assert!(ENTRIES_AHEAD as usize <= LOOKAHEAD);

/// The trips of one pass.
struct Group {
    trips: u64,
    /// Of all the trips where both sides have strides, and of one where a side has a table.
    schedule: Schedule,
    /// Single words are read through a table, and stored a lane at a time.
    gathers_words: bool,
}

impl Emitter<'_> {
    pub(super) fn innermost(&mut self, repeat: &Repeat, runs: &[Segment]) -> Emitted {
        let setting = self.setting;
        let longest = repeat.paces.iter().map(|pace| pace.stride().unsigned_abs()).max().unwrap_or(0);
        let most = repeat.count.unwrap_or(u64::MAX).min(NEAR / longest.max(1)).max(1);
        // Wider elements gained nothing from sharing a store (`specfem_oc`, `lammps`).
        let gathers_words =
            matches!((runs, repeat.paces[1]), ([Segment { len: WORD, .. }], Pace::Stride(WORD)))
                && self.isa() != Isa::Baseline;
        let group = |trips: u64| match repeat.strides() {
            Some(strides) => Group {
                trips,
                schedule: Schedule::of_trips(runs, trips, strides, setting),
                gathers_words: false,
            },
            None => Group { trips, schedule: Schedule::of(runs, setting), gathers_words },
        };
        let main = match repeat.strides() {
            Some(strides) => {
                let (trips, schedule) = Schedule::unrolled(runs, strides, most, setting);
                Group { trips, schedule, gathers_words: false }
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
        self.prefetch(repeat, runs, group.trips as i64)?;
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
            let places = |i: usize| SIDES.map(|side| repeat.place(side, batch[i], registers[side][i]));
            let done = if group.gathers_words { batch.len() / LANE_WORDS * LANE_WORDS } else { 0 };
            if let [Move::Copy { from, to, .. }] = group.schedule.moves[..] {
                for first in (0..done).step_by(LANE_WORDS) {
                    self.insert(WORD, (first..first + LANE_WORDS).map(|i| places(i)[0].at(from)))?;
                    self.store(places(first)[1].at(to), false, None)?;
                }
            }
            (done..batch.len()).try_for_each(|i| self.schedule(&group.schedule, places(i)))?;
        }
        Ok(())
    }

    /// Asks for the lines of short runs that later trips will read. On the side written it gained nothing.
    fn prefetch(&mut self, repeat: &Repeat, runs: &[Segment], trips: i64) -> Emitted {
        const READ: usize = SIDES[0];
        let ahead = match repeat.paces[READ] {
            _ if self.setting.scale == Scale::Cached => return Ok(()),
            Pace::Stride(stride) if PREFETCHED_STRIDES.contains(&stride.unsigned_abs()) => STRIDES_AHEAD,
            Pace::Table { sparse: true, .. } => ENTRIES_AHEAD,
            _ => return Ok(()),
        };
        if runs.iter().any(|run| run.len as u64 > CACHE_LINE) {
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
            self.load_entries(repeat, READ, first, registers)?;
            for (trip, &register) in (first..).zip(registers) {
                let place = repeat.place(READ, trip, register);
                lines
                    .iter()
                    .try_for_each(|&line| self.asm.emit(Instruction::with1(Prefetcht0_m8, place.at(line))))?;
            }
        }
        Ok(())
    }
}
