//! Encodes a routine as a System V function with the signature of [`Entry`](crate::cpu::kernel::Entry).

mod actions;
mod assembler;
mod avx512;
mod frame;
mod innermost;
mod loops;
mod moves;

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use iced_x86::Code::*;
use iced_x86::Register::{self, *};
use iced_x86::{Instruction, MemoryOperand};

pub(super) use self::actions::can_encode;
pub(super) use self::assembler::has_encoder;
use self::assembler::{Assembler, Constant, Emitted};
use self::avx512::HeldWide;
use self::frame::Frame;
use self::moves::Place;
use super::routine::{Routine, Step};
use super::schedule::Schedule;
use crate::config::Isa;
use crate::cpu::task::Conditions;
use crate::nest::Segment;

/// Where the code finds the addresses of its tables, from the address that it is called with.
pub(super) const TABLES_OFFSET: usize = 8;

/// The side read and the side written; for each, its pointer and its place in its table.
const SIDES: [usize; 2] = [0, 1];
const POINTERS: [Register; 2] = [RDI, RSI];
const CURSORS: [Register; 2] = [R9, R10];
const SCRATCH: [Register; 2] = [R11, RCX];
/// Registers for table entries. Those after the scratch registers are callee-saved.
const BATCH: [Register; 8] = [R11, RCX, RBX, RBP, R12, R13, R14, R15];
const TRIPS: Register = RDX;
/// The call's first table entry. It is used up before `SCRATCH` needs the register.
const FIRST: Register = RCX;
/// The kernel on entry, and then the addresses of its tables.
const TABLES: Register = R8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Technique {
    FixedMoves,
    AlignedLoop,
    Inserts,
    Gathers,
    Shuffles,
    MaskedStores,
    Prefetch,
}

/// The techniques that a piece of generated code uses, for its explanation.
#[derive(Default)]
pub(super) struct Techniques(BTreeSet<Technique>);

pub(super) struct Assembly {
    /// The constants, the instructions, and their `.eh_frame` section.
    pub bytes: Vec<u8>,
    pub instructions: Range<usize>,
    /// Where the frame description entry starts.
    pub frame_offset: usize,
    pub techniques: Techniques,
    /// The instructions as text, if the dump wants them.
    pub listing: String,
}

impl fmt::Display for Techniques {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = [
            "straight-line moves",
            "aligned vector loops",
            "elements inserted into vectors",
            "hardware gathers",
            "wide loads and shuffles",
            "masked stores",
            "prefetching",
        ];
        f.write_str(&self.0.iter().map(|&technique| names[technique as usize]).collect::<Vec<_>>().join(", "))
    }
}

pub(super) fn assemble(routine: &Routine) -> Emitted<Assembly> {
    let mut emitter = Emitter {
        asm: Assembler::new(),
        conditions: &routine.conditions,
        frame: Frame::default(),
        held: Vec::new(),
        held_wide: HeldWide::default(),
        used_wide_registers: false,
        techniques: BTreeSet::new(),
    };
    // Marks a valid target of an indirect call, where the system checks for one.
    emitter.asm.emit(Ok(Instruction::with(Endbr64)))?;
    if routine.has_tables {
        let tables = MemoryOperand::with_base_displ(TABLES, TABLES_OFFSET as i64);
        emitter.asm.emit(Instruction::with2(Mov_r64_rm64, TABLES, tables))?;
        emitter.saving(&BATCH[SCRATCH.len()..], |emitter| emitter.steps(&routine.steps))?;
    } else {
        emitter.steps(&routine.steps)?;
    }
    if emitter.used_wide_registers {
        emitter.asm.emit(Ok(Instruction::with(VEX_Vzeroupper)))?;
    }
    emitter.asm.emit(Ok(Instruction::with(Retnq)))?;
    let listing = emitter.asm.listing();
    let (mut bytes, instructions) = emitter.asm.finish()?;
    let frame_offset = emitter.frame.append_to(&mut bytes, instructions.clone());
    Ok(Assembly { bytes, instructions, frame_offset, techniques: Techniques(emitter.techniques), listing })
}

struct Emitter<'a> {
    asm: Assembler,
    conditions: &'a Conditions,
    frame: Frame,
    /// The constants now in registers.
    held: Vec<Constant>,
    held_wide: HeldWide,
    used_wide_registers: bool,
    techniques: BTreeSet<Technique>,
}

impl Emitter<'_> {
    fn isa(&self) -> Isa {
        self.conditions.settings.isa
    }

    /// May change every register but `TABLES`.
    fn steps(&mut self, steps: &[Step]) -> Emitted {
        for (i, step) in steps.iter().enumerate() {
            match step {
                Step::Block(runs) => {
                    self.schedule(&Schedule::of(runs, self.conditions), POINTERS.map(Place::of))?
                }
                Step::Long(run) => self.long_run(*run)?,
                Step::Loop(each) if i + 1 == steps.len() => self.loop_step(each)?,
                Step::Loop(each) => self.saving(&POINTERS, |emitter| emitter.loop_step(each))?,
            }
        }
        Ok(())
    }

    /// Changes `RAX` if the amount is large.
    fn add(&mut self, register: Register, amount: i64) -> Emitted {
        match i32::try_from(amount) {
            Ok(0) => Ok(()),
            Ok(small @ -128..128) => self.asm.emit(Instruction::with2(Add_rm64_imm8, register, small)),
            Ok(amount) => self.asm.emit(Instruction::with2(Add_rm64_imm32, register, amount)),
            Err(_) => {
                self.asm.emit(Instruction::with2(Mov_r64_imm64, RAX, amount))?;
                self.asm.emit(Instruction::with2(Add_r64_rm64, register, RAX))
            }
        }
    }

    /// One vector at the start, aligned ones from the next boundary, and one or two at the end. Changes only
    /// `RAX` and `SCRATCH`.
    fn long_run(&mut self, Segment { from, to, len, .. }: Segment) -> Emitted {
        let unroll = self.conditions.settings.machine.run_pass_vectors;
        let width = self.conditions.settings.vector_width();
        let ([source, target], [cursor, end]) = (POINTERS.map(Place::of), SCRATCH);
        let (source, target) = (Place { offset: from, ..source }, Place { offset: to, ..target });
        self.techniques.insert(Technique::AlignedLoop);
        self.copy(source.at(0), target.at(0), width)?;

        // The cursor is the distance from the run's start to an aligned store: from 1 to `width` at first.
        self.asm.emit(Instruction::with2(Lea_r64_m, cursor, target.at(0)))?;
        self.asm.emit(Instruction::with2(Or_rm64_imm8, cursor, -(width as i32)))?;
        self.asm.emit(Instruction::with1(Neg_rm64, cursor))?;
        let vectors = |emitter: &mut Self, count: i64| {
            (0..count).try_for_each(|i| {
                emitter.copy(
                    Place { index: cursor, ..source }.at(i * width),
                    Place { index: cursor, ..target }.at(i * width),
                    width,
                )
            })
        };
        let mut left = len / width - 1;
        if left > 2 * unroll {
            self.asm.emit(Instruction::with2(
                Lea_r64_m,
                end,
                Place::of(cursor).at(left / unroll * unroll * width),
            ))?;
            let top = self.asm.loop_top()?;
            vectors(self, unroll)?;
            self.add(cursor, unroll * width)?;
            self.asm.emit(Instruction::with2(Cmp_r64_rm64, cursor, end))?;
            self.asm.jump(Jne_rel32_64, top)?;
            left %= unroll;
        }
        vectors(self, left)?;
        let last = if len % width > 1 { 2 } else { 1 };
        (1..=last)
            .rev()
            .try_for_each(|i| self.copy(source.at(len - i * width), target.at(len - i * width), width))
    }
}
