//! Wrappers of `dlsym` and `dladdr`, and a hook for AddressSanitizer. With them, a program finds the same symbols as it
//! would without the accelerator.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::loader::{self, Answer};

/// Turns off AddressSanitizer's check that it is the first library. That check guards against another library replacing
/// `malloc`, which we do not do.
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

/// The result of [`look_up`], which the C ABI returns in two registers.
#[repr(C)]
struct LookupResult {
    /// The function to jump to, or zero if the answer is `address`.
    jump_to: usize,
    address: usize,
}

/// # Safety
/// `name` is a C string.
unsafe extern "C" fn look_up(scope: *mut c_void, name: *const c_char, caller: usize) -> LookupResult {
    static DLSYM: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: guaranteed by the caller.
    match loader::answer_lookup(scope, unsafe { CStr::from_ptr(name) }, caller) {
        Answer::Unchanged => LookupResult { jump_to: wrapped(c"dlsym", &DLSYM), address: 0 },
        Answer::Address(address) => LookupResult { jump_to: 0, address },
    }
}

/// The real `dlsym` identifies its caller by the return address, so this wrapper must jump to it rather than call it.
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

/// Reports the host's function in place of our wrapper of it. Programs ask which library has `MPI_Init` in order to
/// find the rest of their MPI there.
#[unsafe(no_mangle)]
unsafe extern "C" fn dladdr(address: *const c_void, info: *mut libc::Dl_info) -> c_int {
    static DLADDR: AtomicUsize = AtomicUsize::new(0);
    type Dladdr = unsafe extern "C" fn(*const c_void, *mut libc::Dl_info) -> c_int;
    // SAFETY: this is the signature of `dladdr`. The program passes a valid `info`, in which `dladdr` leaves each name
    // null or a C string.
    unsafe {
        let dladdr = std::mem::transmute::<usize, Dladdr>(wrapped(c"dladdr", &DLADDR));
        let is_found = dladdr(address, info);
        let is_function =
            is_found != 0 && !(*info).dli_sname.is_null() && (*info).dli_saddr.cast_const() == address;
        match is_function
            .then(|| loader::forwarding_target(address.addr(), CStr::from_ptr((*info).dli_sname)))
            .flatten()
        {
            Some(function) => dladdr(std::ptr::with_exposed_provenance(function), info),
            None => is_found,
        }
    }
}
