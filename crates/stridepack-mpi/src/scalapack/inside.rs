//! Whether a thread is in one of the routines.

use std::cell::Cell;

use crate::settings::SETTINGS;
use crate::{shared, state};

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Marks the thread until it is dropped.
pub struct Inside(());

impl Inside {
    /// `None` if calls are neither served nor counted, or the thread is inside already: a routine's Fortran name calls its
    /// C name, and each call must be decided only once.
    #[inline]
    pub fn enter() -> Option<Self> {
        let is_watching = state::converting().is_some() && (SETTINGS.all_ranks || SETTINGS.counts_calls);
        (is_watching && !IS_INSIDE.replace(true)).then(|| Self(()))
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        IS_INSIDE.set(false);
    }
}

/// Whether a communicator that is being made is a routine's own, as all its members know. It ends with the call, and so
/// would not repay being set up for sharing.
#[inline]
pub fn are_all_ranks_inside() -> bool {
    IS_INSIDE.get() && shared::consensus().is_some_and(|consensus| consensus.has_one_scalapack)
}
