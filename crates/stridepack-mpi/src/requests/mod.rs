//! Delivers each converted receive once, however it is completed. The program holds the host's own handles.

mod completion;
mod orphans;
mod pending;
mod table;

pub use self::completion::{Completion, complete, start};
pub use self::orphans::{drain, drain_at_exit, free, has_ended, has_freed_receives, receive_permit};
pub use self::pending::{Delivery, Permit, Work};
pub use self::table::{none_tracked, track};
