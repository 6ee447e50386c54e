//! Unpacks each converted receive exactly once, however it is completed. The program always holds the host's own
//! request handles.

mod completion;
mod freed;
mod pending;
mod table;

pub use self::completion::{Completion, complete, start};
pub use self::freed::{drain, drain_at_exit, free, has_ended, has_freed_receives, reserve_receive_slot};
pub use self::pending::{Delivery, ReceiveSlot, Work};
pub use self::table::{none_tracked, track};
