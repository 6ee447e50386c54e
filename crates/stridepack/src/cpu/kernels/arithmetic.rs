//! The numbers that accumulate works on, and each operation on one of them.

use half::{bf16, f16};
use rustc_apfloat::Float;
use rustc_apfloat::ieee::{Quad, X87DoubleExtended};

use crate::element::Op;

/// Every bit pattern of an implementor is a value.
pub(super) trait Number: Copy {
    fn add(self, other: Self) -> Self;
    fn multiply(self, other: Self) -> Self;
}

pub(super) trait Real: Number + PartialOrd {
    fn subtract(self, other: Self) -> Self;
}

pub(super) trait Integer:
    Real
    + From<bool>
    + std::ops::BitAnd<Output = Self>
    + std::ops::BitOr<Output = Self>
    + std::ops::BitXor<Output = Self>
{
}

macro_rules! real {
    ($($name:ty),*: |$a:ident, $b:ident| $sum:expr, $difference:expr, $product:expr) => {$(
        impl Number for $name {
            #[inline(always)]
            fn add(self, $b: Self) -> Self {
                let $a = self;
                $sum
            }

            #[inline(always)]
            fn multiply(self, $b: Self) -> Self {
                let $a = self;
                $product
            }
        }

        impl Real for $name {
            #[inline(always)]
            fn subtract(self, $b: Self) -> Self {
                let $a = self;
                $difference
            }
        }
    )*};
}

real!(i8, i16, i32, i64, i128, u8, u16, u32, u64: |a, b| a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b));
real!(f16, bf16, f32, f64: |a, b| a + b, a - b, a * b);
real!(Binary128, X87: |a, b| Self::of(a.value() + b.value()), Self::of(a.value() - b.value()), Self::of(a.value() * b.value()));

impl<
    T: Real
        + From<bool>
        + std::ops::BitAnd<Output = T>
        + std::ops::BitOr<Output = T>
        + std::ops::BitXor<Output = T>,
> Integer for T
{
}

/// A 16-byte format that Rust has no type for, computed in software.
macro_rules! soft {
    ($name:ident, $format:ty) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(super) struct $name(u128);

        impl $name {
            fn value(self) -> $format {
                <$format>::from_bits(self.0 & (u128::MAX >> (128 - <$format>::BITS)))
            }

            fn of(result: rustc_apfloat::StatusAnd<$format>) -> Self {
                Self(result.value.to_bits())
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.value() == other.value()
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                self.value().partial_cmp(&other.value())
            }
        }
    };
}

soft!(Binary128, Quad);
soft!(X87, X87DoubleExtended);

/// A complex number.
impl<T: Real> Number for [T; 2] {
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        [self[0].add(other[0]), self[1].add(other[1])]
    }

    #[inline(always)]
    fn multiply(self, [c, d]: Self) -> Self {
        let [a, b] = self;
        [a.multiply(c).subtract(b.multiply(d)), a.multiply(d).add(b.multiply(c))]
    }
}

/// An operation on values of type `T`.
pub(super) trait Operation<T> {
    fn apply(incoming: T, present: T) -> T;
}

/// An [`Op`] as a type, so that a loop can be compiled for it. `OP` is its discriminant.
pub(super) struct ConstOp<const OP: u8>;

macro_rules! operations {
    ($($op:ident for $bound:ident: |$incoming:ident, $present:ident| $result:expr;)*) => {$(
        impl<T: $bound> Operation<T> for ConstOp<{ Op::$op as u8 }> {
            #[inline(always)]
            fn apply($incoming: T, $present: T) -> T {
                $result
            }
        }
    )*};
}

#[inline(always)]
fn truth<T: Integer>(value: T) -> bool {
    value != T::from(false)
}

operations! {
    Sum for Number: |a, b| a.add(b);
    Product for Number: |a, b| a.multiply(b);
    Min for Real: |a, b| if a < b { a } else { b };
    Max for Real: |a, b| if a > b { a } else { b };
    LogicalAnd for Integer: |a, b| T::from(truth(a) & truth(b));
    LogicalOr for Integer: |a, b| T::from(truth(a) | truth(b));
    LogicalXor for Integer: |a, b| T::from(truth(a) ^ truth(b));
    BitAnd for Integer: |a, b| a & b;
    BitOr for Integer: |a, b| a | b;
    BitXor for Integer: |a, b| a ^ b;
}
