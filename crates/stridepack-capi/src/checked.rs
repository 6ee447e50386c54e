//! Checked mode: each access is tested against the bounds that the program has declared.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::io::Write;
use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use engine::{Committed, Options};

use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, SPK_ERR_BUFFER, guard};

/// Each declared buffer's end, by its start. Wider than an address, so that no sum overflows.
static DECLARED: RwLock<BTreeMap<i128, i128>> = RwLock::new(BTreeMap::new());

#[cold]
pub(crate) fn check(committed: &Committed, count: usize, origin: usize) -> Outcome {
    let (declared, origin) = (DECLARED.read().unwrap_or_else(PoisonError::into_inner), origin as i128);
    let last_before = |end: i128| declared.range(..end).next_back().map(|(&start, &end)| start..end);
    let meeting = |bytes: &Range<i128>| last_before(bytes.end).filter(|buffer| buffer.end > bytes.start);
    let accesses = committed.segments(count, 0)?.map(|run| {
        let start = origin + i128::from(run.displacement);
        start..start + run.len as i128
    });
    // Absolute addresses may lie in any buffer. Other items belong to the first that they, or their origin, meet.
    let Some(home) =
        accesses.clone().chain(std::iter::once(origin..origin + 1)).find_map(|bytes| meeting(&bytes))
    else {
        return Ok(());
    };
    let is_inside = |bytes: &Range<i128>| {
        let buffer = if origin == 0 { meeting(bytes) } else { Some(home.clone()) };
        buffer.is_some_and(|buffer| buffer.start <= bytes.start && bytes.end <= buffer.end)
    };
    let Some(stray) = accesses.into_iter().find(|bytes| !is_inside(bytes)) else { return Ok(()) };
    let message = format!(
        "{count} item(s) touch bytes {}..{} from the origin but the declared buffer covers {}..{}; check the type and the count",
        stray.start - origin,
        stray.end - origin,
        home.start - origin,
        home.end - origin
    );
    // The error is returned whether or not it can be printed.
    let _ = writeln!(std::io::stderr(), "stridepack: {message}\n{}", committed.datatype().dump());
    Err(Failure::new(SPK_ERR_BUFFER, &message))
}

/// Declares a buffer's bounds. Under `STRIDEPACK_CHECK=1`, a call whose items lie partly in it and partly outside
/// prints the type and fails with `SPK_ERR_BUFFER`; otherwise this does nothing. Buffers that it meets are forgotten.
#[unsafe(no_mangle)]
pub extern "C" fn spk_declare_buffer(start: *const c_void, len: usize) -> c_int {
    guard(|| {
        if start.is_null() || start.addr().checked_add(len).is_none() {
            return Err(Failure::new(SPK_ERR_ARGUMENT, "the buffer is null or runs past the end of memory"));
        }
        if Options::from_env()?.checked {
            let (start, mut declared) =
                (start.addr() as i128, DECLARED.write().unwrap_or_else(PoisonError::into_inner));
            let end = start + len as i128;
            while let Some((&stale, _)) =
                declared.range(..end).next_back().filter(|(_, stale_end)| **stale_end > start)
            {
                declared.remove(&stale);
            }
            declared.insert(start, end);
        }
        Ok(())
    })
}

/// Forgets the buffer declared at `start`, as when it is freed.
#[unsafe(no_mangle)]
pub extern "C" fn spk_forget_buffer(start: *const c_void) {
    DECLARED.write().unwrap_or_else(PoisonError::into_inner).remove(&(start.addr() as i128));
}
