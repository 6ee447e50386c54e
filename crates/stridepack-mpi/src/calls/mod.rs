//! The exported functions. Each is declared once, and gets two entries: `MPI_X`, which goes on to the next `MPI_X`
//! so that profilers chain, and one beneath it for callers of `PMPI_X`, which goes on to the host's.

#![allow(clippy::too_many_arguments, reason = "they are MPI's")]

/// `Names / large-count names: (arguments) unless passes, next => body;`. A call that `passes` goes straight on. In
/// the body, `next` is the function to go on to, and `Count` is as wide as the form's counts and displacements. With
/// `exported`, the `PMPI_` name is exported too.
macro_rules! intercept {
    ($visibility:ident: $($($name:ident)+ $(/ $($large:ident)+)?: $arguments:tt unless $passes:expr, $next:ident => $body:expr;)*) => {
        $(
            $(intercept!(@one $visibility $name c_int $arguments $passes, $next $body);)*
            $($(intercept!(@one $visibility $large i64 $arguments $passes, $next $body);)*)?
        )*
        pub const ENTRIES: &[&super::Entry] = &[$($(&$name::ENTRY,)* $($(&$large::ENTRY,)*)?)*];
    };
    (@one $visibility:ident $name:ident $width:ident ($($argument:ident: $type:ty),*) $passes:expr, $next:ident $body:expr) => {
        #[allow(non_snake_case, reason = "the names are MPI's")]
        mod $name {
            use super::*;
            use crate::calls::{Entry, Link};

            #[allow(dead_code, reason = "not every call has a count")]
            type Count = $width;
            type Function = extern "C-unwind" fn($($type),*) -> Code;

            pub static ENTRY: Entry = Entry::new(concat!("P", stringify!($name), "\0"), beneath as *const ());

            #[inline(always)]
            fn function(address: usize) -> Function {
                // SAFETY: the address is that of the same MPI function, with handles as words.
                unsafe { std::mem::transmute::<usize, Function>(address) }
            }

            #[inline(never)]
            fn long_way($($argument: $type,)* link: &Link) -> Code {
                link.enter(move |address| {
                    let $next = function(address);
                    $body
                })
            }

            #[unsafe(no_mangle)]
            extern "C-unwind" fn $name($($argument: $type),*) -> Code {
                match ENTRY.above.found() {
                    Some(address) if $passes => crate::calls::leave(function(address)($($argument),*)),
                    _ => long_way($($argument,)* &ENTRY.above),
                }
            }

            intercept!(@beneath $visibility $name extern "C-unwind" fn beneath($($argument: $type),*) -> Code {
                match ENTRY.beneath.found() {
                    Some(address) if $passes => crate::calls::leave(function(address)($($argument),*)),
                    _ => long_way($($argument,)* &ENTRY.beneath),
                }
            });
        }
    };
    (@beneath private $name:ident $function:item) => { $function };
    (@beneath exported $name:ident $function:item) => {
        #[unsafe(export_name = concat!("P", stringify!($name)))]
        $function
    };
}

mod collective;
mod completion;
mod lifecycle;
mod point_to_point;
mod synchronising;

use std::ffi::CStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::arguments::Code;
use crate::settings::say;
use crate::{loader, requests};

/// An error class in every MPI.
const FAILURE: Code = 16;

/// The function that one entry goes on to, found at its first call.
pub struct Link {
    name: &'static CStr,
    address: AtomicUsize,
}

pub struct Entry {
    above: Link,
    beneath: Link,
    function_beneath: *const (),
}

// SAFETY: the pointer is a function's, and never changes.
unsafe impl Sync for Entry {}

impl Entry {
    /// `name` is the `PMPI_` one, with a zero at its end.
    const fn new(name: &'static str, function_beneath: *const ()) -> Self {
        Self {
            above: Link::new(name.as_bytes().split_at(1).1),
            beneath: Link::new(name.as_bytes()),
            function_beneath,
        }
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

impl Link {
    const fn new(name: &'static [u8]) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name) else { panic!("a name ends with a zero") };
        Self { name, address: AtomicUsize::new(0) }
    }

    #[inline(always)]
    fn found(&self) -> Option<usize> {
        Some(self.address.load(Relaxed)).filter(|&address| address != 0)
    }

    #[inline(always)]
    fn enter(&self, body: impl FnOnce(usize) -> Code) -> Code {
        let guard = AbortOnPanic;
        let code = self.found().or_else(|| self.resolve()).map_or(FAILURE, body);
        std::mem::forget(guard);
        leave(code)
    }

    #[cold]
    fn resolve(&self) -> Option<usize> {
        let found = loader::next(self.name);
        match found {
            Some(address) => self.address.store(address, Relaxed),
            None => say(&format!(
                "stridepack: {} was called, but no loaded MPI has it\n",
                self.name.to_string_lossy()
            )),
        }
        found
    }
}

/// Every call ends here, since any may be the one by which the program learns that a freed receive has finished.
#[inline(always)]
fn leave(code: Code) -> Code {
    #[cold]
    fn drain(code: Code) -> Code {
        let _guard = AbortOnPanic;
        requests::drain();
        code
    }
    if requests::has_freed_receives() { drain(code) } else { code }
}

/// Our entry for callers of a `PMPI_` function, if we have one.
pub fn beneath(name: &CStr) -> Option<usize> {
    let all = [
        collective::ENTRIES,
        completion::ENTRIES,
        lifecycle::ENTRIES,
        point_to_point::ENTRIES,
        synchronising::ENTRIES,
    ];
    all.into_iter()
        .flatten()
        .find(|entry| entry.beneath.name == name)
        .map(|entry| entry.function_beneath as usize)
}
