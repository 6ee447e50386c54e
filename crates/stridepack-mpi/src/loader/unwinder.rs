//! Binds the unwinder's functions when an exception is thrown, and not when this library is loaded.
//!
//! If we were linked with `libgcc_s`, every program would start with the system's copy, and a module that needs a newer
//! one would fail to load. A static copy would not work either, since it cannot use the unwind contexts that the C++
//! runtime's copy passes to it.

use std::ffi::{CStr, c_char};

use super::library::{Library, first};

/// # Safety
/// `name` is a C string.
unsafe extern "C" fn find(name: *const c_char) -> usize {
    const UNWINDER: &CStr = c"libgcc_s.so.1";
    // SAFETY: guaranteed by the caller.
    let name = unsafe { CStr::from_ptr(name) };
    let in_library = || {
        // SAFETY: the name is a C string. The library is never closed.
        unsafe { libc::dlopen(UNWINDER.as_ptr(), libc::RTLD_LAZY) };
        Library::hold(UNWINDER)?.symbol(name)
    };
    first(name).or_else(in_library).unwrap_or_else(|| std::process::abort())
}

/// Defines each function, for this library alone, as a jump to the unwinder's. None takes more than three arguments.
macro_rules! forward {
    ($($name:ident)*) => {$(
        std::arch::global_asm!(
            concat!(".pushsection .text.", stringify!($name), ", \"ax\""),
            ".balign 4",
            concat!(".globl ", stringify!($name)),
            concat!(".hidden ", stringify!($name)),
            concat!(".type ", stringify!($name), ", %function"),
            concat!(stringify!($name), ":"),
            find_and_jump!(),
            concat!("2: .asciz \"", stringify!($name), "\""),
            ".popsection",
            find = sym find,
        );
    )*};
}

#[cfg(target_arch = "x86_64")]
macro_rules! find_and_jump {
    () => {
        "push rdi; push rsi; push rdx
         lea rdi, [rip + 2f]
         call {find}
         pop rdx; pop rsi; pop rdi
         jmp rax"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! find_and_jump {
    () => {
        "stp x0, x1, [sp, #-32]!; stp x2, x30, [sp, #16]
         adr x0, 2f
         bl {find}
         mov x16, x0
         ldp x2, x30, [sp, #16]; ldp x0, x1, [sp], #32
         br x16"
    };
}

forward! {
    _Unwind_Backtrace _Unwind_DeleteException _Unwind_FindEnclosingFunction _Unwind_GetCFA _Unwind_GetDataRelBase
    _Unwind_GetIP _Unwind_GetIPInfo _Unwind_GetLanguageSpecificData _Unwind_GetRegionStart _Unwind_GetTextRelBase
    _Unwind_RaiseException _Unwind_Resume _Unwind_SetGR _Unwind_SetIP
}
