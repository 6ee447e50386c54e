//! Shares the time of a call among the buffers that it names.
//!
//! An exported function starts a [`Meter`]. Whatever decides on a buffer puts it on the thread's [`Bill`]. A
//! request keeps a copy of the bill, so that the wait for it is charged to the same buffers.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

use super::outcome::{Reason, Role};
use super::rows::{Outcome, Row, Tally};
use crate::settings::SETTINGS;

#[derive(Clone)]
struct Charge {
    row: Arc<Row>,
    outcome: Outcome,
    bytes: usize,
}

#[derive(Clone, Default)]
pub struct Bill(Vec<Charge>);

thread_local! {
    /// Of the innermost call. It is never dropped, since a program may call MPI while its thread ends.
    static OPEN: std::mem::ManuallyDrop<RefCell<Option<Bill>>> = const { std::mem::ManuallyDrop::new(RefCell::new(None)) };
}

pub struct Meter {
    start: Instant,
    outer: Option<Bill>,
}

impl Meter {
    #[inline(always)]
    pub fn start() -> Option<Self> {
        #[cold]
        fn start() -> Meter {
            Meter { start: Instant::now(), outer: OPEN.with(|open| open.replace(Some(Bill::default()))) }
        }
        SETTINGS.counts_calls.then(start)
    }
}

impl Drop for Meter {
    #[cold]
    fn drop(&mut self) {
        let (time, Bill(charges)) =
            (self.start.elapsed(), OPEN.with(|open| open.replace(self.outer.take())).unwrap_or_default());
        let weight = |charge: &Charge| charge.bytes.max(1) as f64;
        let total: f64 = charges.iter().map(weight).sum();
        for charge in &charges {
            charge.row.add(
                charge.outcome,
                Tally { time: time.mul_f64(weight(charge) / total), ..Tally::default() },
            );
        }
    }
}

impl Bill {
    /// Charges the call under way to a buffer that it converts.
    #[cold]
    pub fn converted(row: &Arc<Row>, role: Role, bytes: usize) {
        Self::add([Charge { row: row.clone(), outcome: (None, role), bytes }]);
    }

    /// Counts a buffer that is left to the host, and charges the call under way to it.
    #[cold]
    pub fn passed(row: &Arc<Row>, role: Role, reason: Reason, bytes: usize) {
        let outcome = (Some(reason), role);
        row.add(outcome, Tally { calls: 1, bytes: bytes as u64, ..Tally::default() });
        Self::add([Charge { row: row.clone(), outcome, bytes }]);
    }

    /// A copy of what the call under way is charged to, if anything.
    #[inline]
    pub fn so_far() -> Option<Self> {
        let copy = || OPEN.with(|open| open.borrow().clone()).filter(|bill| !bill.0.is_empty());
        SETTINGS.counts_calls.then(copy)?
    }

    /// Charges the call under way to the same buffers.
    #[cold]
    pub fn charge_again(&self) {
        Self::add(self.0.iter().cloned());
    }

    fn add(charges: impl IntoIterator<Item = Charge>) {
        OPEN.with(|open| open.borrow_mut().as_mut().map(|bill| bill.0.extend(charges)));
    }
}
