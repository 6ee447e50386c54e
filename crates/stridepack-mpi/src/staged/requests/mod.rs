//! Unpacks each staged receive exactly once, however it is completed. The program always holds the host's own request
//! handles.

mod completion;
mod finalize;
mod freed;
mod pending;
mod start;
mod table;

pub use self::completion::{Completion, CompletionCall, complete};
pub use self::finalize::hand_over_freed;
pub use self::freed::{before_comm_free, drain, free, has_freed_receives, obstacle, wait_for_freed};
pub use self::pending::{Counterpart, Delivery, Receive, ReceiveSlot, Work, deliver_message, raise};
pub use self::start::start;
pub use self::table::{is_empty as none_tracked, pass, track};
