//! Checked mode: each access is tested against the bounds that the program has declared.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::Arc;

use engine::internal::ForkSafeMutex;
use engine::{Committed, Options};

use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, SPK_ERR_BUFFER, guard};

/// Maps each declared buffer's start to its end. `i128` keeps sums of addresses and displacements from overflowing.
type Buffers = BTreeMap<i128, i128>;

/// Copied on write, so that a check, which may be long, holds the lock only to take a snapshot.
static DECLARED: ForkSafeMutex<Option<Arc<Buffers>>> = ForkSafeMutex::new(None);

/// Writes to standard error without Rust's lock on it, which a child of `fork` could find held.
pub(crate) fn print_error(text: &str) {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        // SAFETY: the pointer and the length are those of a live slice.
        match unsafe { libc::write(libc::STDERR_FILENO, rest.as_ptr().cast(), rest.len()) } {
            written @ 1.. => rest = &rest[written as usize..],
            -1 if std::io::Error::last_os_error().kind() == std::io::ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}

/// Fails if the items at `origin` lie partly inside a declared buffer and partly outside it.
#[cold]
pub(crate) fn check(committed: &Committed, count: usize, origin: usize) -> Outcome {
    let (declared, origin) = (DECLARED.lock().clone().unwrap_or_default(), origin as i128);
    let last_before = |end: i128| declared.range(..end).next_back().map(|(&start, &end)| start..end);
    let overlapping = |bytes: &Range<i128>| last_before(bytes.end).filter(|buffer| buffer.end > bytes.start);
    let accesses = committed.segments(count, 0)?.map(|run| {
        let start = origin + i128::from(run.displacement);
        start..start + run.len as i128
    });
    // With a null origin the displacements are absolute addresses, and each may lie in any buffer. Otherwise all must
    // lie in one buffer: the first that an access overlaps or, failing that, the one that holds the origin.
    let Some(own_buffer) =
        accesses.clone().chain(std::iter::once(origin..origin + 1)).find_map(|bytes| overlapping(&bytes))
    else {
        return Ok(());
    };
    let is_inside = |bytes: &Range<i128>| {
        let buffer = if origin == 0 { overlapping(bytes) } else { Some(own_buffer.clone()) };
        buffer.is_some_and(|buffer| buffer.start <= bytes.start && bytes.end <= buffer.end)
    };
    let Some(stray) = accesses.into_iter().find(|bytes| !is_inside(bytes)) else { return Ok(()) };
    let message = format!(
        "{count} item(s) touch bytes {}..{} from the origin but the declared buffer covers {}..{}; check the type and the count",
        stray.start - origin,
        stray.end - origin,
        own_buffer.start - origin,
        own_buffer.end - origin
    );
    // The error is returned whether or not it can be printed.
    print_error(&format!("stridepack: {message}\n{}\n", committed.datatype().dump()));
    Err(Failure::new(SPK_ERR_BUFFER, &message))
}

/// Declares a buffer's bounds. Under `STRIDEPACK_CHECK=1`, a call whose items lie partly inside the buffer and partly
/// outside prints the type and fails with `SPK_ERR_BUFFER`; without the variable this does nothing. Any earlier
/// declaration that overlaps this one is forgotten.
#[unsafe(no_mangle)]
pub extern "C" fn spk_declare_buffer(start: *const c_void, len: usize) -> c_int {
    guard(|| {
        if start.is_null() || start.addr().checked_add(len).is_none() {
            return Err(Failure::new(SPK_ERR_ARGUMENT, "the buffer is null or runs past the end of memory"));
        }
        if Options::from_env()?.checked {
            let (start, mut guard) = (start.addr() as i128, DECLARED.lock());
            let declared = Arc::make_mut(guard.get_or_insert_default());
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
    if let Some(declared) = &mut *DECLARED.lock() {
        Arc::make_mut(declared).remove(&(start.addr() as i128));
    }
}
