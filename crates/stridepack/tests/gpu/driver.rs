//! Starts a driver, and keeps buffers with a copy of what they should hold.

use std::ffi::{CStr, CString, c_char, c_void};
use std::io::Write;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use stridepack::gpu::{self, Buffer, Source, Stream, Target};
use stridepack::{Committed, Device, DeviceAccessible};

pub const STREAM: Stream = Stream::DEFAULT;
pub const READ: u8 = 1;
pub const WRITE: u8 = 2;

/// Exclusive use of the driver, so that its counters reflect only one test.
pub struct Gpu {
    library: *mut c_void,
    pub is_mock: bool,
    _lock: MutexGuard<'static, ()>,
}

#[derive(Clone, Copy, Debug)]
pub struct Counts {
    pub launches: u64,
    pub compilations: u64,
    pub uploads: u64,
    pub modules: u64,
    pub allocations: u64,
}

pub fn skipped(why: &str) {
    // Not `eprintln!`, which a test that passes would swallow.
    let _ = writeln!(std::io::stderr(), "skipped: {why}");
}

impl Gpu {
    pub fn take() -> Self {
        static LOCK: Mutex<()> = Mutex::new(());
        let (lock, is_mock) = (
            LOCK.lock().unwrap_or_else(PoisonError::into_inner),
            std::env::var_os("STRIDEPACK_TEST_GPU").is_none(),
        );
        let mock = std::env::current_exe().unwrap().with_file_name("libstridepack_mock_cuda.so");
        let path = CString::new(if is_mock { mock.to_str().unwrap() } else { "libcuda.so.1" }).unwrap();
        // SAFETY: the name is terminated.
        let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
        assert!(!library.is_null(), "cannot load {path:?}");
        assert_eq!(gpu::start().unwrap().contains("interpreter"), is_mock);
        Self { library, is_mock, _lock: lock }
    }

    /// For a test that looks inside the driver.
    pub fn mock() -> Option<Self> {
        let gpu = Some(Self::take()).filter(|gpu| gpu.is_mock);
        gpu.is_none().then(|| skipped("it needs the mock driver"));
        gpu
    }

    /// Calls a function whose arguments are all integers or pointers.
    pub fn call<const N: usize>(&self, name: &CStr, arguments: [usize; N]) -> i32 {
        type Function = unsafe extern "C" fn(
            usize,
            usize,
            usize,
            usize,
            usize,
            usize,
            usize,
            usize,
            usize,
            usize,
            usize,
        ) -> i32;
        let [a, b, c, d, e, f, g, h, i, j, k] =
            std::array::from_fn(|position| arguments.get(position).copied().unwrap_or(0));
        // SAFETY: the C calling convention lets a function ignore further arguments, and the tests pass valid ones.
        unsafe {
            let function = libc::dlsym(self.library, name.as_ptr());
            assert!(!function.is_null(), "{name:?}");
            std::mem::transmute::<*mut c_void, Function>(function)(a, b, c, d, e, f, g, h, i, j, k)
        }
    }

    /// Calls a function whose first argument is its output, and returns that.
    pub fn ask<T: Default>(&self, name: &CStr, [second, third]: [usize; 2]) -> T {
        let mut answer = T::default();
        assert_eq!(self.call(name, [(&raw mut answer).expose_provenance(), second, third]), 0, "{name:?}");
        answer
    }

    pub fn counts(&self) -> Counts {
        let [launches, compilations, uploads, modules, allocations] = self.ask(c"mock_count", [0; 2]);
        Counts { launches, compilations, uploads, modules, allocations }
    }

    pub fn last_module(&self) -> String {
        let text: usize = self.ask(c"mock_last_module", [0; 2]);
        // SAFETY: it lasts until the next module is loaded.
        unsafe { CStr::from_ptr(std::ptr::with_exposed_provenance::<c_char>(text)) }.to_string_lossy().into()
    }

    /// Creates a non-blocking stream, and returns it with its handle.
    pub fn new_stream(&self) -> (Stream, usize) {
        let handle = self.ask(c"cuStreamCreate", [1, 0]);
        // SAFETY: it is never destroyed.
        (unsafe { Stream::from_raw(std::ptr::with_exposed_provenance_mut(handle)) }, handle)
    }

    /// Captures what `work` queues on a new stream as a graph. `None` if the capture was invalidated.
    pub fn capture(&self, work: impl FnOnce(Stream)) -> Option<usize> {
        let ((stream, handle), mut graph) = (self.new_stream(), 0_usize);
        assert_eq!(self.call(c"cuStreamBeginCapture_v2", [handle, 0]), 0);
        work(stream);
        let status = self.call(c"cuStreamEndCapture", [handle, (&raw mut graph).expose_provenance()]);
        (status == 0).then(|| self.ask(c"cuGraphInstantiateWithFlags", [graph, 0]))
    }

    /// Queues a graph on the default stream.
    pub fn replay(&self, graph: usize) {
        assert_eq!(self.call(c"cuGraphLaunch", [graph, 0]), 0);
    }
}

/// A GPU buffer with a copy in host memory. Tests run the CPU's engine on the copy, and compare the two.
pub struct MirroredBuffer<S: DeviceAccessible = Device> {
    pub buffer: Buffer<S>,
    pub host: Vec<u8>,
    /// Where the origin lies in both.
    pub origin: i64,
    reach: Range<i64>,
}

impl<S: DeviceAccessible> MirroredBuffer<S> {
    /// Random bytes that cover `reach`. The origin lies `skew` bytes past a multiple of 16.
    pub fn new(reach: Range<i64>, skew: i64, rng: &mut fastrand::Rng) -> Self {
        let origin = skew - reach.start.div_euclid(16) * 16;
        let mut host = vec![0; (origin + reach.end) as usize + 16];
        rng.fill(&mut host);
        let mirrored = Self { buffer: Buffer::new(STREAM, host.len()).unwrap(), host, origin, reach };
        mirrored.upload();
        mirrored
    }

    pub fn upload(&self) {
        // SAFETY: they are of the same length, and the copy is waited for.
        unsafe { STREAM.copy_bytes(self.host.as_ptr(), self.buffer.as_ptr(), self.host.len()) }.unwrap();
        STREAM.synchronize().unwrap();
    }

    /// Permits kernels to access these bytes. The mock then faults on any that were not permitted.
    pub fn permit(&self, gpu: &Gpu, bytes: Range<i64>, flags: u8) {
        let start = self.buffer.as_ptr().addr() + (self.origin + bytes.start) as usize;
        assert!(
            !gpu.is_mock
                || gpu.call(c"mock_permit", [start, (bytes.end - bytes.start) as usize, flags.into()]) == 0
        );
    }

    pub fn permit_items(
        &self,
        gpu: &Gpu,
        committed: &Committed,
        count: usize,
        window: Range<usize>,
        flags: u8,
    ) {
        let mut left = window.len();
        for run in committed.segments(count, window.start).unwrap() {
            let len = run.len.min(left);
            self.permit(gpu, run.displacement..run.displacement + len as i64, flags);
            left -= len;
        }
    }

    /// A pack may read the gaps between its bytes that are shorter than a sector.
    pub fn permit_short_gaps(&self, gpu: &Gpu, committed: &Committed, count: usize) {
        let runs = committed.segments(count, 0).unwrap();
        let mut runs: Vec<_> =
            runs.map(|run| (run.displacement, run.displacement + run.len as i64)).collect();
        runs.sort_unstable();
        for gap in runs.windows(2).map(|pair| pair[0].1..pair[1].0) {
            if (1..32).contains(&(gap.end - gap.start)) {
                self.permit(gpu, gap, READ);
            }
        }
    }

    fn end(&self) -> usize {
        (self.origin + self.reach.end) as usize
    }

    pub fn source(&self) -> Source {
        Source::from_raw_parts(self.buffer.as_ptr(), self.end()).with_origin(self.origin)
    }

    pub fn target(&self) -> Target {
        Target::from_raw_parts(self.buffer.as_ptr(), self.end()).with_origin(self.origin)
    }

    pub fn host_source(&self) -> stridepack::Source<'_> {
        stridepack::Source::new(&self.host[..self.end()]).with_origin(self.origin)
    }

    pub fn host_target(&mut self) -> stridepack::Target<'_> {
        let end = self.end();
        stridepack::Target::new(&mut self.host[..end]).with_origin(self.origin)
    }

    /// Whether the two agree once the default stream has finished.
    pub fn agrees(&self) -> stridepack::Result<bool> {
        let mut found = vec![0; self.host.len()];
        STREAM.synchronize()?;
        // SAFETY: as in `upload`.
        unsafe { STREAM.copy_bytes(self.buffer.as_ptr(), found.as_mut_ptr(), found.len()) }?;
        STREAM.synchronize().map(|()| found == self.host)
    }
}
