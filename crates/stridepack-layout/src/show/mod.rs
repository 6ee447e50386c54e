//! Displays layouts as text, JSON and SVG.

mod json;
mod listing;
mod order;
mod svg;
mod text;

use std::ops::Range;

pub use self::listing::Listing;
pub(crate) use self::svg::side_by_side;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::model::{AlignmentSource, Kind, MAX_MEMBERS, Type};

/// The size of a cache line, 64 bytes by default. Records are assumed to start on a line boundary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheLine(u64);

impl CacheLine {
    /// A cache line of `bytes` bytes, which must be a power of two from 16 to 4096.
    pub fn new(bytes: u64) -> Result<Self> {
        if bytes.is_power_of_two() && (16..=4096).contains(&bytes) {
            return Ok(Self(bytes));
        }
        Err(Error::Argument(format!(
            "a cache line cannot be {bytes} bytes; use a power of two from 16 to 4096"
        )))
    }

    pub(crate) fn bytes(self) -> u64 {
        self.0
    }

    /// How many lines these bytes touch.
    pub(crate) fn touched(self, bytes: &Range<u64>) -> u64 {
        if bytes.is_empty() { 0 } else { bytes.end.div_ceil(self.0) - bytes.start / self.0 }
    }

    /// Whether these bytes touch more lines than their size requires.
    fn is_straddled(self, bytes: &Range<u64>) -> bool {
        self.touched(bytes) > (bytes.end - bytes.start).div_ceil(self.0)
    }
}

impl Default for CacheLine {
    fn default() -> Self {
        Self(64)
    }
}

pub(crate) fn counted(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first `most` items with commas between them, and how many more there are.
pub(crate) fn listed(items: impl ExactSizeIterator<Item = String>, most: usize) -> String {
    let more = items.len().checked_sub(most + 1).map(|more| format!(" and {} more", more + 1));
    items.take(most).collect::<Vec<_>>().join(", ") + &more.unwrap_or_default()
}

impl Layout {
    /// Refuses a type with too many members to open them all. Their number can double at each level.
    fn check_expandable(&self) -> Result<()> {
        if self.ty.complexity.members <= MAX_MEMBERS {
            return Ok(());
        }
        Err(Error::Refused(format!(
            "`{}` has more than {MAX_MEMBERS} members in all; expand a part of it",
            self.name()
        )))
    }
}

/// Formats rows in aligned columns. The columns in `numbers` are right-aligned.
pub(crate) fn table<const N: usize>(rows: &[[String; N]], numbers: Range<usize>) -> Vec<String> {
    /// One long template name should not push every row apart.
    const WIDEST: usize = 48;
    let lengths = |column: usize| rows.iter().map(move |row| row[column].chars().count());
    let widths: [usize; N] =
        std::array::from_fn(|column| lengths(column).filter(|&it| it <= WIDEST).max().unwrap_or(0));
    let cell = |(column, text): (usize, &String)| match widths[column] {
        width if numbers.contains(&column) => format!("{text:>width$}"),
        width => format!("{text:width$}"),
    };
    rows.iter()
        .map(|row| row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ").trim_end().into())
        .collect()
}

/// Where a type's alignment comes from.
fn alignment_source(whole: &Type) -> String {
    let (mut ty, mut path) = (whole, Vec::new());
    while ty.align.origin == AlignmentSource::Content {
        ty = match &ty.kind {
            Kind::Alias(inner) if inner.align.origin == AlignmentSource::Target && inner.is_vector() => {
                break;
            }
            Kind::Alias(inner) | Kind::Array { element: inner, .. } => inner,
            Kind::Record { members, .. } => {
                let Some(member) = members.iter().find(|member| member.align == ty.align.bytes) else {
                    break;
                };
                path.extend((!member.name.is_empty()).then_some(&*member.name));
                if member.align > member.ty.align.bytes {
                    return format!("an attribute on `{}`", path.join("."));
                }
                &member.ty
            }
            _ => break,
        };
    }
    let what = match ty.align.origin {
        AlignmentSource::Attribute => format!("an attribute on `{}`", ty.display_name()),
        AlignmentSource::Packing => format!("the packing of `{}`", ty.display_name()),
        _ if ty.is_vector() => format!("the vector `{}`", ty.display_name()),
        AlignmentSource::Content if ty.has_virtual_base() => "a virtual base".into(),
        AlignmentSource::Content => "having no members".into(),
        AlignmentSource::Target => format!("`{}`", ty.display_name()),
    };
    if path.is_empty() { what } else { format!("{what}, in `{}`", path.join(".")) }
}
