//! The ways in which parcels reach another rank. None of their calls waits.

mod buffers;
mod datatypes;
mod messages;
mod ring;

pub use self::buffers::Buffers;
pub use self::datatypes::TypedMessages;
pub use self::messages::Messages;
pub use self::ring::{Answer, Label, Ring, connect_rings};
