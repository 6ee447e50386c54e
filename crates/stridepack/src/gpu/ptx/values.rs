//! Loads and stores. A value is held in 32-bit registers, lowest first.

use super::code::{Bits, Code, Register, emit, value};
use super::operation::Operation;

/// Some bytes that a thread touches if `guard` holds.
#[derive(Clone, Copy)]
pub struct Access {
    pub guard: Register,
    pub space: Space,
    pub address: Register,
    pub len: u64,
    /// What the address is known to be a multiple of.
    pub width: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    /// Nothing writes it during the launch.
    Source,
    Target,
    Shared,
}

pub type Value = Vec<Register>;

impl Code {
    pub fn load(&mut self, access: Access) -> Value {
        let space = ["global.nc", "global", "shared"][access.space as usize];
        let pieces = (0..access.len).step_by(access.width.min(access.len) as usize).map(|at| {
            // A guarded load keeps the register's old value, which would otherwise be live from the kernel's start.
            let words: Value =
                (0..access.width.min(access.len).div_ceil(4)).map(|_| self.constant(Bits::B32, 0)).collect();
            let (ty, list) = access.operand(&words);
            emit!(self, "@{} ld.{space}.{ty} {list}, [{}+{at}]", access.guard, access.address);
            words
        });
        let pieces: Vec<_> = pieces.collect();
        self.join(pieces, access.width)
    }

    pub fn store(&mut self, access: Access, value: &[Register]) {
        let (space, width) =
            (if access.space == Space::Shared { "shared" } else { "global" }, access.width.min(access.len));
        for at in (0..access.len).step_by(width as usize) {
            let words = self.part(value, at, width);
            let (ty, list) = access.operand(&words);
            emit!(self, "@{} st.{space}.{ty} [{}+{at}], {list}", access.guard, access.address);
        }
    }

    /// Stores each value, combined with what is there. Every load comes first, so that they are in flight together.
    pub fn put(&mut self, values: Vec<(Access, Value)>, operation: Operation) {
        let old = |(access, _): &(Access, Value)| {
            if operation.reads_target() { self.load(*access) } else { Vec::new() }
        };
        let olds: Vec<_> = values.iter().map(old).collect();
        for ((access, new), old) in values.into_iter().zip(olds) {
            let result = self.combined(operation, &old, new);
            self.store(access, &result);
        }
    }

    /// One value from consecutive ones of `width` bytes each.
    pub fn join(&mut self, pieces: Vec<Value>, width: u64) -> Value {
        if width >= 4 {
            return pieces.concat();
        }
        let word = |pieces: &[Value]| {
            pieces[1..].iter().zip(1..).fold(pieces[0][0], |low, (piece, position)| {
                value!(
                    self,
                    Bits::B32,
                    "bfi.b32",
                    "{}, {low}, {}, {}",
                    piece[0],
                    8 * width * position,
                    8 * width
                )
            })
        };
        pieces.chunks(4 / width as usize).map(word).collect()
    }

    /// `len` bytes of a value. Above a part that is less than a word, there may be others.
    pub fn part(&mut self, value: &[Register], at: u64, len: u64) -> Value {
        let words = &value[at as usize / 4..][..len.div_ceil(4) as usize];
        if at.is_multiple_of(4) { words.to_vec() } else { vec![self.integer("shr", words[0], 8 * (at % 4))] }
    }

    /// One or two words, as one register.
    pub fn joined_words(&mut self, words: &[Register]) -> Register {
        match words {
            [low, high] => value!(self, Bits::B64, "mov.b64", "{{{low}, {high}}}"),
            _ => words[0],
        }
    }

    pub fn words_of(&mut self, number: Register) -> Value {
        if number.bits != Bits::B64 {
            return vec![number];
        }
        let [low, high] = [(); 2].map(|()| self.register(Bits::B32));
        emit!(self, "mov.b64 {{{low}, {high}}}, {number}");
        vec![low, high]
    }
}

impl Access {
    /// The type of one instruction, and its registers.
    fn operand(self, words: &[Register]) -> (String, String) {
        let list: Vec<_> = words.iter().map(Register::to_string).collect();
        match self.width.min(self.len) {
            width @ ..=4 => (format!("u{}", 8 * width), list.concat()),
            _ => (format!("v{}.u32", words.len()), format!("{{{}}}", list.join(", "))),
        }
    }
}
