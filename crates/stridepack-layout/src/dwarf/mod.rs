//! Reads types from DWARF: finds the debug sections, indexes their units, and parses only the entries that are needed.

mod arrays;
mod catalog;
mod common;
mod entry;
mod files;
mod members;
mod methods;
mod module;
mod names;
mod origins;
mod pointees;
mod reader;
mod scalars;
mod sections;
mod types;
mod unit;
mod units;

pub use self::catalog::{Knowledge, PROBE, TypeFilter};
pub use self::files::Binary;
