//! What each element of an array holds.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::race::OnceBox;

use crate::datatype::{Datatype, fold};
use crate::element::{Number, Predefined};
use crate::error::Result;

/// The element type of an array, as far as the calling language can tell us.
#[derive(Clone, Copy, Debug)]
pub enum Element<'a> {
    /// One number.
    Number(Number),
    /// This many bytes, of which nothing is known.
    Bytes(usize),
    /// A struct, or a number with a unit such as NumPy's `datetime64[s]`.
    Record(&'a Record),
}

/// Consecutive numbers of one type within a [`Record`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Their byte range in the record.
    pub bytes: Range<u64>,
    /// Their kind.
    pub number: Number,
    /// Their dtype's name if it has a unit, such as `datetime64[s]`.
    pub unit: Option<String>,
}

/// A structured element: its datatype, and the fields that buffers are checked by.
#[derive(Debug)]
pub struct Record {
    /// A unique id for cache keys. It is never reused, even after the record is dropped.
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

    /// As [`of`](Self::of), with explicit fields, which add what a datatype cannot express: byte orders and units. The
    /// fields must lie within the type's extent, and the bytes between them are padding.
    pub fn with_fields(datatype: Datatype, fields: Vec<Field>) -> Self {
        let record = Self { is_partial: false, ..Self::of(datatype) };
        record.fields.get_or_init(|| Box::new(tidied(fields)));
        record
    }

    /// The type of its data.
    pub fn datatype(&self) -> &Datatype {
        &self.datatype
    }

    /// This record as an [`Element`], simplified to a number if it is only a predefined scalar.
    #[inline]
    pub fn element(&self) -> Element<'_> {
        match self.datatype.as_predefined() {
            Some(number) if self.is_partial && number.members().is_none() => {
                Element::Number(Number::native(number))
            }
            _ => Element::Record(self),
        }
    }

    /// Its fields, in ascending order and not overlapping.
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
    /// The element of raw memory.
    pub const BYTE: Self = Self::Bytes(1);

    /// The item size: the bytes from one element to the next in a contiguous array.
    #[inline(always)]
    pub fn size(self) -> usize {
        match self {
            Self::Number(number) => number.size(),
            Self::Bytes(size) => size,
            Self::Record(record) => record.datatype.extent().max(0) as usize,
        }
    }

    /// The datatype of one element.
    pub fn datatype(self) -> Result<Datatype> {
        match self {
            Self::Number(number) => Ok(number.element.into()),
            Self::Bytes(size) => Datatype::contiguous(size as i64, Predefined::Byte),
            Self::Record(record) => Ok(record.datatype.clone()),
        }
    }

    /// Whether a buffer of these counts as raw memory, usable with any type.
    #[inline(always)]
    pub(crate) fn is_plain_bytes(self) -> bool {
        match self {
            Self::Number(number) => number.is_plain_bytes(),
            Self::Bytes(_) => true,
            Self::Record(_) => false,
        }
    }

    /// For a number, a single field that covers it, so that it can be checked like a record. Otherwise `None`.
    pub(crate) fn only_field(self) -> Option<Field> {
        let Self::Number(number) = self else { return None };
        Some(Field { bytes: 0..number.size() as u64, number: number.stored(), unit: None })
    }

    /// Whether its bytes are in the other order than this machine's.
    #[inline]
    pub(crate) fn is_swapped(self) -> bool {
        matches!(self, Self::Number(number) if number.is_swapped)
    }

    /// A non-zero integer that identifies the element type in cache keys.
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
