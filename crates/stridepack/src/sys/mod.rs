//! What the engine needs of the operating system and the hardware.

pub(crate) mod cores;
pub(crate) mod environment;
pub(crate) mod fork_safe;
pub(crate) mod hardware;
pub(crate) mod pages;
