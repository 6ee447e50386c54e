//! What users call. Each public call states a [`Move`], which is checked here and becomes a problem for the planner.

mod accumulate;
mod agreement;
mod cast;
mod convert;
mod converter;
mod copy;
mod cursor;
mod indexed;
mod items;
mod moves;
mod overlap;
mod pack;
mod request;
mod scale;
mod segments;
mod sides;
mod stream;
mod views;

pub(crate) use self::agreement::check_stream;
pub use self::converter::Converter;
pub use self::cursor::{Packer, Unpacker};
pub(crate) use self::items::{number_of, state};
pub use self::moves::Move;
pub(crate) use self::request::Request;
pub use self::segments::{Segment, Segments, strides_of};
pub use self::sides::{Action, Moved, Operand, Overlap, Packed, Side};
pub use self::views::{copy_where, interleave};
