//! Staging buffers for data in GPU memory, and the launch of the kernels that fill and empty them.
//!
//! MPI has no notion of a CUDA stream, so every launch and copy is synchronised before it returns.

use std::ffi::c_int;
use std::sync::{LazyLock, Mutex};

use stridepack::gpu::{Buffer, Region, Stream};
use stridepack::{Device, Pinned};
use stridepack_host::{Address, dynamic};

use super::free_memory::pool_bytes;
use crate::settings::{Gpu, SETTINGS, print_error};
use crate::sync::lock;

const MIN_BLOCK_BYTES: usize = 64 << 10;

/// Whether the host is CUDA-aware, and so can be given device memory.
static IS_CUDA_AWARE: LazyLock<bool> = LazyLock::new(|| match SETTINGS.gpu {
    // SAFETY: Open MPI and MPICH both declare the function with this signature.
    Gpu::On => unsafe { dynamic::function::<extern "C" fn() -> c_int>(c"MPIX_Query_cuda_support") }
        .is_some_and(|ask| ask() == 1),
    chosen => chosen == Gpu::Device,
});

enum Allocation {
    Device(Buffer<Device>),
    Pinned(Buffer<Pinned>),
}

struct Block {
    memory: Allocation,
    device: u32,
    capacity: usize,
}

/// Keeps blocks for reuse, because a CUDA allocation synchronises the device.
struct Pool {
    free: Vec<Block>,
    /// The size of all blocks, free or in use.
    bytes: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { free: Vec::new(), bytes: 0 });

/// The memory of a staging buffer that both a GPU and the host MPI can access.
pub struct DeviceBuffer {
    block: Option<Block>,
    pub address: Address,
    pub len: usize,
    pub device: u32,
}

fn stream(device: u32) -> Stream {
    Stream::PER_THREAD.on_device(device)
}

/// # Safety
/// The regions' memory is ours to use until this returns, and no region writes a byte that another uses.
pub unsafe fn run(device: u32, regions: &[Region]) -> stridepack::Result<()> {
    // SAFETY: the kernels finish before this returns, so they use the memory no longer than allowed.
    unsafe { stream(device).run_batch(regions) }.and_then(|()| stream(device).synchronize())
}

/// Aborts on a GPU error. Use it once the host has been given a staging buffer, when it is too late to pass the call
/// through.
pub fn or_abort(outcome: stridepack::Result<()>) {
    if let Err(error) = outcome {
        print_error(&format!(
            "stridepack: a message in GPU memory is lost: {error}. STRIDEPACK_GPU=off leaves them to the MPI.\n"
        ));
        std::process::abort();
    }
}

impl Pool {
    fn take(&mut self, device: u32, capacity: usize) -> Option<Block> {
        if let Some(position) =
            self.free.iter().rposition(|block| (block.device, block.capacity) == (device, capacity))
        {
            return Some(self.free.remove(position));
        }
        let idle: usize = self.free.iter().map(|block| block.capacity).sum();
        if self.bytes - idle + capacity > pool_bytes() {
            return None;
        }
        while self.bytes + capacity > pool_bytes() {
            self.bytes -= self.free.remove(0).capacity;
        }
        let memory = match *IS_CUDA_AWARE {
            true => Allocation::Device(Buffer::new(stream(device), capacity).ok()?),
            false => Allocation::Pinned(Buffer::new(stream(device), capacity).ok()?),
        };
        self.bytes += capacity;
        Some(Block { memory, device, capacity })
    }
}

impl DeviceBuffer {
    pub fn new(device: u32, len: usize) -> Option<Self> {
        // Round up to one of four size classes for each power of two, so that blocks can be reused.
        let capacity = len.next_multiple_of((len.next_power_of_two() / 8).max(MIN_BLOCK_BYTES));
        let block = lock(&POOL).take(device, capacity)?;
        let address = Address(match &block.memory {
            Allocation::Device(buffer) => buffer.as_ptr(),
            Allocation::Pinned(buffer) => buffer.as_ptr(),
        });
        Some(Self { block: Some(block), address, len, device })
    }

    pub fn read_start<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        assert!(N <= self.len);
        // SAFETY: both the array and this buffer have that many bytes.
        unsafe { self.copy(self.address.0, bytes.as_mut_ptr(), N) };
        bytes
    }

    pub fn write_start(&mut self, bytes: &[u8]) {
        assert!(bytes.len() <= self.len);
        // SAFETY: both the slice and this buffer have that many bytes.
        unsafe { self.copy(bytes.as_ptr(), self.address.0, bytes.len()) }
    }

    /// # Safety
    /// One range lies in this buffer, which no kernel or message is using, and the other in CPU memory.
    unsafe fn copy(&self, from: *const u8, to: *mut u8, len: usize) {
        let stream = stream(self.device);
        // SAFETY: the CPU can reach pinned memory, and a GPU's copy is waited for.
        unsafe {
            match *IS_CUDA_AWARE {
                true => or_abort(stream.copy_bytes(from, to, len).and_then(|()| stream.synchronize())),
                false => std::ptr::copy_nonoverlapping(from, to, len),
            }
        }
    }
}

impl Drop for DeviceBuffer {
    fn drop(&mut self) {
        lock(&POOL).free.extend(self.block.take());
    }
}
