//! Encodes a move that swaps or combines its bytes on the way. All of it needs AVX2.

use iced_x86::Code::{self, *};
use iced_x86::Register::{self, *};
use iced_x86::{Instruction, MemoryOperand};

use super::assembler::{Constant, Emitted};
use super::{Emitter, Technique};
use crate::element::{Action, Class, Op, Predefined};

/// Whether there are instructions for the action.
pub(in crate::cpu::jit) fn can_encode(action: Action) -> bool {
    match action {
        Action::Copy | Action::Swap { .. } => true,
        Action::Convert { .. } => false,
        Action::Combine { op, value } => combining(op, value).is_some(),
        Action::Scale { .. } | Action::Cast(_) => false,
    }
}

/// The instruction for 16, 32 and 64 bytes. Narrower moves use the first, with zeros in the other elements.
fn combining(op: Op, value: Predefined) -> Option<[Code; 3]> {
    use Class::{Complex, Float, Signed, Unsigned};
    Some(match (op, value.class(), value.size()) {
        (Op::Sum, Float, 4) | (Op::Sum, Complex, 8) => {
            [VEX_Vaddps_xmm_xmm_xmmm128, VEX_Vaddps_ymm_ymm_ymmm256, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er]
        }
        (Op::Sum, Float, 8) | (Op::Sum, Complex, 16) => {
            [VEX_Vaddpd_xmm_xmm_xmmm128, VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er]
        }
        (Op::Sum, Signed | Unsigned, 1) => {
            [VEX_Vpaddb_xmm_xmm_xmmm128, VEX_Vpaddb_ymm_ymm_ymmm256, EVEX_Vpaddb_zmm_k1z_zmm_zmmm512]
        }
        (Op::Sum, Signed | Unsigned, 2) => {
            [VEX_Vpaddw_xmm_xmm_xmmm128, VEX_Vpaddw_ymm_ymm_ymmm256, EVEX_Vpaddw_zmm_k1z_zmm_zmmm512]
        }
        (Op::Sum, Signed | Unsigned, 4) => {
            [VEX_Vpaddd_xmm_xmm_xmmm128, VEX_Vpaddd_ymm_ymm_ymmm256, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32]
        }
        (Op::Sum, Signed | Unsigned, 8) => {
            [VEX_Vpaddq_xmm_xmm_xmmm128, VEX_Vpaddq_ymm_ymm_ymmm256, EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64]
        }
        (Op::Product, Float, 4) => {
            [VEX_Vmulps_xmm_xmm_xmmm128, VEX_Vmulps_ymm_ymm_ymmm256, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er]
        }
        (Op::Product, Float, 8) => {
            [VEX_Vmulpd_xmm_xmm_xmmm128, VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er]
        }
        (Op::Min, Float, 4) => {
            [VEX_Vminps_xmm_xmm_xmmm128, VEX_Vminps_ymm_ymm_ymmm256, EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae]
        }
        (Op::Min, Float, 8) => {
            [VEX_Vminpd_xmm_xmm_xmmm128, VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae]
        }
        (Op::Min, Signed, 4) => {
            [VEX_Vpminsd_xmm_xmm_xmmm128, VEX_Vpminsd_ymm_ymm_ymmm256, EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32]
        }
        (Op::Max, Float, 4) => {
            [VEX_Vmaxps_xmm_xmm_xmmm128, VEX_Vmaxps_ymm_ymm_ymmm256, EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae]
        }
        (Op::Max, Float, 8) => {
            [VEX_Vmaxpd_xmm_xmm_xmmm128, VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae]
        }
        (Op::Max, Signed, 4) => {
            [VEX_Vpmaxsd_xmm_xmm_xmmm128, VEX_Vpmaxsd_ymm_ymm_ymmm256, EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32]
        }
        (Op::BitAnd, _, ..=8) => {
            [VEX_Vpand_xmm_xmm_xmmm128, VEX_Vpand_ymm_ymm_ymmm256, EVEX_Vpandq_zmm_k1z_zmm_zmmm512b64]
        }
        (Op::BitOr, _, ..=8) => {
            [VEX_Vpor_xmm_xmm_xmmm128, VEX_Vpor_ymm_ymm_ymmm256, EVEX_Vporq_zmm_k1z_zmm_zmmm512b64]
        }
        (Op::BitXor, _, ..=8) => {
            [VEX_Vpxor_xmm_xmm_xmmm128, VEX_Vpxor_ymm_ymm_ymmm256, EVEX_Vpxorq_zmm_k1z_zmm_zmmm512b64]
        }
        _ => return Option::None,
    })
}

/// The instruction for a single real number, which unlike the others can take it straight from memory.
fn combining_one(op: Op, value: Predefined, width: i64) -> Option<Code> {
    let [single, double] = match op {
        Op::Sum => [VEX_Vaddss_xmm_xmm_xmmm32, VEX_Vaddsd_xmm_xmm_xmmm64],
        Op::Product => [VEX_Vmulss_xmm_xmm_xmmm32, VEX_Vmulsd_xmm_xmm_xmmm64],
        Op::Min => [VEX_Vminss_xmm_xmm_xmmm32, VEX_Vminsd_xmm_xmm_xmmm64],
        Op::Max => [VEX_Vmaxss_xmm_xmm_xmmm32, VEX_Vmaxsd_xmm_xmm_xmmm64],
        _ => return Option::None,
    };
    (value.class() == Class::Float && value.size() as i64 == width).then_some(if width == 4 {
        single
    } else {
        double
    })
}

/// The shuffle that a move needs, if it swaps bytes in a vector register.
pub(super) fn swap_control(action: Action, width: i64) -> Option<Constant> {
    match action {
        Action::Swap { unit } if i64::from(unit) < width || unit > 8 => {
            Some(std::array::from_fn(|i| (i as u8 % 16) ^ (unit - 1)))
        }
        _ => Option::None,
    }
}

impl Emitter<'_> {
    pub(super) fn transfer(
        &mut self,
        from: MemoryOperand,
        to: MemoryOperand,
        width: i64,
        action: Action,
    ) -> Emitted {
        let (load, store, vector) = match width {
            _ if action == Action::Copy => return self.copy(from, to, width),
            // A carry must not pass from one byte to the next.
            2 if matches!(action, Action::Combine { op: Op::Sum, value } if value.size() == 1) => {
                let next = |first: MemoryOperand| MemoryOperand {
                    displacement: first.displacement + 1,
                    displ_size: 1,
                    ..first
                };
                self.combine_narrow(Op::Sum, from, to, 1)?;
                return self.combine_narrow(Op::Sum, next(from), next(to), 1);
            }
            ..4 if let Action::Combine { op, .. } = action => {
                return self.combine_narrow(op, from, to, width);
            }
            4 => (VEX_Vmovd_xmm_rm32, VEX_Vmovd_rm32_xmm, XMM0),
            8 => (VEX_Vmovq_xmm_xmmm64, VEX_Vmovq_xmmm64_xmm, XMM0),
            32 => (VEX_Vmovups_ymm_ymmm256, VEX_Vmovups_ymmm256_ymm, YMM0),
            _ => (VEX_Vmovups_xmm_xmmm128, VEX_Vmovups_xmmm128_xmm, XMM0),
        };
        let wide = vector == YMM0;
        self.used_wide_registers |= wide;
        self.techniques.insert(Technique::FixedMoves);
        if let Action::Combine { op, value } = action {
            let code = combining(op, value).expect("checked by `can_encode`")[usize::from(wide)];
            self.asm.emit(Instruction::with2(load, vector, from))?;
            // On a tie or a NaN, the min and max instructions return their second operand, so that must be the target's
            // value.
            if let Some(code) = if width >= 16 { Some(code) } else { combining_one(op, value, width) } {
                self.asm.emit(Instruction::with3(code, vector, vector, to))?;
            } else {
                self.asm.emit(Instruction::with2(load, XMM1, to))?;
                self.asm.emit(Instruction::with3(code, vector, vector, XMM1))?;
            }
        } else if let Some(control) = swap_control(action, width) {
            self.asm.emit(Instruction::with2(load, vector, from))?;
            self.shuffle(vector, &control)?;
        } else {
            return self.swap_word(from, to, width);
        }
        self.asm.emit(Instruction::with2(store, to, vector))
    }

    /// Combines the 64 bytes in register 0 with those at `to`, and leaves the result there. Bytes outside the mask are not
    /// read, and are zero on both sides, so that they raise no floating-point exception.
    pub(super) fn combine_wide(
        &mut self,
        op: Op,
        value: Predefined,
        to: MemoryOperand,
        mask: Option<u64>,
    ) -> Emitted {
        let [.., code] = combining(op, value).expect("checked by `can_encode`");
        let Some(mask) = mask else { return self.asm.emit(Instruction::with3(code, ZMM0, ZMM0, to)) };
        let load = EVEX_Vmovdqu8_zmm_k1z_zmmm512;
        for instruction in [Instruction::with2(load, ZMM0, ZMM0), Instruction::with2(load, ZMM1, to)] {
            let mut instruction = instruction?;
            instruction.set_zeroing_masking(true);
            self.masked(Ok(instruction), mask)?;
        }
        self.asm.emit(Instruction::with3(code, ZMM0, ZMM0, ZMM1))
    }

    /// Combines one or two bytes of integers directly in memory. For a sum, the bytes are a single number.
    fn combine_narrow(&mut self, op: Op, from: MemoryOperand, to: MemoryOperand, width: i64) -> Emitted {
        let [byte, word] = match op {
            Op::Sum => [Add_rm8_r8, Add_rm16_r16],
            Op::BitAnd => [And_rm8_r8, And_rm16_r16],
            Op::BitOr => [Or_rm8_r8, Or_rm16_r16],
            _ => [Xor_rm8_r8, Xor_rm16_r16],
        };
        let (load, code, register) =
            if width == 1 { (Movzx_r32_rm8, byte, AL) } else { (Movzx_r32_rm16, word, AX) };
        self.techniques.insert(Technique::FixedMoves);
        self.asm.emit(Instruction::with2(load, EAX, from))?;
        self.asm.emit(Instruction::with2(code, to, register))
    }

    fn swap_word(&mut self, from: MemoryOperand, to: MemoryOperand, width: i64) -> Emitted {
        let (load, loaded, swap, store, stored): (_, Register, _, _, _) = match width {
            2 => (Movzx_r32_rm16, EAX, Instruction::with2(Rol_rm16_imm8, AX, 8), Mov_rm16_r16, AX),
            4 => (Mov_r32_rm32, EAX, Instruction::with1(Bswap_r32, EAX), Mov_rm32_r32, EAX),
            _ => (Mov_r64_rm64, RAX, Instruction::with1(Bswap_r64, RAX), Mov_rm64_r64, RAX),
        };
        [Instruction::with2(load, loaded, from), swap, Instruction::with2(store, to, stored)]
            .into_iter()
            .try_for_each(|each| self.asm.emit(each))
    }
}
