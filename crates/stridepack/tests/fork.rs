//! A child of `fork` can use names, attributes and pools that other threads of the parent were using.
#![cfg(target_os = "linux")]

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stridepack::{AttributeKey, Datatype, Pool};

/// Forks repeatedly while two threads loop over `work`. Each child must get through `work` too.
fn assert_children_finish(work: impl Fn() + Sync) {
    let is_done = AtomicBool::new(false);
    // SAFETY: the child runs only `work`, and exits without running the parent's destructors.
    let child_finishes = || unsafe {
        let (child, mut status) = (libc::fork(), 0);
        if child == 0 {
            libc::alarm(20);
            libc::_exit(std::panic::catch_unwind(std::panic::AssertUnwindSafe(&work)).is_err().into());
        }
        libc::waitpid(child, &raw mut status, 0) == child && status == 0
    };
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    work();
                }
            });
        }
        let all_finish = (0..50).all(|_| child_finishes());
        is_done.store(true, Relaxed);
        assert!(all_finish, "a child hung or failed");
    });
}

#[test]
fn a_child_uses_names_and_attributes() {
    let (datatype, key) =
        (Datatype::parse("int32[4]").unwrap(), AttributeKey::new(|&old: &u8| Some(old), |_| ()));
    let name = "n".repeat(10_000);
    assert_children_finish(|| {
        datatype.set_name(&*name);
        datatype.set_attribute(&key, 7);
        assert_eq!(datatype.name(), name);
        assert_eq!(Datatype::dup(&datatype).unwrap().attribute(&key).as_deref(), Some(&7));
    });
}

#[test]
fn a_child_uses_a_pool() {
    // The sizes do not all fit at once, so the pool keeps freeing and allocating under its lock.
    let pool = Pool::<u8, 64>::new(4 << 20);
    assert_children_finish(|| {
        for len in (5..14).map(|step| step << 16) {
            assert_eq!(pool.get(0, len).unwrap().payload().len(), len);
        }
    });
}
