//! The steps that casts are made of. Each is written for one value and without branches, so that a block of them
//! compiles to vector instructions. `element/cast.rs` states the results.

use std::marker::PhantomData;
use std::ops::BitOr;

use super::vector::Vector;

/// The values that a step converts at once.
pub(super) const BLOCK: usize = 16;

pub(super) trait Conversion {
    /// Every bit pattern is a value.
    type From: Copy;
    type To: Copy;

    /// The result, and whether the value was outside the range of its new type.
    fn one(value: Self::From) -> (Self::To, bool);

    /// A block by special instructions, where they exist and give the results of `one`.
    ///
    /// # Safety
    /// The CPU has `V`.
    #[inline(always)]
    unsafe fn by_hardware<V: Vector>(_: &[Self::From; BLOCK]) -> Option<[Self::To; BLOCK]> {
        None
    }
}

/// A conversion with a cheaper form that is right for ordinary values. Exact checks of range would halve its speed.
pub(super) trait Optimistic: Conversion {
    type Doubt: Copy + Default + PartialEq + BitOr<Output = Self::Doubt>;

    /// The cheap conversion. If the doubt is not zero, the result may be wrong and `one` must be used.
    fn guess(value: Self::From) -> (Self::To, Self::Doubt);
}

/// A `bool` in memory, where any byte but zero is true.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Flag(u8);

/// From one of Rust's numbers, or a [`Flag`], to another.
pub(super) struct Plain<F, T>(PhantomData<(F, T)>);

macro_rules! conversion {
    ($name:ty: $from:ty => $to:ty, |$value:ident| $result:expr) => {
        impl Conversion for $name {
            type From = $from;
            type To = $to;

            #[inline(always)]
            fn one($value: $from) -> ($to, bool) {
                $result
            }
        }
    };
}

/// Implements [`Plain`] for each pair, with `F` and `T` as its two types.
macro_rules! plain {
    ([$($from:ty),*] => $targets:tt, $function:item) => { $(plain!($from => $targets, $function);)* };
    ($from:ty => [$($to:ty),*], $function:item) => {$(
        const _: () = {
            type F = $from;
            type T = $to;

            impl Conversion for Plain<F, T> {
                type From = F;
                type To = T;

                #[inline(always)]
                $function
            }
        };
    )*};
}

plain!([i8, i16, i32, i64, u8, u16, u32, u64] => [i8, i16, i32, i64, u8, u16, u32, u64, f32, f64],
    fn one(value: F) -> (T, bool) {
        (value as T, false)
    }
);

plain!([f32, f64] => [f32, f64],
    fn one(value: F) -> (T, bool) {
        let result = value as T;
        (result, size_of::<T>() < size_of::<F>() && result.is_infinite() & value.is_finite())
    }
);

// This is `value as T`, which the compiler would not vectorise.
plain!([f32, f64] => [i8, i16, i32, i64, u8, u16, u32, u64],
    fn one(value: F) -> (T, bool) {
        const LEAST: F = T::MIN as F;
        const PAST_GREATEST: F = (T::MAX / 2 + 1) as F * 2.0;
        const IS_GREATEST_EXACT: bool = T::BITS <= F::MANTISSA_DIGITS;
        let is_in_range = (value > (LEAST - 1.0).min(LEAST.next_down())) & (value < PAST_GREATEST);
        let number = if value.is_nan() { 0.0 } else { value };
        let raised = if number > LEAST { number } else { LEAST };
        let clamped = if raised < PAST_GREATEST.next_down() { raised } else { PAST_GREATEST.next_down() };
        // SAFETY: it is a number from the least `T` to just under one past the greatest.
        let truncated: T = unsafe { clamped.to_int_unchecked() };
        (if !IS_GREATEST_EXACT && value >= PAST_GREATEST { T::MAX } else { truncated }, !is_in_range)
    }
);

impl Optimistic for Plain<f64, f32> {
    type Doubt = bool;

    #[inline(always)]
    fn guess(value: f64) -> (f32, bool) {
        (value as f32, (value as f32).is_infinite())
    }
}

macro_rules! optimistic_truncations {
    ($from:ty, $bits:ty => $($to:ty),*) => {$(
        impl Optimistic for Plain<$from, $to> {
            type Doubt = $bits;

            #[inline(always)]
            fn guess(value: $from) -> ($to, $bits) {
                const LOW: $from = (<$to>::MIN as $from - 1.0).next_up();
                const HIGH: $from = ((<$to>::MAX / 2 + 1) as $from * 2.0).next_down();
                let raised = if value > LOW { value } else { LOW };
                let clamped = if raised < HIGH { raised } else { HIGH };
                // SAFETY: it is a number, and less than one away from the integer's range.
                (unsafe { clamped.to_int_unchecked() }, clamped.to_bits() ^ value.to_bits())
            }
        }
    )*};
}

optimistic_truncations!(f32, u32 => i8, i16, i32, i64, u8, u16, u32, u64);
optimistic_truncations!(f64, u64 => i8, i16, i32, i64, u8, u16, u32, u64);

plain!([i8, i16, i32, i64, u8, u16, u32, u64, f32, f64] => [Flag],
    fn one(value: F) -> (T, bool) {
        (Flag((value != F::default()).into()), false)
    }
);

plain!([Flag] => [i8, i16, i32, i64, u8, u16, u32, u64, f32, f64],
    fn one(value: F) -> (T, bool) {
        (value.0.min(1) as T, false)
    }
);

conversion!(Plain<Flag, Flag>: Flag => Flag, |value| (value, false));

/// Reverses a word's bytes.
pub(super) struct Swap<W>(PhantomData<W>);

/// Drops a complex number's imaginary part.
pub(super) struct RealPart<W>(PhantomData<W>);

/// Gives a real number an imaginary part of zero.
pub(super) struct ToComplex<W>(PhantomData<W>);

macro_rules! words {
    ($($word:ty),*) => {$(
        conversion!(Swap<$word>: $word => $word, |word| (word.swap_bytes(), false));
        conversion!(RealPart<$word>: [$word; 2] => $word, |parts| (parts[0], false));
        conversion!(ToComplex<$word>: $word => [$word; 2], |real| ([real, 0], false));
    )*};
}

words!(u16, u32, u64);

// Rust has no 16-bit floats, so these work on bits, and go by way of `f32`.
const SIGN: u32 = 1 << 31;
const INFINITY: u32 = f32::INFINITY.to_bits();

pub(super) struct FromBfloat;

conversion!(FromBfloat: u16 => u32, |bits| (u32::from(bits) << 16, false));

pub(super) struct ToBfloat;

conversion!(ToBfloat: u32 => u16, |bits| {
    const QUIET_NAN: u32 = 0x7fc0_0000;
    // Adding just under half of the last place kept, and that place itself, rounds to even.
    let (magnitude, rounded) = (bits & !SIGN, bits.wrapping_add(0x7fff + (bits >> 16 & 1)));
    let result = if magnitude > INFINITY { bits & SIGN | QUIET_NAN } else { rounded };
    ((result >> 16) as u16, (0x7f7f_8000..INFINITY).contains(&magnitude))
});

/// The fraction of an `f32` has this many more bits than a half's.
const EXTRA_BITS: u32 = 13;
/// The difference between their exponents' biases, in place in an `f32`.
const REBIAS: u32 = (127 - 15) << 23;
const HALF_INFINITY: u32 = 0x7c00;
/// As the bits of an `f32`: the least normal half, and the least number that rounds to an infinite one.
const LEAST_NORMAL_HALF: u32 = REBIAS + (1 << 23);
const HALF_OVERFLOW: u32 = 65520_f32.to_bits();

pub(super) struct FromHalf;

impl Conversion for FromHalf {
    type From = u16;
    type To = u32;

    #[inline(always)]
    fn one(bits: u16) -> (u32, bool) {
        let (sign, magnitude) = (u32::from(bits) << 16 & SIGN, u32::from(bits) & 0x7fff);
        let subnormal = (magnitude as i32 as f32 / (1 << 24) as f32).to_bits();
        let normal = (magnitude << EXTRA_BITS) + if magnitude < HALF_INFINITY { REBIAS } else { 2 * REBIAS };
        (sign | if magnitude < 1 << 10 { subnormal } else { normal }, false)
    }

    #[inline(always)]
    unsafe fn by_hardware<V: Vector>(halves: &[u16; BLOCK]) -> Option<[u32; BLOCK]> {
        // SAFETY: the caller has checked that the CPU has `V`.
        unsafe { V::widen_halves(halves) }
    }
}

pub(super) struct ToHalf;

impl Conversion for ToHalf {
    type From = u32;
    type To = u16;

    #[inline(always)]
    fn one(bits: u32) -> (u16, bool) {
        let magnitude = bits & !SIGN;
        // One ulp of 0.5 equals the least subnormal half, so adding 0.5 rounds to a multiple of that.
        let subnormal = (f32::from_bits(magnitude) + 0.5).to_bits().wrapping_sub(0.5_f32.to_bits());
        let rounded = magnitude + 0xfff + (magnitude >> EXTRA_BITS & 1);
        let normal = (rounded.wrapping_sub(REBIAS) >> EXTRA_BITS).min(HALF_INFINITY);
        let nan = HALF_INFINITY | (magnitude >> EXTRA_BITS & 0x3ff).max(1);
        let number = if magnitude < LEAST_NORMAL_HALF { subnormal } else { normal };
        let result = (bits & SIGN) >> 16 | if magnitude > INFINITY { nan } else { number };
        (result as u16, (HALF_OVERFLOW..INFINITY).contains(&magnitude))
    }

    #[inline(always)]
    unsafe fn by_hardware<V: Vector>(singles: &[u32; BLOCK]) -> Option<[u16; BLOCK]> {
        // SAFETY: the caller has checked that the CPU has `V`.
        unsafe { V::narrow_to_halves(singles) }
    }
}

/// The fraction of an `f64` has this many more bits than an `f32`'s.
const EXTRA_DOUBLE_BITS: u32 = 29;

/// Rounds an `f64` to odd: the last bit kept says whether any was lost. Rounding the result to a half is then the same
/// as rounding once. A signalling NaN stays one.
pub(super) struct ToOddSingle;

conversion!(ToOddSingle: u64 => u32, |bits| {
    let odd = rounded_to_odd(bits);
    let (single, overflows) = Plain::<f64, f32>::one(f64::from_bits(odd));
    let nan = (odd >> 32) as u32 & SIGN | INFINITY | (odd >> EXTRA_DOUBLE_BITS) as u32 & !SIGN;
    (if single.is_nan() { nan } else { single.to_bits() }, overflows)
});

impl Optimistic for ToOddSingle {
    type Doubt = bool;

    #[inline(always)]
    fn guess(bits: u64) -> (u32, bool) {
        let single = f64::from_bits(rounded_to_odd(bits)) as f32;
        (single.to_bits(), !single.is_finite())
    }
}

#[inline(always)]
fn rounded_to_odd(bits: u64) -> u64 {
    const LOST: u64 = (1 << EXTRA_DOUBLE_BITS) - 1;
    (bits | ((bits & LOST) + LOST)) & !LOST
}

/// Widens an `f32` that was a half. Unlike the CPU's instruction, it leaves a signalling NaN as one.
pub(super) struct ToDoubleKeepingNan;

conversion!(ToDoubleKeepingNan: f32 => u64, |single| {
    const QUIET: u64 = 1 << 51;
    let (double, payload) = (f64::from(single), u64::from(single.to_bits()) << EXTRA_DOUBLE_BITS);
    (if double.is_nan() { double.to_bits() & (payload | !QUIET) } else { double.to_bits() }, false)
});
