//! A fault in generated code gives a backtrace that reaches the caller.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::backtrace::Backtrace;
use std::sync::Mutex;

use stridepack::{Backend, Committed, Datatype, Options, Source};

const MEMORY: usize = 1 << 24;

/// The memory that the handler opens, and the backtrace that it took.
static FAULT: Mutex<(usize, Option<Backtrace>)> = Mutex::new((0, None));

extern "C" fn on_fault(_: libc::c_int) {
    // The fault is in generated code, which holds no lock, so it is safe to allocate here.
    let mut fault = FAULT.lock().unwrap();
    fault.1 = Some(Backtrace::force_capture());
    // SAFETY: this is the test's own mapping.
    unsafe { libc::mprotect(fault.0 as *mut _, MEMORY, libc::PROT_READ) };
}

#[inline(never)]
fn the_users_function(committed: &Committed, memory: *const u8) -> usize {
    // SAFETY: the mapping holds the type, and the handler opens it at the first touch.
    committed.pack_to_vec(1, unsafe { Source::from_raw_parts(memory, MEMORY) }).unwrap().len()
}

#[test]
fn a_backtrace_passes_through_generated_code_however_it_uses_the_stack() {
    let squares = |scale: usize| format!("{:?}", (0..20).map(|i| i * i * scale).collect::<Vec<_>>());
    let listed = format!("indexed_block(1, {:?}, int32)", (0..200).map(|i| i * i).collect::<Vec<_>>());
    let deep = (1..5).fold("vector(70, 1, 3, byte)".to_owned(), |inner, level| {
        format!("hvector(2, 1, {}, {inner})", 300 * 3_usize.pow(level))
    });
    let beyond_the_red_zone = format!("hindexed_block(1, {}, {deep})", squares(40_000));
    let mut options = Options::default();
    options.backend = Backend::Jit;
    for notation in ["vector(100, 1, 3, float64)", &listed, &beyond_the_red_zone] {
        let committed = Datatype::parse(notation).unwrap().commit_with(options);
        // SAFETY: a new mapping that nothing may touch, and a handler of the right type.
        let memory = unsafe {
            libc::signal(libc::SIGSEGV, on_fault as *const () as libc::sighandler_t);
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            libc::mmap(std::ptr::null_mut(), MEMORY, libc::PROT_NONE, flags, -1, 0)
        };
        FAULT.lock().unwrap().0 = memory as usize;
        assert_eq!(the_users_function(&committed, memory.cast()), committed.packed_size(1).unwrap());
        assert!(committed.explain(1).unwrap().starts_with("generated code"), "{notation}");
        let backtrace = FAULT.lock().unwrap().1.take().unwrap().to_string();
        assert!(backtrace.contains("the_users_function"), "{notation}:\n{backtrace}");
    }
}
