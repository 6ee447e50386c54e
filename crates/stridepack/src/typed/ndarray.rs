//! Views of `ndarray`, with any strides.

use std::fmt;
use std::marker::PhantomData;

use ndarray::{ArrayRef, Dimension};
use smallvec::SmallVec;

use super::{Invariant, Pack, Unpack};
use crate::committed::Committed;
use crate::datatype::Datatype;
use crate::element::{Number, Scaling};
use crate::error::{Error, Result};
use crate::memory::{Element, Record, Source, Target};
use crate::view::{Lengths, View};

/// Packs and unpacks every array or view with one shape and set of strides, in the order of its `iter`.
///
/// ```
/// use ndarray::{array, s};
///
/// let matrix = array![[1, 2, 3], [4, 5, 6]];
/// let view = matrix.slice(s![..;-1, ..;2]).reversed_axes();
/// let mut packed = [0; 4];
/// stridepack::Strided::of(&view)?.pack(&view, &mut packed)?;
/// assert_eq!(packed, [4, 1, 6, 3]);
/// # Ok::<(), stridepack::Error>(())
/// ```
pub struct Strided<T> {
    committed: Committed,
    shape: SmallVec<[usize; 4]>,
    strides: SmallVec<[isize; 4]>,
    element: Invariant<T>,
}

impl<T: Pack> Strided<T> {
    /// For every array with this one's shape and strides. Each thread caches the types of its latest arrays of numbers.
    #[inline]
    pub fn of<D: Dimension>(array: &ArrayRef<T, D>) -> Result<Self> {
        let (shape, strides) = (SmallVec::from_slice(array.shape()), SmallVec::from_slice(array.strides()));
        let lengths: Lengths = shape.iter().map(|&length| length as i64).collect();
        let bytes: Lengths =
            strides.iter().map(|&stride| (stride as i64).wrapping_mul(size_of::<T>() as i64)).collect();
        let view = |element| View::new(std::ptr::null_mut(), element, &lengths, &bytes);
        let committed = match Number::of_rust::<T>().filter(|number| number.size() == size_of::<T>()) {
            Some(number) => view(Element::Number(number)).committed()?,
            None => {
                let record = Record::of(T::datatype()?);
                // Each `Record` gets a new id, so caching its layout would never give a hit. Commit it directly.
                match record.element() {
                    Element::Number(number) => view(Element::Number(number)).committed()?,
                    _ => View { element: record.element(), ..view(Element::BYTE) }.datatype()?.commit()?,
                }
            }
        };
        Ok(Self { committed, shape, strides, element: PhantomData })
    }

    /// The datatype, whose origin is the array's first element.
    pub fn datatype(&self) -> &Datatype {
        self.committed.datatype()
    }

    /// Packs the array into the start of `packed`, and returns the bytes written. That is a slice of the array's own
    /// numbers, or of `u8`. [`cast`](Self::cast) converts.
    pub fn pack<'a, D: Dimension>(
        &self,
        array: &'a ArrayRef<T, D>,
        packed: impl Into<Target<'a>>,
    ) -> Result<usize> {
        self.check(array)?;
        // SAFETY: `check` confirmed the shape and strides, so the type covers only this array's elements, which are
        // borrowed.
        self.committed.pack(1, unsafe { Source::from_raw(array.as_ptr().cast()) }, packed)
    }

    /// Unpacks into the array, and returns the bytes read.
    pub fn unpack<'a, D: Dimension>(
        &self,
        packed: impl Into<Source<'a>>,
        array: &'a mut ArrayRef<T, D>,
    ) -> Result<usize>
    where
        T: Unpack,
    {
        self.check(array)?;
        // SAFETY: `check` confirmed the shape and strides, so the type covers only this array's elements. They are
        // borrowed exclusively, and `T: Unpack` accepts any bytes.
        self.committed.unpack(1, packed, unsafe { Target::from_raw(array.as_mut_ptr().cast()) })
    }

    /// [Casts](Committed::cast) the array into another with the same shape, whose strides are those of `target`.
    pub fn cast<U: Pack + Unpack, D: Dimension>(
        &self,
        from: &ArrayRef<T, D>,
        target: &Strided<U>,
        to: &mut ArrayRef<U, D>,
    ) -> Result<()> {
        let (from, to) = self.sides(from, target, to)?;
        self.committed.cast(1, from, &target.committed, 1, to).map(drop)
    }

    /// [Scales](Committed::scale) the array into another with the same shape, whose strides are those of `target`.
    pub fn scale<D: Dimension>(
        &self,
        scaling: Scaling,
        from: &ArrayRef<T, D>,
        target: &Self,
        to: &mut ArrayRef<T, D>,
    ) -> Result<()>
    where
        T: Unpack,
    {
        let (from, to) = self.sides(from, target, to)?;
        self.committed.scale(scaling, 1, from, &target.committed, 1, to).map(drop)
    }

    /// Checks both arrays and returns their memory. It has no bounds, so use it only with the types of `self` and
    /// `target`.
    fn sides<'a, U: Pack + Unpack, D: Dimension>(
        &self,
        from: &'a ArrayRef<T, D>,
        target: &Strided<U>,
        to: &'a mut ArrayRef<U, D>,
    ) -> Result<(Source<'a>, Target<'a>)> {
        self.check(from).and(target.check(to))?;
        if self.shape != target.shape {
            let reason =
                format!("has shape {:?}, but `from` has {:?}; they must be equal", target.shape, self.shape);
            return Err(Error::argument("to", None, reason));
        }
        // SAFETY: `check` confirmed both layouts, so the two types cover only these arrays' elements. `to` is borrowed
        // exclusively, and `U: Unpack` accepts any bytes.
        Ok(unsafe { (Source::from_raw(from.as_ptr().cast()), Target::from_raw(to.as_mut_ptr().cast())) })
    }

    fn check<D: Dimension>(&self, array: &ArrayRef<T, D>) -> Result<()> {
        let (shape, strides) = (array.shape(), array.strides());
        if (shape, strides) == (&self.shape[..], &self.strides[..]) {
            return Ok(());
        }
        let reason = format!(
            "has shape {shape:?} and strides {strides:?}, but this `Strided` was made for shape {:?} and strides {:?}; \
             make another with `Strided::of`",
            self.shape, self.strides
        );
        Err(Error::argument("array", None, reason))
    }
}

impl<T> fmt::Debug for Strided<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Strided").field(self.committed.datatype()).finish()
    }
}
