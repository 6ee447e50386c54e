//! A strided loop of runs.

use crate::element::Action;
use crate::nest::Pointers;

/// # Safety
/// The function was made for the action. Both ends are valid for each of the runs, and are apart.
pub(super) type RunsCode = unsafe fn(Pointers, &Runs, &Action);

/// `count` runs of `len` packed bytes, a stride apart on each side.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Runs {
    pub len: usize,
    pub count: usize,
    pub strides: [i64; 2],
}

impl Runs {
    /// Visits each element, of `size` bytes on both sides.
    ///
    /// # Safety
    /// The runs lie in the allocations of `pointers`.
    #[inline(always)]
    pub(super) unsafe fn for_each(&self, mut pointers: Pointers, size: usize, visit: impl Fn(Pointers)) {
        let &Self { len, count, strides: [from, to] } = self;
        if len <= size {
            return (0..count as i64).for_each(|i| visit(pointers.offset(i * from, i * to)));
        }
        for _ in 0..count {
            for at in (0..len / size).map(|i| i * size) {
                // SAFETY: the element is in the run.
                visit(unsafe { Pointers { from: pointers.from.add(at), to: pointers.to.add(at) } });
            }
            pointers = pointers.offset(from, to);
        }
    }
}
