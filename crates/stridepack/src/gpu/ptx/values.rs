//! Loads, stores and sums. A value of up to 16 bytes is held in 32-bit registers, lowest first.

use super::code::{Bits, Code, Register, emit, value};
use crate::element::{Class, Predefined};

/// What a GPU can add. A complex number is two.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Int8,
    Int16,
    Int32,
    Int64,
    Half,
    Bfloat,
    Single,
    Double,
}

#[derive(Clone, Copy, Default)]
pub struct Scalars(u8);

#[derive(Clone, Copy)]
pub enum Combine {
    Replace,
    Sum(Scalars),
}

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

impl Scalar {
    const ALL: [Self; 8] = [
        Self::Int8,
        Self::Int16,
        Self::Int32,
        Self::Int64,
        Self::Half,
        Self::Bfloat,
        Self::Single,
        Self::Double,
    ];

    pub fn of(element: Predefined) -> Option<Self> {
        let (kinds, size) = match element.class() {
            Class::Signed | Class::Unsigned => (&Self::ALL[..4], element.size()),
            Class::Float => (&Self::ALL[4..], element.size()),
            Class::Complex => (&Self::ALL[4..], element.size() / 2),
            Class::BFloat => return Some(Self::Bfloat),
            _ => return None,
        };
        kinds.iter().copied().find(|scalar| scalar.size() == size as u64)
    }

    pub fn size(self) -> u64 {
        [1, 2, 4, 8, 2, 2, 4, 8][self as usize]
    }
}

impl Scalars {
    pub fn insert(&mut self, scalar: Scalar) {
        self.0 |= 1 << scalar as u8;
    }

    pub fn iter(self) -> impl Iterator<Item = Scalar> {
        Scalar::ALL.into_iter().filter(move |&scalar| self.0 >> scalar as u8 & 1 == 1)
    }
}

impl Combine {
    /// Whether a thread must find out which scalar it has.
    pub fn is_mixed(self) -> bool {
        matches!(self, Self::Sum(scalars) if scalars.0.count_ones() > 1)
    }

    /// The one scalar that it adds.
    pub fn scalar(self) -> Option<Scalar> {
        match self {
            Self::Sum(scalars) if !self.is_mixed() => scalars.iter().next(),
            _ => None,
        }
    }

    /// The unit, where addresses are multiples of `width`. It cuts no scalar, unless they are mixed: then each belongs
    /// to the thread that has its first unit.
    pub fn unit(self, width: u64) -> u64 {
        let Self::Sum(scalars) = self else { return width };
        let least = scalars.iter().map(Scalar::size).min().unwrap_or(1);
        if self.is_mixed() || least < 4 { least } else { least.max(width) }
    }
}

impl Code {
    pub fn load(&mut self, access: Access) -> Value {
        let space = ["global.nc", "global", "shared"][access.space as usize];
        let pieces = (0..access.len).step_by(access.width.min(access.len) as usize).map(|at| {
            // A guarded load keeps the register's old value, which would otherwise be live from the kernel's start.
            let words: Value = (0..access.width.min(access.len).div_ceil(4))
                .map(|_| value!(self, Bits::B32, "mov.u32", "0"))
                .collect();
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

    /// Stores each value, or adds it to what is there. Every load comes first, so that they are in flight together.
    pub fn put(&mut self, mut values: Vec<(Access, Value)>, scalar: Option<Scalar>) {
        if let Some(scalar) = scalar {
            let old: Vec<_> = values.iter().map(|(access, _)| self.load(*access)).collect();
            for ((_, value), old) in values.iter_mut().zip(old) {
                let step = scalar.size().div_ceil(4) as usize;
                *value = old
                    .chunks(step)
                    .zip(value.chunks(step))
                    .flat_map(|(a, b)| self.sum(scalar, a, b))
                    .collect();
            }
        }
        values.iter().for_each(|(access, value)| self.store(*access, value));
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

    fn sum(&mut self, scalar: Scalar, left: &[Register], right: &[Register]) -> Value {
        match scalar {
            Scalar::Int8 | Scalar::Int16 | Scalar::Int32 => vec![self.integer("add", left[0], right[0])],
            Scalar::Single => vec![value!(self, Bits::B32, "add.rn.f32", "{}, {}", left[0], right[0])],
            Scalar::Int64 | Scalar::Double => {
                let [left, right] =
                    [left, right].map(|it| value!(self, Bits::B64, "mov.b64", "{{{}, {}}}", it[0], it[1]));
                let ty = if scalar == Scalar::Double { "rn.f64" } else { "u64" };
                let sum = value!(self, Bits::B64, "add.{ty}", "{left}, {right}");
                let [low, high] = [(); 2].map(|()| self.register(Bits::B32));
                emit!(self, "mov.b64 {{{low}, {high}}}, {sum}");
                vec![low, high]
            }
            Scalar::Half => {
                let [left, right] =
                    [left, right].map(|it| value!(self, Bits::B16, "cvt.u16.u32", "{}", it[0]));
                let sum = value!(self, Bits::B16, "add.rn.f16", "{left}, {right}");
                vec![value!(self, Bits::B32, "cvt.u32.u16", "{sum}")]
            }
            // Older GPUs have no instruction for it: add in single precision, and round to the nearest even.
            Scalar::Bfloat => {
                let [left, right] =
                    [left, right].map(|it| value!(self, Bits::B32, "shl.b32", "{}, 16", it[0]));
                let sum = value!(self, Bits::B32, "add.rn.f32", "{left}, {right}");
                let upper = self.integer("shr", sum, 16);
                let is_odd = value!(self, Bits::B32, "and.b32", "{upper}, 1");
                let bias = self.integer("add", is_odd, 0x7fff);
                let biased = self.integer("add", sum, bias);
                let rounded = self.integer("shr", biased, 16);
                let is_nan = value!(self, Bits::Predicate, "setp.nan.f32", "{sum}, {sum}");
                vec![value!(self, Bits::B32, "selp.u32", "0x7fff, {rounded}, {is_nan}")]
            }
        }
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
