//! Collectives that move data without combining it.

mod buffer;
mod group;
mod quirks;
mod run;

pub use self::buffer::CollectiveBuffer;
pub use self::group::Pattern;
pub use self::run::run;
