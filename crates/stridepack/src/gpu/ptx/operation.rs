//! What a kernel does to each element.

use crate::datatype::Datatype;
use crate::element::{Cast, Class, Number, Predefined, Scaling};
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Operation {
    Replace,
    Sum(Addends),
    Cast(Cast),
    Scale(Scaler),
}

/// What a GPU can add. A complex number is two.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Addend {
    Int8,
    Int16,
    Int32,
    Int64,
    Half,
    Bfloat,
    Single,
    Double,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Addends(u8);

/// All of a scaling but the values of its factors, which are arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Scaler {
    pub(super) number: Number,
    pub(super) conjugates: bool,
    /// That of the source, and that of the target.
    pub(super) factors: [Factor; 2],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Factor {
    Zero,
    One,
    Other,
}

impl Addend {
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
        kinds.iter().copied().find(|addend| addend.size() == size as u64)
    }

    pub fn size(self) -> u64 {
        [1, 2, 4, 8, 2, 2, 4, 8][self as usize]
    }
}

impl Addends {
    pub(super) fn with(self, addend: Addend) -> Self {
        Self(self.0 | 1 << addend as u8)
    }

    pub(super) fn iter(self) -> impl Iterator<Item = Addend> {
        Addend::ALL.into_iter().filter(move |&addend| self.0 >> addend as u8 & 1 == 1)
    }
}

impl Operation {
    pub fn sum_of(datatype: &Datatype) -> Result<Self> {
        let add = |all: Addends, element: Predefined| match Addend::of(element) {
            Some(addend) => Ok(all.with(addend)),
            None => Err(Error::NotOnGpu { what: format!("a sum of {}", element.canonical().name()) }),
        };
        datatype.uses().iter().try_fold(Addends::default(), add).map(Self::Sum)
    }

    /// Also returns the bits of the factors' four parts, in the number's own precision.
    pub fn scaling(number: Number, Scaling { alpha, beta, conjugates }: Scaling) -> (Self, [u64; 4]) {
        let is_single = number.scalar().size() == 4;
        let rounded =
            [alpha, beta].map(|it| it.map(|part| if is_single { (part as f32).into() } else { part }));
        let factors = rounded.map(|factor| match factor {
            [0.0, 0.0] => Factor::Zero,
            [1.0, 0.0] => Factor::One,
            _ => Factor::Other,
        });
        let bits = |part: f64| if is_single { (part as f32).to_bits().into() } else { part.to_bits() };
        let scaler = Scaler { number, conjugates: conjugates && number.is_complex(), factors };
        (Self::Scale(scaler), std::array::from_fn(|part| bits(rounded[part / 2][part % 2])))
    }

    /// Whether a thread must find out which number it has.
    pub(super) fn is_mixed(self) -> bool {
        matches!(self, Self::Sum(addends) if addends.0.count_ones() > 1)
    }

    pub(super) fn reads_target(self) -> bool {
        match self {
            Self::Replace | Self::Cast(_) => false,
            Self::Sum(_) => true,
            Self::Scale(scaler) => scaler.factors[1] != Factor::Zero,
        }
    }

    /// Each side's unit, where its addresses and lengths are multiples of its width. A unit cuts no number, unless they are
    /// mixed: then each belongs to the thread that has its first unit.
    pub(super) fn units(self, widths: [u64; 2]) -> [u64; 2] {
        let width = widths[0].min(widths[1]);
        match self {
            Self::Replace => [width; 2],
            Self::Sum(addends) => {
                let least = addends.iter().map(Addend::size).min().unwrap_or(1);
                [if self.is_mixed() || least < 4 { least } else { least.max(width) }; 2]
            }
            Self::Scale(scaler) => [width.max(scaler.number.size() as u64); 2],
            Self::Cast(Cast { from, to }) => {
                let sizes = [from.size() as u64, to.size() as u64];
                let numbers = (widths[0] / sizes[0]).min(widths[1] / sizes[1]).max(1);
                sizes.map(|size| numbers * size)
            }
        }
    }

    /// The bytes that `len` of the source become.
    pub(super) fn written_len(self, len: u64) -> u64 {
        match self {
            Self::Cast(Cast { from, to }) => len / from.size() as u64 * to.size() as u64,
            _ => len,
        }
    }
}
