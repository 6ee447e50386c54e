//! Collectives that move data without combining it.

mod buffer;
mod exchange;
mod group;
mod quirks;
mod run;
mod shared;
mod transfers;

pub use self::buffer::CollectiveBuffer;
pub use self::group::Pattern;
pub use self::run::run;
pub use self::shared::skips_vote;
