//! The memory that a call reads and writes: its bounds, and what it is known to hold.

mod buffer;
mod element;
pub(crate) mod indices;
mod region;
mod slices;

pub use self::buffer::Buffer;
pub use self::element::{Element, Field, Record};
pub use self::indices::Indices;
pub(crate) use self::region::Region;
pub use self::slices::{Source, Target};
