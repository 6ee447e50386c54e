//! From one layout straight into another, scaling both.

use super::moves::Move;
use super::sides::{Action, Moved, Operand, Side};
use crate::committed::Committed;
use crate::cpu::set_scaling;
use crate::element::Scaling;
use crate::error::{Error, Result};
use crate::memory::{Source, Target};

impl Move<'_> {
    /// As [`run`](Self::run), with `scaling` in place of its action. The target is not packed.
    ///
    /// # Safety
    /// As for `run`.
    pub unsafe fn run_scaled(self, scaling: Scaling) -> Result<Moved> {
        let job = self.scaled(scaling)?;
        set_scaling(scaling);
        // SAFETY: the caller guarantees that the source is readable, the target writable, and neither used by another
        // thread.
        unsafe { job.run() }
    }

    /// The move with the action that `scaling` needs, if the target's numbers can be scaled by it.
    #[inline]
    pub(crate) fn scaled(self, scaling: Scaling) -> Result<Self> {
        let (target, is_swapped) = match self.to {
            Side::Items(items) => (items.committed.datatype().clone(), items.is_swapped),
            Side::View(view) => (view.element.datatype()?, view.element.is_swapped()),
            Side::Packed(_) => {
                return Err(Error::argument("to", None, "is packed, so it cannot be scaled".into()));
            }
        };
        if let Some(number) =
            target.uses().iter().find(|&number| is_swapped || !scaling.is_defined_for(number))
        {
            let reason = format!(
                "holds {}, but only real and complex numbers of single or double precision, in this machine's byte order, \
                 can be scaled, and real ones only by real factors; cast it first",
                number.name()
            );
            return Err(Error::argument("to", None, reason));
        }
        Ok(Self { action: if scaling == Scaling::COPY { Action::COPY } else { Action::Scale }, ..self })
    }
}

impl Committed {
    /// As [`copy`](Self::copy), but sets each number of the target to `alpha · from + beta · to`, in the same pass.
    ///
    /// ```
    /// use stridepack::{Datatype, Scaling};
    ///
    /// let (column, number) = (Datatype::parse("float64[2, 2][:, 1]")?.commit()?, Datatype::parse("float64")?.commit()?);
    /// let mut result = [100.0, 200.0];
    /// column.scale(Scaling::real(2.0, 0.5), 1, &[0.0, 1.0, 0.0, 3.0], &number, 2, &mut result)?;
    /// assert_eq!(result, [52.0, 106.0]);
    /// # Ok::<(), stridepack::Error>(())
    /// ```
    pub fn scale<'a>(
        &self,
        scaling: Scaling,
        count: usize,
        from: impl Into<Source<'a>>,
        to_type: &Self,
        to_count: usize,
        to: impl Into<Target<'a>>,
    ) -> Result<usize> {
        let from = Side::Items(Operand::new(self, count, from.into().buffer()));
        let to = Side::Items(Operand::new(to_type, to_count, to.into().buffer()));
        // SAFETY: a source and a target borrow their memory, or were made by a caller who vouched for it.
        unsafe { Move::new(from, Action::Scale, to).run_scaled(scaling) }.map(|moved| moved.bytes)
    }
}
