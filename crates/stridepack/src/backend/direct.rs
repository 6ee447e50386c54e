//! A kernel that copies straight from one type's layout to another's.

use super::Program;
use super::context::Ends;
use super::kernels::Kernel;
use super::nest::{Side, paired};
use super::tuning::Scale;

pub(crate) struct Direct {
    kernel: Kernel,
    starts: [i64; 2],
}

impl Direct {
    /// `None` where the layouts cannot be lined up. The two sides have the same size, which is not zero.
    pub fn new(from: &Program, from_count: usize, to: &Program, to_count: usize) -> Option<Self> {
        let [ours, theirs] = [(from, from_count), (to, to_count)].map(|(program, count)| {
            Some(Side {
                plan: &program.plan,
                count: count as u64,
                stride: program.extent,
                node: program.plan.root?.node,
            })
        });
        let scale = Scale::of(
            (from_count * from.size) as u64,
            from.footprint(from_count).max(to.footprint(to_count)),
            &from.tuning,
        );
        Some(Self {
            kernel: Kernel::new(&paired(ours?, theirs?)?, false, &from.tuning, scale),
            starts: [from.start, to.start],
        })
    }

    /// # Safety
    /// The ends are the origins of valid items, and no byte written is named twice or also read.
    pub unsafe fn run(&self, origins: Ends) {
        // SAFETY: the kernel touches exactly the items' bytes.
        unsafe { self.kernel.run(origins.offset(self.starts[0], self.starts[1])) }
    }
}
