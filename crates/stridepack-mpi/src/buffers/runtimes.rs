//! Finds which GPU runtimes are loaded, and whether they have a GPU. Being loaded proves nothing: UCX loads them on
//! nodes without one.

use std::ffi::{c_int, c_uint, c_void};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use stridepack_host::Address;
use stridepack_host::dynamic::{Library, objects};

/// The least time between two checks for new libraries: a few microseconds, which is less than loading any library
/// takes. A check takes the loader's lock, and costs more than a small pack.
const CYCLES_BETWEEN_CHECKS: u64 = 8192;

/// A runtime that we cannot ask who owns a pointer, because that would initialise it or depend on its version.
struct OpaqueRuntime {
    libraries: &'static [&'static str],
    /// The device files through which it reaches a GPU, each as a folder and a prefix of the file name.
    devices: &'static [(&'static str, &'static str)],
    /// Asks the runtime whether it has a GPU. Called only if there is no device file, so that we never initialise a
    /// real GPU.
    counts_a_gpu: fn(&Library) -> bool,
}

const OPAQUE_RUNTIMES: [OpaqueRuntime; 2] = [
    OpaqueRuntime {
        libraries: &["libamdhip64", "libhsa-runtime64"],
        devices: &[("/dev", "kfd"), WSL],
        counts_a_gpu: hip_counts_a_gpu,
    },
    OpaqueRuntime {
        libraries: &["libze_loader", "libze_intel_gpu"],
        devices: &[("/dev/dri", "renderD"), ("/dev/accel", "accel"), WSL],
        counts_a_gpu: level_zero_counts_a_gpu,
    },
];
const WSL: (&str, &str) = ("/dev", "dxg");

// From the CUDA driver API.
const CU_POINTER_ATTRIBUTE_MEMORY_TYPE: c_int = 2;
const CU_MEMORYTYPE_HOST: c_uint = 1;
const CUDA_SUCCESS: c_int = 0;
const CUDA_ERROR_INVALID_VALUE: c_int = 1;
/// The errors which mean that CUDA owns no memory: not initialised; a stub library, before and since CUDA 11.1; no
/// device; and a kernel driver that does not match.
const CUDA_IS_IDLE: [c_int; 5] = [3, -1, 34, 100, 803];

static HAS_OTHER_GPU: AtomicBool = AtomicBool::new(false);
static DRIVER: OnceLock<CudaDriver> = OnceLock::new();

/// Looks for runtimes again if any library has been loaded or unloaded since the last look.
#[inline]
pub fn refresh() {
    static SEEN: AtomicU64 = AtomicU64::new(0);
    static LAST_CHECK: AtomicU64 = AtomicU64::new(0);
    let now = cycles();
    if now.is_some_and(|now| now.wrapping_sub(LAST_CHECK.load(Acquire)) <= CYCLES_BETWEEN_CHECKS) {
        return;
    }
    let generation = objects::generation();
    if generation != SEEN.load(Acquire) {
        note_runtimes();
        SEEN.store(generation, Release);
    }
    LAST_CHECK.store(now.unwrap_or(0), Release);
}

#[inline(always)]
fn cycles() -> Option<u64> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the counter.
    return Some(unsafe { std::arch::x86_64::_rdtsc() });
    #[cfg(not(target_arch = "x86_64"))]
    None
}

/// Whether any buffer may be the memory of a GPU that is not CUDA's.
#[inline]
pub fn has_other_gpu() -> bool {
    HAS_OTHER_GPU.load(Relaxed)
}

#[cold]
fn note_runtimes() {
    let paths = objects::paths();
    let loaded = |names: &'static [&str]| {
        paths.iter().filter(|path| Library::is_named(path, names)).filter_map(|path| Library::hold(path))
    };
    let has_gpu = |runtime: &OpaqueRuntime| {
        loaded(runtime.libraries).any(|library| runtime.has_device_file() || (runtime.counts_a_gpu)(&library))
    };
    if !has_other_gpu() && OPAQUE_RUNTIMES.iter().any(has_gpu) {
        HAS_OTHER_GPU.store(true, Relaxed);
    }
    // Every other CUDA library allocates through the driver, so it is the only one to ask.
    if let Some(driver) = loaded(&["libcuda.so"]).find_map(CudaDriver::new) {
        DRIVER.get_or_init(|| driver);
    }
}

impl OpaqueRuntime {
    fn has_device_file(&self) -> bool {
        self.devices.iter().any(|(folder, start)| {
            let mut files = std::fs::read_dir(folder).into_iter().flatten().flatten();
            files.any(|file| file.file_name().as_encoded_bytes().starts_with(start.as_bytes()))
        })
    }
}

fn hip_counts_a_gpu(hip: &Library) -> bool {
    let mut count = 0;
    // SAFETY: this is its signature.
    let device_count = unsafe { hip.function::<extern "C" fn(&mut c_int) -> c_int>(c"hipGetDeviceCount") };
    device_count.is_some_and(|ask| ask(&mut count) == 0 && count > 0)
}

fn level_zero_counts_a_gpu(loader: &Library) -> bool {
    let mut drivers = 0;
    // SAFETY: these are their signatures, and with no list the drivers are only counted.
    let (start, list) = unsafe {
        (
            loader.function::<extern "C" fn(c_uint) -> c_int>(c"zeInit"),
            loader.function::<extern "C" fn(&mut u32, *mut c_void) -> c_int>(c"zeDriverGet"),
        )
    };
    start.is_some_and(|start| start(0) == 0)
        && list.is_none_or(|list| list(&mut drivers, std::ptr::null_mut()) == 0 && drivers > 0)
}

/// CUDA's driver, which can be asked about any pointer.
pub struct CudaDriver {
    pointer_attribute: extern "C" fn(&mut c_uint, c_int, u64) -> c_int,
    /// Since CUDA 11.
    retain_allocation: Option<extern "C" fn(&mut u64, u64) -> c_int>,
    release_allocation: Option<extern "C" fn(u64) -> c_int>,
    _held: Library,
}

impl CudaDriver {
    fn new(library: Library) -> Option<Self> {
        // SAFETY: these are their signatures, the first for an attribute that is an `unsigned int`.
        unsafe {
            Some(Self {
                pointer_attribute: library.function(c"cuPointerGetAttribute")?,
                retain_allocation: library.function(c"cuMemRetainAllocationHandle"),
                release_allocation: library.function(c"cuMemRelease"),
                _held: library,
            })
        }
    }

    #[inline]
    pub fn loaded() -> Option<&'static Self> {
        DRIVER.get()
    }

    /// Whether, according to CUDA, the CPU can access the bytes at `reach` from `origin`.
    pub fn is_cpu_memory(&self, origin: Address, reach: Range<i64>) -> bool {
        [reach.start, reach.end - 1].into_iter().all(|end| {
            let (address, mut kind) = (origin.offset(end), 0);
            match (self.pointer_attribute)(
                &mut kind,
                CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                address.number() as u64,
            ) {
                code if CUDA_IS_IDLE.contains(&code) => true,
                // With `MPI_BOTTOM` the type may span many allocations, so checking its two ends proves nothing.
                _ if origin == Address::NULL => false,
                CUDA_SUCCESS => {
                    kind == CU_MEMORYTYPE_HOST && !self.is_mapped_by_program(address) && is_readable(address)
                }
                code => code == CUDA_ERROR_INVALID_VALUE,
            }
        })
    }

    /// Whether the address is in memory from `cuMemCreate`. On a NUMA node CUDA reports that as host memory, even if
    /// only GPUs were given access to it.
    fn is_mapped_by_program(&self, address: Address) -> bool {
        let Some((retain, release)) = self.retain_allocation.zip(self.release_allocation) else {
            return false;
        };
        let mut allocation = 0;
        let is_mapped = retain(&mut allocation, address.number() as u64) == CUDA_SUCCESS;
        if is_mapped {
            release(allocation);
        }
        is_mapped
    }
}

/// Tests an address by having the kernel read it, which returns an error where our own read would fault.
fn is_readable(address: Address) -> bool {
    let mut byte = 0u8;
    let [to, from] =
        [&raw mut byte, address.0].map(|start| libc::iovec { iov_base: start.cast(), iov_len: 1 });
    // SAFETY: only `byte` is written.
    unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) == 1 }
}
