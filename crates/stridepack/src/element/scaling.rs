//! The factors of a scaled move.

use super::predefined::{Class, Predefined};

/// `to = alpha · from + beta · to`, for real and complex numbers in single or double precision.
///
/// As in BLAS, the values of a side whose factor is 0 are ignored, so they may be NaNs, and a factor of 1 multiplies
/// nothing. The factors are first rounded to the numbers' own precision. Each product and sum is rounded by itself, so the
/// result is the same on every CPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    /// The real and the imaginary part of the source's factor.
    pub alpha: [f64; 2],
    /// The real and the imaginary part of the target's factor.
    pub beta: [f64; 2],
    /// Whether the source is conjugated first. It has no effect on real numbers.
    pub conjugates: bool,
}

impl Scaling {
    /// A plain copy.
    pub const COPY: Self = Self::real(1.0, 0.0);

    /// With real factors.
    pub const fn real(alpha: f64, beta: f64) -> Self {
        Self { alpha: [alpha, 0.0], beta: [beta, 0.0], conjugates: false }
    }

    pub(crate) fn is_defined_for(&self, number: Predefined) -> bool {
        match (number.class(), number.size()) {
            (Class::Float, 4 | 8) => self.alpha[1] == 0.0 && self.beta[1] == 0.0,
            (Class::Complex, 8 | 16) => true,
            _ => false,
        }
    }
}
