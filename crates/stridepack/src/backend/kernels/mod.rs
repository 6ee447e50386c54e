//! Precompiled kernels, and the tree of them that runs a nest.
//!
//! Each is written once over [`vector::Vector`] and compiled for every instruction set. None of them writes
//! a byte outside the runs, nor reads one but in assembly.

mod arch;
mod arithmetic;
mod blocks;
mod braid;
mod choose;
mod compound;
mod explain;
mod ragged;
mod run;
#[cfg(test)]
mod tests;
mod tiling;
mod transform;
mod transpose;
mod vector;

use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

pub(super) use self::braid::Braid;
use self::choose::Strategy;
pub(super) use self::transform::Transform;
use super::context::Ends;
use super::nest::Nest;
use super::tuning::{Scale, Tuning};

/// Makes `trips` trips of the kernel's outermost loop. A side with a stride points to the first of them; a
/// side with a table points to the loop's own offset 0, and starts at entry `first`.
pub(super) type Entry =
    unsafe extern "C-unwind" fn(from: *const u8, to: *mut u8, trips: usize, first: usize, kernel: &Kernel);

/// The arguments of an [`Entry`].
#[derive(Clone, Copy)]
struct Call<'a> {
    ends: Ends,
    trips: usize,
    first: usize,
    kernel: &'a Kernel,
}

/// A precompiled kernel, before it is given an instruction set.
trait Body {
    /// False where wider registers would change nothing, to keep the library small.
    const USES_VECTORS: bool = true;

    /// # Safety
    /// The CPU has `V`, the kernel's nest has the shape that `choose` picks this body for, and every run of the
    /// trips is valid.
    unsafe fn run<V: vector::Vector>(call: Call);
}

/// A nest that is ready to run.
pub(crate) struct Kernel {
    /// The [`Entry`] in use. Generated code replaces the precompiled one here.
    pub(super) entry: AtomicPtr<()>,
    pub(super) precompiled: Entry,
    /// The trips that make the whole nest.
    pub(super) trips: usize,
    pub(super) nest: Arc<Nest>,
    strategy: Strategy,
    children: Vec<Child>,
    transform: Option<Transform>,
    tiles: Option<Box<tiling::Tiles>>,
    #[cfg(all(target_arch = "x86_64", unix))]
    pub(super) tier: super::jit::Tier,
}

/// What a compound kernel runs at an offset: another kernel, or a run of `len` bytes.
struct Child {
    from: i64,
    to: i64,
    len: usize,
    kernel: Option<Arc<Kernel>>,
}

impl Kernel {
    /// An `open` kernel can be run for any trips of its outermost loop; another, only as a whole.
    #[cold]
    pub(super) fn new(nest: &Arc<Nest>, open: bool, tuning: &Tuning, scale: Scale) -> Self {
        choose::Chooser::new(tuning, scale).kernel(nest, open, true)
    }

    /// # Safety
    /// Every run of the nest is valid through `ends`, and no byte is both read and written.
    #[inline(always)]
    pub unsafe fn run(&self, ends: Ends) {
        // SAFETY: these are the trips that make the whole nest.
        unsafe { self.run_trips(ends, 0, self.trips) }
    }

    /// # Safety
    /// As for [`run`](Self::run), for trips of an open kernel, of which there is at least one. See [`Entry`].
    #[inline(always)]
    pub(super) unsafe fn run_trips(&self, ends: Ends, first: usize, trips: usize) {
        // SAFETY: `entry` only ever holds an `Entry` made for this nest, and generated code lives as long as `self`.
        unsafe {
            let entry = std::mem::transmute::<*mut (), Entry>(self.entry.load(Ordering::Acquire));
            entry(ends.from, ends.to, trips, first, self);
        }
    }
}
