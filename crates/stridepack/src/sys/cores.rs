//! The cores that a large call may use.
//!
//! Under `OMP_PROC_BIND`, the OpenMP runtime binds the first thread to one core as the program starts, and a thread that
//! we start would inherit that. The process's own cores are then those of OpenMP's places.

use std::num::NonZero;

use once_cell::race::OnceNonZeroUsize;

/// Calls `start` with the number of usable cores. This thread's affinity is widened meanwhile, so that the threads
/// which `start` spawns may run on any of them.
pub(crate) fn with_process_cores<R>(start: impl FnOnce(usize) -> R) -> R {
    static UNBOUND: OnceNonZeroUsize = OnceNonZeroUsize::new();
    #[cfg(target_os = "linux")]
    if let Some(unbinding) = linux::Unbinding::new() {
        return start(unbinding.cores);
    }
    start(UNBOUND.get_or_init(|| std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN)).get())
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::{CStr, CString, c_int, c_void};

    const BINDING_VARIABLES: [&str; 4] = ["OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"];
    /// The prefixes of OpenMP runtimes' file names. A copy bundled in a Python wheel has a hash after the prefix.
    const RUNTIMES: [&[u8]; 3] = [b"libgomp", b"libomp", b"libiomp"];

    /// While it lives, this thread may run on all of OpenMP's places.
    pub struct Unbinding {
        pub cores: usize,
        bound: libc::cpu_set_t,
    }

    impl Unbinding {
        pub fn new() -> Option<Self> {
            BINDING_VARIABLES.iter().find_map(std::env::var_os)?;
            // SAFETY: an all-zero `cpu_set_t` is a valid empty set, and each call gets a set with its true size.
            // `places` returns only cores below `CPU_SETSIZE`.
            unsafe {
                let mut bound: libc::cpu_set_t = std::mem::zeroed();
                if libc::sched_getaffinity(0, size_of_val(&bound), &mut bound) != 0 {
                    return None;
                }
                let mut all = bound;
                runtimes()
                    .iter()
                    .filter_map(|name| places(name))
                    .flatten()
                    .for_each(|core| libc::CPU_SET(core, &mut all));
                let is_wider = libc::CPU_COUNT(&all) > libc::CPU_COUNT(&bound);
                (is_wider && libc::sched_setaffinity(0, size_of_val(&all), &all) == 0)
                    .then(|| Self { cores: libc::CPU_COUNT(&all) as usize, bound })
            }
        }
    }

    impl Drop for Unbinding {
        fn drop(&mut self) {
            // SAFETY: the pointer and the size are those of one `cpu_set_t`.
            unsafe { libc::sched_setaffinity(0, size_of_val(&self.bound), &self.bound) };
        }
    }

    /// The paths of the OpenMP runtimes that are loaded.
    fn runtimes() -> Vec<CString> {
        unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
            // SAFETY: the loader passes an object with a name, and the list that it was given.
            let (path, found) =
                unsafe { (CStr::from_ptr((*object).dlpi_name), &mut *found.cast::<Vec<CString>>()) };
            let name = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
            found.extend(RUNTIMES.iter().any(|runtime| name.starts_with(runtime)).then(|| path.to_owned()));
            0
        }
        let mut found = Vec::new();
        // SAFETY: `visit` casts its last argument back to this `Vec<CString>`, which outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
        found
    }

    /// The cores of all of a runtime's places.
    fn places(runtime: &CStr) -> Option<Vec<usize>> {
        type Places = unsafe extern "C" fn() -> c_int;
        type Count = unsafe extern "C" fn(c_int) -> c_int;
        type List = unsafe extern "C" fn(c_int, *mut c_int);
        // SAFETY: the functions have these signatures in OpenMP 4.5 and later, and each list has room for its place.
        unsafe {
            let library = libc::dlopen(runtime.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            if library.is_null() {
                return None;
            }
            let symbol = |name: &CStr| Some(libc::dlsym(library, name.as_ptr())).filter(|it| !it.is_null());
            let list = || {
                let places = std::mem::transmute::<*mut c_void, Places>(symbol(c"omp_get_num_places")?);
                let count = std::mem::transmute::<*mut c_void, Count>(symbol(c"omp_get_place_num_procs")?);
                let list = std::mem::transmute::<*mut c_void, List>(symbol(c"omp_get_place_proc_ids")?);
                let cores = (0..places()).flat_map(|place| {
                    let mut cores = vec![0; count(place).max(0) as usize];
                    list(place, cores.as_mut_ptr());
                    cores
                });
                Some(
                    cores
                        .filter(|core| (0..libc::CPU_SETSIZE).contains(core))
                        .map(|core| core as usize)
                        .collect(),
                )
            };
            let cores = list();
            libc::dlclose(library);
            cores
        }
    }
}
