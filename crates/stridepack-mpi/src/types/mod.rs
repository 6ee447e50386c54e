//! The host's datatypes: read once for each handle, and kept by layout.

mod cache;
mod contents;
mod held;
mod history;
mod host_pack;
mod layout;
mod owned;
mod read;
mod registry;
mod runs;
mod signature;
mod sizes;

pub use self::held::{HeldType, free_or_defer, free_released};
pub use self::history::Timing;
pub use self::host_pack::pack_by_host;
pub use self::layout::{Layout, SHORT_MESSAGE};
pub use self::owned::OwnedType;
pub use self::read::CONSTRUCTOR_ENTRIES;
pub use self::registry::{LayoutRef, UnreadType, find, forget_all, note_commit, read};
pub use self::runs::Runs;
