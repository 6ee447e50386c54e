//! The few numbers of a type that every call needs, kept where it finds them first.

use std::ops::Range;

use stridepack::Datatype;

/// All zero for a type that could not be read.
#[derive(Clone, Copy, Default)]
pub struct Measures {
    pub size: i64,
    pub extent: i64,
    low: i64,
    high: i64,
    /// Whether one item is one run, and whether several are.
    dense: [bool; 2],
}

impl Measures {
    pub fn of(datatype: &Datatype) -> Self {
        let (size, dense) = (datatype.size() as i64, [1, 2].map(|count| datatype.is_contiguous(count)));
        Self { size, extent: datatype.extent(), low: datatype.true_lb(), high: datatype.true_ub(), dense }
    }

    /// The packed size of one item or more, if they hold data, and both it and their reach fit 64 bits.
    #[inline(always)]
    pub fn len(&self, count: i64) -> Option<usize> {
        let last = self.extent.checked_mul(count - 1)?;
        self.high.checked_add(last.max(0))?.checked_sub(self.low.checked_add(last.min(0))?)?;
        self.size.checked_mul(count).filter(|&len| len > 0).map(|len| len as usize)
    }

    /// For a count that has a [`len`](Self::len).
    #[inline(always)]
    pub fn reach(&self, count: usize) -> Range<i64> {
        let last = self.extent * (count as i64 - 1);
        self.low + last.min(0)..self.high + last.max(0)
    }

    #[inline(always)]
    pub fn is_dense(&self, count: usize) -> bool {
        self.dense[usize::from(count > 1)]
    }
}
