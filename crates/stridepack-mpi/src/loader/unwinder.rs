//! Binds the unwinder's functions when an exception is thrown, and not when this library is loaded.
//!
//! If we were linked with `libgcc_s`, every program would start with the system's copy, and a module that needs a newer
//! one would fail to load. A static copy would not work either, since it cannot use the unwind contexts that the C++
//! runtime's copy passes to it.

use std::ffi::{CStr, c_char};

use stridepack_host::dynamic::{Library, first};

const UNWINDER: &CStr = c"libgcc_s.so.1";

/// # Safety
/// `name` is a C string.
unsafe extern "C" fn find(name: *const c_char) -> usize {
    // SAFETY: each jump below passes its own name.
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

/// The two functions by which the engine describes its generated code. They never load the unwinder, so they do nothing
/// if the program had not loaded it by the first call.
#[cfg(target_arch = "x86_64")]
mod frames {
    use once_cell::race::OnceBox;

    use super::{Library, UNWINDER};

    struct FrameList {
        register: unsafe extern "C" fn(*const u8),
        deregister: unsafe extern "C" fn(*const u8),
        _unwinder: Library,
    }

    /// Cached for good, since the unwinder aborts if it is asked to remove a frame that it was never given.
    fn frame_list() -> Option<&'static FrameList> {
        static LIST: OnceBox<Option<FrameList>> = OnceBox::new();
        let find = || {
            let unwinder = Library::hold(UNWINDER)?;
            // SAFETY: these are libgcc's signatures, and the list keeps the library.
            let (register, deregister) = unsafe {
                (unwinder.function(c"__register_frame")?, unwinder.function(c"__deregister_frame")?)
            };
            Some(FrameList { register, deregister, _unwinder: unwinder })
        };
        LIST.get_or_init(|| Box::new(find())).as_ref()
    }

    macro_rules! forward_if_loaded {
        ($($symbol:literal => $function:ident),*) => {$(
            unsafe extern "C" fn $function(description: *const u8) {
                if let Some(list) = frame_list() {
                    // SAFETY: the caller has the duties of libgcc's function.
                    unsafe { (list.$function)(description) }
                }
            }

            std::arch::global_asm!(
                concat!(".pushsection .text.", $symbol, ", \"ax\""),
                concat!(".globl ", $symbol),
                concat!(".hidden ", $symbol),
                concat!(".type ", $symbol, ", %function"),
                concat!($symbol, ": jmp {function}"),
                ".popsection",
                function = sym $function,
            );
        )*};
    }

    forward_if_loaded!("__register_frame" => register, "__deregister_frame" => deregister);
}
