//! The size, extent and contiguity of a type, copied out of it because every call needs them.

use stridepack::Datatype;

/// All zero for a type that could not be read.
#[derive(Clone, Copy, Default)]
pub struct TypeSizes {
    pub size: i64,
    pub extent: i64,
    pub true_lb: i64,
    /// Whether one item is one run, and whether several are.
    dense: [bool; 2],
}

impl TypeSizes {
    pub fn of(datatype: &Datatype) -> Self {
        let (size, dense) = (datatype.size() as i64, [1, 2].map(|count| datatype.is_contiguous(count)));
        Self { size, extent: datatype.extent(), true_lb: datatype.true_lb(), dense }
    }

    /// The packed size of `count` items. `None` if they hold no data, or if the size overflows.
    #[inline(always)]
    pub fn len(&self, count: i64) -> Option<usize> {
        self.size.checked_mul(count).filter(|&len| len > 0).map(|len| len as usize)
    }

    #[inline(always)]
    pub fn is_dense(&self, count: usize) -> bool {
        self.dense[usize::from(count > 1)]
    }
}
