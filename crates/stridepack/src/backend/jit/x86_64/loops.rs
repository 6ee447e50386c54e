//! Encodes loops: innermost ones unrolled, outer ones a trip at a time.

use iced_x86::Code::*;
use iced_x86::{Instruction, MemoryOperand, Register};

use super::assembler::Emitted;
use super::moves::Place;
use super::{CURSORS, ENTRIES, Emitter, FIRST, POINTERS, TABLES, TRIPS, Technique};
use crate::backend::jit::routine::{NEAR, Pace, Repeat, Step};
use crate::backend::jit::schedule::Schedule;
use crate::backend::nest::Segment;
use crate::backend::tuning::{CACHE_LINE, Scale, knob};

const SIDES: [usize; 2] = [0, 1];

/// Some trips of an innermost loop, emitted together.
struct Group {
    trips: u64,
    /// Of all the trips where both sides have strides, and of one where a side has a table.
    schedule: Schedule,
}

impl Emitter<'_> {
    pub(super) fn repeat(&mut self, repeat: &Repeat) -> Emitted {
        for side in SIDES {
            self.add(POINTERS[side], repeat.offsets[side])?;
            if let Pace::Table { slot, width } = repeat.paces[side] {
                let cursor = CURSORS[side];
                self.asm.emit(Instruction::with2(
                    Mov_r64_rm64,
                    cursor,
                    Place::of(TABLES).at(8 * slot as i64),
                ))?;
                if repeat.count.is_none() {
                    self.asm.emit(Instruction::with2(
                        Lea_r64_m,
                        cursor,
                        MemoryOperand::with_base_index_scale(cursor, FIRST, width as u32),
                    ))?;
                }
            }
        }
        match &repeat.body[..] {
            [Step::Block(runs)] => self.innermost(repeat, runs),
            _ => self.outer(repeat),
        }
    }

    fn outer(&mut self, repeat: &Repeat) -> Emitted {
        let listed = SIDES.into_iter().filter(|&side| matches!(repeat.paces[side], Pace::Table { .. }));
        let saved: Vec<Register> = match repeat.body.iter().any(|step| matches!(step, Step::Loop(_))) {
            true => {
                POINTERS.into_iter().chain([TRIPS]).chain(listed.clone().map(|side| CURSORS[side])).collect()
            }
            false => listed.clone().map(|side| POINTERS[side]).collect(),
        };
        self.counted(repeat.count, |emitter| {
            emitter.saving(&saved, |emitter| {
                for side in listed.clone() {
                    emitter.load_entry(repeat, side, 0)?;
                    emitter.asm.emit(Instruction::with2(Add_r64_rm64, POINTERS[side], ENTRIES[side]))?;
                }
                emitter.steps(&repeat.body)
            })?;
            emitter.advance(repeat, 1)
        })
    }

    fn innermost(&mut self, repeat: &Repeat, runs: &[Segment]) -> Emitted {
        let tuning = &self.setting.tuning;
        let longest = repeat.paces.iter().map(|pace| pace.stride().unsigned_abs()).max().unwrap_or(0);
        let most = repeat.count.unwrap_or(u64::MAX).min(NEAR / longest.max(1)).max(1);
        let strides = match repeat.paces {
            [Pace::Stride(from), Pace::Stride(to)] => Some([from, to]),
            _ => None,
        };
        let group = |trips: u64| Group {
            trips,
            schedule: Schedule::of_trips(
                runs,
                strides.map_or(1, |_| trips),
                strides.unwrap_or_default(),
                tuning,
            ),
        };
        let main = match strides {
            Some(strides) => {
                let (trips, schedule) = Schedule::unrolled(runs, strides, most, tuning);
                Group { trips, schedule }
            }
            None => {
                let one = group(1);
                Group {
                    trips: (knob("K_TUNROLL", 8) as u64 / one.schedule.moves.len() as u64).clamp(1, most),
                    ..one
                }
            }
        };
        self.hold_constants(&main.schedule)?;
        match repeat.count {
            Some(count) => {
                self.counted(Some(count / main.trips), |emitter| emitter.pass(repeat, runs, &main, true))?;
                if count % main.trips > 0 {
                    self.group(repeat, &group(count % main.trips))?;
                }
            }
            None => {
                self.while_trips_last(repeat, runs, &main, true)?;
                for trips in [4, 1]
                    .into_iter()
                    .filter(|&trips| main.trips > trips * trips / 2 + 1 || (trips == 1 && main.trips > 1))
                {
                    self.while_trips_last(repeat, runs, &group(trips), false)?;
                }
            }
        }
        self.held.clear();
        Ok(())
    }

    /// Runs `body` a number of times that is at least 1; `None` finds it in `TRIPS`.
    fn counted(&mut self, count: Option<u64>, body: impl FnOnce(&mut Self) -> Emitted) -> Emitted {
        match count {
            Some(1) => return body(self),
            Some(count) => self.asm.emit(Instruction::with2(Mov_r64_imm64, TRIPS, count))?,
            None => {}
        }
        let top = self.asm.loop_top()?;
        body(self)?;
        self.asm.emit(Instruction::with2(Sub_rm64_imm8, TRIPS, 1))?;
        self.asm.jump(Jne_rel32_64, top)
    }

    /// Makes whole groups of `TRIPS`, and leaves the rest in it.
    fn while_trips_last(&mut self, repeat: &Repeat, runs: &[Segment], group: &Group, main: bool) -> Emitted {
        let take = || Instruction::with2(Sub_rm64_imm32, TRIPS, group.trips as i32);
        self.asm.emit(take())?;
        let too_few = self.asm.jump_forward(Jb_rel32_64)?;
        let top = if main { self.asm.loop_top()? } else { self.asm.here() };
        self.pass(repeat, runs, group, main)?;
        self.asm.emit(take())?;
        self.asm.jump(Jae_rel32_64, top)?;
        self.asm.land(too_few)?;
        self.add(TRIPS, group.trips as i64)
    }

    fn pass(&mut self, repeat: &Repeat, runs: &[Segment], group: &Group, prefetching: bool) -> Emitted {
        if prefetching && self.setting.scale != Scale::Cached {
            SIDES.into_iter().try_for_each(|side| self.prefetch(repeat, runs, group.trips, side))?;
        }
        self.group(repeat, group)?;
        self.advance(repeat, group.trips)
    }

    fn group(&mut self, repeat: &Repeat, group: &Group) -> Emitted {
        if matches!(repeat.paces, [Pace::Stride(_), Pace::Stride(_)]) {
            return self.schedule(&group.schedule, POINTERS.map(Place::of));
        }
        (0..group.trips as i64).try_for_each(|trip| {
            let from = self.place(repeat, 0, trip)?;
            let to = if repeat.paces[0] == repeat.paces[1] {
                Place { base: POINTERS[1], ..from }
            } else {
                self.place(repeat, 1, trip)?
            };
            self.schedule(&group.schedule, [from, to])
        })
    }

    /// Asks for the lines that some later trips will touch on one side.
    fn prefetch(&mut self, repeat: &Repeat, runs: &[Segment], trips: u64, side: usize) -> Emitted {
        let ahead = match repeat.paces[side] {
            Pace::Stride(stride) if stride.unsigned_abs() <= CACHE_LINE => 0,
            Pace::Stride(_) => knob(["K_PSF", "K_PST"][side], 0),
            Pace::Table { .. } => knob(["K_PTF", "K_PTT"][side], 0),
        };
        if ahead == 0 || repeat.paces[side].stride().unsigned_abs() > NEAR / 128 {
            return Ok(());
        }
        self.techniques.insert(Technique::Prefetch);
        let mut lines: Vec<i64> = Vec::new();
        for run in runs {
            let start = [run.from, run.to][side];
            for at in (start..start + run.len)
                .step_by(CACHE_LINE as usize)
                .chain((knob("K_PEND", 0) == 1 && run.len > 8).then_some(start + run.len - 1))
            {
                if lines.last().is_none_or(|last| at.abs_diff(*last) >= knob("K_PGAP", 64) as u64) {
                    lines.push(at);
                }
            }
        }
        (0..trips as i64).try_for_each(|trip| {
            let place = self.place(repeat, side, trip + ahead)?;
            let code = match knob("K_PK", 0) {
                0 => Prefetcht0_m8,
                1 => Prefetcht1_m8,
                2 => Prefetchnta_m8,
                _ => Prefetchw_m8,
            };
            lines.iter().try_for_each(|&line| self.asm.emit(Instruction::with1(code, place.at(line))))
        })
    }

    /// Where a trip lies on one side, counting from the current one.
    fn place(&mut self, repeat: &Repeat, side: usize, trip: i64) -> Emitted<Place> {
        let place = Place::of(POINTERS[side]);
        match repeat.paces[side] {
            Pace::Stride(stride) => Ok(Place { offset: trip * stride, ..place }),
            Pace::Table { .. } => {
                self.load_entry(repeat, side, trip).map(|()| Place { index: ENTRIES[side], ..place })
            }
        }
    }

    fn load_entry(&mut self, repeat: &Repeat, side: usize, trip: i64) -> Emitted {
        let Pace::Table { width, .. } = repeat.paces[side] else { return Ok(()) };
        let load = match width {
            2 => Movsx_r64_rm16,
            4 => Movsxd_r64_rm32,
            _ => Mov_r64_rm64,
        };
        self.asm.emit(Instruction::with2(
            load,
            ENTRIES[side],
            Place::of(CURSORS[side]).at(trip * width as i64),
        ))
    }

    fn advance(&mut self, repeat: &Repeat, trips: u64) -> Emitted {
        SIDES.into_iter().try_for_each(|side| match repeat.paces[side] {
            Pace::Stride(stride) => self.add(POINTERS[side], stride.wrapping_mul(trips as i64)),
            Pace::Table { width, .. } => self.add(CURSORS[side], width as i64 * trips as i64),
        })
    }
}

impl Pace {
    fn stride(self) -> i64 {
        match self {
            Self::Stride(stride) => stride,
            Self::Table { .. } => 0,
        }
    }
}
