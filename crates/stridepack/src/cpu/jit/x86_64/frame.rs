//! Saves registers, and describes that to unwinders, so that a backtrace passes through generated code.
//!
//! Registers are saved in the red zone, the 128 bytes below the stack pointer that a function may use without moving
//! it. The return address then stays on top of the stack, where a debugger looks for it in code that it knows nothing
//! of. Only a routine with very deep loops has to move the pointer.

use iced_x86::Code::{Lea_r64_m, Mov_r64_rm64, Mov_rm64_r64};
use iced_x86::Register::{self, R12, R13, R14, R15, RBP, RBX, RSP};
use iced_x86::{Instruction, MemoryOperand};

use super::Emitter;
use super::assembler::Emitted;

const RED_ZONE: i64 = 128;
const SLOT: i64 = 8;

/// The registers that a function must preserve, with their numbers in DWARF, from the System V psABI.
const PRESERVED: [(Register, u8); 6] = [(RBX, 3), (RBP, 6), (R12, 12), (R13, 13), (R14, 14), (R15, 15)];
const DWARF_RSP: u8 = 7;
const DWARF_RETURN_ADDRESS: u8 = 16;

// DWARF's call frame instructions. The last two take a register in their low bits.
const ADVANCE_LOC4: u8 = 0x04;
const DEF_CFA: u8 = 0x0c;
const DEF_CFA_OFFSET: u8 = 0x0e;
const OFFSET: u8 = 0x80;
const RESTORE: u8 = 0xc0;

/// The state of the stack at the instruction being emitted, and the description of all before it.
#[derive(Default)]
pub(super) struct Frame {
    /// How far the stack pointer has been lowered.
    lowered: i64,
    /// The bytes below it that are in use.
    used: i64,
    /// Call frame instructions, for the code up to `described`.
    description: Vec<u8>,
    described: usize,
}

impl Frame {
    /// Adds a call frame instruction that holds from offset `at` of the code on.
    fn describe(&mut self, at: usize, opcode: u8, operand: Option<i64>) {
        self.description.push(ADVANCE_LOC4);
        self.description.extend(((at - self.described) as u32).to_le_bytes());
        self.description.push(opcode);
        if let Some(operand) = operand {
            leb128::write::unsigned(&mut self.description, operand as u64)
                .expect("a vector takes every byte");
        }
        self.described = at;
    }

    /// Appends an `.eh_frame` section for the `code` among `bytes`. Gives the offset of its one description entry.
    pub fn append_to(&self, bytes: &mut Vec<u8>, code: std::ops::Range<usize>) -> usize {
        const PC_RELATIVE_32_BITS: u8 = 0x1b;
        const MINUS_ONE_SLOT: u8 = 0x78;
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        let common = bytes.len();
        // The common entry: its id, version and augmentation; the units of code and data offsets, the return address's
        // column, and the form of addresses; and the state on entry, with the return address on top of the stack.
        let header = [0, 0, 0, 0, 1, b'z', b'R', 0];
        let units = [1, MINUS_ONE_SLOT, DWARF_RETURN_ADDRESS, 1, PC_RELATIVE_32_BITS];
        let on_entry = [DEF_CFA, DWARF_RSP, SLOT as u8, OFFSET | DWARF_RETURN_ADDRESS, 1];
        append_entry(bytes, &[&header, &units, &on_entry]);

        // The description entry. Each of its two pointers counts from its own place.
        let own = bytes.len();
        let [to_common, to_code, len] = [own + 4 - common, code.start.wrapping_sub(own + 8), code.len()]
            .map(|it| (it as u32).to_le_bytes());
        let no_augmentation = [0];
        append_entry(bytes, &[&to_common, &to_code, &len, &no_augmentation, &self.description]);
        // A length of zero ends the section.
        bytes.extend(0_u32.to_le_bytes());
        own
    }
}

/// Appends a length and then the parts, padded with instructions that do nothing.
fn append_entry(bytes: &mut Vec<u8>, parts: &[&[u8]]) {
    let mut body = parts.concat();
    body.resize((4 + body.len()).next_multiple_of(8) - 4, 0);
    bytes.extend((body.len() as u32).to_le_bytes());
    bytes.extend(body);
}

impl Emitter<'_> {
    /// Saves some registers, emits `inside`, and restores them.
    pub(super) fn saving(
        &mut self,
        registers: &[Register],
        inside: impl FnOnce(&mut Self) -> Emitted,
    ) -> Emitted {
        let (in_use, needed) = (self.frame.used, SLOT * registers.len() as i64);
        let lowered = if in_use + needed > RED_ZONE { in_use } else { 0 };
        self.lower_stack(lowered)?;
        let slots = || (1..).map(move |slot| in_use - lowered + SLOT * slot).zip(registers.iter().copied());
        let place = |depth: i64| MemoryOperand::with_base_displ(RSP, -depth);
        let number = |register| PRESERVED.iter().find(|(it, _)| *it == register).map(|&(_, number)| number);

        for (depth, register) in slots() {
            self.asm.emit(Instruction::with2(Mov_rm64_r64, place(depth), register))?;
            if let Some(number) = number(register) {
                // DWARF counts from the caller's stack pointer, which is one slot above ours on entry.
                let below_caller = (SLOT + self.frame.lowered + depth) / SLOT;
                self.frame.describe(self.asm.len(), OFFSET | number, Some(below_caller));
            }
        }
        self.frame.used = in_use - lowered + needed;
        inside(self)?;
        self.frame.used = in_use;
        for (depth, register) in slots() {
            self.asm.emit(Instruction::with2(Mov_r64_rm64, register, place(depth)))?;
            if let Some(number) = number(register) {
                self.frame.describe(self.asm.len(), RESTORE | number, None);
            }
        }
        self.lower_stack(-lowered)
    }

    fn lower_stack(&mut self, bytes: i64) -> Emitted {
        if bytes != 0 {
            self.asm.emit(Instruction::with2(Lea_r64_m, RSP, MemoryOperand::with_base_displ(RSP, -bytes)))?;
            self.frame.lowered += bytes;
            self.frame.describe(self.asm.len(), DEF_CFA_OFFSET, Some(SLOT + self.frame.lowered));
        }
        Ok(())
    }
}
