//! The program's buffers, and the staging buffers that replace them: from the pool, mapped for one call, or on a GPU.

mod device;
mod free_memory;
mod memory_space;
mod runtimes;
mod staging;
mod staging_memory;
mod typed_buffer;
pub mod verify;

pub use self::device::run as run_on_gpu;
pub use self::free_memory::address_space_left;
pub use self::memory_space::RuntimeSnapshot;
pub use self::staging::StagingBuffer;
pub use self::staging_memory::{MAX_STAGING_BYTES, Placement, StagingMemory};
pub use self::typed_buffer::TypedBuffer;
