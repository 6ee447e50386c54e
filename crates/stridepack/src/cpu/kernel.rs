//! What every kernel is: a typed value that moves some data, and says how.

use std::fmt::{self, Display};
use std::sync::Arc;

use super::kernels::{Vector, for_isa};
use crate::config::Isa;
use crate::nest::Pointers;

/// Which trips of a kernel's outermost loop to make. There is at least one.
///
/// A side with a stride points to the first of them. A side with a table points to the loop's own offset 0, and
/// starts at entry `first`. A nest that is not a loop makes one trip, or for a run, several consecutive ones.
#[derive(Clone, Copy)]
pub(crate) struct Trips {
    pub first: usize,
    pub count: usize,
}

impl Trips {
    /// Trips of a loop that has strides on both sides, or from the start of a table.
    #[inline(always)]
    pub fn count(count: usize) -> Self {
        Self { first: 0, count }
    }
}

/// It displays as one line that says how it works, and why that suits its nest.
pub(super) trait Kernel: Display + Send + Sync + 'static {
    /// Explains the executors that it runs.
    fn explain_parts(&self, _: &mut Explanation) {}

    /// Whether [`rivals`](Self::rivals) is worth calling.
    fn has_rivals(&self) -> bool {
        false
    }

    /// Other kernels that move the same bytes, for a trial to time against this one.
    fn rivals(&self) -> Vec<Runnable> {
        Vec::new()
    }

    /// Splits the work into kernels for separate threads. Empty unless that beats giving each thread a range of the
    /// stream.
    fn shares(&self, _count: usize) -> Vec<Runnable> {
        Vec::new()
    }
}

/// A kernel that is written in Rust, once, and compiled for each instruction set. It touches no byte outside its
/// runs, except that assembly may load a gap.
pub(super) trait Precompiled: Kernel {
    /// False where wider registers would change nothing, to keep the library small.
    const USES_VECTORS: bool = true;

    /// # Safety
    /// The CPU has `V`, every run of the trips is valid through `pointers`, and no byte is both read and written.
    unsafe fn run<V: Vector>(&self, pointers: Pointers, trips: Trips);
}

/// The machine code of a kernel. Its last argument is the address of the kernel's [`Bound`].
pub(super) type Entry =
    unsafe extern "C-unwind" fn(from: *const u8, to: *mut u8, count: usize, first: usize, bound: *const ());

/// A kernel with its entry in front, so that one thin pointer is enough to call it.
#[repr(C)]
pub(super) struct Bound<K: ?Sized> {
    entry: Entry,
    pub kernel: K,
}

/// A kernel of any type, ready to run.
#[derive(Clone)]
pub(super) struct Runnable(Arc<Bound<dyn Kernel>>);

impl Runnable {
    /// `isa` is one that the CPU has.
    pub fn new<K: Precompiled>(kernel: K, isa: Isa) -> Self {
        // SAFETY: `entry_of` compiles the function for exactly this type of kernel.
        unsafe { Self::with_entry(kernel, entry_of::<K>(isa)) }
    }

    /// # Safety
    /// `entry` expects a `Bound<K>`, and can be called for as long as `kernel` lives.
    pub unsafe fn with_entry<K: Kernel>(kernel: K, entry: Entry) -> Self {
        Self(Arc::new(Bound { entry, kernel }))
    }

    pub fn kernel(&self) -> &dyn Kernel {
        &self.0.kernel
    }

    /// The address of the [`Bound`], for [`call`].
    #[inline(always)]
    pub fn address(&self) -> *mut () {
        Arc::as_ptr(&self.0).cast_mut().cast()
    }

    /// # Safety
    /// As for [`Precompiled::run`].
    #[inline(always)]
    pub unsafe fn run(&self, pointers: Pointers, trips: Trips) {
        // SAFETY: `self` keeps the kernel alive, and the caller guarantees that the trips' runs are valid and apart.
        unsafe { call(self.address(), pointers, trips) }
    }
}

/// # Safety
/// `bound` is the address of a live [`Runnable`], and the rest is as for [`Precompiled::run`].
#[inline(always)]
pub(super) unsafe fn call(bound: *const (), pointers: Pointers, trips: Trips) {
    // SAFETY: every `Bound` is `repr(C)` and starts with the entry that was made for it.
    unsafe { bound.cast::<Entry>().read()(pointers.from, pointers.to, trips.count, trips.first, bound) }
}

fn entry_of<K: Precompiled>(isa: Isa) -> Entry {
    for_isa!(isa if K::USES_VECTORS,
        "C-unwind" fn<V, K: Precompiled>(from: *const u8, to: *mut u8, count: usize, first: usize, bound: *const ()) {
            (*bound.cast::<Bound<K>>()).kernel.run::<V>(Pointers { from, to }, Trips { first, count })
        }
    )
}

/// A tree of kernels as text, with each one's parts indented under it.
#[derive(Default)]
pub(super) struct Explanation {
    lines: Vec<String>,
    depth: usize,
}

impl Explanation {
    /// Shared parts can make the whole tree astronomically large, so the text stops after this many lines.
    const MOST_LINES: usize = 12;

    pub fn is_full(&self) -> bool {
        self.lines.len() > Self::MOST_LINES
    }

    pub fn line(&mut self, text: impl Display) {
        self.lines.push(format!("{:1$}{text}", "", 2 * self.depth));
    }

    pub fn parts_of(&mut self, kernel: &dyn Kernel) {
        self.depth += 1;
        kernel.explain_parts(self);
        self.depth -= 1;
    }
}

impl Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.lines[..self.lines.len().min(Self::MOST_LINES)].join("\n"))?;
        f.write_str(if self.is_full() { "\n..." } else { "" })
    }
}
