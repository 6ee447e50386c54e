//! `STRIDEPACK_VERIFY`: has the host pack the same data, and reports where the two differ.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::arguments::{Address, address_of};
use crate::report::notation;
use crate::settings::say;
use crate::types::Known;

/// Later differences are only counted.
const MOST_PRINTED: u64 = 20;

static COMPARED: AtomicU64 = AtomicU64::new(0);
static DIFFERENT: AtomicU64 = AtomicU64::new(0);
static SKIPPED: AtomicU64 = AtomicU64::new(0);

#[cold]
pub fn compare(known: &Known, origin: Address, count: usize, packed: Address, len: usize) {
    let Some(theirs) = pack_by_host(known, origin, count, len) else {
        SKIPPED.fetch_add(1, Relaxed);
        return;
    };
    COMPARED.fetch_add(1, Relaxed);
    // SAFETY: the caller has just written these bytes.
    let ours = unsafe { std::slice::from_raw_parts(packed.0, len) };
    if ours != theirs
        && DIFFERENT.fetch_add(1, Relaxed) < MOST_PRINTED
        && let Some(at) = ours.iter().zip(&theirs).position(|(a, b)| a != b)
        && let Some(committed) = &known.committed
    {
        say(&format!(
            "stridepack[{}]: verify: byte {at} of {len} differs for {count} x {}: the type map gives {:#04x} and {} \
             packs {:#04x}. The type map's bytes are used.\n",
            known.host.rank,
            notation(committed.datatype()),
            ours[at],
            known.host.name,
            theirs[at]
        ));
    }
}

fn pack_by_host(known: &Known, origin: Address, count: usize, len: usize) -> Option<Vec<u8>> {
    let mut packed = Vec::new();
    packed.try_reserve_exact(len).ok()?;
    packed.resize(len, 0);
    known.pack_by_host(origin, count, address_of(&mut packed[..]), len).map(|()| packed)
}

pub fn summary() -> String {
    let [compared, different, skipped] = [&COMPARED, &DIFFERENT, &SKIPPED].map(|count| count.load(Relaxed));
    format!(
        "verify: {compared} packs compared, {different} differed, {skipped} not compared (the type was freed, or the data too large)"
    )
}
