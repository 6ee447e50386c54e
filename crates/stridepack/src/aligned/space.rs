//! Marker types for host, pinned, managed and device memory.

mod sealed {
    pub trait Sealed {}
}

/// A memory space: [`Host`], [`Pinned`], [`Managed`] or [`Device`].
pub trait Space: sealed::Sealed + 'static {}

/// A space that the CPU can read and write.
#[diagnostic::on_unimplemented(
    message = "host code cannot touch `{Self}` memory",
    label = "copy it to the host first"
)]
pub trait HostAccessible: Space {}

/// A space that a GPU can read and write.
#[diagnostic::on_unimplemented(
    message = "a GPU cannot touch `{Self}` memory",
    label = "use device, managed or pinned memory"
)]
pub trait DeviceAccessible: Space {}

/// Ordinary memory.
#[derive(Debug)]
pub enum Host {}

/// Host memory that is locked in place, so that a device can reach it too.
#[derive(Debug)]
pub enum Pinned {}

/// Memory that moves to whichever of the CPU and a GPU touches it.
#[derive(Debug)]
pub enum Managed {}

/// A GPU's own memory.
#[derive(Debug)]
pub enum Device {}

impl sealed::Sealed for Host {}
impl sealed::Sealed for Pinned {}
impl sealed::Sealed for Managed {}
impl sealed::Sealed for Device {}
impl Space for Host {}
impl Space for Pinned {}
impl Space for Managed {}
impl Space for Device {}
impl HostAccessible for Host {}
impl HostAccessible for Pinned {}
impl HostAccessible for Managed {}
impl DeviceAccessible for Pinned {}
impl DeviceAccessible for Managed {}
impl DeviceAccessible for Device {}
