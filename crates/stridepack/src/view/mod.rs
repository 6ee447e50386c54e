//! Strided arrays that are described with each call. Every language turns its own arrays into these.

mod cache;
mod layouts;
mod strided;

pub(crate) use self::layouts::{Direct, Layouts, Types};
pub use self::strided::{Lengths, View};
