//! An array with any strides.

use std::ops::Range;

use smallvec::SmallVec;

use crate::datatype::{Datatype, Order};
use crate::error::Result;
use crate::memory::{Buffer, Element, Region};

/// Room for the lengths or the strides of a view.
pub type Lengths = SmallVec<[i64; 8]>;

/// A strided array: an element type, and a length and a stride for each axis. It gives no access to the memory, so
/// creating one is safe; running a `Move` on it is the unsafe step.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    /// The address of its first element.
    pub first: *mut u8,
    /// What each element holds.
    pub element: Element<'a>,
    /// The number of elements along each axis.
    pub lengths: &'a [i64],
    /// The bytes from one element to the next along each axis.
    pub strides: &'a [i64],
    /// The index order of the array's language, C or Fortran. Elements are packed in this order.
    pub indexing: Order,
}

// SAFETY: a `View` never dereferences its pointer; only the unsafe calls that run a `Move` do.
unsafe impl Send for View<'_> {}
// SAFETY: a `View` never dereferences its pointer; only the unsafe calls that run a `Move` do.
unsafe impl Sync for View<'_> {}

impl<'a> View<'a> {
    /// A view whose last index is the fastest when it is packed. The two lists have one length.
    #[inline(always)]
    pub fn new(first: *mut u8, element: Element<'a>, lengths: &'a [i64], strides: &'a [i64]) -> Self {
        Self { first, element, lengths, strides, indexing: Order::C }
    }

    #[inline(always)]
    pub(super) fn axes(&self) -> impl DoubleEndedIterator<Item = (i64, i64)> {
        self.lengths.iter().copied().zip(self.strides.iter().copied())
    }

    /// Its axes from the slowest in the packed order to the fastest.
    pub(super) fn packed_axes(&self) -> Vec<(i64, i64)> {
        if self.indexing == Order::C { self.axes().collect() } else { self.axes().rev().collect() }
    }

    /// The type of all its elements, whose origin is the first.
    pub fn datatype(&self) -> Result<Datatype> {
        Datatype::strided(&self.packed_axes(), self.element.datatype()?)
    }

    /// How many elements it has.
    #[inline(always)]
    pub fn elements(&self) -> i64 {
        self.lengths.iter().fold(1, |product: i64, &length| product.saturating_mul(length))
    }

    /// The view as a buffer, if it is contiguous in Fortran order or, for C indexing, in C order.
    #[inline(always)]
    pub fn contiguous(&self) -> Option<Buffer<'a>> {
        let size = self.element.size() as i64;
        let next = |dense: i64, (length, stride): (i64, i64)| {
            if length == 1 || (stride == dense && length > 0) { dense.checked_mul(length) } else { None }
        };
        let in_c_order =
            if self.indexing == Order::C { self.axes().rev().try_fold(size, next) } else { None };
        let (len, order) = match in_c_order {
            Some(len) => (len, Order::C),
            None => match self.axes().try_fold(size, next) {
                Some(len) => (len, Order::Fortran),
                None => ((size == 0 || self.lengths.contains(&0)).then_some(0)?, self.indexing),
            },
        };
        Some(Buffer { region: Region::new(self.first, len as usize), order: Some(order), ..self.strided() })
    }

    /// The view as a buffer with no bounds. Use it only with a type made from these same lengths and strides.
    #[inline(always)]
    pub fn strided(&self) -> Buffer<'a> {
        let Self { element, lengths: shape, indexing, .. } = *self;
        Buffer { region: Region::unbounded(self.first), element, shape, order: None, indexing }
    }

    /// Whether the two views' [spans](Self::span) intersect. Interleaved views may do so without sharing a byte.
    #[inline]
    pub fn may_overlap(&self, other: &View) -> bool {
        let [ours, theirs] = [self.span(), other.span()];
        ours.start < theirs.end && theirs.start < ours.end
    }

    /// The addresses from its lowest byte to just past its highest.
    #[inline]
    pub fn span(&self) -> Range<usize> {
        let first = self.first.addr()..self.first.addr().wrapping_add(self.element.size());
        self.axes().fold(first, |span, (length, stride)| {
            let last = (length - 1).max(0).wrapping_mul(stride) as isize;
            span.start.wrapping_add_signed(last.min(0))..span.end.wrapping_add_signed(last.max(0))
        })
    }
}
