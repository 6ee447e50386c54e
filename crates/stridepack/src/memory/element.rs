//! What each element of an array holds.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::race::OnceBox;

use crate::datatype::{Datatype, fold};
use crate::element::{Number, Predefined};
use crate::error::Result;

/// What an array's language knows of each of its elements.
#[derive(Clone, Copy, Debug)]
pub enum Element<'a> {
    /// One number.
    Number(Number),
    /// This many bytes, of which nothing is known.
    Bytes(usize),
    /// Fields, or a number with a unit.
    Record(&'a Record),
}

/// Numbers of one kind, within a [`Record`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Where they lie.
    pub bytes: Range<u64>,
    /// Their kind.
    pub number: Number,
    /// Such as `datetime64[s]`.
    pub unit: Option<String>,
}

/// An element that is more than a number.
#[derive(Debug)]
pub struct Record {
    /// No other record has it, even once this one is gone.
    id: u64,
    datatype: Datatype,
    fields: OnceBox<Vec<Field>>,
    /// Whether the bytes between its fields may hold members that were left out of its description.
    pub(crate) is_partial: bool,
}

impl Record {
    /// The element that a datatype describes. Its size is the type's extent.
    pub fn of(datatype: Datatype) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { id: NEXT.fetch_add(1, Relaxed), datatype, fields: OnceBox::new(), is_partial: true }
    }

    /// Likewise, with what the datatype cannot say: byte orders and units. The fields lie within its extent, and the
    /// bytes between them are padding.
    pub fn with_fields(datatype: Datatype, fields: Vec<Field>) -> Self {
        let record = Self { is_partial: false, ..Self::of(datatype) };
        record.fields.get_or_init(|| Box::new(tidied(fields)));
        record
    }

    /// The type of its data.
    pub fn datatype(&self) -> &Datatype {
        &self.datatype
    }

    /// The simplest element that says as much.
    #[inline]
    pub fn element(&self) -> Element<'_> {
        match self.datatype.as_predefined() {
            Some(number) if self.is_partial && number.members().is_none() => {
                Element::Number(Number::native(number))
            }
            _ => Element::Record(self),
        }
    }

    /// Its fields, in ascending order and apart.
    pub fn fields(&self) -> &[Field] {
        self.fields.get_or_init(|| {
            let (datatype, size) = (&self.datatype, Element::Record(self).size() as u64);
            let is_inside = size > 0 && datatype.true_lb() >= 0 && datatype.true_ub() as u64 <= size;
            let runs = if is_inside { fold(datatype, 1, 0, size, false) } else { Vec::new() };
            let fields = runs.iter().map(|it| Field {
                bytes: it.start..it.start + it.len,
                number: it.number,
                unit: None,
            });
            Box::new(tidied(fields.collect()))
        })
    }
}

/// Sorts fields, and joins neighbours that are alike. Those that overlap are a union, and so become plain bytes.
fn tidied(mut fields: Vec<Field>) -> Vec<Field> {
    fields.retain(|field| !field.bytes.is_empty());
    fields.iter_mut().for_each(|field| field.number = field.number.stored());
    fields.sort_by_key(|field| field.bytes.start);
    fields.dedup_by(|next, last| {
        let overlaps = next.bytes.start < last.bytes.end;
        if overlaps {
            (last.number, last.unit) = (Number::native(Predefined::Byte), None);
        }
        let is_alike = (next.number, &next.unit) == (last.number, &last.unit);
        let joins = overlaps || (next.bytes.start == last.bytes.end && is_alike);
        if joins {
            last.bytes.end = last.bytes.end.max(next.bytes.end);
        }
        joins
    });
    fields
}

impl Element<'_> {
    /// That of raw memory.
    pub const BYTE: Self = Self::Bytes(1);

    /// The bytes from one to the next in a contiguous array.
    #[inline(always)]
    pub fn size(self) -> usize {
        match self {
            Self::Number(number) => number.size(),
            Self::Bytes(size) => size,
            Self::Record(record) => record.datatype.extent().max(0) as usize,
        }
    }

    /// The type that moves one.
    pub fn datatype(self) -> Result<Datatype> {
        match self {
            Self::Number(number) => Ok(number.element.into()),
            Self::Bytes(size) => Datatype::contiguous(size as i64, Predefined::Byte),
            Self::Record(record) => Ok(record.datatype.clone()),
        }
    }

    /// Whether a buffer of these goes with any type.
    #[inline(always)]
    pub(crate) fn is_plain_bytes(self) -> bool {
        match self {
            Self::Number(number) => number.is_plain_bytes(),
            Self::Bytes(_) => true,
            Self::Record(_) => false,
        }
    }

    /// A number, as the one field of an element.
    pub(crate) fn only_field(self) -> Option<Field> {
        let Self::Number(number) = self else { return None };
        Some(Field { bytes: 0..number.size() as u64, number: number.stored(), unit: None })
    }

    /// Whether its bytes are in the other order than this machine's.
    #[inline]
    pub(crate) fn is_swapped(self) -> bool {
        matches!(self, Self::Number(number) if number.is_swapped)
    }

    /// A word that stands for it in a cache. It is not zero.
    #[inline(always)]
    pub(crate) fn key(self) -> u64 {
        match self {
            Self::Number(Number { element, is_swapped }) => {
                (element as u64) << 3 | u64::from(is_swapped) << 2 | 1
            }
            Self::Bytes(size) => (size as u64) << 2 | 2,
            Self::Record(record) => record.id << 2 | 3,
        }
    }
}

impl fmt::Display for Element<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Bytes(size) => write!(f, "elements of {size} bytes"),
            Self::Record(record) => write!(f, "{:.2}", record.datatype),
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.unit {
            Some(unit) if self.number.is_swapped => write!(f, "byte-swapped {unit}"),
            Some(unit) => f.write_str(unit),
            None => self.number.fmt(f),
        }
    }
}
