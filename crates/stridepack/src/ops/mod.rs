//! What users call. Each operation checks its arguments, then hands pointers to a program.

mod accumulate;
mod convert;
mod copy;
mod cursor;
mod hints;
mod pack;
mod pairing;
mod segments;
mod stage;
mod stream;

pub use self::convert::Converter;
pub(crate) use self::copy::admit_copy;
pub use self::cursor::{Packer, Unpacker};
pub(crate) use self::hints::Hints;
pub(crate) use self::pairing::Pairings;
pub use self::segments::{Segment, Segments};
pub(crate) use self::stream::Items;
