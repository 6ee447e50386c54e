//! A list of types, sorted by the bytes that they waste in padding.

use std::cmp::Reverse;
use std::fmt;

use serde_json::{Value, json};

use super::{order, table};
use crate::layout::Layout;

/// Layouts sorted by the bytes that they waste. It displays as a table.
#[derive(Debug)]
pub struct Listing(Vec<Layout>);

impl Listing {
    /// Sorts the layouts, the most wasteful first. Ties keep their order.
    pub fn new(mut layouts: Vec<Layout>) -> Self {
        layouts.sort_by_cached_key(|layout| {
            let (holes, tail) = layout.ty.waste();
            Reverse(holes + tail)
        });
        Self(layouts)
    }

    /// A JSON array with an object for each layout.
    pub fn to_json(&self) -> String {
        let row = |layout: &Layout| {
            let (holes, tail) = layout.ty.waste();
            let object = json!({
                "name": layout.name(),
                "size": layout.size(),
                "align": layout.align(),
                "align_inferred": layout.is_align_inferred(),
                "hole_bytes": holes,
                "tail_padding": tail,
                "nested_padding": layout.ty.nested_waste(),
                "smaller_size": order::smaller(&layout.ty).map_or(Value::Null, |order| order.size.into()),
                "unit": layout.unit,
            });
            format!("\n  {object}")
        };
        format!("[{}\n]", self.0.iter().map(row).collect::<Vec<_>>().join(","))
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut rows = vec![["waste", "holes", "tail", "size", "reordered", "type", ""].map(String::from)];
        for layout in &self.0 {
            let (holes, tail) = layout.ty.waste();
            let [waste, holes, tail, size] =
                [holes + tail, holes, tail, layout.size()].map(|bytes| bytes.to_string());
            let smaller = order::smaller(&layout.ty).map(|order| order.size.to_string()).unwrap_or_default();
            rows.push([waste, holes, tail, size, smaller, layout.name().into(), layout.ty.place.to_string()]);
        }
        f.write_str(&table(&rows, 0..5).join("\n"))
    }
}
