//! Text to [`Datatype`](crate::Datatype) and back. `docs/notation.md` gives the grammar.

mod parse;
mod print;
mod scan;
mod slice;
