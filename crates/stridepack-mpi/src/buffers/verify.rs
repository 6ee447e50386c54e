//! `STRIDEPACK_VERIFY`: has the host pack the same data, and reports where the two differ.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use stridepack_host::Buffer;

use crate::profile::notation;
use crate::settings::print_error;
use crate::types::{TypeLayout, pack_by_host};

/// This many differences are printed. Later ones are only counted.
const MAX_PRINTED: u64 = 20;

static COMPARED: AtomicU64 = AtomicU64::new(0);
static DIFFERENT: AtomicU64 = AtomicU64::new(0);
static SKIPPED: AtomicU64 = AtomicU64::new(0);

/// `ours` is what we packed from the items, whose datatype must still be alive.
#[cold]
pub fn compare(layout: &TypeLayout, items: Buffer, ours: &[u8]) {
    let len = ours.len();
    let mut theirs = Vec::new();
    let is_allocated = theirs.try_reserve_exact(len).is_ok();
    theirs.resize(if is_allocated { len } else { 0 }, 0u8);
    if !is_allocated || pack_by_host(layout, items, &mut theirs).is_none() {
        SKIPPED.fetch_add(1, Relaxed);
        return;
    }
    COMPARED.fetch_add(1, Relaxed);
    if ours != theirs
        && DIFFERENT.fetch_add(1, Relaxed) < MAX_PRINTED
        && let Some(at) = ours.iter().zip(&theirs).position(|(a, b)| a != b)
    {
        print_error(&format!(
            "stridepack[{}]: verify: byte {at} of {len} differs for {} x {}: the type map gives {:#04x} and {} \
             packs {:#04x}. The type map's bytes are used.\n",
            layout.host.rank,
            items.count(),
            notation(layout.committed().datatype()),
            ours[at],
            layout.host.name,
            theirs[at]
        ));
    }
}

pub fn summary() -> String {
    let [compared, different, skipped] = [&COMPARED, &DIFFERENT, &SKIPPED].map(|count| count.load(Relaxed));
    format!(
        "verify: {compared} packs compared, {different} differed, {skipped} not compared (the data was too large)"
    )
}
