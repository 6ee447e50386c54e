//! Pointers, slices and buffers whose types state their alignment and memory space.

mod alignment;
mod buffer;
mod pointer;
mod pool;
mod slice;
mod space;

pub use self::alignment::{Align, Alignment};
pub use self::buffer::AlignedBuffer;
pub use self::pointer::AnnotatedPtr;
pub use self::pool::{Packet, Pool};
pub use self::slice::{AnnotatedSlice, AnnotatedSliceMut};
pub use self::space::{Device, DeviceAccessible, Host, HostAccessible, Managed, Pinned, Space};
