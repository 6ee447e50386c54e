//! The host's datatypes: read once for each handle, and kept by layout.

mod cache;
mod contents;
mod history;
mod host_pack;
mod layout;
mod owned;
mod read;
mod recent;
mod registry;
mod runs;
mod signature;
mod sizes;
mod unread;

pub use self::history::Timing;
pub use self::host_pack::pack_by_host;
pub use self::layout::TypeLayout;
pub use self::owned::{Guard, OwnedType};
pub use self::read::{CONSTRUCTOR_ENTRIES, Description};
pub use self::recent::HeldLayout;
pub use self::registry::{before_free, find, forget_all, read};
pub use self::runs::Runs;
pub use self::unread::UnreadType;
