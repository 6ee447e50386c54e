//! Where memory lives.

mod sealed {
    pub trait Sealed {}
}

/// A memory space: [`Host`], [`Pinned`] or [`Device`].
pub trait Space: sealed::Sealed + 'static {}

/// A space that the CPU can read and write.
#[diagnostic::on_unimplemented(
    message = "host code cannot touch `{Self}` memory",
    label = "copy it to the host first"
)]
pub trait HostAccessible: Space {}

/// Ordinary memory.
#[derive(Debug)]
pub enum Host {}

/// Host memory that is locked in place, so that a device can reach it too.
#[derive(Debug)]
pub enum Pinned {}

/// A GPU's own memory.
#[derive(Debug)]
pub enum Device {}

impl sealed::Sealed for Host {}
impl sealed::Sealed for Pinned {}
impl sealed::Sealed for Device {}
impl Space for Host {}
impl Space for Pinned {}
impl Space for Device {}
impl HostAccessible for Host {}
impl HostAccessible for Pinned {}
