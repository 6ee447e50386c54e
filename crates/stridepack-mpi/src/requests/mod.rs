//! Unpacks each converted receive exactly once, however it is completed. The program always holds the host's own
//! request handles.

mod completion;
mod freed;
mod pending;
mod persistent_shared;
mod stand_in;
mod start;
mod table;
mod watch;

pub use self::completion::{Completion, CompletionCall, complete};
pub use self::freed::{drain, drain_at_exit, final_status, free, has_freed_receives, reserve_receive_slot};
pub use self::pending::{Delivery, ReceiveSlot, Work, deliver_staged};
pub use self::persistent_shared::{PersistentShared, SendMode};
pub use self::stand_in::cancel;
pub use self::start::start;
pub use self::table::{track, track_watch};
pub use self::watch::Watch;
use crate::sharing::Destination;

#[inline(always)]
pub fn none_tracked() -> bool {
    table::is_empty() && watch::is_empty()
}

/// Calls `visit` with the buffer of each nonblocking or persistent receive that is active. No request can end meanwhile.
pub fn for_each_receive(mut visit: impl FnMut(Destination)) {
    watch::for_each(&mut visit);
    table::for_each(|work| work.receive().into_iter().for_each(&mut visit));
}
