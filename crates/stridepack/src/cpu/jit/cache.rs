//! Keeps generated code by its routine, so that a type that is rebuilt at each time step finds its code again.
//!
//! Nothing here waits for a lock, so a child of `fork` cannot hang on one that another thread held.

use std::sync::{Arc, Mutex};

use super::code::Code;
use super::routine::Routine;
use super::x86_64;
use crate::nest::hash;

const MOST_ROUTINES: usize = 512;

/// The most recently used is last. A kernel holds its own reference, so eviction never frees code in use.
static ROUTINES: Mutex<Vec<CachedCode>> = Mutex::new(Vec::new());

struct CachedCode {
    hash: u64,
    routine: Routine,
    code: Arc<Code>,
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
    let code = Arc::new(Code::new(assembly.ok()?)?);
    if let Ok(mut routines) = ROUTINES.try_lock() {
        if routines.len() == MOST_ROUTINES {
            routines.remove(0);
        }
        routines.push(CachedCode { hash, routine: routine.clone(), code: code.clone() });
    }
    Some(code)
}
