//! Memory to which a datatype is applied, or which holds packed data, with what is known of its contents.

use super::element::Element;
use super::region::Region;
use crate::datatype::{Datatype, Order, default_count};
use crate::error::{Error, Result};

/// An address with its bounds, element type and shape. It gives no access to the memory, so creating one is safe;
/// running a `Move` on it is the unsafe step.
#[derive(Clone, Copy, Debug)]
pub struct Buffer<'a> {
    pub(crate) region: Region,
    pub(crate) element: Element<'a>,
    /// The lengths of its axes, if they are known.
    pub(crate) shape: &'a [i64],
    /// The storage order of a contiguous array. `None` for a strided one, which may be used only with a type made from
    /// its own strides.
    pub(crate) order: Option<Order>,
    /// The index order of the array's language: Fortran order for Fortran, otherwise C order.
    pub(crate) indexing: Order,
}

// SAFETY: a `Buffer` never dereferences its pointer; only the unsafe calls that run a `Move` do.
unsafe impl Send for Buffer<'_> {}
// SAFETY: a `Buffer` never dereferences its pointer; only the unsafe calls that run a `Move` do.
unsafe impl Sync for Buffer<'_> {}

impl<'a> Buffer<'a> {
    #[inline(always)]
    pub(crate) fn flat(region: Region, element: Element<'a>) -> Self {
        Self { region, element, shape: &[], order: Some(Order::C), indexing: Order::C }
    }

    /// Raw memory.
    #[inline(always)]
    pub fn bytes(start: *mut u8, len: usize) -> Self {
        Self::flat(Region::new(start, len), Element::BYTE)
    }

    /// Raw memory with no bounds.
    #[inline(always)]
    pub fn unbounded(origin: *mut u8) -> Self {
        Self::flat(Region::unbounded(origin), Element::BYTE)
    }

    /// Moves the origin by `bytes`.
    #[inline(always)]
    #[must_use]
    pub fn with_origin(self, bytes: i64) -> Self {
        if bytes == 0 { self } else { Self { region: self.region.moved(bytes), ..self } }
    }

    /// The bytes from the origin on.
    #[inline(always)]
    pub fn room(&self) -> usize {
        self.region.room()
    }

    /// The count to use when a call omits it. See [`default_count`].
    #[inline]
    pub fn default_count(&self, datatype: &Datatype) -> Result<usize> {
        if self.order.is_some() { default_count(datatype, self.room() as u64) } else { Ok(1) }
    }

    /// How many items of `datatype` fit in the buffer, which is the range of valid indices.
    pub fn items(&self, datatype: &Datatype) -> Result<usize> {
        if datatype.extent() <= 0 || self.order.is_none() {
            let reason = "need the type of one row, with a positive extent, in contiguous memory".into();
            return Err(Error::argument("indices", None, reason));
        }
        let spare = i128::from(self.region.bounds().1) - i128::from(datatype.true_ub());
        Ok((spare.div_euclid(datatype.extent().into()) + 1).max(0) as usize)
    }

    /// The storage order, where it matters: for a contiguous array with at least two axes longer than 1.
    #[inline(always)]
    pub fn order_of_axes(&self) -> Option<Order> {
        self.order
            .filter(|_| self.shape.len() > 1 && self.shape.iter().filter(|&&length| length > 1).count() > 1)
    }
}
