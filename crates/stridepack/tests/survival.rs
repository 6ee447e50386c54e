//! What a long job on a crowded machine can do to the engine.
#![cfg(target_os = "linux")]

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stridepack::{AlignedBuffer, Backend, Committed, Datatype, Error, Options, Predefined};

const ROWS: usize = 200;
const WIDEST: usize = 3000;

/// A column of a matrix, for which code is generated at once. Each stride needs its own.
fn column(stride: usize) -> Committed {
    let mut options = Options::default();
    options.backend = Backend::Jit;
    Datatype::vector(ROWS as i64, 1, stride as i64, Predefined::Uint32).unwrap().commit_with(options)
}

fn matrix() -> Vec<u32> {
    (0..(ROWS * WIDEST) as u32).collect()
}

fn is_packed_rightly(column: &Committed, stride: usize, matrix: &[u32]) -> bool {
    let mut packed = [0_u32; ROWS];
    column.pack(1, matrix, &mut packed).is_ok()
        && packed.iter().zip(0..).all(|(&value, row)| value as usize == row * stride)
}

/// Whether `work` returns true in a child of `fork`, within a minute.
fn holds_in_a_child(work: impl FnOnce() -> bool) -> bool {
    // SAFETY: the child leaves without running anything of the parent's.
    unsafe {
        let (child, mut status) = (libc::fork(), 0);
        if child == 0 {
            libc::alarm(60);
            let holds = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or(false);
            libc::_exit(i32::from(!holds));
        }
        libc::waitpid(child, &raw mut status, 0) == child && status == 0
    }
}

/// Runs `work` while other threads make more kernels than the cache holds.
fn amid_eviction(matrix: &[u32], work: impl FnOnce() + Send) {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for first in [2, 1500] {
            let is_done = &is_done;
            scope.spawn(move || {
                let strides = (first..first + 1400)
                    .cycle()
                    .zip(0..)
                    .take_while(|&(_, made)| made < 1400 || !is_done.load(Relaxed));
                strides.for_each(|(stride, _)| assert!(is_packed_rightly(&column(stride), stride, matrix)));
            });
        }
        let outcome = scope.spawn(work).join();
        is_done.store(true, Relaxed);
        outcome.unwrap();
    });
}

#[test]
fn threads_share_types_while_their_code_is_generated_and_evicted() {
    let (matrix, columns): (_, Vec<_>) =
        (matrix(), (2..600).map(|stride| (column(stride), stride)).collect());
    let sweep =
        || (0..20).flat_map(|_| &columns).all(|(column, stride)| is_packed_rightly(column, *stride, &matrix));
    amid_eviction(&matrix, || {
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| assert!(sweep())))));
    });
}

#[test]
fn a_child_of_fork_goes_on_whatever_other_threads_were_doing() {
    let (matrix, inherited) = (matrix(), column(7));
    assert!(is_packed_rightly(&inherited, 7, &matrix));
    amid_eviction(&matrix, || {
        for stride in 2..100 {
            assert!(holds_in_a_child(|| {
                is_packed_rightly(&inherited, 7, &matrix)
                    && is_packed_rightly(&column(stride), stride, &matrix)
            }));
        }
    });
}

#[test]
fn precompiled_kernels_carry_on_where_executable_memory_is_denied() {
    // SAFETY: it only changes what this process may map.
    let deny = || unsafe { libc::prctl(libc::PR_SET_MDWE, libc::c_ulong::from(libc::PR_MDWE_REFUSE_EXEC_GAIN), 0_u64, 0_u64, 0_u64) } == 0;
    if !holds_in_a_child(deny) {
        // Not `eprintln!`, which a test that passes would swallow.
        let _ = writeln!(std::io::stderr(), "skipped: this kernel cannot deny executable memory");
        return;
    }
    let matrix = matrix();
    assert!(holds_in_a_child(
        || deny() && (2950..WIDEST).all(|stride| is_packed_rightly(&column(stride), stride, &matrix))
    ));
}

#[test]
fn memory_that_follows_the_data_is_an_error_when_it_cannot_be_had() {
    let repeated = Datatype::parse("resized(0, 0, float64[1000])").unwrap().commit().unwrap();
    assert!(matches!(repeated.pack_to_vec(1 << 45, &[0_u8; 8000]), Err(Error::OutOfMemory { .. })));
    assert!(matches!(AlignedBuffer::<f64, 64>::zeroed(1 << 55), Err(Error::OutOfMemory { .. })));
}
