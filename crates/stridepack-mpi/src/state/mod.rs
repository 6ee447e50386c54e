//! What holds for the whole process: whether calls are being converted, and what is known to gain nothing.

pub mod fast_path;
pub mod forcing;
pub mod paths;
mod phase;

pub use self::phase::{at_end, close, converting, keeps_requests, note_session, observe_commit, running};
