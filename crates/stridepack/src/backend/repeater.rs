//! Kernels for a loop whose number of trips is known only at the call.

use once_cell::race::OnceBox;

use super::context::{Context, Ends};
use super::kernels::Kernel;
use super::nest::is_interleaved;
use super::tuning::Scale;
use crate::plan::NodeId;

/// How many different counts of an interleaved loop get a kernel of their own.
const EXACT_COUNTS: usize = 4;

/// One kernel for each scale, made at its first use.
#[derive(Default)]
pub(super) struct PerScale([OnceBox<Kernel>; Scale::COUNT]);

impl PerScale {
    #[inline(always)]
    pub fn get(&self, scale: Scale, make: impl FnOnce() -> Kernel) -> &Kernel {
        self.0[scale as usize].get_or_init(|| Box::new(make()))
    }
}

pub(super) struct Repeater {
    pub stride: i64,
    pub body: NodeId,
    kernels: Kernels,
}

enum Kernels {
    /// The count is an argument of the kernel.
    Open(PerScale),
    /// The best order depends on the count.
    Closed(Box<ByCount>),
}

struct ByCount {
    exact: [OnceBox<(usize, Kernel)>; EXACT_COUNTS],
    /// Any other count is a sum of these.
    powers_of_two: [OnceBox<Kernel>; usize::BITS as usize],
}

impl Repeater {
    pub fn new(context: &Context, stride: i64, body: NodeId) -> Self {
        let kernels = if is_interleaved(context.plan, stride, body) {
            let (exact, powers_of_two) = (Default::default(), std::array::from_fn(|_| OnceBox::new()));
            Kernels::Closed(Box::new(ByCount { exact, powers_of_two }))
        } else {
            Kernels::Open(PerScale::default())
        };
        Self { stride, body, kernels }
    }

    /// The kernel that would make all of `trips`.
    pub fn kernel(&self, context: &Context, trips: usize) -> Kernel {
        match self.kernels {
            Kernels::Open(_) => context.open_kernel(&context.director().open_loop(self.stride, self.body)),
            Kernels::Closed(_) => {
                context.kernel(&context.director().best_loop(trips as u64, self.stride, self.body))
            }
        }
    }

    /// # Safety
    /// `trips` is at least 1, and `ends` is valid for that many.
    #[inline(always)]
    pub unsafe fn run(&self, context: &Context, ends: Ends, trips: usize) {
        // SAFETY: each kernel is made for this loop, and the caller vouches for the trips.
        unsafe {
            match &self.kernels {
                Kernels::Open(kernels) => {
                    kernels.get(context.scale, || self.kernel(context, trips)).run_trips(ends, 0, trips)
                }
                Kernels::Closed(kernels) => self.run_closed(kernels, context, ends, trips),
            }
        }
    }

    unsafe fn run_closed(&self, kernels: &ByCount, context: &Context, mut ends: Ends, mut trips: usize) {
        let mut exact = kernels
            .exact
            .iter()
            .map(|slot| slot.get_or_init(|| Box::new((trips, self.kernel(context, trips)))));
        if let Some((_, kernel)) = exact.find(|(count, _)| *count == trips) {
            // SAFETY: the kernel makes exactly the trips that the caller vouches for.
            return unsafe { kernel.run(ends) };
        }
        while let Some(power) = trips.checked_ilog2() {
            let kernel = kernels.powers_of_two[power as usize]
                .get_or_init(|| Box::new(self.kernel(context, 1 << power)));
            // SAFETY: these are the next of the caller's trips.
            unsafe { kernel.run(ends) };
            ends =
                context.advance(ends, self.stride.wrapping_shl(power), context.plan[self.body].size << power);
            trips -= 1 << power;
        }
    }
}
