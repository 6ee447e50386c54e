//! MPI's predefined reductions, and the types that each is defined for.

use std::fmt;

use super::predefined::{Class, Language, Predefined};

/// How an incoming value is combined with the one in memory.
///
/// Integers wrap. `Min` and `Max` keep the value in memory unless the incoming one is less or greater, so a NaN
/// neither replaces nor is replaced. Logical results are 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// For integers, and real and complex numbers.
    Sum,
    /// For integers, and real and complex numbers.
    Product,
    /// For integers and real numbers.
    Min,
    /// For integers and real numbers.
    Max,
    /// For logical types and C's integers.
    LogicalAnd,
    /// For logical types and C's integers.
    LogicalOr,
    /// For logical types and C's integers.
    LogicalXor,
    /// For integers and `byte`.
    BitAnd,
    /// For integers and `byte`.
    BitOr,
    /// For integers and `byte`.
    BitXor,
    /// For pairs: the lesser value with its index, and between equal values the lesser index.
    Minloc,
    /// For pairs: the greater value with its index, and between equal values the lesser index.
    Maxloc,
    /// For every type: the incoming value.
    Replace,
    /// For every type: the value in memory.
    NoOp,
}

impl Op {
    /// Every operation.
    pub const ALL: &[Self] = &[
        Self::Sum,
        Self::Product,
        Self::Min,
        Self::Max,
        Self::LogicalAnd,
        Self::LogicalOr,
        Self::LogicalXor,
        Self::BitAnd,
        Self::BitOr,
        Self::BitXor,
        Self::Minloc,
        Self::Maxloc,
        Self::Replace,
        Self::NoOp,
    ];

    /// Whether MPI defines the operation for a type.
    pub fn is_defined_for(self, predefined: Predefined) -> bool {
        let class = predefined.class();
        let integer = matches!(class, Class::Signed | Class::Unsigned);
        let real = integer || matches!(class, Class::Float | Class::BFloat | Class::LongDouble);
        match self {
            Self::Sum | Self::Product => real || matches!(class, Class::Complex | Class::LongDoubleComplex),
            Self::Min | Self::Max => real,
            Self::LogicalAnd | Self::LogicalOr | Self::LogicalXor => {
                class == Class::Logical || (integer && predefined.language() == Language::C)
            }
            Self::BitAnd | Self::BitOr | Self::BitXor => integer || class == Class::Byte,
            Self::Minloc | Self::Maxloc => {
                predefined.members().is_some_and(|[(value, _), _]| Self::Min.is_defined_for(value))
            }
            Self::Replace | Self::NoOp => true,
        }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
