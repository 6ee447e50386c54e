//! Reads struct layouts from DWARF, compares them between builds, and turns them into datatypes.
//!
//! ```no_run
//! use stridepack_layout::{Build, Compiler, Conversion, LeaveOut};
//!
//! let old = Build::open("libsim.so")?.find("particle")?;
//! let new = Build::compile("particle.h", &Compiler::new("clang").flags(["-O2"]))?.find("particle")?;
//! if let Some(difference) = old.diff(&new) {
//!     println!("{difference}");
//!     let records = vec![0; 10 * old.size() as usize];
//!     let mut rewritten = vec![0; 10 * new.size() as usize];
//!     Conversion::new(&old, &new, &LeaveOut::default())?.convert(&records, &mut rewritten)?;
//! }
//! # Ok::<(), stridepack_layout::Error>(())
//! ```

mod build;
mod contract;
mod convert;
mod definitions;
mod diff;
mod dwarf;
mod emit;
mod error;
mod layout;
mod leave_out;
mod model;
mod name;
mod selection;
mod show;
mod snapshot;
mod source;
mod stack;
mod versioned_toml;

pub use crate::build::Build;
pub use crate::contract::{Contract, Verdict};
pub use crate::convert::Conversion;
pub use crate::diff::{Difference, Survey};
pub use crate::emit::Format;
pub use crate::error::{Error, Result};
pub use crate::layout::{Field, Layout};
pub use crate::leave_out::LeaveOut;
pub use crate::show::{CacheLine, Listing};
pub use crate::source::Compiler;
