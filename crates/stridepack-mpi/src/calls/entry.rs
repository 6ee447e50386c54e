//! How an intercepted function is declared, and what every call to one goes through.

/// Declares intercepted functions, each as `Names / large-count names: (arguments) unless passes, next => body;`.
///
/// If `passes` is true, the call is forwarded at once. Otherwise `body` runs, in which `next` is the function to forward
/// to, and `Count` is the integer type of this form's counts and displacements. Both run in an `unsafe` block. They are
/// where the program's pointers, which MPI requires to be valid, become types with a lifetime.
///
/// The second word says what a call by the `PMPI_` name does:
///
/// - `untouched`: it goes straight to the host.
/// - `forwarded`: it is never converted, but we see it end.
/// - `alike`: the same as by the `MPI_` name. `IS_PMPI` tells the two apart in `passes`.
///
/// The third is applied to every call's code: [`synchronising`] or [`local`].
macro_rules! intercept {
    ($table:ident, $pmpi:ident, $leave:expr;
     $($($name:ident)+ $(/ $($large:ident)+)?: $arguments:tt unless $passes:expr, $next:ident => $body:expr;)*) => {
        $(
            $(intercept!(@one $pmpi $name i32 $arguments $leave, $passes, $next $body);)*
            $($(intercept!(@one $pmpi $large i64 $arguments $leave, $passes, $next $body);)*)?
        )*
        pub const $table: &[&crate::loader::Intercept] = &[$($(&$name::INTERCEPT,)* $($(&$large::INTERCEPT,)*)?)*];
    };
    (@one $pmpi:ident $name:ident $width:ident ($($argument:ident: $type:ty),*)
     $leave:expr, $passes:expr, $next:ident $body:expr) => {
        #[allow(non_snake_case, reason = "the names are MPI's")]
        #[allow(clippy::too_many_arguments, reason = "they are MPI's")]
        mod $name {
            use super::*;
            use crate::calls::entry::{ByPmpiName, measured};
            use crate::loader::Intercept;

            #[allow(dead_code, reason = "not every call has a count")]
            type Count = $width;
            type Function = unsafe extern "C-unwind" fn($($type),*) -> Code;

            const BY_PMPI_NAME: ByPmpiName = ByPmpiName::$pmpi;
            pub static INTERCEPT: Intercept = Intercept::new(
                concat!("P", stringify!($name), "\0"),
                [enter::<false> as *const (), enter::<true> as *const ()],
                !matches!(BY_PMPI_NAME, ByPmpiName::untouched),
            );

            /// # Safety
            /// The arguments are as MPI requires.
            unsafe extern "C-unwind" fn enter<const IS_PMPI: bool>($($argument: $type),*) -> Code {
                let entry = if IS_PMPI { &INTERCEPT.pmpi } else { &INTERCEPT.mpi };
                // SAFETY: the original is the same MPI function, with handles as words, and gets the same arguments.
                let code = unsafe {
                    let next = std::mem::transmute::<usize, Function>(entry.original());
                    match (IS_PMPI && !matches!(BY_PMPI_NAME, ByPmpiName::alike)) || $passes {
                        true => next($($argument),*),
                        false => slow_path($($argument,)* next),
                    }
                };
                $leave(code)
            }

            /// # Safety
            /// As for `enter`.
            #[inline(never)]
            #[allow(unused_unsafe, reason = "the body always calls `next`, but may do so in a closure")]
            unsafe fn slow_path($($argument: $type,)* $next: Function) -> Code {
                // SAFETY: `next` gets the program's arguments, or ones that describe a staging buffer in their place.
                measured(move || unsafe { $body })
            }
        }
    };
}

pub(super) use intercept;

use stridepack_host::Code;

use crate::profile::CallTimer;
use crate::staged::requests;
use crate::timing::clock;

#[allow(non_camel_case_types, reason = "they are the macro's words")]
pub enum ByPmpiName {
    untouched,
    forwarded,
    alike,
}

/// An error handler's C++ exception may unwind through an entry, but a panic may not.
struct AbortOnPanic;

impl Drop for AbortOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::process::abort();
        }
    }
}

/// Runs a call's body, and times it for the profile and for any trial.
#[inline(always)]
pub fn measured(body: impl FnOnce() -> Code) -> Code {
    let guard = AbortOnPanic;
    let timer = CallTimer::start();
    let code = body();
    clock::end_call();
    drop(timer);
    std::mem::forget(guard);
    code
}

/// Ends a call from which the program may infer that a receive which it freed has finished. Any such receive is
/// unpacked first.
#[inline(always)]
pub fn synchronising(code: Code) -> Code {
    #[cold]
    fn drain(code: Code) -> Code {
        let _guard = AbortOnPanic;
        requests::drain();
        code
    }
    if requests::has_freed_receives() { drain(code) } else { code }
}

/// Ends any other call. It must not test requests: any thread may make some of these calls, even where only one thread
/// may communicate.
#[inline(always)]
pub fn local(code: Code) -> Code {
    code
}
