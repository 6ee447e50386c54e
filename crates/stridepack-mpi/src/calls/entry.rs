//! How an exported function is declared, and what every call to one goes through.
//!
//! Each function gets two entry points. `MPI_X` forwards to the next `MPI_X` in the lookup order, so that profilers
//! still chain. The other, for callers of `PMPI_X`, forwards to the host's `PMPI_X`.

/// Declares entry points, each as `Names / large-count names: (arguments) unless passes, next => body;`.
///
/// If `passes` is true, the call is forwarded at once. Otherwise `body` runs, in which `next` is the function to
/// forward to, and `Count` is the integer type of this form's counts and displacements. The body is an `unsafe` block,
/// and may assume that its arguments are as MPI requires.
///
/// With `exported`, the `PMPI_` name is exported too; with `private`, it is not; with `pmpi_only`, only it is. The calls are [`synchronising`] if
/// they can tell the program something about other ranks, and otherwise [`local`].
macro_rules! intercept {
    ($table:ident, $visibility:ident, $kind:ident:
     $($($name:ident)+ $(/ $($large:ident)+)?: $arguments:tt unless $passes:expr, $next:ident => $body:expr;)*) => {
        $(
            $(intercept!(@one $visibility $kind $name i32 $arguments $passes, $next $body);)*
            $($(intercept!(@one $visibility $kind $large i64 $arguments $passes, $next $body);)*)?
        )*
        #[allow(dead_code, reason = "no import is pointed at a `pmpi_only` entry")]
        pub const $table: &[&crate::calls::entry::EntryPoints] = &[$($(&$name::ENTRY,)* $($(&$large::ENTRY,)*)?)*];
    };
    (@one $visibility:ident $kind:ident $name:ident $width:ident ($($argument:ident: $type:ty),*)
     $passes:expr, $next:ident $body:expr) => {
        #[allow(non_snake_case, reason = "the names are MPI's")]
        #[allow(clippy::too_many_arguments, reason = "they are MPI's")]
        mod $name {
            use super::*;
            use crate::calls::entry::{EntryPoints, measured, missing, $kind as leave};
            use crate::loader::{Forwarder, Target};

            #[allow(dead_code, reason = "not every call has a count")]
            type Count = $width;
            type Function = unsafe extern "C-unwind" fn($($type),*) -> Code;

            pub static ENTRY: EntryPoints = EntryPoints::new(concat!("P", stringify!($name), "\0"), pmpi as *const ());

            /// # Safety
            /// The arguments are as MPI requires.
            #[inline(always)]
            unsafe fn enter($($argument: $type,)* forwarder: &Forwarder) -> Code {
                // SAFETY: guaranteed by the caller. The address is that of the same MPI function, with handles as words.
                unsafe {
                    match forwarder.fixed_target() {
                        Some(address) if $passes => leave(std::mem::transmute::<usize, Function>(address)($($argument),*)),
                        _ => slow_path($($argument,)* forwarder),
                    }
                }
            }

            /// # Safety
            /// As for `enter`.
            #[inline(never)]
            unsafe fn slow_path($($argument: $type,)* forwarder: &Forwarder) -> Code {
                // SAFETY: as in `enter`.
                unsafe {
                    let function = |address| std::mem::transmute::<usize, Function>(address);
                    match forwarder.target() {
                        Target::Host(address) if forwarder.fixed_target().is_none() && $passes => leave(function(address)($($argument),*)),
                        Target::Host(address) => leave(measured(move || {
                            let $next = function(address);
                            $body
                        })),
                        Target::Other(address) => function(address)($($argument),*),
                        Target::Missing => missing(forwarder),
                    }
                }
            }

            intercept!(@mpi $visibility #[unsafe(no_mangle)] unsafe extern "C-unwind" fn $name($($argument: $type),*) -> Code {
                // SAFETY: MPI requires the program to pass valid arguments.
                unsafe { enter($($argument,)* &ENTRY.mpi) }
            });

            intercept!(@pmpi $visibility $name unsafe extern "C-unwind" fn pmpi($($argument: $type),*) -> Code {
                // SAFETY: MPI requires the program to pass valid arguments.
                unsafe { enter($($argument,)* &ENTRY.pmpi) }
            });
        }
    };
    (@mpi pmpi_only $function:item) => {};
    (@mpi $visibility:ident $function:item) => { $function };
    (@pmpi private $name:ident $function:item) => { $function };
    (@pmpi $visibility:ident $name:ident $function:item) => {
        #[unsafe(export_name = concat!("P", stringify!($name)))]
        $function
    };
}

pub(super) use intercept;

use std::ffi::CStr;

use crate::arguments::Code;
use crate::loader::Forwarder;
use crate::profile::CallTimer;
use crate::requests;
use crate::settings::print_error;

/// An error class in every MPI.
const FAILURE: Code = 16;

/// The two entry points of one MPI function, and where each forwards to.
pub struct EntryPoints {
    pub mpi: Forwarder,
    pub pmpi: Forwarder,
    pmpi_entry: *const (),
}

// SAFETY: the pointer is a function's, and never changes.
unsafe impl Sync for EntryPoints {}

impl EntryPoints {
    /// `name` is the function's `PMPI_` name, terminated by a NUL.
    pub const fn new(name: &'static str, pmpi_entry: *const ()) -> Self {
        const fn forwarder(name: &'static [u8]) -> Forwarder {
            let Ok(name) = CStr::from_bytes_with_nul(name) else { panic!("a name ends with a zero") };
            Forwarder::new(name)
        }
        Self { mpi: forwarder(name.as_bytes().split_at(1).1), pmpi: forwarder(name.as_bytes()), pmpi_entry }
    }

    /// The address of our `PMPI_` entry point, if `name` is this function's `PMPI_` name.
    pub fn pmpi_entry_if_named(&self, name: &CStr) -> Option<usize> {
        (self.pmpi.name == name).then_some(self.pmpi_entry as usize)
    }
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

/// Runs a call's body, and times it for the profile.
#[inline(always)]
pub fn measured(body: impl FnOnce() -> Code) -> Code {
    let guard = AbortOnPanic;
    let _timer = CallTimer::start();
    let code = body();
    std::mem::forget(guard);
    code
}

/// Fails a call to a function that we export but the host lacks. The caller reached it through a weak import that has
/// not yet been withdrawn.
#[cold]
pub fn missing(forwarder: &Forwarder) -> Code {
    print_error(&format!(
        "stridepack: {} was called, but no loaded MPI has it\n",
        forwarder.name.to_string_lossy()
    ));
    FAILURE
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
