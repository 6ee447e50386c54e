//! Stands in for `jit` on the targets for which no code is generated.

use super::kernel::Runnable;
use super::task::Task;

pub(super) fn is_suitable(_: &Task) -> bool {
    false
}

pub(super) fn generate(_: &Task) -> Option<Runnable> {
    None
}
