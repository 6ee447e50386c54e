//! A composable hash of a type map: the hash of a sequence of elements is computed from the hashes of its parts.
//!
//! It is a polynomial modulo the prime 2¹²⁷ − 1, so a repetition costs the logarithm of its count, and the result
//! does not depend on how the sequence was divided. Peers compare these values: the constants must never change.

use crate::element::Predefined;

const PRIME: u128 = u128::MAX >> 1;
const BASE: u128 = 0x5851_f42d_4c95_7f2d_1405_7b7e_f767_814f;

fn reduce(value: u128) -> u128 {
    let folded = (value & PRIME) + (value >> 127);
    if folded >= PRIME { folded - PRIME } else { folded }
}

fn add(a: u128, b: u128) -> u128 {
    reduce(a + b)
}

fn multiply(a: u128, b: u128) -> u128 {
    let halves = |value: u128| (value & u128::from(u64::MAX), value >> 64);
    let ((a0, a1), (b0, b1)) = (halves(a), halves(b));
    let middle = a0 * b1 + a1 * b0;
    let (low, carry) = (a0 * b0).overflowing_add(middle << 64);
    // 2¹²⁸ is 2 in this field.
    add(reduce(low), reduce(2 * (a1 * b1 + (middle >> 64) + u128::from(carry))))
}

fn residue(value: i64) -> u128 {
    if value < 0 { PRIME - u128::from(value.unsigned_abs()) } else { value as u128 }
}

/// Polynomial sums over the elements `i` of a sequence of length `n`, where `x` is `BASE`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Digest {
    /// `xⁿ`.
    power: u128,
    /// The sum of `xⁱ`, which `shifted` needs to move every displacement at once.
    ones: u128,
    /// The sum of `xⁱ` times element `i`'s class and size.
    pub signature: u128,
    /// The sum of `xⁱ` times element `i`'s displacement.
    places: u128,
}

impl Digest {
    pub const EMPTY: Self = Self { power: 1, ones: 0, signature: 0, places: 0 };

    /// One element that is not a pair, at displacement 0.
    pub fn of(element: Predefined) -> Self {
        Self {
            power: BASE,
            ones: 1,
            signature: (element.class() as u128) << 8 | element.size() as u128,
            places: 0,
        }
    }

    pub fn then(self, next: Self) -> Self {
        let joined = |ours: u128, theirs: u128| add(ours, multiply(self.power, theirs));
        Self {
            power: multiply(self.power, next.power),
            ones: joined(self.ones, next.ones),
            signature: joined(self.signature, next.signature),
            places: joined(self.places, next.places),
        }
    }

    pub fn shifted(self, by: i64) -> Self {
        if by == 0 {
            self
        } else {
            Self { places: add(self.places, multiply(self.ones, residue(by))), ..self }
        }
    }

    /// `count` copies, `stride` bytes apart. `stride * (count - 1)` must fit in 64 bits.
    pub fn repeated(self, count: u64, stride: i64) -> Self {
        let Some(highest_bit) = count.checked_ilog2() else { return Self::EMPTY };
        // Square and multiply, from the count's highest bit down.
        (0..highest_bit).rev().fold(self, |half, bit| {
            let copies = count >> bit;
            let even = half.then(half.shifted(stride * (copies / 2) as i64));
            if copies.is_multiple_of(2) {
                even
            } else {
                even.then(self.shifted(stride * (copies - 1) as i64))
            }
        })
    }

    pub fn signature_hash(self) -> u64 {
        fold([self.signature])
    }

    pub fn layout_hash(self, extent: i64) -> u64 {
        fold([self.signature, self.places, residue(extent)])
    }
}

fn fold(values: impl IntoIterator<Item = u128>) -> u64 {
    let mixed = values.into_iter().fold(1, |hash, value| multiply(add(hash, value), BASE));
    mixed as u64 ^ (mixed >> 64) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multiplication_agrees_with_repeated_doubling() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (a, b) in (0..200).map(|_| (rng.u128(..PRIME), rng.u128(..PRIME))).chain([(PRIME - 1, PRIME - 1)])
        {
            let slowly = (0..127).rev().fold(0, |sum, bit| (2 * sum % PRIME + (b >> bit & 1) * a) % PRIME);
            assert_eq!(multiply(a, b), slowly);
        }
    }
}
