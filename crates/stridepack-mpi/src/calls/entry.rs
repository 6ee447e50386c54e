//! How an exported function is declared, and what every call to one goes through.
//!
//! Each function gets two entries: `MPI_X`, which goes on to the next `MPI_X` so that profilers chain, and one beneath
//! it for callers of `PMPI_X`, which goes on to the host's.

/// `Names / large-count names: (arguments) unless passes, next => body;`. A call that `passes` goes straight on. In
/// the body, `next` calls the function to go on to, and `Count` is as wide as the form's counts and displacements.
/// The body may take its arguments to be as MPI requires, and is an `unsafe` block for that reason.
///
/// With `exported`, the `PMPI_` name is exported too. The calls are `synchronising`, or `local` if the program can
/// learn nothing of other ranks from them.
macro_rules! intercept {
    ($table:ident, $visibility:ident, $kind:ident:
     $($($name:ident)+ $(/ $($large:ident)+)?: $arguments:tt unless $passes:expr, $next:ident => $body:expr;)*) => {
        $(
            $(intercept!(@one $visibility $kind $name c_int $arguments $passes, $next $body);)*
            $($(intercept!(@one $visibility $kind $large i64 $arguments $passes, $next $body);)*)?
        )*
        pub const $table: &[&crate::calls::entry::Entry] = &[$($(&$name::ENTRY,)* $($(&$large::ENTRY,)*)?)*];
    };
    (@one $visibility:ident $kind:ident $name:ident $width:ident ($($argument:ident: $type:ty),*)
     $passes:expr, $next:ident $body:expr) => {
        #[allow(non_snake_case, reason = "the names are MPI's")]
        #[allow(clippy::too_many_arguments, reason = "they are MPI's")]
        mod $name {
            use super::*;
            use crate::calls::entry::{Entry, measured, missing, $kind as leave};
            use crate::loader::{Link, Target};

            #[allow(dead_code, reason = "not every call has a count")]
            type Count = $width;
            type Function = unsafe extern "C-unwind" fn($($type),*) -> Code;

            pub static ENTRY: Entry = Entry::new(concat!("P", stringify!($name), "\0"), beneath as *const ());

            /// # Safety
            /// The arguments are as MPI requires.
            #[inline(always)]
            unsafe fn enter($($argument: $type,)* link: &Link) -> Code {
                // SAFETY: the caller's duty. The address is that of the same MPI function, with handles as words.
                unsafe {
                    match link.settled() {
                        Some(address) if $passes => leave(std::mem::transmute::<usize, Function>(address)($($argument),*)),
                        _ => long_way($($argument,)* link),
                    }
                }
            }

            /// # Safety
            /// As above.
            #[inline(never)]
            unsafe fn long_way($($argument: $type,)* link: &Link) -> Code {
                // SAFETY: as above.
                unsafe {
                    let function = |address| std::mem::transmute::<usize, Function>(address);
                    match link.target() {
                        Target::Host(address) if link.settled().is_none() && $passes => leave(function(address)($($argument),*)),
                        Target::Host(address) => leave(measured(move || {
                            let $next = function(address);
                            $body
                        })),
                        Target::Other(address) => function(address)($($argument),*),
                        Target::Missing => missing(link),
                    }
                }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C-unwind" fn $name($($argument: $type),*) -> Code {
                // SAFETY: the program's duty.
                unsafe { enter($($argument,)* &ENTRY.above) }
            }

            intercept!(@beneath $visibility $name unsafe extern "C-unwind" fn beneath($($argument: $type),*) -> Code {
                // SAFETY: the program's duty.
                unsafe { enter($($argument,)* &ENTRY.beneath) }
            });
        }
    };
    (@beneath private $name:ident $function:item) => { $function };
    (@beneath exported $name:ident $function:item) => {
        #[unsafe(export_name = concat!("P", stringify!($name)))]
        $function
    };
}

pub(super) use intercept;

use std::ffi::CStr;

use crate::arguments::Code;
use crate::loader::Link;
use crate::profile::Meter;
use crate::requests;
use crate::settings::say;

/// An error class in every MPI.
const FAILURE: Code = 16;

pub struct Entry {
    pub above: Link,
    pub beneath: Link,
    function_beneath: *const (),
}

// SAFETY: the pointer is a function's, and never changes.
unsafe impl Sync for Entry {}

impl Entry {
    /// `name` is the `PMPI_` one, with a zero at its end.
    pub const fn new(name: &'static str, function_beneath: *const ()) -> Self {
        const fn link(name: &'static [u8]) -> Link {
            let Ok(name) = CStr::from_bytes_with_nul(name) else { panic!("a name ends with a zero") };
            Link::new(name)
        }
        Self { above: link(name.as_bytes().split_at(1).1), beneath: link(name.as_bytes()), function_beneath }
    }

    /// Our entry for callers of the `PMPI_` function `name`, if this is that function.
    pub fn beneath_if_named(&self, name: &CStr) -> Option<usize> {
        (self.beneath.name == name).then_some(self.function_beneath as usize)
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
    let _meter = Meter::start();
    let code = body();
    std::mem::forget(guard);
    code
}

/// A call to a function that only we have. The caller found it by a weak import that has not yet been withdrawn.
#[cold]
pub fn missing(link: &Link) -> Code {
    say(&format!("stridepack: {} was called, but no loaded MPI has it\n", link.name.to_string_lossy()));
    FAILURE
}

/// The end of a call by which the program may learn that a freed receive has finished.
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

/// The end of any other call. Some of them any thread may make, even where only one may communicate.
#[inline(always)]
pub fn local(code: Code) -> Code {
    code
}
