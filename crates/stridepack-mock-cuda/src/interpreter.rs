//! Runs a kernel: each block in turn, and within it each thread up to the next barrier.

use rustc_apfloat::Float;

use crate::memory::{Launch, Memory};
use crate::numbers::{Type, low, signed};
use crate::program::{Instruction, Op, Operand, Program, Space};
use crate::traffic::Traffic;

/// What a register holds before it is written.
const NOISE: u64 = 0xdead_beef_5a5a_a5a5;
const MAX_STEPS: u32 = 1 << 20;

struct Thread {
    number: u64,
    next: usize,
    registers: Vec<u64>,
    has_returned: bool,
}

struct Block<'a> {
    number: u64,
    parameters: &'a [u8],
    global: Launch<'a>,
    /// Each byte, with how many barriers had been passed when it was written.
    shared: Vec<Option<(u8, u32)>>,
    barriers: u32,
    traffic: Option<&'a mut Traffic>,
}

pub fn run(
    program: &Program,
    blocks: u32,
    threads: u32,
    parameters: &[u8],
    memory: &mut Memory,
    mut traffic: Option<&mut Traffic>,
) -> Result<(), String> {
    traffic.iter_mut().for_each(|traffic| traffic.counts.blocks += u64::from(blocks));
    let mut block = Block {
        number: 0,
        parameters,
        global: Launch::new(memory),
        shared: Vec::new(),
        barriers: 0,
        traffic,
    };
    let thread =
        |number| Thread { number, next: 0, registers: vec![0; program.registers], has_returned: false };
    let mut threads: Vec<_> = (0..threads.into()).map(thread).collect();
    for number in 0..blocks.into() {
        if block.traffic.as_ref().is_some_and(|traffic| !traffic.is_sampled(number, blocks.into())) {
            continue;
        }
        (block.number, block.shared) = (number, vec![None; program.shared_bytes]);
        for thread in &mut threads {
            (thread.next, thread.has_returned) = (0, false);
            thread.registers.fill(NOISE);
        }
        while !threads[0].has_returned {
            threads.iter_mut().try_for_each(|thread| block.advance(program, thread))?;
            if threads.iter().any(|thread| thread.has_returned != threads[0].has_returned) {
                return Err("only some threads reached a barrier".into());
            }
            block.barriers += 1;
        }
        block.traffic.iter_mut().for_each(|traffic| traffic.end_block());
    }
    Ok(())
}

impl Block<'_> {
    fn advance(&mut self, program: &Program, thread: &mut Thread) -> Result<(), String> {
        for _ in 0..MAX_STEPS {
            let instruction = program.instructions.get(thread.next).ok_or("a thread ran off the end")?;
            thread.next += 1;
            let is_skipped = instruction
                .guard
                .is_some_and(|(predicate, wanted)| (thread.registers[predicate] == 1) != wanted);
            if self.traffic.is_some() {
                self.count(instruction, thread, is_skipped);
            }
            if is_skipped {
                continue;
            }
            if let Op::Barrier | Op::Return = instruction.op {
                thread.has_returned = matches!(instruction.op, Op::Return);
                return Ok(());
            }
            self.execute(instruction, thread).map_err(|fault| {
                format!(
                    "{fault}, by `{}` in thread {} of block {}",
                    instruction.text, thread.number, self.number
                )
            })?;
        }
        Err("a thread does not end".into())
    }

    fn count(&mut self, instruction: &Instruction, thread: &Thread, is_skipped: bool) {
        let operands = &instruction.operands;
        let access = instruction.data_space().map(|space| {
            let base = if matches!(instruction.op, Op::Load(_)) { operands.len() - 2 } else { 0 };
            let address =
                self.read(thread, operands[base]).wrapping_add(self.read(thread, operands[base + 1]));
            (space == Space::Shared, address, u64::from(instruction.bits) / 8 * (operands.len() as u64 - 2))
        });
        let Some(traffic) = &mut self.traffic else { return };
        traffic.counts.instructions += 1;
        match access {
            Some((is_shared, ..)) if is_skipped => traffic.counts.idle_lanes += u64::from(!is_shared),
            Some((is_shared, address, len)) => {
                traffic.access(thread.number, thread.next, is_shared, address, len)
            }
            None => {}
        }
    }

    fn read(&self, thread: &Thread, operand: Operand) -> u64 {
        match operand {
            Operand::Register(register, bits) => low(thread.registers[register], bits),
            Operand::Constant(value) => value,
            Operand::Block => self.number,
            Operand::Thread => thread.number,
        }
    }

    fn execute(&mut self, instruction: &Instruction, thread: &mut Thread) -> Result<(), String> {
        let (Instruction { op, bits, is_signed, .. }, operands) = (instruction, &instruction.operands[..]);
        let (bits, whole) = (*bits, |position: usize| self.read(thread, operands[position]));
        let input = |position: usize| low(whole(position), bits);
        let order = || match is_signed {
            true => signed(input(1), bits).cmp(&signed(input(2), bits)),
            false => input(1).cmp(&input(2)),
        };
        let result = match *op {
            Op::Move => input(1),
            Op::Convert { from, to } => from.convert(whole(1), to),
            Op::Join => whole(1) | whole(2) << 32,
            Op::Split => {
                let value = whole(2);
                write(thread, operands[1], value >> 32)?;
                value
            }
            Op::Add => input(1).wrapping_add(input(2)),
            Op::Float(arithmetic) => arithmetic.apply(bits, input(1), input(2)),
            Op::Subtract => input(1).wrapping_sub(input(2)),
            Op::MultiplyLow => input(1).wrapping_mul(input(2)),
            Op::MultiplyHigh => ((u128::from(input(1)) * u128::from(input(2))) >> bits) as u64,
            Op::MultiplyAdd => input(1).wrapping_mul(input(2)).wrapping_add(input(3)),
            Op::MultiplyAddWide => whole(3).wrapping_add_signed(signed(input(1), 32) * signed(input(2), 32)),
            Op::ShiftLeft => input(1).unbounded_shl(whole(2) as u32),
            Op::ShiftRight => input(1).unbounded_shr(whole(2) as u32),
            Op::And => input(1) & input(2),
            Op::Or => input(1) | input(2),
            Op::Xor => input(1) ^ input(2),
            Op::Min => input(if order().is_le() { 1 } else { 2 }),
            Op::Max => input(if order().is_ge() { 1 } else { 2 }),
            Op::Permute => {
                let bytes = (input(1) | input(2) << 32).to_le_bytes();
                u32::from_le_bytes([0, 4, 8, 12].map(|at| bytes[(input(3) >> at & 15) as usize])).into()
            }
            Op::Insert => {
                let mask = low(!0, input(4) as u32) << input(3);
                input(2) & !mask | input(1) << input(3) & mask
            }
            Op::Select => input(if whole(3) == 1 { 1 } else { 2 }),
            Op::Compare(holds) => holds(order()).into(),
            Op::IsNan => {
                [1, 2].iter().any(|&position| Type::Float(bits).exactly(input(position)).is_nan()).into()
            }
            Op::SetBits { returns_old } => {
                let first = usize::from(returns_old);
                let (address, mask) = (self.address(thread, &operands[first..], 4)?, input(first + 2) as u32);
                let old = self.global.set_bits(address, mask)?;
                return if returns_old { write(thread, operands[0], old.into()) } else { Ok(()) };
            }
            Op::Branch => {
                thread.next = whole(0) as usize;
                return Ok(());
            }
            Op::Load(space) => return self.load(space, instruction, thread),
            Op::Store(space) => return self.store(space, instruction, thread),
            Op::Barrier | Op::Return => unreachable!("`advance` stops at them"),
        };
        write(thread, operands[0], result)
    }

    fn address(&self, thread: &Thread, operands: &[Operand], len: usize) -> Result<u64, String> {
        let address = self.read(thread, operands[0]).wrapping_add(self.read(thread, operands[1]));
        if address.is_multiple_of(len as u64) {
            Ok(address)
        } else {
            Err(format!("{len} bytes at {address:#x} are misaligned"))
        }
    }

    fn load(&mut self, space: Space, instruction: &Instruction, thread: &mut Thread) -> Result<(), String> {
        let ((targets, address), size) =
            (instruction.operands.split_at(instruction.operands.len() - 2), instruction.bits as usize / 8);
        let bytes = &mut [0; 32][..size * targets.len()];
        let address = self.address(thread, address, bytes.len())?;
        match space {
            Space::Parameter => {
                let argument = self.parameters.get(address as usize..address as usize + bytes.len());
                bytes.copy_from_slice(argument.ok_or("a read past the arguments")?);
            }
            Space::Shared => {
                for (at, byte) in (address as usize..).zip(&mut *bytes) {
                    let written = self
                        .shared
                        .get(at)
                        .copied()
                        .flatten()
                        .filter(|&(_, barriers)| barriers < self.barriers);
                    *byte = written
                        .ok_or_else(|| format!("shared byte {at} was not written before a barrier"))?
                        .0;
                }
            }
            _ => self.global.read(address, bytes, space == Space::ReadOnly)?,
        }
        targets.iter().zip(bytes.chunks(size)).try_for_each(|(target, bytes)| {
            let value = bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
            write(
                thread,
                *target,
                if instruction.is_signed { signed(value, instruction.bits) as u64 } else { value },
            )
        })
    }

    fn store(&mut self, space: Space, instruction: &Instruction, thread: &Thread) -> Result<(), String> {
        let ((address, sources), size) = (instruction.operands.split_at(2), instruction.bits as usize / 8);
        let bytes = &mut [0; 32][..size * sources.len()];
        let address = self.address(thread, address, bytes.len())?;
        for (source, bytes) in sources.iter().zip(bytes.chunks_mut(size)) {
            bytes.copy_from_slice(&self.read(thread, *source).to_le_bytes()[..size]);
        }
        if space == Space::Global {
            return self.global.write(address, bytes);
        }
        for (at, &byte) in (address as usize..).zip(&*bytes) {
            let place = self.shared.get_mut(at).filter(|place| place.is_none());
            *place.ok_or_else(|| format!("shared byte {at} is outside the tile, or written twice"))? =
                Some((byte, self.barriers));
        }
        Ok(())
    }
}

fn write(thread: &mut Thread, target: Operand, value: u64) -> Result<(), String> {
    let Operand::Register(register, bits) = target else { return Err("the result is not a register".into()) };
    thread.registers[register] = low(value, bits);
    Ok(())
}
