//! Lets a recursion over a deeply nested type run in a thread whose stack is small.
//!
//! OpenMP workers, user-level threads and MPI progress threads may have as little as 64 KiB, and a type may be nested
//! 256 deep. So a deep recursion moves to a spare stack, which each thread maps on first use and then keeps. Depth
//! alone decides, because the space left on a user-level thread's stack cannot be queried.
//!
//! This crate is internal to stridepack, and promises nothing to other users.

/// A recursion of up to this many levels stays on the caller's stack.
pub const SHALLOW: usize = 12;

/// Runs `work` on a stack that has room for any legal type, unless `levels` is at most [`SHALLOW`].
///
/// If a recursion's depth is known, wrap all of it and pass that depth. Otherwise call this at each level, with the
/// current depth. After the first, a switch of stacks takes a few nanoseconds and allocates nothing.
#[inline(always)]
pub fn with_room_for<R>(levels: usize, work: impl FnOnce() -> R) -> R {
    if levels <= SHALLOW { work() } else { spare::run(work) }
}

#[cfg(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")))]
mod spare {
    use std::cell::Cell;

    use corosensei::stack::DefaultStack;

    /// Enough for the deepest type in an unoptimised build. Only the pages that are used take memory.
    const BYTES: usize = 8 << 20;

    thread_local! {
        static STACK: Cell<Option<DefaultStack>> = const { Cell::new(None) };
        static IS_IN_USE: Cell<bool> = const { Cell::new(false) };
    }

    /// Holds the spare stack while it is in use, and returns it to the thread when dropped, even on a panic.
    struct Lease(Option<DefaultStack>);

    impl Drop for Lease {
        fn drop(&mut self) {
            IS_IN_USE.set(false);
            // `try_with` fails if the thread is exiting. The stack is then unmapped with the lease.
            let _ = STACK.try_with(|stack| stack.set(self.0.take()));
        }
    }

    #[cold]
    #[inline(never)]
    pub fn run<R>(work: impl FnOnce() -> R) -> R {
        if IS_IN_USE.replace(true) {
            return work();
        }
        let kept = STACK.try_with(Cell::take).ok().flatten();
        match &mut Lease(kept.or_else(|| DefaultStack::new(BYTES).ok())).0 {
            Some(stack) => corosensei::on_stack(stack, work),
            // The spare stack could not be mapped, so fall back to the caller's.
            None => work(),
        }
    }
}

/// Other targets have no way to switch stacks.
#[cfg(not(all(unix, any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod spare {
    pub fn run<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
}

#[cfg(all(test, unix, any(target_arch = "x86_64", target_arch = "aarch64")))]
mod tests {
    use std::hint::black_box;

    use super::with_room_for;

    /// Takes a kibibyte of stack for each level from `level` to 1000.
    fn descend(level: usize) -> usize {
        let frame = black_box([1_u8; 1024]);
        let below = if level < 1000 { with_room_for(level, || descend(level + 1)) } else { 0 };
        below + usize::from(black_box(&frame)[level])
    }

    #[test]
    fn a_deep_recursion_fits_a_small_thread_even_after_a_panic_on_the_spare_stack() {
        let thread = std::thread::Builder::new().stack_size(64 << 10).spawn(|| {
            let failing = || with_room_for(100, || std::panic::resume_unwind(Box::new(())));
            assert!(std::panic::catch_unwind::<_, ()>(failing).is_err());
            descend(1)
        });
        assert_eq!(thread.unwrap().join().unwrap(), 1000);
    }
}
