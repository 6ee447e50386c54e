//! The type of the numbers in a file, as `--dtype` or a `.npy` header gives it, and casts between two such types.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use npyz::{DType, Endianness, TypeChar, TypeStr};
use stridepack::{Architecture, ByteOrder, Class, Committed, Datatype, Options, Predefined};

use crate::item_file::resize_buffer;

const KINDS: [(Class, TypeChar); 5] = [
    (Class::Logical, TypeChar::Bool),
    (Class::Signed, TypeChar::Int),
    (Class::Unsigned, TypeChar::Uint),
    (Class::Float, TypeChar::Float),
    (Class::Complex, TypeChar::Complex),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Number {
    pub element: Predefined,
    pub order: ByteOrder,
}

impl Number {
    /// `None` unless the element can be cast.
    pub fn new(element: Predefined, order: ByteOrder) -> Option<Self> {
        let (class, size) = (element.class(), element.size());
        let is_number = match class {
            Class::Logical => size == 1,
            Class::Signed | Class::Unsigned | Class::Float | Class::BFloat => size <= 8,
            Class::Complex => size == 8 || size == 16,
            _ => false,
        };
        let order = if size == 1 { Architecture::NATIVE.byte_order } else { order };
        Predefined::matching(class, size).filter(|_| is_number).map(|element| Self { element, order })
    }

    pub fn of_dtype(dtype: &DType) -> Option<Self> {
        let DType::Plain(code) = dtype else { return None };
        let (class, _) = KINDS.into_iter().find(|&(_, kind)| kind == code.type_char())?;
        let order = if code.endianness() == Endianness::Big { ByteOrder::Big } else { ByteOrder::Little };
        Self::new(Predefined::matching(class, code.num_bytes()?)?, order)
    }

    /// NumPy has no `bfloat16`, and itself saves one as two plain bytes.
    pub fn dtype(self) -> DType {
        let kind = KINDS.into_iter().find(|&(class, _)| class == self.element.class()).map(|(_, kind)| kind);
        let order = match self.order {
            _ if self.element.size() == 1 || kind.is_none() => '|',
            ByteOrder::Little => '<',
            ByteOrder::Big => '>',
        };
        let code = format!("{order}{}{}", kind.map_or("V", TypeChar::to_str), self.element.size());
        DType::Plain(code.parse().expect("NumPy has each of these"))
    }
}

/// A name of the notation, or NumPy's code, with an optional byte order in front.
impl FromStr for Number {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (order, name) = match text.split_at_checked(1) {
            Some(("<", name)) => (ByteOrder::Little, name),
            Some((">", name)) => (ByteOrder::Big, name),
            Some(("=" | "|", name)) => (Architecture::NATIVE.byte_order, name),
            _ => (Architecture::NATIVE.byte_order, text),
        };
        let by_code = || Self::of_dtype(&DType::Plain(format!("<{name}").parse::<TypeStr>().ok()?));
        let element = Predefined::from_name(name).or_else(|| Some(by_code()?.element));
        element.and_then(|element| Self::new(element, order)).ok_or_else(|| {
            anyhow!("it is not a number that can be cast; use one such as float32, int16 or '>f4'")
        })
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.element.name())
    }
}

/// Casts pieces of a packed stream.
pub struct Caster {
    numbers: [Number; 2],
    types: [Committed; 2],
    result: Vec<u8>,
}

impl Caster {
    /// `None` if there is nothing to change.
    pub fn new(from: Number, to: Number, options: Options) -> Option<Self> {
        let types = [from, to].map(|number| Datatype::from(number.element).commit_with(options));
        (from != to).then(|| Self { numbers: [from, to], types, result: Vec::new() })
    }

    pub fn cast(&mut self, bytes: &[u8]) -> Result<&[u8]> {
        let ([from, to], [reader, writer]) = (self.numbers, &self.types);
        let count = bytes.len() / from.element.size();
        resize_buffer(&mut self.result, count * to.element.size())?;
        reader.cast_in_orders([from.order, to.order], count, bytes, writer, count, &mut self.result)?;
        Ok(&self.result)
    }

    /// Call it after the last piece.
    pub fn warn_if_out_of_range(&self) {
        if stridepack::internal::take_out_of_range() {
            crate::npy::warn(format_args!(
                "some values were outside the range of {}; each became the nearest limit, an infinity, or 0 for a NaN",
                self.numbers[1]
            ));
        }
    }
}
