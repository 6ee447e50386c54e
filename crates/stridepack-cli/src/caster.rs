//! Casts pieces of a packed stream for `--dtype`, and refuses values that the new type cannot hold.

use anyhow::{Result, ensure};
use stridepack::internal::{Action, Buffer, Move, Number, Operand, Side};
use stridepack::{Class, Committed, Datatype, Options, Predefined};

use crate::allocation::resize_buffer;

/// A number, with its committed type.
struct Numbers(Number, Committed);

pub struct Caster {
    from: Numbers,
    to: Numbers,
    /// An intermediate type in which values are range-checked. It is needed where the engine's cast would lose a value
    /// without reporting it.
    wide: Option<Numbers>,
    /// Whether a value that does not fit is clamped to the nearest that does, instead of being an error.
    clips: bool,
    widened: Vec<u8>,
    result: Vec<u8>,
}

/// The least and the greatest value of an integer or a `bool`.
fn limits(number: Number) -> Option<(i128, i128)> {
    let bits = 8 * number.size();
    match number.element.class() {
        Class::Logical => Some((0, 1)),
        Class::Signed => Some((-1 << (bits - 1), (1 << (bits - 1)) - 1)),
        Class::Unsigned => Some((0, (1 << bits) - 1)),
        _ => None,
    }
}

/// The largest finite value of a floating-point number that is narrower than `f64`, or of each part of a complex one.
fn largest_float(number: Number) -> Option<f64> {
    match number.element {
        Predefined::Float16 => Some(65504.0),
        Predefined::Bfloat16 => Some(f32::from_bits(0x7f7f_0000).into()),
        Predefined::Float32 | Predefined::Complex64 => Some(f32::MAX.into()),
        _ => None,
    }
}

impl Caster {
    /// Returns `None` if `from` and `to` are the same, so that no cast is needed.
    pub fn new(from: Number, to: Number, clips: bool, options: Options) -> Option<Self> {
        let wide = match (limits(from), limits(to)) {
            (Some(read), Some(written)) if written.0 <= read.0 && read.1 <= written.1 => None,
            (Some((0, _)), Some(_)) => Some(Predefined::Uint64),
            (Some(_), Some(_)) => Some(Predefined::Int64),
            _ if to.element.class() == Class::Logical || (from.is_complex() && !to.is_complex()) => {
                Some(Predefined::Complex128)
            }
            _ if clips && largest_float(to).is_some() => {
                Some(Predefined::Complex128).filter(|_| limits(from).is_none() || to.size() == 2)
            }
            _ => None,
        };
        let numbers = |number: Number| Numbers(number, Datatype::from(number.element).commit_with(options));
        let (wide, [widened, result]) = (wide.map(Number::native).map(numbers), Default::default());
        (from != to).then(|| Self { from: numbers(from), to: numbers(to), wide, clips, widened, result })
    }

    /// Whether `cast` can fail because a value does not fit the new type.
    pub fn may_refuse(&self) -> bool {
        let (from, to) = (self.from.0, self.to.0);
        let is_narrow =
            limits(to).is_some() || to.size() <= from.size() || to.element == Predefined::Complex64;
        !self.clips && (self.wide.is_some() || is_narrow) && from.element != to.element
    }

    pub fn cast(&mut self, bytes: &[u8]) -> Result<&[u8]> {
        let fits = match &self.wide {
            None => cast(&self.from, bytes, &self.to, &mut self.result)?,
            Some(wide) => {
                cast(&self.from, bytes, wide, &mut self.widened)?;
                let were_inside = clip(wide.0, &mut self.widened, self.to.0);
                cast(wide, &self.widened, &self.to, &mut self.result)? && were_inside
            }
        };
        ensure!(
            fits || self.clips,
            "some values do not fit {}; use a wider type, or add --clip to take the nearest values that it has",
            self.to.0
        );
        Ok(&self.result)
    }
}

/// Returns whether every floating-point value was within the new type's range.
fn cast(from: &Numbers, bytes: &[u8], to: &Numbers, result: &mut Vec<u8>) -> Result<bool> {
    let count = bytes.len() / from.0.size();
    resize_buffer(result, count * to.0.size())?;
    let [from, to] = [(from, bytes.as_ptr().cast_mut()), (to, result.as_mut_ptr())].map(
        |(Numbers(number, committed), start)| {
            let items = Operand::new(committed, count, Buffer::bytes(start, count * number.size()));
            Side::Items(Operand { is_swapped: number.is_swapped, ..items })
        },
    );
    // SAFETY: `bytes` holds `count` numbers, and `result` was just resized for as many. Only `result`, which is
    // borrowed exclusively, is written.
    Ok(!unsafe { Move::new(from, Action::Cast, to).run() }?.was_out_of_range)
}

/// Clamps `values`, of type `wide`, to the range of `to`. Returns whether all of them fit `to` already, ignoring
/// rounding.
fn clip(wide: Number, values: &mut [u8], to: Number) -> bool {
    let (words, _) = values.as_chunks_mut::<8>();
    if wide.is_complex() {
        let (is_bool, largest) =
            (to.element.class() == Class::Logical, largest_float(to).unwrap_or(f64::MAX));
        return words.chunks_mut(2).fold(true, |all_fit, parts| {
            let old @ [real, imaginary] = [parts[0], parts[1]].map(f64::from_ne_bytes);
            let is_inside = |part: f64| !part.is_finite() || part.abs() <= largest;
            parts.copy_from_slice(
                &old.map(|it| if is_inside(it) { it } else { largest.copysign(it) }.to_ne_bytes()),
            );
            let keeps_kind =
                (imaginary == 0.0 || to.is_complex()) && (!is_bool || real == 0.0 || real == 1.0);
            all_fit && keeps_kind && old.into_iter().all(is_inside)
        });
    }
    let (least, most) = limits(to).expect("an integer is widened only for another");
    let mut were_inside = true;
    for word in words {
        let value: i128 = if wide.element == Predefined::Int64 {
            i64::from_ne_bytes(*word).into()
        } else {
            u64::from_ne_bytes(*word).into()
        };
        let is_inside = (least..=most).contains(&value);
        // Anything but zero is true, as in every other cast.
        let clipped = if most == 1 { (value != 0).into() } else { value.clamp(least, most) };
        (*word, were_inside) = ((clipped as u64).to_ne_bytes(), were_inside && is_inside);
    }
    were_inside
}
