//! Text to [`Datatype`](crate::Datatype) and back. `docs/notation.md` gives the grammar.

mod parse;
mod print;
mod scan;
mod section;
mod slice;

pub use self::parse::parse_with_shape;
pub use self::slice::{is_selection, select_from_array};
