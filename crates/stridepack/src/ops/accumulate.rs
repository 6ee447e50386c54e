//! Unpacking that combines each value with the one in memory.

use super::request::Request;
use crate::committed::Committed;
use crate::element::Op;
use crate::error::Result;
use crate::memory::{Source, Target};
use crate::nest::Direction;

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
        combine(op, Request::new(self, Direction::Unpack, count, memory.into().region, packed.into().region))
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
        let whole = Request::new(self, Direction::Unpack, count, memory.into().region, packed.into().region);
        combine(op, Request { offset: Some(offset), ..whole }).map(drop)
    }
}

#[inline(always)]
fn combine(op: Op, unpack: Request) -> Result<usize> {
    let request = Request { program: unpack.committed.combining(op)?, ..unpack };
    if op == Op::NoOp { Ok(request.check()?.window.len()) } else { request.run() }
}
