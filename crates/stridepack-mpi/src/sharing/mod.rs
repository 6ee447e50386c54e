//! Under `--all-ranks`: moves data between the ranks of a node through memory that they all map.
//!
//! The sender packs a message's payload into its own *segment* of that memory. The host then carries a *notice*, with
//! the program's communicator, tag and send mode, and so still does all matching, ordering and progress. The receiver
//! recognises the notice by a random key in it, unpacks from the sender's segment, and releases the buffer.
//!
//! A collective needs no notices. Its ranks vote on whether to share, and each ballot says where that rank's data is.

mod allocator;
mod communicators;
mod destination;
mod errors;
mod lengths;
mod mapping;
mod node;
mod notice;
mod payload;
mod segment;
mod startup;
mod voting;

pub use self::allocator::Lease;
pub use self::communicators::{Communicator, CommunicatorId, register_child};
pub use self::destination::Destination;
pub use self::errors::{EndingCall, before_comm_free, note_error_handler, raise_truncation};
pub use self::lengths::{needs_no_note, note_program_send};
pub use self::node::{Group, Node, is_on};
pub use self::notice::{Notice, Recipient};
pub use self::payload::{Delivered, deliver_if_notice, notice_in};
pub use self::segment::{PostedNotice, SlotIndex};
pub use self::startup::{start, summary};
pub use self::voting::VoteSchedule;
