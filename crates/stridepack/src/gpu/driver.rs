//! CUDA's driver API, found in the process at run time.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use once_cell::race::OnceBox;

use crate::error::{Error, Result};

/// A context, stream, event, module or function.
pub type Handle = usize;
type Status = c_int;

const LIBRARY: &CStr = c"libcuda.so.1";
pub const OUT_OF_MEMORY: Status = 2;
const NOT_INITIALIZED: Status = 3;

macro_rules! functions {
    ($($field:ident $symbol:literal ($($argument:ty),*);)*) => {
        pub struct Driver {
            $(pub $field: unsafe extern "C" fn($($argument),*) -> Status,)*
        }

        impl Driver {
            fn bind(library: *mut c_void) -> Result<Self> {
                Ok(Self {
                    // SAFETY: each has this signature in `cuda.h`.
                    $($field: unsafe { std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($argument),*) -> Status>(symbol(library, $symbol)?) },)*
                })
            }
        }
    };
}

functions! {
    init c"cuInit" (c_uint);
    error_string c"cuGetErrorString" (Status, *mut *const c_char);
    device c"cuDeviceGet" (*mut c_int, c_int);
    device_name c"cuDeviceGetName" (*mut c_char, c_int, c_int);
    device_attribute c"cuDeviceGetAttribute" (*mut c_int, c_int, c_int);
    primary_context c"cuDevicePrimaryCtxRetain" (*mut Handle, c_int);
    current_context c"cuCtxGetCurrent" (*mut Handle);
    set_context c"cuCtxSetCurrent" (Handle);
    push_context c"cuCtxPushCurrent_v2" (Handle);
    pop_context c"cuCtxPopCurrent_v2" (*mut Handle);
    context_id c"cuCtxGetId" (Handle, *mut u64);
    context_device c"cuCtxGetDevice" (*mut c_int);
    synchronize_context c"cuCtxSynchronize" ();
    stream_context c"cuStreamGetCtx" (Handle, *mut Handle);
    create_stream c"cuStreamCreate" (*mut Handle, c_uint);
    synchronize_stream c"cuStreamSynchronize" (Handle);
    is_capturing c"cuStreamIsCapturing" (Handle, *mut c_int);
    exchange_capture_mode c"cuThreadExchangeStreamCaptureMode" (*mut c_int);
    wait_for_event c"cuStreamWaitEvent" (Handle, Handle, c_uint);
    create_event c"cuEventCreate" (*mut Handle, c_uint);
    record_event c"cuEventRecord" (Handle, Handle);
    destroy_event c"cuEventDestroy_v2" (Handle);
    pointer_attributes c"cuPointerGetAttributes" (c_uint, *const c_int, *const *mut c_void, u64);
    allocate c"cuMemAlloc_v2" (*mut u64, usize);
    allocate_managed c"cuMemAllocManaged" (*mut u64, usize, c_uint);
    allocate_pinned c"cuMemHostAlloc" (*mut u64, usize, c_uint);
    allocate_in_stream c"cuMemAllocAsync" (*mut u64, usize, Handle);
    free_in_stream c"cuMemFreeAsync" (u64, Handle);
    fill c"cuMemsetD8Async" (u64, u8, usize, Handle);
    free c"cuMemFree_v2" (u64);
    free_pinned c"cuMemFreeHost" (u64);
    copy c"cuMemcpyAsync" (u64, u64, usize, Handle);
    load_module c"cuModuleLoadData" (*mut Handle, *const c_char);
    function c"cuModuleGetFunction" (*mut Handle, Handle, *const c_char);
    unload_module c"cuModuleUnload" (Handle);
    launch c"cuLaunchKernel" (Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *const *const u64, *const c_void);
}

static DRIVER: OnceBox<Driver> = OnceBox::new();

impl Driver {
    /// The one that the process has loaded.
    #[inline]
    pub fn get() -> Result<&'static Self> {
        Self::open(false)
    }

    /// As `get`. A search takes tens of microseconds, so one that failed is not repeated until another library is loaded.
    #[inline]
    pub fn if_loaded() -> Option<&'static Self> {
        static SEARCHED_AT: AtomicU64 = AtomicU64::new(0);
        DRIVER.get().or_else(|| {
            let loaded = Some(libraries_loaded()).filter(|&loaded| loaded != SEARCHED_AT.load(Relaxed))?;
            Self::get().inspect_err(|_| SEARCHED_AT.store(loaded, Relaxed)).ok()
        })
    }

    #[inline]
    pub fn open(may_load: bool) -> Result<&'static Self> {
        DRIVER.get_or_try_init(|| Self::bind(library(may_load)?).map(Box::new))
    }

    pub fn start(&self) -> Result<()> {
        // SAFETY: it may be called at any time, and more than once.
        match unsafe { (self.init)(0) } {
            0 => Ok(()),
            code => Err(missing(self.described(code, "start").to_string())),
        }
    }

    /// `purpose` completes "could not".
    #[inline]
    pub fn check(&self, status: Status, purpose: &'static str) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(self.failure(status, purpose)) }
    }

    /// Calls a function that gives its result through a pointer.
    #[inline]
    pub fn ask<T: Default>(&self, purpose: &'static str, call: impl FnOnce(*mut T) -> Status) -> Result<T> {
        let mut answer = T::default();
        self.check(call(&raw mut answer), purpose).map(|()| answer)
    }

    #[cold]
    fn failure(&self, code: Status, purpose: &'static str) -> Error {
        // Linking to the driver, as a CUDA-aware MPI does, loads it without starting it.
        if code == NOT_INITIALIZED {
            return missing("this process has not started CUDA, so it has no GPU memory; start CUDA first");
        }
        self.described(code, purpose)
    }

    fn described(&self, code: Status, purpose: &'static str) -> Error {
        let mut text = std::ptr::null();
        // SAFETY: it gives null, or a string that lives as long as the driver.
        let text = unsafe {
            (self.error_string)(code, &raw mut text);
            if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
        };
        Error::Cuda { purpose, code, message: text.to_string_lossy().into() }
    }
}

fn missing(reason: impl Into<String>) -> Error {
    Error::NoGpu { reason: reason.into() }
}

#[cfg(target_os = "linux")]
fn library(may_load: bool) -> Result<*mut c_void> {
    // SAFETY: the name is terminated. The handle is never closed, so the functions stay.
    let library = unsafe {
        libc::dlopen(LIBRARY.as_ptr(), libc::RTLD_NOW | if may_load { 0 } else { libc::RTLD_NOLOAD })
    };
    match (library.is_null(), may_load) {
        (false, _) => Ok(library),
        (_, true) => Err(missing("libcuda.so.1 cannot be loaded; install NVIDIA's driver")),
        _ => Err(missing(
            "this process has not loaded CUDA's driver, so it has no GPU memory; start CUDA first",
        )),
    }
}

/// How many libraries the process has ever loaded.
#[cfg(target_os = "linux")]
fn libraries_loaded() -> u64 {
    extern "C" fn read(first: *mut libc::dl_phdr_info, _: usize, count: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and the place that it was given.
        unsafe { count.cast::<u64>().write((*first).dlpi_adds) };
        1
    }
    let mut count = 0_u64;
    // SAFETY: the place outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(read), (&raw mut count).cast()) };
    count
}

#[cfg(target_os = "linux")]
fn symbol(library: *mut c_void, name: &CStr) -> Result<*mut c_void> {
    // SAFETY: the library is open, and the name terminated.
    let address = unsafe { libc::dlsym(library, name.as_ptr()) };
    let too_old = || {
        missing(format!("CUDA's driver lacks {}; install that of CUDA 12 or later", name.to_string_lossy()))
    };
    Some(address).filter(|address| !address.is_null()).ok_or_else(too_old)
}

#[cfg(not(target_os = "linux"))]
fn library(_: bool) -> Result<*mut c_void> {
    Err(missing("the GPU back end needs Linux"))
}

#[cfg(not(target_os = "linux"))]
fn libraries_loaded() -> u64 {
    0
}

#[cfg(not(target_os = "linux"))]
fn symbol(_: *mut c_void, _: &CStr) -> Result<*mut c_void> {
    library(false)
}
