//! Unpacking that combines each value with the one in memory.

use super::stream::{Checked, Items};
use crate::backend::{Program, Route};
use crate::committed::Committed;
use crate::element::{Op, Rule};
use crate::error::{Error, Result};
use crate::memory::{Source, Target};

impl Committed {
    /// As [`unpack`](Self::unpack), but combines each element with the one in `memory`.
    ///
    /// The operation must be defined for every predefined type in the items, which need not all be the same.
    pub fn accumulate<'a>(
        &self,
        op: Op,
        count: usize,
        packed: impl Into<Source<'a>>,
        memory: impl Into<Target<'a>>,
    ) -> Result<usize> {
        let items =
            Items { committed: self, program: self.combining(op)?, count, memory: memory.into().region };
        let packed = packed.into().region;
        if op != Op::NoOp
            && let Some(len) = items.run_if_warm(Route::Unpack, packed)
        {
            return Ok(len);
        }
        items.whole(Route::Unpack, packed).map(|call| finish(op, call))
    }

    /// As [`unpack_range`](Self::unpack_range), but combines. Unless it replaces, the range must start and end
    /// between elements.
    pub fn accumulate_range<'a>(
        &self,
        op: Op,
        count: usize,
        offset: usize,
        packed: impl Into<Source<'a>>,
        memory: impl Into<Target<'a>>,
    ) -> Result<()> {
        let items =
            Items { committed: self, program: self.combining(op)?, count, memory: memory.into().region };
        items.range(Route::Unpack, offset, packed.into().region).map(|call| _ = finish(op, call))
    }

    #[inline]
    pub(crate) fn combining(&self, op: Op) -> Result<&Program> {
        if matches!(op, Op::Replace | Op::NoOp) {
            return Ok(&self.0.bytes);
        }
        self.later().combining[op as usize].get_or_try_init(|| {
            match self.datatype().uses().iter().find(|&used| !op.is_defined_for(used)) {
                Some(element) => Err(Error::UndefinedOp { op, element }),
                None => Ok(Box::new(self.program(Rule::Combine(op)))),
            }
        })
    }
}

fn finish(op: Op, call: Checked) -> usize {
    if op == Op::NoOp { call.job.window.len() } else { call.run() }
}
