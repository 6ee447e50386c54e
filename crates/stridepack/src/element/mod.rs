//! Elements: the predefined types, how machines represent them, and what is done to them as they move.

mod action;
mod architecture;
mod cast;
mod format;
mod handles;
mod op;
mod predefined;

pub(crate) use self::action::{Action, Rule};
pub use self::architecture::{Architecture, ByteOrder, LongDouble};
pub(crate) use self::cast::{Cast, Numeric, Scalar};
pub use self::op::Op;
pub use self::predefined::{Class, Language, Predefined};
