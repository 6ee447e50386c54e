//! Text to [`Datatype`](crate::Datatype) and back. `docs/notation.md` gives the grammar.

mod error;
mod parse;
mod print;
mod scan;
mod slice;

pub use self::error::NotationError;
