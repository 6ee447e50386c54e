//! Lets the library run in a thread with a small stack.
//!
//! Types nest up to `MAX_DEPTH` levels, and most walks over them recurse. Each such walk, and each call that parses or
//! decompresses a file, starts in one of these functions.

use stridepack_stack::with_room_for;

/// Runs `work` on the thread's spare stack.
pub fn with_large_stack<R>(work: impl FnOnce() -> R) -> R {
    with_room_for(usize::MAX, work)
}

/// For a recursion with small frames, which moves to the spare stack only if the type is deep.
pub fn with_stack_for_depth<R>(depth: u32, work: impl FnOnce() -> R) -> R {
    with_room_for(depth as usize, work)
}
