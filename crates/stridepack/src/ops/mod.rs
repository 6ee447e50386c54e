//! What users call. Each operation checks its arguments, then hands pointers to a back end.

mod pack;
mod segments;

pub use self::segments::{Segment, Segments};
