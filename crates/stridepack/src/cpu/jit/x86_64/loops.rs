//! Encodes what all loops share, and outer loops, which make a trip at a time.

use iced_x86::Code::*;
use iced_x86::{Instruction, MemoryOperand, Register};

use super::assembler::Emitted;
use super::moves::Place;
use super::{CURSORS, Emitter, FIRST, POINTERS, SCRATCH, SIDES, TABLES, TRIPS};
use crate::cpu::jit::routine::{Advance, LoopStep, Step};

impl Emitter<'_> {
    pub(super) fn loop_step(&mut self, each: &LoopStep) -> Emitted {
        for side in SIDES {
            self.add(POINTERS[side], each.offsets[side])?;
            if let Advance::Table { slot, width, .. } = each.advances[side] {
                let cursor = CURSORS[side];
                self.asm.emit(Instruction::with2(
                    Mov_r64_rm64,
                    cursor,
                    Place::of(TABLES).at(8 * slot as i64),
                ))?;
                if each.count.is_none() {
                    let first = MemoryOperand::with_base_index_scale(cursor, FIRST, width as u32);
                    self.asm.emit(Instruction::with2(Lea_r64_m, cursor, first))?;
                }
            }
        }
        match &each.body[..] {
            [Step::Block(runs)] => self.innermost(each, runs),
            _ => self.outer(each),
        }
    }

    fn outer(&mut self, each: &LoopStep) -> Emitted {
        let listed = SIDES.into_iter().filter(|&side| matches!(each.advances[side], Advance::Table { .. }));
        let saved: Vec<Register> = match each.body.iter().any(|step| matches!(step, Step::Loop(_))) {
            true => {
                POINTERS.into_iter().chain([TRIPS]).chain(listed.clone().map(|side| CURSORS[side])).collect()
            }
            false => listed.clone().map(|side| POINTERS[side]).collect(),
        };
        self.counted(each.count, |emitter| {
            emitter.saving(&saved, |emitter| {
                for side in listed.clone() {
                    emitter.load_entries(each, side, 0, &SCRATCH[..1])?;
                    emitter.asm.emit(Instruction::with2(Add_r64_rm64, POINTERS[side], SCRATCH[0]))?;
                }
                emitter.steps(&each.body)
            })?;
            emitter.advance(each, 1)
        })
    }

    /// Runs `body` a number of times that is at least 1; `None` finds it in `TRIPS`.
    pub(super) fn counted(&mut self, count: Option<u64>, body: impl FnOnce(&mut Self) -> Emitted) -> Emitted {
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

    /// Loads a side's table entries, if it has a table, from trip `first` on. Two narrow ones share a load.
    pub(super) fn load_entries(
        &mut self,
        each: &LoopStep,
        side: usize,
        first: i64,
        registers: &[Register],
    ) -> Emitted {
        let Advance::Table { width, .. } = each.advances[side] else { return Ok(()) };
        let load = |bytes: usize| match bytes {
            2 => Movsx_r64_rm16,
            4 => Movsxd_r64_rm32,
            _ => Mov_r64_rm64,
        };
        let per_load = if width < 8 { 2 } else { 1 };
        for (trip, registers) in (first..).step_by(per_load).zip(registers.chunks(per_load)) {
            let (entries, last) =
                (Place::of(CURSORS[side]).at(trip * width as i64), registers[registers.len() - 1]);
            self.asm.emit(Instruction::with2(load(width * registers.len()), last, entries))?;
            if let [low, high] = *registers {
                let lower_half = if width == 2 { Register::AX } else { Register::EAX }
                    + (high as u32 - Register::RAX as u32);
                self.asm.emit(Instruction::with2(load(width), low, lower_half))?;
                self.asm.emit(Instruction::with2(Sar_rm64_imm8, high, 8 * width as u32))?;
            }
        }
        Ok(())
    }

    pub(super) fn advance(&mut self, each: &LoopStep, trips: u64) -> Emitted {
        SIDES.into_iter().try_for_each(|side| match each.advances[side] {
            Advance::Stride(stride) => self.add(POINTERS[side], stride.wrapping_mul(trips as i64)),
            Advance::Table { width, .. } => self.add(CURSORS[side], width as i64 * trips as i64),
        })
    }
}

impl LoopStep {
    /// Where a trip lies on one side, counting from the current one. A table's entry for it is in `entry`.
    pub(super) fn place(&self, side: usize, trip: i64, entry: Register) -> Place {
        match self.advances[side] {
            Advance::Stride(stride) => Place { offset: trip * stride, ..Place::of(POINTERS[side]) },
            Advance::Table { .. } => Place { index: entry, ..Place::of(POINTERS[side]) },
        }
    }
}
