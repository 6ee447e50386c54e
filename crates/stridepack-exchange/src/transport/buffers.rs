//! The room that a link has for parcels.

/// The buffers that each direction between two ranks uses in turn. Both ends work them out alike.
#[derive(Clone, Copy)]
pub struct Buffers {
    pub count: usize,
    /// The most bytes in a parcel.
    pub capacity: usize,
}
