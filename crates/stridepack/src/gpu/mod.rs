//! Moves data on an NVIDIA GPU, in one launch for any type.
//!
//! **This back end has not run on a real GPU.** Its PTX is assembled by `ptxas`, and run by an interpreter against the
//! reference.
//!
//! It needs the driver of CUDA 12 or later and no toolkit. It uses the driver that the process has loaded, and loads
//! none unless [`start`] is called.
//!
//! ```no_run
//! use stridepack::gpu::{self, Buffer, Stream};
//! use stridepack::{Datatype, Device, Pinned};
//!
//! gpu::start()?;
//! let (face, stream) = (Datatype::parse("float64[258, 258, 258][1:-1, 1:-1, 1]")?.commit()?, Stream::DEFAULT);
//! let grid = Buffer::<Device>::new(stream, 8 * 258 * 258 * 258)?;
//! let mut packed = Buffer::<Pinned>::new(stream, face.packed_size(1)?)?;
//! // SAFETY: both buffers are left alone until the stream has finished.
//! unsafe { stream.pack(&face, 1, &grid, &mut packed)? };
//! stream.synchronize()?;
//! # Ok::<(), stridepack::Error>(())
//! ```

mod buffer;
mod cache;
mod calls;
mod checks;
mod context;
mod driver;
mod indexed;
mod launch;
mod memory;
mod module;
mod pointers;
mod ptx;
mod scratch;
mod stream;

pub use self::buffer::Buffer;
pub use self::calls::Region;
pub use self::context::start;
pub use self::indexed::IndexList;
pub use self::memory::{Source, Target};
pub use self::pointers::device_of;
pub use self::stream::Stream;
