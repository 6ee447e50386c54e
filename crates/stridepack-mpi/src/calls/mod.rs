//! The intercepted functions, and the few that we export.

mod collective;
mod communicators;
mod completion;
mod counted;
mod entry;
mod file;
mod hooks;
mod lifecycle;
mod point_to_point;
mod scalapack;
mod synchronising;
