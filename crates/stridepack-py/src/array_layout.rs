//! The layout that a type from `from_array` requires of its buffer.

use std::fmt;

use pyo3::prelude::*;

/// The layout of a strided buffer: its item size, and the length and byte stride of each axis.
#[derive(Clone, Debug, PartialEq, Eq, FromPyObject, IntoPyObject)]
pub struct ArrayLayout(pub usize, pub Vec<(i64, i64)>);

impl fmt::Display for ArrayLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(item_size, axes) = self;
        let tuple = |part: fn(&(i64, i64)) -> i64| {
            let entries: Vec<_> = axes.iter().map(|axis| part(axis).to_string()).collect();
            format!("({}{})", entries.join(", "), if axes.len() == 1 { "," } else { "" })
        };
        write!(
            f,
            "shape {}, strides {} and {item_size}-byte elements",
            tuple(|axis| axis.0),
            tuple(|axis| axis.1)
        )
    }
}
