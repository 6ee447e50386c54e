//! What users call. Each operation checks its arguments, states a problem, and gives that to the planner.

mod accumulate;
mod cast;
mod convert;
mod copy;
mod cursor;
mod indexed;
mod pack;
mod request;
mod segments;
mod sharing;

pub use self::convert::Converter;
pub(crate) use self::copy::check_copy;
pub use self::cursor::{Packer, Unpacker};
pub(crate) use self::request::Request;
pub use self::segments::{Segment, Segments};
pub(crate) use self::sharing::Operand;
