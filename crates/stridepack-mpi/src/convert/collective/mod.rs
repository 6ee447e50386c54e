//! Collectives that move data without combining it.

mod group;
mod hazard;
mod run;
mod side;

pub use self::group::Pattern;
pub use self::run::run;
pub use self::side::Side;
