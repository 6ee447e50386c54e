//! What every level of a move is given: where it reads and writes, and what its kernels are made for.

use std::sync::Arc;

use super::kernels::Kernel;
use super::nest::{Director, Nest, Route};
use super::tuning::{Scale, Tuning};
use crate::plan::Plan;

/// The two sides of a move. Each points to where offset 0 of some node lies, which need not be in bounds.
#[derive(Clone, Copy)]
pub(crate) struct Ends {
    pub from: *const u8,
    pub to: *mut u8,
}

// SAFETY: these are only addresses. Whoever moves data through them vouches for who else may.
unsafe impl Send for Ends {}
// SAFETY: as above.
unsafe impl Sync for Ends {}

impl Ends {
    #[inline(always)]
    pub fn offset(self, from: i64, to: i64) -> Self {
        Self { from: self.from.wrapping_offset(from as isize), to: self.to.wrapping_offset(to as isize) }
    }
}

/// What a kernel is made for. It goes by reference: a copy would reload fresh narrow stores as one wide value, and
/// so wait for every store of the last call to drain.
pub(crate) struct Context<'a> {
    pub plan: &'a Plan,
    pub tuning: &'a Tuning,
    pub route: Route,
    pub scale: Scale,
}

impl<'a> Context<'a> {
    pub(super) fn director(&self) -> Director<'a> {
        Director::new(self.plan, self.route)
    }

    pub(super) fn kernel(&self, nest: &Arc<Nest>) -> Kernel {
        Kernel::new(nest, false, self.tuning, self.scale)
    }

    pub(super) fn open_kernel(&self, nest: &Arc<Nest>) -> Kernel {
        Kernel::new(nest, true, self.tuning, self.scale)
    }

    #[inline(always)]
    pub(super) fn advance(&self, ends: Ends, memory: i64, packed: u64) -> Ends {
        self.route.advance(ends, memory, packed)
    }
}
