//! A buffer of encoded instructions, with jumps and a pool of constants.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};

use crate::cpu::jit::schedule::VECTOR;
use crate::dump::{self, Topic};

pub(super) type Emitted<T = ()> = Result<T, IcedError>;
pub(super) type Constant = [u8; VECTOR];

/// The address that the entry is given while encoding. Constants lie below it, so neither has to wait for the
/// other's size; all references are relative, so the real address does not matter.
const ENTRY: u64 = 1 << 24;
const ALIGNMENT: usize = 64;

/// Whether this process may use the encoder. It builds its tables at its first use, under a lock; a child that was
/// forked meanwhile would wait on that lock for ever, so it does without generated code.
pub(in crate::cpu::jit) fn has_encoder() -> bool {
    const BUILT: u32 = u32::MAX;
    static BUILDER: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    let builder =
        BUILDER.compare_exchange(0, process, AcqRel, Acquire).map_or_else(|other| other, |_| process);
    if builder == process {
        let _ = Encoder::new(64).encode(&Instruction::with(Code::Nopd), 0);
        // The formatter has such tables too.
        let _ = dump::is_wanted(Topic::Code).then(|| Instruction::with(Code::Nopd).to_string());
        BUILDER.store(BUILT, Release);
    }
    builder == process || builder == BUILT
}

pub(super) struct Assembler {
    encoder: Encoder,
    len: usize,
    /// Each with how far below the entry it starts.
    constants: Vec<(Vec<u8>, usize)>,
    /// Forward jumps, to be encoded again once their targets are known.
    patches: Vec<(usize, Instruction)>,
    /// Every instruction by its offset, if the dump wants them.
    listed: Option<BTreeMap<usize, Instruction>>,
}

/// A jump whose target is still to come.
#[must_use]
pub(super) struct Forward(usize, Code);

impl Assembler {
    pub fn new() -> Self {
        let listed = dump::is_wanted(Topic::Code).then(BTreeMap::new);
        Self { encoder: Encoder::new(64), len: 0, constants: Vec::new(), patches: Vec::new(), listed }
    }

    pub fn emit(&mut self, instruction: Emitted<Instruction>) -> Emitted {
        let instruction = instruction?;
        if let Some(listed) = &mut self.listed {
            listed.insert(self.len, instruction);
        }
        self.len += self.encoder.encode(&instruction, self.here())?;
        Ok(())
    }

    /// The bytes of code so far.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn here(&self) -> u64 {
        ENTRY + self.len as u64
    }

    /// Pads to a boundary that suits the top of a loop, and gives its address.
    pub fn loop_top(&mut self) -> Emitted<u64> {
        while !self.len.is_multiple_of(32) {
            // With a 32-bit displacement the `nop` takes 7 bytes, with an 8-bit one 4.
            let padding = |size| {
                Instruction::with1(
                    Code::Nop_rm32,
                    MemoryOperand::with_base_displ_size(Register::RAX, 0, size),
                )
            };
            self.emit(match 32 - self.len % 32 {
                7.. => padding(8),
                4.. => padding(1),
                _ => Ok(Instruction::with(Code::Nopd)),
            })?;
        }
        Ok(self.here())
    }

    pub fn jump(&mut self, code: Code, target: u64) -> Emitted {
        self.emit(Instruction::with_branch(code, target))
    }

    pub fn jump_forward(&mut self, code: Code) -> Emitted<Forward> {
        let forward = Forward(self.len, code);
        self.jump(code, self.here()).map(|()| forward)
    }

    pub fn land(&mut self, Forward(at, code): Forward) -> Emitted {
        self.patches.push((at, Instruction::with_branch(code, self.here())?));
        Ok(())
    }

    /// A value whose length is a power of two, aligned to that.
    pub fn constant(&mut self, value: &[u8]) -> MemoryOperand {
        let known = self.constants.iter().find(|(known, _)| known == value).map(|&(_, depth)| depth);
        let depth = known.unwrap_or_else(|| {
            let depth = (self.pool_len() + value.len()).next_multiple_of(value.len());
            self.constants.push((value.to_vec(), depth));
            depth
        });
        MemoryOperand::with_base_displ(Register::RIP, ENTRY as i64 - depth as i64)
    }

    fn pool_len(&self) -> usize {
        self.constants.last().map_or(0, |&(_, depth)| depth)
    }

    /// The constants and the instructions as text, at the addresses that they were encoded for. It is empty unless the
    /// dump wants it.
    pub fn listing(&mut self) -> String {
        let Some(mut listed) = self.listed.take() else { return String::new() };
        listed.extend(self.patches.iter().copied());
        let constants = self
            .constants
            .iter()
            .rev()
            .map(|(value, depth)| format!("{:07X}  {value:02x?}\n", ENTRY - *depth as u64));
        let code =
            listed.iter().map(|(at, instruction)| format!("{:07X}  {instruction}\n", ENTRY + *at as u64));
        constants.chain(code).collect()
    }

    /// The constants followed by the code, and where the code lies among those bytes.
    pub fn finish(mut self) -> Emitted<(Vec<u8>, Range<usize>)> {
        let mut code = self.encoder.take_buffer();
        for (at, jump) in &self.patches {
            let len = self.encoder.encode(jump, ENTRY + *at as u64)?;
            code[*at..at + len].copy_from_slice(&self.encoder.take_buffer());
        }
        let entry_offset = self.pool_len().next_multiple_of(ALIGNMENT);
        let mut bytes = vec![0; entry_offset];
        for (value, depth) in &self.constants {
            bytes[entry_offset - depth..][..value.len()].copy_from_slice(value);
        }
        bytes.append(&mut code);
        Ok((bytes, entry_offset..entry_offset + self.len))
    }
}
