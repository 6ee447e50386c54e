//! Under `--all-ranks`: serves ScaLAPACK's transposes and redistributions with planned exchanges.
//!
//! All the ranks of a call must choose alike. A small matrix is told by the arguments that ScaLAPACK requires to be the same
//! on all of them. For any other, each rank casts a *ballot*, and all decide from the same ballots.

mod arguments;
mod inside;
mod library;
mod matrix;
mod plans;
mod serving;

pub use self::arguments::{Arguments, Form, Routine};
pub use self::inside::{Inside, are_all_ranks_inside};
pub use self::plans::{forget_all_plans, forget_plans};
pub use self::serving::serve_or;
