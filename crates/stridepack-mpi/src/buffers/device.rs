//! Data in a GPU's memory: stages that a kernel can fill, and the kernels.
//!
//! MPI knows of no stream, so each move is waited for.

use std::ffi::c_int;
use std::sync::{LazyLock, Mutex};

use stridepack::gpu::{Buffer, Region, Stream};
use stridepack::{Device, Pinned};

use crate::arguments::Address;
use crate::loader;
use crate::settings::{Gpu, SETTINGS, say};
use crate::sync::lock;

const LEAST_ROOM: usize = 64 << 10;

/// Whether the host can be given device memory.
static IS_AWARE: LazyLock<bool> = LazyLock::new(|| match SETTINGS.gpu {
    // SAFETY: Open MPI and MPICH both declare it so.
    Gpu::On => unsafe { loader::function::<extern "C" fn() -> c_int>(c"MPIX_Query_cuda_support") }
        .is_some_and(|ask| ask() == 1),
    chosen => chosen == Gpu::Device,
});

enum Memory {
    Device(Buffer<Device>),
    Pinned(Buffer<Pinned>),
}

struct Block {
    memory: Memory,
    device: u32,
    capacity: usize,
}

/// Allocating waits for the GPU, so blocks are kept.
struct Pool {
    free: Vec<Block>,
    /// With those in use.
    bytes: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { free: Vec::new(), bytes: 0 });

/// A stage's bytes, in memory that both a GPU and the host MPI can reach.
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
/// The regions' memory is lent to us, and no byte that one writes is another's.
pub unsafe fn run(device: u32, regions: &[Region]) -> stridepack::Result<()> {
    // SAFETY: the caller's duty, until the wait is over.
    unsafe { stream(device).run_batch(regions) }.and_then(|()| stream(device).synchronize())
}

/// For a failure after the host has been given a stage, when the call can no longer be left to it.
pub fn or_abort(outcome: stridepack::Result<()>) {
    if let Err(error) = outcome {
        say(&format!(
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
        if self.bytes - idle + capacity > SETTINGS.pool_bytes {
            return None;
        }
        while self.bytes + capacity > SETTINGS.pool_bytes {
            self.bytes -= self.free.remove(0).capacity;
        }
        let memory = match *IS_AWARE {
            true => Memory::Device(Buffer::new(stream(device), capacity).ok()?),
            false => Memory::Pinned(Buffer::new(stream(device), capacity).ok()?),
        };
        self.bytes += capacity;
        Some(Block { memory, device, capacity })
    }
}

impl DeviceBuffer {
    pub fn new(device: u32, len: usize) -> Option<Self> {
        // Four sizes to each doubling.
        let capacity = len.next_multiple_of((len.next_power_of_two() / 8).max(LEAST_ROOM));
        let block = lock(&POOL).take(device, capacity)?;
        let address = Address(match &block.memory {
            Memory::Device(buffer) => buffer.as_ptr(),
            Memory::Pinned(buffer) => buffer.as_ptr(),
        });
        Some(Self { block: Some(block), address, len, device })
    }

    pub fn read<const N: usize>(&self, at: usize) -> [u8; N] {
        let mut bytes = [0; N];
        // SAFETY: `place` checks one side, and the other is the array.
        unsafe { self.copy(self.place(at, N), bytes.as_mut_ptr(), N) };
        bytes
    }

    pub fn write(&mut self, at: usize, bytes: &[u8]) {
        // SAFETY: `place` checks one side, and the other is the slice.
        unsafe { self.copy(bytes.as_ptr(), self.place(at, bytes.len()), bytes.len()) }
    }

    fn place(&self, at: usize, len: usize) -> *mut u8 {
        assert!(at + len <= self.len);
        self.address.offset(at as i64).0
    }

    /// # Safety
    /// One side lies in this buffer, which no kernel or message is using, and the other in the CPU's own memory.
    unsafe fn copy(&self, from: *const u8, to: *mut u8, len: usize) {
        let stream = stream(self.device);
        // SAFETY: the caller's duty. The CPU can reach pinned memory, and a GPU's copy is waited for.
        unsafe {
            match *IS_AWARE {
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
