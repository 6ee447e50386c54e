//! Everything that depends on the CPU: what it offers, and a table of thresholds for its family.
//!
//! `table.rs` says what each threshold means. `families.rs` gives the values, with the benchmarks that set them.

mod detect;
mod families;
mod settings;
mod table;

pub(crate) use self::settings::{CodeStyle, Settings, WorkingSet};
pub(crate) use self::table::{Blocking, Machine, TileStore, Tiling};
