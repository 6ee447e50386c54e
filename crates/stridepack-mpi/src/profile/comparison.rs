//! Measures what converting saves, for the profile.
//!
//! An estimate can be wrong several times over, since the host's speed depends on the machine. So a few operations that
//! would be converted are passed through instead, and the two are compared by their medians. Which ones depends only on
//! their number, so that the ranks at both ends pick the same.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::settings::SETTINGS;
use crate::state::forcing;
use crate::sync::lock;

/// How many of the latest times are kept for each way.
const SAMPLES: usize = 63;

/// The times of like operations, converted and not.
#[derive(Default)]
pub struct Comparison(Mutex<Totals>);

#[derive(Default)]
struct Totals {
    begun: u64,
    /// The bytes of the converted buffers, and those of the main buffers of their operations.
    converted_bytes: f64,
    main_bytes: f64,
    /// Seconds for each byte of the main buffer: passed through, and converted.
    samples: [Vec<f64>; 2],
}

/// One message, collective, file access or pack, with the waits for it. It is recorded when it is dropped.
pub struct Operation {
    comparison: Arc<Comparison>,
    number: u64,
    bytes: usize,
    /// Its time so far, and the bytes that it converts.
    progress: Mutex<(Duration, usize)>,
}

impl Comparison {
    /// The part of the measured saving that is due to `bytes` of the converted ones. `None` unless both ways were timed.
    pub(super) fn seconds_saved(&self, bytes: f64) -> Option<f64> {
        let totals = lock(&self.0);
        let [passed, converted] = totals.samples.clone().map(|mut times| {
            times.sort_by(f64::total_cmp);
            times.get(times.len().saturating_sub(1) / 2).copied()
        });
        Some((passed? - converted?) * totals.main_bytes * bytes / totals.converted_bytes)
    }
}

impl Operation {
    pub(super) fn new(comparison: Arc<Comparison>, bytes: usize) -> Self {
        let mut totals = lock(&comparison.0);
        let number = totals.begun;
        totals.begun += 1;
        drop(totals);
        Self { comparison, number, bytes, progress: Mutex::default() }
    }

    /// Whether to pass this operation through as a baseline: the third, then one in 16, and later one in 128.
    pub(super) fn is_baseline(&self) -> bool {
        let period = if self.number < 128 { 16 } else { 128 };
        let may_measure = SETTINGS.profile.is_some() && SETTINGS.measures_time() && !forcing::is_forced();
        may_measure && (self.number == 2 || self.number % period == 13)
    }

    pub(super) fn note_converted(&self, bytes: usize) -> &Arc<Comparison> {
        let mut totals = lock(&self.comparison.0);
        let (_, converted) = &mut *lock(&self.progress);
        totals.main_bytes += if *converted == 0 { self.bytes as f64 } else { 0.0 };
        totals.converted_bytes += bytes as f64;
        *converted += bytes;
        &self.comparison
    }

    /// Divides a call's time among its operations. Kinds that are never converted get none, or they would hide part of
    /// the others' gain.
    pub(super) fn divide(time: Duration, operations: &[Arc<Self>]) {
        let has_converted = |operation: &&Arc<Self>| lock(&operation.comparison.0).converted_bytes > 0.0;
        let mut gaining: Vec<_> = operations.iter().filter(has_converted).collect();
        if gaining.is_empty() {
            gaining.extend(operations);
        }
        let total: f64 = gaining.iter().map(|operation| operation.bytes as f64).sum();
        for operation in gaining {
            lock(&operation.progress).0 += time.mul_f64(operation.bytes as f64 / total);
        }
    }
}

impl Drop for Operation {
    fn drop(&mut self) {
        let (time, converted) = *lock(&self.progress);
        // The first operation also pays for fresh pages, and waits for ranks that are still starting.
        if self.number > 0 && !time.is_zero() {
            let samples = &mut lock(&self.comparison.0).samples[usize::from(converted > 0)];
            samples.truncate(SAMPLES - 1);
            samples.insert(0, time.as_secs_f64() / self.bytes as f64);
        }
    }
}
