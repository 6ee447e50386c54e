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

/// Whether every member knows that the communicator being made is internal to a ScaLAPACK routine. It is freed when the
/// routine returns, so setting it up for sharing would not pay.
#[inline]
pub fn are_all_ranks_inside() -> bool {
    IS_INSIDE.get() && shared::consensus().is_some_and(|consensus| consensus.has_one_scalapack)
}
