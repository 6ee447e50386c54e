//! The functions that are exported, besides MPI's, so that being preloaded changes nothing that a program finds.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::loader::{self, Answer};

/// AddressSanitizer refuses to start unless it is the first library, lest another take `malloc`. We do not.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}

/// The C library's function of this name, or that of another tool which wraps it.
fn wrapped(name: &CStr, found: &AtomicUsize) -> usize {
    if found.load(Relaxed) == 0 {
        found.store(loader::after_us(name).expect("the C library has it"), Relaxed);
    }
    found.load(Relaxed)
}

/// Comes back in two registers.
#[repr(C)]
struct Outcome {
    /// The function to jump to, or zero if the answer is `address`.
    jump_to: usize,
    address: usize,
}

/// # Safety
/// `name` is a C string.
unsafe extern "C" fn look_up(scope: *mut c_void, name: *const c_char, caller: usize) -> Outcome {
    static DLSYM: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the caller's duty.
    match loader::answer_lookup(scope, unsafe { CStr::from_ptr(name) }, caller) {
        Answer::Unchanged => Outcome { jump_to: wrapped(c"dlsym", &DLSYM), address: 0 },
        Answer::Address(address) => Outcome { jump_to: 0, address },
    }
}

/// The C library's answer depends on who calls it, so it must be reached by a jump, with the caller's return address.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym(scope: *mut c_void, name: *const c_char) -> *mut c_void {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        "mov rdx, [rsp]",
        "push rdi; push rsi; push rdx",
        "call {look_up}",
        "pop rsi; pop rsi; pop rdi",
        "test rax, rax; jz 2f",
        "jmp rax",
        "2: mov rax, rdx; ret",
        look_up = sym look_up,
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        "mov x2, x30",
        "stp x0, x1, [sp, #-32]!; str x30, [sp, #16]",
        "bl {look_up}",
        "mov x16, x0; mov x2, x1",
        "ldr x30, [sp, #16]; ldp x0, x1, [sp], #32",
        "cbz x16, 2f",
        "br x16",
        "2: mov x0, x2; ret",
        look_up = sym look_up,
    );
}

/// A program asks which library has `MPI_Init`, to find the rest of its MPI there.
#[unsafe(no_mangle)]
unsafe extern "C" fn dladdr(address: *const c_void, info: *mut libc::Dl_info) -> c_int {
    static DLADDR: AtomicUsize = AtomicUsize::new(0);
    type Dladdr = unsafe extern "C" fn(*const c_void, *mut libc::Dl_info) -> c_int;
    // SAFETY: this is the function's signature. The program has given room for what it writes, in which a name is null
    // or a C string.
    unsafe {
        let dladdr = std::mem::transmute::<usize, Dladdr>(wrapped(c"dladdr", &DLADDR));
        let is_found = dladdr(address, info);
        let is_function =
            is_found != 0 && !(*info).dli_sname.is_null() && (*info).dli_saddr.cast_const() == address;
        match is_function
            .then(|| loader::stands_for(address.addr(), CStr::from_ptr((*info).dli_sname)))
            .flatten()
        {
            Some(function) => dladdr(std::ptr::with_exposed_provenance(function), info),
            None => is_found,
        }
    }
}
