//! Scales runs of real or complex numbers.
//!
//! The factors may change with every call, so they are no part of a plan or an executor. Like a rounding mode, they are a
//! setting of the thread that runs it.

use std::cell::Cell;

use super::arithmetic::Number;
use super::runs::Runs;
use crate::element::Scaling;
use crate::nest::Pointers;

thread_local! {
    static SCALING: Cell<Scaling> = const { Cell::new(Scaling::COPY) };
}

/// Sets the factors of this thread's scaled moves.
pub(crate) fn set_scaling(scaling: Scaling) {
    SCALING.set(scaling);
}

#[inline]
pub(crate) fn current_scaling() -> Scaling {
    SCALING.get()
}

pub(super) trait Scalable: Number + PartialEq {
    fn nearest(value: [f64; 2]) -> Self;
    fn conjugated(self, is_wanted: bool) -> Self;
}

macro_rules! scalable {
    ($($real:ty),*) => {$(
        impl Scalable for $real {
            #[inline(always)]
            fn nearest([value, _]: [f64; 2]) -> Self {
                value as Self
            }

            #[inline(always)]
            fn conjugated(self, _: bool) -> Self {
                self
            }
        }

        impl Scalable for [$real; 2] {
            #[inline(always)]
            fn nearest(value: [f64; 2]) -> Self {
                value.map(|part| part as $real)
            }

            #[inline(always)]
            fn conjugated(self, is_wanted: bool) -> Self {
                let signs: Self = [0.0, if is_wanted { -0.0 } else { 0.0 }];
                [0, 1].map(|part| <$real>::from_bits(self[part].to_bits() ^ signs[part].to_bits()))
            }
        }
    )*};
}

scalable!(f32, f64);

/// # Safety
/// Both ends are valid for each of the runs, and are apart.
#[inline(always)]
pub(super) unsafe fn scale<T: Scalable>(pointers: Pointers, runs: &Runs) {
    let Scaling { alpha, beta, conjugates } = current_scaling();
    let [alpha, beta, zero, one] = [alpha, beta, [0.0; 2], [1.0, 0.0]].map(T::nearest);
    // SAFETY: the caller guarantees that both ends are valid for each run, and apart.
    unsafe {
        if alpha == zero && beta == zero {
            runs.for_each(pointers, size_of::<T>(), |at| at.to.cast::<T>().write_unaligned(zero));
        } else if alpha == zero {
            let scaled = |at: Pointers| beta.multiply(at.to.cast::<T>().read_unaligned());
            if beta != one {
                runs.for_each(pointers, size_of::<T>(), |at| at.to.cast::<T>().write_unaligned(scaled(at)));
            }
        } else if alpha == one {
            add_to_target(pointers, runs, beta, |from: T| from.conjugated(conjugates));
        } else {
            add_to_target(pointers, runs, beta, |from: T| alpha.multiply(from.conjugated(conjugates)));
        }
    }
}

/// `to = term(from) + beta · to`.
///
/// # Safety
/// As for [`scale`].
#[inline(always)]
unsafe fn add_to_target<T: Scalable>(pointers: Pointers, runs: &Runs, beta: T, term: impl Fn(T) -> T) {
    // SAFETY: each place holds one of the caller's numbers, and any bits are a number.
    unsafe {
        let (new, old) = (
            |at: Pointers| term(at.from.cast::<T>().read_unaligned()),
            |at: Pointers| at.to.cast::<T>().read_unaligned(),
        );
        let store = |at: Pointers, value: T| at.to.cast::<T>().write_unaligned(value);
        if beta == T::nearest([0.0; 2]) {
            runs.for_each(pointers, size_of::<T>(), |at| store(at, new(at)));
        } else if beta == T::nearest([1.0, 0.0]) {
            runs.for_each(pointers, size_of::<T>(), |at| store(at, new(at).add(old(at))));
        } else {
            runs.for_each(pointers, size_of::<T>(), |at| store(at, new(at).add(beta.multiply(old(at)))));
        }
    }
}
