//! The checks and the call that every operation between memory and a packed stream shares.

use std::ops::Range;

use crate::backend::{Ends, Job, Program, Route};
use crate::committed::Committed;
use crate::error::{Error, Result};
use crate::memory::Region;

/// A call that has passed its checks.
pub(crate) struct Checked<'a> {
    program: &'a Program,
    pub job: Job,
}

/// Some items in memory, under one of their type's programs.
#[derive(Clone, Copy)]
pub(crate) struct Items<'a> {
    pub committed: &'a Committed,
    pub program: &'a Program,
    pub count: usize,
    pub memory: Region,
}

impl<'a> Items<'a> {
    /// The short way for a small message: one item whose kernel exists has passed every check but those of this
    /// call's buffers. Gives the bytes moved, or `None` if the call must go the long way.
    #[inline(always)]
    pub fn run_if_warm(self, route: Route, packed: Region) -> Option<usize> {
        let (Self { committed, program, count, memory }, kernel) =
            (self, self.program.mover(route).one_item()?);
        (count == 1 && memory.covers(committed.0.low, committed.0.high) && packed.room() >= program.size)
            .then(|| {
                // SAFETY: both buffers were just checked, and their constructors vouch for access to them.
                unsafe {
                    kernel.run(ends(
                        route,
                        memory.origin.wrapping_offset(program.start as isize),
                        packed.origin,
                    ))
                };
                program.size
            })
    }

    /// The whole stream, at the start of `packed`.
    #[inline(always)]
    pub fn whole(self, route: Route, packed: Region) -> Result<Checked<'a>> {
        let (count, needed, available) = (self.count, self.program.packed_size(self.count)?, packed.room());
        if needed > available {
            return Err(Error::BufferTooSmall { count, needed, available });
        }
        self.admitted(route, 0..needed, packed)
    }

    /// As much of the stream, from `offset`, as `packed` is long.
    #[inline(always)]
    pub fn range(self, route: Route, offset: usize, packed: Region) -> Result<Checked<'a>> {
        let (size, len) = (self.program.packed_size(self.count)?, packed.room());
        if offset > size || len > size - offset {
            return Err(Error::RangeOutsideStream { offset, len, size });
        }
        self.program.check_boundary(offset)?;
        self.program.check_boundary(offset + len)?;
        self.admitted(route, offset..offset + len, packed)
    }

    #[inline(always)]
    fn admitted(self, route: Route, window: Range<usize>, packed: Region) -> Result<Checked<'a>> {
        self.committed.admit(self.count, &self.memory, route == Route::Unpack)?;
        Ok(Checked {
            program: self.program,
            job: Job {
                route,
                count: self.count,
                window,
                ends: ends(route, self.memory.origin, packed.origin),
            },
        })
    }
}

impl Checked<'_> {
    /// Moves the data, and gives the bytes of stream.
    #[inline(always)]
    pub fn run(self) -> usize {
        let len = self.job.window.len();
        // SAFETY: the items and the window were checked against their regions, whose makers vouch for access to
        // them; one of the two is borrowed exclusively, so they are apart.
        unsafe { self.program.run(self.job) };
        len
    }
}

#[inline(always)]
pub(super) fn ends(route: Route, memory: *mut u8, packed: *mut u8) -> Ends {
    let (from, to) = route.sides(memory, packed);
    Ends { from, to }
}
