//! Whose memory a buffer is, so that the CPU's kernels keep off a GPU's.

use std::ffi::{c_int, c_uint};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::arguments::Address;
use crate::loader::{self, Library};
use crate::settings::{Gpu, SETTINGS};

const CUDA_DRIVER: [&str; 1] = ["libcuda.so"];
const CUDA: [&str; 2] = ["libcuda.so", "libcudart"];
/// HIP and Level Zero, which cannot be asked about a pointer without starting them or knowing their version.
const OTHERS: [&str; 4] = ["libamdhip64", "libhsa-runtime64", "libze_loader", "libze_intel_gpu"];

// From the CUDA driver API.
const CU_POINTER_ATTRIBUTE_MEMORY_TYPE: c_int = 2;
const CU_MEMORYTYPE_HOST: c_uint = 1;
const CUDA_SUCCESS: c_int = 0;
const CUDA_ERROR_INVALID_VALUE: c_int = 1;
const CUDA_ERROR_NOT_INITIALIZED: c_int = 3;

/// A few microseconds. Loading any library takes longer, and starting a GPU thousands of times as long. A look
/// takes the loader's lock and costs more than a small pack.
const CYCLES_BETWEEN_LOOKS: u64 = 8192;

type PointerAttribute = extern "C" fn(&mut c_uint, c_int, u64) -> c_int;

static HAS_CUDA: AtomicBool = AtomicBool::new(false);
static HAS_OTHER: AtomicBool = AtomicBool::new(false);
static DRIVER: OnceLock<(Library, PointerAttribute)> = OnceLock::new();

#[cold]
fn note_runtimes() {
    let loaded = loader::paths();
    let find = |names: &[&str]| loaded.iter().find(|path| Library::is_named(path, names));
    HAS_CUDA.fetch_or(find(&CUDA).is_some(), Relaxed);
    HAS_OTHER.fetch_or(find(&OTHERS).is_some(), Relaxed);
    if let Some(driver) = find(&CUDA_DRIVER).and_then(|path| Library::hold(path))
        && let Some(address) = driver.symbol(c"cuPointerGetAttribute")
    {
        // SAFETY: this is the function's signature for an attribute that is an `unsigned int`.
        let ask = unsafe { std::mem::transmute::<usize, PointerAttribute>(address) };
        DRIVER.get_or_init(|| (driver, ask));
    }
}

/// What can be known of memory at the moment of one call.
#[derive(Clone, Copy)]
pub struct Memory(());

impl Memory {
    /// A runtime may be loaded at any time, so each call looks, unless the last look was too recent for that.
    #[inline]
    pub fn now() -> Self {
        static LAST_LOOK: AtomicU64 = AtomicU64::new(0);
        static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);
        let now = cycles();
        if now.is_none_or(|now| now.wrapping_sub(LAST_LOOK.load(Acquire)) > CYCLES_BETWEEN_LOOKS) {
            let loads = loader::refresh();
            if loads != LOADS_SEEN.load(Acquire) {
                note_runtimes();
                LOADS_SEEN.store(loads, Release);
            }
            LAST_LOOK.store(now.unwrap_or(0), Release);
        }
        Self(())
    }

    /// Whether the bytes at `reach` from `origin` are shown to be the host's.
    #[inline]
    pub fn is_host(self, origin: Address, reach: impl FnOnce() -> Range<i64>) -> bool {
        !HAS_OTHER.load(Relaxed) && (!HAS_CUDA.load(Relaxed) || cuda_disowns(origin, reach()))
    }
}

/// The GPU that holds the bytes at `reach` from `origin`, if we are to pack there.
#[inline(always)]
pub fn device_holding(origin: Address, reach: impl FnOnce() -> Range<i64>) -> Option<u32> {
    // Absolute addresses may name many allocations, so their two ends show nothing.
    if SETTINGS.gpu == Gpu::Off || origin == Address::NULL {
        None
    } else {
        device_at_both_ends(origin, reach())
    }
}

fn device_at_both_ends(origin: Address, Range { start, end }: Range<i64>) -> Option<u32> {
    Memory::now();
    DRIVER.get()?;
    let at = |offset| stridepack::gpu::device_of(origin.offset(offset).0);
    at(start).filter(|&device| at(end - 1) == Some(device))
}

#[inline(always)]
fn cycles() -> Option<u64> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the counter.
    return Some(unsafe { std::arch::x86_64::_rdtsc() });
    #[cfg(not(target_arch = "x86_64"))]
    None
}

fn cuda_disowns(origin: Address, reach: Range<i64>) -> bool {
    let Some((_, ask)) = DRIVER.get() else { return false };
    [reach.start, reach.end - 1].into_iter().all(|end| {
        let mut kind = 0;
        match ask(&mut kind, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, origin.offset(end).number() as u64) {
            CUDA_ERROR_NOT_INITIALIZED => true,
            // Absolute addresses may name many allocations, so their two ends show nothing.
            _ if origin == Address::NULL => false,
            CUDA_SUCCESS => kind == CU_MEMORYTYPE_HOST,
            code => code == CUDA_ERROR_INVALID_VALUE,
        }
    })
}
