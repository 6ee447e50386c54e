//! Encodes what only AVX-512 has: mask registers, and permutes of bytes across a whole vector.

use iced_x86::Code::*;
use iced_x86::Instruction;
use iced_x86::Register::{K1, K2, ZMM0, ZMM2, ZMM16};

use super::Emitter;
use super::assembler::Emitted;
use super::moves::Place;
use crate::cpu::jit::schedule::{Move, Recipe, Schedule, WIDE};

const MOST_CONTROLS: usize = 16;
const MOST_MASKS: usize = 6;

/// The constants now in `ZMM16` and up, and in `K2` and up.
#[derive(Default)]
pub(super) struct HeldWide {
    controls: Vec<[u8; WIDE]>,
    masks: Vec<u64>,
}

impl Emitter<'_> {
    pub(super) fn hold_wide_constants(&mut self, schedule: &Schedule) -> Emitted {
        for each in &schedule.moves {
            let Move::Vector { recipe, mask, .. } = each else { continue };
            if let Recipe::Permute { loads, control } = recipe {
                if let Some(number) = hold(&mut self.held_wide.controls, control, MOST_CONTROLS) {
                    let value = self.asm.constant(control);
                    self.asm.emit(Instruction::with2(
                        EVEX_Vmovdqa64_zmm_k1z_zmmm512,
                        ZMM16 + number,
                        value,
                    ))?;
                }
                loads[1..].iter().try_for_each(|&(_, taken)| self.hold_mask(taken))?;
            }
            mask.iter().try_for_each(|&mask| self.hold_mask(mask))?;
        }
        Ok(())
    }

    fn hold_mask(&mut self, mask: u64) -> Emitted {
        let Some(number) = hold(&mut self.held_wide.masks, &mask, MOST_MASKS) else { return Ok(()) };
        let value = self.asm.constant(&mask.to_le_bytes());
        self.asm.emit(Instruction::with2(VEX_Kmovq_kr_km64, K2 + number, value))
    }

    /// Leaves the vector in register 0.
    pub(super) fn permute(&mut self, loads: &[(i64, u64)], control: &[u8; WIDE], from: Place) -> Emitted {
        self.used_wide_registers = true;
        let control = match self.held_wide.controls.iter().position(|held| held == control) {
            Some(number) => ZMM16 + number as u32,
            None => {
                let value = self.asm.constant(control);
                self.asm.emit(Instruction::with2(EVEX_Vmovdqa64_zmm_k1z_zmmm512, ZMM2, value))?;
                ZMM2
            }
        };
        let permute =
            |start| Instruction::with3(EVEX_Vpermb_zmm_k1z_zmm_zmmm512, ZMM0, control, from.at(start));
        self.asm.emit(permute(loads[0].0))?;
        loads[1..].iter().try_for_each(|&(start, taken)| self.masked(permute(start), taken))
    }

    /// Emits an instruction so that it changes only the bytes whose bits are set.
    pub(super) fn masked(&mut self, instruction: Emitted<Instruction>, mask: u64) -> Emitted {
        let register = match self.held_wide.masks.iter().position(|&held| held == mask) {
            Some(number) => K2 + number as u32,
            None => {
                let value = self.asm.constant(&mask.to_le_bytes());
                self.asm.emit(Instruction::with2(VEX_Kmovq_kr_km64, K1, value))?;
                K1
            }
        };
        let mut instruction = instruction?;
        instruction.set_op_mask(register);
        self.asm.emit(Ok(instruction))
    }
}

/// Gives a constant that is not yet held the next register, if there is one.
fn hold<T: Copy + PartialEq>(held: &mut Vec<T>, constant: &T, most: usize) -> Option<u32> {
    (held.len() < most && !held.contains(constant)).then(|| {
        held.push(*constant);
        held.len() as u32 - 1
    })
}
