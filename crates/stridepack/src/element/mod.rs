//! Elements: the predefined types, how machines represent them, and what is done to them as they move.

mod action;
mod architecture;
mod cast;
pub(crate) mod float;
mod format;
mod handles;
mod number;
mod op;
mod predefined;
mod scaling;

pub(crate) use self::action::{Action, Rule};
pub use self::architecture::{Architecture, ByteOrder, LongDouble};
pub(crate) use self::cast::{Cast, Scalar};
pub(crate) use self::format::{Format, Kind as FormatKind};
pub use self::number::Number;
pub use self::op::Op;
pub use self::predefined::{Class, Language, Predefined};
pub use self::scaling::Scaling;
