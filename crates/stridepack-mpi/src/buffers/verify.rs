//! `STRIDEPACK_VERIFY`: has the host pack the same data, and reports where the two differ.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::arguments::{Address, Buffer, address_of};
use crate::profile::notation;
use crate::settings::say;
use crate::types::{Layout, pack_by_host};

/// Later differences are only counted.
const MOST_PRINTED: u64 = 20;

static COMPARED: AtomicU64 = AtomicU64::new(0);
static DIFFERENT: AtomicU64 = AtomicU64::new(0);
static SKIPPED: AtomicU64 = AtomicU64::new(0);

/// # Safety
/// The items can be read, their datatype is alive, and `packed` holds our `len` bytes of them.
#[cold]
pub unsafe fn compare(layout: &Layout, items: Buffer, packed: Address, len: usize) {
    let mut theirs = Vec::new();
    let has_room = theirs.try_reserve_exact(len).is_ok();
    theirs.resize(if has_room { len } else { 0 }, 0u8);
    // SAFETY: the caller's duty, and the room is ours.
    if !has_room || unsafe { pack_by_host(layout, items, address_of(&mut theirs[..]), len) }.is_none() {
        SKIPPED.fetch_add(1, Relaxed);
        return;
    }
    COMPARED.fetch_add(1, Relaxed);
    // SAFETY: the caller's duty.
    let ours = unsafe { std::slice::from_raw_parts(packed.0, len) };
    if ours != theirs
        && DIFFERENT.fetch_add(1, Relaxed) < MOST_PRINTED
        && let Some(at) = ours.iter().zip(&theirs).position(|(a, b)| a != b)
    {
        say(&format!(
            "stridepack[{}]: verify: byte {at} of {len} differs for {} x {}: the type map gives {:#04x} and {} \
             packs {:#04x}. The type map's bytes are used.\n",
            layout.host.rank,
            items.count,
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
