//! The program's data, and the buffers that stand in for it: pooled, for one call, or on a GPU.

mod device;
mod free_memory;
mod items;
mod room;
mod runtimes;
mod space;
mod stage;
pub mod verify;

pub use self::device::run as run_on_gpu;
pub use self::items::Items;
pub use self::room::{LARGEST_STAGE, Placement, Room};
pub use self::space::Memory;
pub use self::stage::Stage;
