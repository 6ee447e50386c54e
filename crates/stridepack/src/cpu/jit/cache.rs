//! Keeps generated code by its routine, so that a type that is rebuilt at each time step finds its code again.
//!
//! Nothing here waits for a lock, so a child of `fork` cannot hang on one that another thread held.

use std::num::NonZero;
use std::sync::{Arc, Mutex};

use foldhash::fast::FixedState;
use lru::LruCache;

use super::code::Code;
use super::routine::Routine;
use super::x86_64;

const MOST_ROUTINES: NonZero<usize> = NonZero::new(512).unwrap();

/// A kernel holds its own reference, so eviction never frees code in use.
static ROUTINES: Mutex<Option<LruCache<Routine, Arc<Code>, FixedState>>> = Mutex::new(None);

pub(super) fn code_for(routine: &Routine) -> Option<Arc<Code>> {
    if let Some(code) =
        ROUTINES.try_lock().ok().and_then(|mut routines| routines.as_mut()?.get(routine).cloned())
    {
        return Some(code);
    }
    if !Code::is_available() || !x86_64::has_encoder() {
        return None;
    }
    let assembly = x86_64::assemble(routine);
    debug_assert!(assembly.is_ok(), "{:?} in {routine:?}", assembly.as_ref().err());
    let code = Arc::new(Code::new(assembly.ok()?)?);
    if let Ok(mut routines) = ROUTINES.try_lock() {
        let new = || LruCache::with_hasher(MOST_ROUTINES, FixedState::default());
        routines.get_or_insert_with(new).put(routine.clone(), code.clone());
    }
    Some(code)
}
