//! What outlives a type: the heat of its layout and its code, so that one rebuilt each time step finds both.
//!
//! Nothing here waits for a lock, so a child of `fork` cannot hang on one that another thread held.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::exec_memory::Code;
use super::routine::Routine;
use super::x86_64;
use crate::backend::nest::hash;

const MOST_ROUTINES: usize = 512;

/// The upper half of a slot names the layout, and the lower holds its heat.
static HEAT: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; 1024];

/// The most recently used is last. A kernel holds its own reference, so eviction never frees code in use.
static ROUTINES: Mutex<Vec<Cached>> = Mutex::new(Vec::new());

struct Cached {
    hash: u64,
    routine: Routine,
    code: Arc<Code>,
}

/// Adds to the nanoseconds spent on all nests with this outline, and gives the total.
pub(super) fn add_heat(outline: u64, nanoseconds: u64) -> u64 {
    const LOWER: u64 = u32::MAX as u64;
    let slot = &HEAT[outline as usize % HEAT.len()];
    let (name, old) = (outline & !LOWER, slot.load(Relaxed));
    let heat = nanoseconds.saturating_add(if old & !LOWER == name { old & LOWER } else { 0 }).min(LOWER);
    slot.store(name | heat, Relaxed);
    heat
}

pub(super) fn code_for(routine: &Routine) -> Option<Arc<Code>> {
    let hash = hash(routine);
    if let Ok(mut routines) = ROUTINES.try_lock()
        && let Some(at) =
            routines.iter().rposition(|cached| cached.hash == hash && cached.routine == *routine)
    {
        routines[at..].rotate_left(1);
        return routines.last().map(|cached| cached.code.clone());
    }
    if !Code::is_available() || !x86_64::has_encoder() {
        return None;
    }
    let assembly = x86_64::assemble(routine);
    debug_assert!(assembly.is_ok(), "{:?} in {routine:?}", assembly.as_ref().err());
    let code = Arc::new(Code::new(&assembly.ok()?)?);
    if let Ok(mut routines) = ROUTINES.try_lock() {
        if routines.len() == MOST_ROUTINES {
            routines.remove(0);
        }
        routines.push(Cached { hash, routine: routine.clone(), code: code.clone() });
    }
    Some(code)
}
