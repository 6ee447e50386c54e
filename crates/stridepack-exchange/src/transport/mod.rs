//! The ways in which parcels reach another rank. None of their calls waits.

mod datatypes;
mod messages;
mod ring;

pub use self::datatypes::TypedMessages;
pub use self::messages::Messages;
pub use self::ring::{Answer, Label, Ring, connect_rings};

/// The buffers that each direction between two ranks uses in turn. Both ends work them out alike.
#[derive(Clone, Copy)]
pub struct Buffers {
    pub count: usize,
    /// The most bytes in a parcel.
    pub capacity: usize,
}
