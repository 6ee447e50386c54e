//! What the elements of an array or a type mean, so that a call that would mix two kinds of number can warn.

use std::fmt;

use stridepack::{ByteOrder, Class, Predefined};

/// A kind of number. Bytes, text and records are none, as an array of them may stand for any packed data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Number {
    /// NumPy's code for it, or [`BFLOAT`].
    kind: u8,
    size: u8,
    is_native: bool,
}

/// NumPy has no code for `bfloat16`. This one is also in `stridepack._foreign`.
pub const BFLOAT: u8 = b'E';

impl Number {
    /// For an array's elements. Integers of one byte count as bytes.
    #[inline]
    pub fn of_array(kind: u8, size: usize, is_native: bool) -> Option<Self> {
        let is_number =
            matches!((kind, size), (b'i' | b'u', 2..) | (b'f' | b'c' | b'b' | b'm' | b'M' | BFLOAT, _));
        is_number.then_some(Self { kind, size: size as u8, is_native: is_native || size == 1 })
    }

    /// For a buffer whose format, in the `struct` module's codes, is one number.
    pub fn of_format(format: &[u8], size: usize) -> Option<Self> {
        let (is_native, code) = match format {
            [b'<', code @ ..] => (cfg!(target_endian = "little"), code),
            [b'>' | b'!', code @ ..] => (cfg!(target_endian = "big"), code),
            [b'=' | b'@', code @ ..] | code => (true, code),
        };
        let kind = match code {
            [b'h' | b'i' | b'l' | b'q' | b'n'] => b'i',
            [b'H' | b'I' | b'L' | b'Q' | b'N'] => b'u',
            [b'e' | b'f' | b'd' | b'g'] => b'f',
            [b'Z', _] => b'c',
            [b'?'] => b'b',
            _ => return None,
        };
        Self::of_array(kind, size, is_native)
    }

    pub fn of_element(element: Predefined) -> Option<Self> {
        let kind = match element.class() {
            Class::Signed => b'i',
            Class::Unsigned => b'u',
            Class::Float | Class::LongDouble => b'f',
            Class::Complex | Class::LongDoubleComplex => b'c',
            Class::BFloat => BFLOAT,
            Class::Logical if element.size() == 1 => b'b',
            _ => return None,
        };
        Some(Self { kind, size: element.size() as u8, is_native: true })
    }

    #[inline]
    pub fn in_native_order(self) -> Self {
        Self { is_native: true, ..self }
    }

    pub fn byte_order(self) -> ByteOrder {
        if self.is_native == cfg!(target_endian = "little") { ByteOrder::Little } else { ByteOrder::Big }
    }

    #[inline]
    pub fn size(self) -> u8 {
        self.size
    }

    /// Whether it is a date or a duration, which has a unit and may be NaT.
    #[inline]
    pub fn is_time(self) -> bool {
        matches!(self.kind, b'm' | b'M')
    }

    /// Whether the bytes of one are a fair reading of the other: a complex number is two reals, and a time an integer.
    #[inline]
    pub fn agrees_with(self, other: Self) -> bool {
        let stored_as = |number: Self| match number.kind {
            b'c' => Self { kind: b'f', size: number.size / 2, ..number },
            b'm' | b'M' => Self { kind: b'i', ..number },
            _ => number,
        };
        self == other || stored_as(self) == stored_as(other)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (order, bits) = (if self.is_native { "" } else { "byte-swapped " }, 8 * u32::from(self.size));
        let name = match self.kind {
            b'b' => return f.write_str("bool"),
            b'i' => "int",
            b'u' => "uint",
            b'f' => "float",
            b'c' => "complex",
            b'm' => "timedelta",
            b'M' => "datetime",
            _ => "bfloat",
        };
        write!(f, "{order}{name}{bits}")
    }
}
