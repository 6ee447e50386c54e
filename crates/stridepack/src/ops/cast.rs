//! From one layout straight into another, changing the type of the numbers on the way.

use super::moves::Move;
use super::sides::{Action, Operand, Side};
use crate::committed::Committed;
use crate::element::{Architecture, ByteOrder};
use crate::error::Result;
use crate::memory::{Source, Target};

impl Committed {
    /// As [`copy`](Self::copy), but converts each number to the kind that the target's type holds, in the same pass.
    /// Returns how many numbers were cast.
    ///
    /// Each type holds one kind of number: an integer of up to 64 bits, `bool`, `float16`, `bfloat16`, `float32`,
    /// `float64`, or a complex number of those floats. The results are NumPy's:
    ///
    /// - Integers wrap. Floating-point results are the nearest, with ties to even, and overflow to infinity. `bfloat16`
    ///   is rounded by way of `float32`.
    /// - A floating-point number is truncated to an integer. Where NumPy leaves the result undefined, it saturates, and
    ///   a NaN gives 0.
    /// - Anything but zero is true. A complex number gives its real part to any other real type.
    ///
    /// ```
    /// use stridepack::Datatype;
    ///
    /// // A column of a grid, sent in single precision and received in double.
    /// let column = Datatype::parse("float64[3, 2][:, 1]")?.commit()?;
    /// let single = Datatype::parse("float32")?.commit()?;
    /// let (mut grid, mut message) = ([0.0, 1.5, 0.0, 2.5, 0.0, 0.1], [0.0_f32; 3]);
    /// column.cast(1, &grid, &single, 3, &mut message)?;
    /// single.cast(3, &message, &column, 1, &mut grid)?;
    /// assert_eq!(grid[5], f64::from(0.1_f32));
    /// # Ok::<(), stridepack::Error>(())
    /// ```
    pub fn cast<'a>(
        &self,
        count: usize,
        from: impl Into<Source<'a>>,
        to_type: &Self,
        to_count: usize,
        to: impl Into<Target<'a>>,
    ) -> Result<usize> {
        self.cast_in_orders([Architecture::NATIVE.byte_order; 2], count, from, to_type, to_count, to)
    }

    /// As [`cast`](Self::cast), where the source's numbers are in the first byte order and the target's in the second.
    pub fn cast_in_orders<'a>(
        &self,
        orders: [ByteOrder; 2],
        count: usize,
        from: impl Into<Source<'a>>,
        to_type: &Self,
        to_count: usize,
        to: impl Into<Target<'a>>,
    ) -> Result<usize> {
        let [from, to] = [
            (self, count, from.into().buffer(), orders[0]),
            (to_type, to_count, to.into().buffer(), orders[1]),
        ]
        .map(|(committed, count, buffer, order)| {
            let is_swapped = order != Architecture::NATIVE.byte_order;
            Side::Items(Operand { is_swapped, ..Operand::new(committed, count, buffer) })
        });
        Move::new(from, Action::Cast, to).run_borrowed()?;
        Ok(count * self.datatype().elements() as usize)
    }
}
