//! Encodes a schedule's moves.

use std::collections::BTreeMap;

use iced_x86::Code::*;
use iced_x86::Register::{self, *};
use iced_x86::{Instruction, MemoryOperand};

use super::actions::swap_control;
use super::assembler::{Constant, Emitted};
use super::{Emitter, Technique};
use crate::config::Isa;
use crate::cpu::jit::schedule::{Move, Recipe, Schedule, VECTOR};
use crate::element::Action;
use crate::machine::{CodeStyle, WorkingSet};

/// Vector registers from this one on hold constants; those below it are scratch.
const FIRST_HELD: u32 = 3;
const MOST_HELD: usize = 13;

/// The registers that hold vectors of the side read, by where those start.
type Shared = BTreeMap<i64, Register>;

/// Where offset 0 of a block lies on one side.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub base: Register,
    pub index: Register,
    pub offset: i64,
}

impl Place {
    pub fn of(base: Register) -> Self {
        Self { base, index: Register::None, offset: 0 }
    }

    pub fn at(self, offset: i64) -> MemoryOperand {
        let displacement = self.offset + offset;
        MemoryOperand::with_base_index_scale_displ_size(
            self.base,
            self.index,
            1,
            displacement,
            u32::from(displacement != 0),
        )
    }
}

impl Emitter<'_> {
    /// Loads the constants that a loop's schedule uses into registers, as far as they go.
    pub(super) fn hold_constants(&mut self, schedule: &Schedule) -> Emitted {
        self.release_constants();
        if self.isa() == Isa::Avx512 {
            self.hold_wide_constants(schedule)?;
        }
        for each in &schedule.moves {
            let mut constants: Vec<Constant> = Vec::new();
            match each {
                Move::Copy { width, action, .. } => constants.extend(swap_control(*action, *width)),
                Move::Vector { recipe, mask, .. } => {
                    if let Recipe::Shuffle { windows, .. } = recipe {
                        constants.extend(windows.iter().map(|window| window.control));
                    }
                    constants.extend(recipe.order().map(bytemuck::cast::<_, Constant>));
                    constants.extend(mask.filter(|_| self.isa() != Isa::Avx512).map(byte_mask));
                }
            }
            for constant in constants {
                if self.held.len() < MOST_HELD && !self.held.contains(&constant) {
                    let (register, value) =
                        (YMM0 + FIRST_HELD + self.held.len() as u32, self.asm.constant(&constant));
                    self.asm.emit(Instruction::with2(VEX_Vmovdqa_ymm_ymmm256, register, value))?;
                    self.held.push(constant);
                    self.used_wide_registers = true;
                }
            }
        }
        Ok(())
    }

    pub(super) fn release_constants(&mut self) {
        (self.held, self.held_wide) = Default::default();
    }

    pub(super) fn schedule(&mut self, schedule: &Schedule, [from, to]: [Place; 2]) -> Emitted {
        let shared = self.load_shared(schedule, from)?;
        schedule.moves.iter().try_for_each(|each| match each {
            Move::Copy { from: source, to: target, width, action } => {
                self.transfer(from.at(*source), to.at(*target), *width, *action)
            }
            Move::Vector { recipe, to: target, width, mask, action } => {
                if mask.is_some() {
                    self.prefetch_masked(to.at(*target), *action)?;
                }
                self.assemble(recipe, from, *width == VECTOR as i64, &shared)?;
                if let Action::Combine { op, value } = *action {
                    self.combine_wide(op, value, to.at(*target), *mask)?;
                }
                self.store(to.at(*target), *width, *mask)
            }
        })
    }

    /// On Zen 5, masked moves that miss the caches take up to twice as long unless their line is prefetched. Where they
    /// hit, the prefetch slows a copy by a tenth, and a reduction not at all.
    fn prefetch_masked(&mut self, to: MemoryOperand, action: Action) -> Emitted {
        let usual = self.conditions.working_set != WorkingSet::Cached || action != Action::Copy;
        if usual == (self.conditions.settings.style == CodeStyle::OtherPrefetch) {
            return Ok(());
        }
        self.techniques.insert(Technique::Prefetch);
        self.asm.emit(Instruction::with1(Prefetcht0_m8, to))
    }

    /// Loads the vectors that several blends draw on, into the registers that hold no constant.
    fn load_shared(&mut self, schedule: &Schedule, from: Place) -> Emitted<Shared> {
        let mut uses = BTreeMap::new();
        for each in &schedule.moves {
            if let Move::Vector { recipe: Recipe::Blend { loads, .. }, .. } = each {
                loads.iter().for_each(|&(start, _)| *uses.entry(start).or_insert(0) += 1);
            }
        }
        let free = (self.held.len()..MOST_HELD).map(|at| YMM0 + FIRST_HELD + at as u32);
        let shared: Shared =
            uses.into_iter().filter(|&(_, uses)| uses > 1).map(|(start, _)| start).zip(free).collect();
        for (&start, &register) in &shared {
            self.asm.emit(Instruction::with2(VEX_Vmovdqu_ymm_ymmm256, register, from.at(start)))?;
        }
        Ok(shared)
    }

    pub(super) fn copy(&mut self, from: MemoryOperand, to: MemoryOperand, width: i64) -> Emitted {
        let (load, loaded, store, stored) = match width {
            1 => (Movzx_r32_rm8, EAX, Mov_rm8_r8, AL),
            2 => (Movzx_r32_rm16, EAX, Mov_rm16_r16, AX),
            4 => (Mov_r32_rm32, EAX, Mov_rm32_r32, EAX),
            8 => (Mov_r64_rm64, RAX, Mov_rm64_r64, RAX),
            16 if self.isa() == Isa::Baseline => (Movups_xmm_xmmm128, XMM0, Movups_xmmm128_xmm, XMM0),
            16 => (VEX_Vmovups_xmm_xmmm128, XMM0, VEX_Vmovups_xmmm128_xmm, XMM0),
            32 => (VEX_Vmovups_ymm_ymmm256, YMM0, VEX_Vmovups_ymmm256_ymm, YMM0),
            _ => (EVEX_Vmovups_zmm_k1z_zmmm512, ZMM0, EVEX_Vmovups_zmmm512_k1z_zmm, ZMM0),
        };
        self.used_wide_registers |= width > 16;
        self.techniques.insert(Technique::FixedMoves);
        self.asm.emit(Instruction::with2(load, loaded, from))?;
        self.asm.emit(Instruction::with2(store, to, stored))
    }

    /// Leaves the vector in register 0.
    fn assemble(&mut self, recipe: &Recipe, from: Place, wide: bool, shared: &Shared) -> Emitted {
        self.used_wide_registers |= wide;
        if !matches!(recipe, Recipe::Insert { .. }) {
            self.techniques.insert(Technique::Shuffles);
        }
        match recipe {
            Recipe::Shuffle { windows, .. } => {
                let (first, or) =
                    if wide { (YMM0, VEX_Vpor_ymm_ymm_ymmm256) } else { (XMM0, VEX_Vpor_xmm_xmm_xmmm128) };
                for (i, window) in windows.iter().enumerate() {
                    let number = u32::from(i > 0);
                    self.load_lanes(
                        number,
                        window.lanes.map(|lane| from.at(lane)),
                        wide.then(|| window.lanes[1] - window.lanes[0]),
                    )?;
                    self.shuffle(first + number, &window.control)?;
                    if i > 0 {
                        self.asm.emit(Instruction::with3(or, first, first, first + 1_u32))?;
                    }
                }
            }
            Recipe::Blend { loads, .. } => self.blend(loads, from, shared)?,
            Recipe::Permute { loads, control } => self.permute(loads, control, from)?,
            Recipe::Insert { element, from: sources } => {
                self.insert(*element, sources.iter().map(|&at| from.at(at)))?
            }
        }
        if let Some(order) = recipe.order() {
            let order = self.in_register(&bytemuck::cast(order), YMM0)?;
            self.asm.emit(Instruction::with3(VEX_Vpermd_ymm_ymm_ymmm256, YMM0, order, YMM0))?;
        }
        Ok(())
    }

    fn blend(&mut self, loads: &[(i64, u8)], from: Place, shared: &Shared) -> Emitted {
        let (load, blend) = (VEX_Vmovdqu_ymm_ymmm256, VEX_Vpblendd_ymm_ymm_ymmm256_imm8);
        loads.iter().enumerate().try_for_each(|(i, &(start, slots))| {
            self.asm.emit(match (i, shared.get(&start)) {
                (0, Some(&register)) => Instruction::with2(load, YMM0, register),
                (0, _) => Instruction::with2(load, YMM0, from.at(start)),
                (_, Some(&register)) => Instruction::with4(blend, YMM0, YMM0, register, u32::from(slots)),
                _ => Instruction::with4(blend, YMM0, YMM0, from.at(start), u32::from(slots)),
            })
        })
    }

    /// Shuffles the bytes of each lane of a register in place.
    pub(super) fn shuffle(&mut self, vector: Register, control: &Constant) -> Emitted {
        let (first, shuffle) = if vector >= YMM0 {
            (YMM0, VEX_Vpshufb_ymm_ymm_ymmm256)
        } else {
            (XMM0, VEX_Vpshufb_xmm_xmm_xmmm128)
        };
        let instruction = match self.held_register(control, first) {
            Some(control) => Instruction::with3(shuffle, vector, vector, control),
            _ => Instruction::with3(shuffle, vector, vector, self.asm.constant(control)),
        };
        self.asm.emit(instruction)
    }

    /// Fills the low lane of register 0 with elements of 4 or 8 bytes.
    fn insert(&mut self, element: i64, sources: impl Iterator<Item = MemoryOperand>) -> Emitted {
        self.techniques.insert(Technique::Inserts);
        (0_u32..).zip(sources).try_for_each(|(i, source)| {
            self.asm.emit(match (element, i) {
                (8, 0) => Instruction::with2(VEX_Vmovq_xmm_xmmm64, XMM0, source),
                (8, _) => Instruction::with3(VEX_Vmovhps_xmm_xmm_m64, XMM0, XMM0, source),
                (_, 0) => Instruction::with2(VEX_Vmovd_xmm_rm32, XMM0, source),
                _ => Instruction::with4(VEX_Vinsertps_xmm_xmm_xmmm32_imm8, XMM0, XMM0, source, i << 4),
            })
        })
    }

    /// `distance` is from the low lane to the high one, if there is one.
    fn load_lanes(&mut self, number: u32, [low, high]: [MemoryOperand; 2], distance: Option<i64>) -> Emitted {
        let (narrow, wide) = (XMM0 + number, YMM0 + number);
        match distance {
            Some(0) => self.asm.emit(Instruction::with2(VEX_Vbroadcasti128_ymm_m128, wide, low)),
            Some(16) => self.asm.emit(Instruction::with2(VEX_Vmovdqu_ymm_ymmm256, wide, low)),
            Some(_) => {
                self.asm.emit(Instruction::with2(VEX_Vmovdqu_xmm_xmmm128, narrow, low))?;
                self.asm.emit(Instruction::with4(VEX_Vinserti128_ymm_ymm_xmmm128_imm8, wide, wide, high, 1))
            }
            Option::None => self.asm.emit(Instruction::with2(VEX_Vmovdqu_xmm_xmmm128, narrow, low)),
        }
    }

    /// Stores register 0.
    pub(super) fn store(&mut self, to: MemoryOperand, width: i64, mask: Option<u64>) -> Emitted {
        let (vector, plain, by_words, by_bytes) = match width {
            16 => (XMM0, VEX_Vmovdqu_xmmm128_xmm, VEX_Vpmaskmovd_m128_xmm_xmm, EVEX_Vmovdqu8_xmmm128_k1z_xmm),
            32 => (YMM0, VEX_Vmovdqu_ymmm256_ymm, VEX_Vpmaskmovd_m256_ymm_ymm, EVEX_Vmovdqu8_ymmm256_k1z_ymm),
            _ => (ZMM0, EVEX_Vmovdqu64_zmmm512_k1z_zmm, INVALID, EVEX_Vmovdqu8_zmmm512_k1z_zmm),
        };
        let Some(mask) = mask else { return self.asm.emit(Instruction::with2(plain, to, vector)) };
        self.techniques.insert(Technique::MaskedStores);
        if self.isa() == Isa::Avx512 {
            return self.masked(Instruction::with2(by_bytes, to, vector), mask);
        }
        let mask = self.in_register(&byte_mask(mask), vector)?;
        self.asm.emit(Instruction::with3(by_words, to, mask, vector))
    }

    /// `first` is register 0 of the width wanted.
    fn held_register(&self, constant: &Constant, first: Register) -> Option<Register> {
        self.held.iter().position(|held| held == constant).map(|at| first + FIRST_HELD + at as u32)
    }

    fn in_register(&mut self, constant: &Constant, first: Register) -> Emitted<Register> {
        if let Some(register) = self.held_register(constant, first) {
            return Ok(register);
        }
        let value = self.asm.constant(constant);
        self.used_wide_registers = true;
        self.asm.emit(Instruction::with2(VEX_Vmovdqa_ymm_ymmm256, YMM2, value)).map(|()| first + 2_u32)
    }
}

fn byte_mask(bits: u64) -> Constant {
    std::array::from_fn(|i| if bits >> i & 1 == 1 { 0xff } else { 0 })
}
