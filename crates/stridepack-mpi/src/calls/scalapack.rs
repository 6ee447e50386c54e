//! ScaLAPACK's routines that move matrices.

use stridepack::Predefined::{Complex64, Complex128, Float32, Float64, Int32};
use stridepack_host::SUCCESS;

use super::entry::measured;
use crate::loader::Entry;
use crate::scalapack::Form::{Add, ConjugateTranspose, Redistribute, RedistributeFromC, Transpose};
use crate::scalapack::{self, Arguments, Inside, Routine};

/// Every argument is a pointer or an integer, and so takes one register or one word of the stack. The entry points all take
/// as many as the longest routine has, and pass them all on.
#[rustfmt::skip]
type Function = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize, usize);

macro_rules! routines {
    ($($($name:ident)+: $form:ident of $number:ident;)*) => {
        $($(
            #[allow(non_snake_case, reason = "the names are ScaLAPACK's")]
            mod $name {
                use super::*;

                pub static ENTRY: Entry = Entry::new(concat!(stringify!($name), "\0").as_bytes(), enter as Function as *const ());
                const ROUTINE: Routine = Routine { name: stringify!($name), form: $form, number: $number };

                unsafe extern "C-unwind" fn enter(
                    a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize,
                    h: usize, i: usize, j: usize, k: usize, l: usize, m: usize, n: usize,
                ) {
                    // SAFETY: the program passes that routine's arguments.
                    unsafe { call(&ENTRY, &ROUTINE, &[a, b, c, d, e, f, g, h, i, j, k, l, m, n]) }
                }
            }
        )+)*
        pub const ENTRIES: &[&Entry] = &[$($(&$name::ENTRY,)+)*];
    };
}

// Fortran compilers spell a name in three ways. The integers of `pigemr2d` are as wide as the library's own.
routines! {
    pigemr2d_ pigemr2d PIGEMR2D: Redistribute of Int32;
    psgemr2d_ psgemr2d PSGEMR2D: Redistribute of Float32;
    pdgemr2d_ pdgemr2d PDGEMR2D: Redistribute of Float64;
    pcgemr2d_ pcgemr2d PCGEMR2D: Redistribute of Complex64;
    pzgemr2d_ pzgemr2d PZGEMR2D: Redistribute of Complex128;
    Cpigemr2d: RedistributeFromC of Int32;
    Cpsgemr2d: RedistributeFromC of Float32;
    Cpdgemr2d: RedistributeFromC of Float64;
    Cpcgemr2d: RedistributeFromC of Complex64;
    Cpzgemr2d: RedistributeFromC of Complex128;
    pstran_ pstran PSTRAN: Transpose of Float32;
    pdtran_ pdtran PDTRAN: Transpose of Float64;
    pctranu_ pctranu PCTRANU: Transpose of Complex64;
    pztranu_ pztranu PZTRANU: Transpose of Complex128;
    pctranc_ pctranc PCTRANC: ConjugateTranspose of Complex64;
    pztranc_ pztranc PZTRANC: ConjugateTranspose of Complex128;
    psgeadd_ psgeadd PSGEADD: Add of Float32;
    pdgeadd_ pdgeadd PDGEADD: Add of Float64;
    pcgeadd_ pcgeadd PCGEADD: Add of Complex64;
    pzgeadd_ pzgeadd PZGEADD: Add of Complex128;
}

/// # Safety
/// The arguments are as the routine requires.
unsafe fn call(entry: &Entry, routine: &Routine, arguments: &Arguments) {
    let &[a, b, c, d, e, f, g, h, i, j, k, l, m, n] = arguments;
    // SAFETY: the original is the same routine, and ignores the words after its own arguments.
    let original = || unsafe {
        std::mem::transmute::<usize, Function>(entry.original())(a, b, c, d, e, f, g, h, i, j, k, l, m, n)
    };
    let Some(_inside) = Inside::enter() else { return original() };
    measured(|| {
        // SAFETY: the caller passes the program's arguments, which are valid as ScaLAPACK requires.
        unsafe { scalapack::serve_or(routine, arguments, original) };
        SUCCESS
    });
}
