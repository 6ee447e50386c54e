//! A type's size, bounds and order, worked out from those of its parts as the MPI standard defines them.

use super::Predefined;
use crate::error::{Error, Result, fit};

/// A summary of a type map. The fields from `true_lb` to `last` are zero where it is empty.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    pub size: i64,
    pub elements: i64,
    pub true_lb: i64,
    pub true_ub: i64,
    /// The displacements of the first and the last element in packed order.
    first: i64,
    last: i64,
    /// MPI's explicit lower- and upper-bound markers, as set by `resized`, `subarray` or `darray`.
    markers: Option<(i64, i64)>,
    align: i64,
    pub contiguous: bool,
    pub monotonic: bool,
}

impl Bounds {
    pub const EMPTY: Self = Self {
        size: 0,
        elements: 0,
        true_lb: 0,
        true_ub: 0,
        first: 0,
        last: 0,
        markers: None,
        align: 1,
        contiguous: true,
        monotonic: true,
    };

    pub const fn of(predefined: Predefined) -> Self {
        let size = predefined.size() as i64;
        let (elements, last, true_ub) = match predefined.members() {
            Some([_, (index, at)]) => (2, at, at + index.size() as i64),
            None => (1, 0, size),
        };
        let align = predefined.align() as i64;
        Self { size, elements, true_ub, last, align, contiguous: true_ub == size, ..Self::EMPTY }
    }

    pub fn lb(&self) -> i64 {
        self.markers.map_or(self.true_lb, |(lb, _)| lb)
    }

    pub fn extent(&self) -> i64 {
        self.exact_extent() as i64
    }

    fn exact_extent(&self) -> i128 {
        match self.markers {
            Some((lb, ub)) => i128::from(ub) - i128::from(lb),
            None => {
                let spare = i128::from(self.align - 1);
                (i128::from(self.true_ub) - i128::from(self.true_lb) + spare) & !spare
            }
        }
    }

    /// Checks that the extent, upper bound and true extent fit in 64 bits. Intermediate results need not.
    pub fn finish(self) -> Result<Self> {
        fit(self.exact_extent(), "extent")?;
        fit(self.exact_extent() + i128::from(self.lb()), "upper bound")?;
        fit(i128::from(self.true_ub) - i128::from(self.true_lb), "true extent")?;
        Ok(self)
    }

    pub fn resized(self, lb: i64, extent: i64) -> Result<Self> {
        let ub = fit(i128::from(lb) + i128::from(extent), "upper bound")?;
        Ok(Self { markers: Some((lb, ub)), ..self })
    }

    pub fn without_markers(self) -> Self {
        Self { markers: None, ..self }
    }

    /// `count` copies, `stride` bytes apart.
    pub fn repeated(self, count: i64, stride: i128) -> Result<Self> {
        if count <= 1 || self.is_void() {
            return Ok(if count == 0 { Self::EMPTY } else { self });
        }
        fit(i128::from(self.size) * i128::from(count), "size")?;
        let reach = i128::from(fit(stride, "extent")?) * i128::from(count - 1);
        let (lowest, highest) = (reach.min(0), reach.max(0));
        self.placed(Placement {
            copies: count.into(),
            first: 0,
            last: reach,
            lowest,
            highest,
            least_step: stride,
            greatest_step: stride,
        })
    }

    pub fn shifted(self, by: i128) -> Result<Self> {
        self.placed(Placement::one(by))
    }

    /// One copy at each displacement, counted in `unit` bytes.
    pub fn listed(self, displacements: &[i64], unit: i64) -> Result<Self> {
        let (Some(&first), Some(&last)) = (displacements.first(), displacements.last()) else {
            return Ok(Self::EMPTY);
        };
        let (mut lowest, mut highest, mut least, mut greatest) = (first, first, i64::MAX, i64::MIN);
        for pair in displacements.windows(2) {
            let step = pair[1].wrapping_sub(pair[0]);
            (lowest, highest) = (lowest.min(pair[1]), highest.max(pair[1]));
            (least, greatest) = (least.min(step), greatest.max(step));
        }
        let bytes = |displacement: i64| i128::from(displacement) * i128::from(unit);
        let ordered = |a: i64, b: i64| (bytes(a).min(bytes(b)), bytes(a).max(bytes(b)));
        let ((lowest, highest), (least_step, greatest_step)) =
            (ordered(lowest, highest), ordered(least, greatest));
        let copies = displacements.len() as i128;
        let (first, last) = (bytes(first), bytes(last));
        self.placed(Placement { copies, first, last, lowest, highest, least_step, greatest_step })
    }

    /// Blocks of consecutive items, at displacements counted in `unit` bytes.
    pub fn in_blocks(self, lengths: &[i64], displacements: &[i64], unit: i64) -> Result<Self> {
        let mut blocks = lengths.iter().zip(displacements).filter(|(length, _)| **length > 0);
        let (extent, mut overflowed, mut copies) = (self.extent(), false, 0);
        // The displacements of a block's first and last item.
        let mut ends = |(&length, &displacement): (&i64, &i64)| {
            let ((start, a), (reach, b)) =
                (displacement.overflowing_mul(unit), (length - 1).overflowing_mul(extent));
            let (end, c) = start.overflowing_add(reach);
            overflowed |= a | b | c;
            copies += i128::from(length);
            (start, end)
        };
        let Some((first, mut last)) = blocks.next().map(&mut ends) else { return Ok(Self::EMPTY) };
        // A block's first item is its lowest, unless the extent is negative.
        let ordered = |start: i64, end: i64| if extent < 0 { (end, start) } else { (start, end) };
        let (mut lowest, mut highest) = ordered(first, last);
        let (mut least, mut greatest) =
            if lengths.iter().any(|&length| length > 1) { (extent, extent) } else { (i64::MAX, i64::MIN) };
        for (start, end) in blocks.map(&mut ends) {
            let step = start.wrapping_sub(std::mem::replace(&mut last, end));
            (least, greatest) = (least.min(step), greatest.max(step));
            let (low, high) = ordered(start, end);
            (lowest, highest) = (lowest.min(low), highest.max(high));
        }
        if overflowed {
            return Err(Error::overflow("extent"));
        }

        let [first, last, lowest, highest, least_step, greatest_step] =
            [first, last, lowest, highest, least, greatest].map(i128::from);
        self.placed(Placement { copies, first, last, lowest, highest, least_step, greatest_step })
    }

    /// This type map followed by another.
    pub fn then(self, next: Self) -> Result<Self> {
        let markers = match (self.markers, next.markers) {
            (Some(a), Some(b)) => Some((a.0.min(b.0), a.1.max(b.1))),
            (a, b) => a.or(b),
        };
        if self.size == 0 || next.size == 0 {
            return Ok(Self { markers, ..if self.size == 0 { next } else { self } });
        }
        Ok(Self {
            size: self.size.checked_add(next.size).ok_or_else(|| Error::overflow("size"))?,
            elements: self.elements + next.elements,
            true_lb: self.true_lb.min(next.true_lb),
            true_ub: self.true_ub.max(next.true_ub),
            first: self.first,
            last: next.last,
            markers,
            align: self.align.max(next.align),
            contiguous: self.contiguous && next.contiguous && self.true_ub == next.true_lb,
            monotonic: self.monotonic && next.monotonic && self.last <= next.first,
        })
    }

    fn is_void(&self) -> bool {
        self.size == 0 && self.markers.is_none()
    }

    fn placed(self, at: Placement) -> Result<Self> {
        let moved = |bound: i64, by: i128| fit(by.saturating_add(bound.into()), "extent");
        let markers = match self.markers {
            Some((lb, ub)) => Some((moved(lb, at.lowest)?, moved(ub, at.highest)?)),
            None => None,
        };
        if self.size == 0 {
            return Ok(Self { markers, ..Self::EMPTY });
        }
        let (size, alone) = (i128::from(self.size), at.copies == 1);
        Ok(Self {
            size: fit(size.saturating_mul(at.copies), "size")?,
            elements: self.elements * at.copies as i64,
            true_lb: moved(self.true_lb, at.lowest)?,
            true_ub: moved(self.true_ub, at.highest)?,
            first: moved(self.first, at.first)?,
            last: moved(self.last, at.last)?,
            markers,
            align: self.align,
            contiguous: self.contiguous && (alone || (at.least_step == size && at.greatest_step == size)),
            monotonic: self.monotonic
                && (alone || at.least_step >= i128::from(self.last) - i128::from(self.first)),
        })
    }
}

/// Where the copies of one type go, in bytes. A step is the distance from one copy to the next. A step may have wrapped
/// around, but then the true extent overflows too, and `finish` refuses the type.
#[derive(Clone, Copy)]
struct Placement {
    copies: i128,
    first: i128,
    last: i128,
    lowest: i128,
    highest: i128,
    least_step: i128,
    greatest_step: i128,
}

impl Placement {
    fn one(at: i128) -> Self {
        Self {
            copies: 1,
            first: at,
            last: at,
            lowest: at,
            highest: at,
            least_step: i128::MAX,
            greatest_step: i128::MIN,
        }
    }
}
