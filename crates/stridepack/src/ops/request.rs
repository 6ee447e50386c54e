//! The checks that every move between items and their packed stream shares, on the CPU and on a GPU.

use std::hint::{black_box, cold_path};

use crate::committed::Committed;
use crate::error::{Error, Result};
use crate::memory::Region;
use crate::nest::Direction;
use crate::planner::{self, Hints, Items, Problem, Program};

/// A call's arguments, before they are checked.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub committed: &'a Committed,
    /// The type's program for what is done to each element.
    pub program: &'a Program,
    /// A pack or an unpack.
    pub direction: Direction,
    pub count: usize,
    pub memory: Region,
    pub packed: Region,
    /// For a range, where it starts in the stream; it is as long as `packed`. `None` moves the whole stream.
    pub offset: Option<usize>,
    pub hints: Hints,
}

impl<'a> Request<'a> {
    /// All of the items' stream, as plain bytes.
    #[inline(always)]
    pub fn new(
        committed: &'a Committed,
        direction: Direction,
        count: usize,
        memory: Region,
        packed: Region,
    ) -> Self {
        let (program, hints) = (&committed.0.bytes, Hints::default());
        Self { committed, program, direction, count, memory, packed, offset: None, hints }
    }

    /// Checks the arguments, and returns the problem that they state.
    #[inline(always)]
    pub fn check(&self) -> Result<Problem<'a>> {
        let Self { committed, program, direction, count, .. } = *self;
        let (size, room) = (program.packed_size(count)?, self.packed.room());
        let window = match self.offset {
            None if size > room => {
                return Err(Error::BufferTooSmall { count, needed: size, available: room });
            }
            None => 0..size,
            Some(offset) if offset > size || room > size - offset => {
                return Err(Error::RangeOutsideStream { offset, len: room, size });
            }
            Some(offset) => {
                program.check_boundary(offset)?;
                program.check_boundary(offset + room)?;
                offset..offset + room
            }
        };
        committed.check_items(count, &self.memory, direction == Direction::Unpack)?;
        let pointers = direction.pointers(self.memory.origin, self.packed.origin);
        Ok(Problem {
            hints: self.hints,
            ..Problem::new(direction, Items { program, count }, pointers, window)
        })
    }

    /// Checks it and moves the data. Gives the bytes of the stream that were moved.
    #[inline(always)]
    pub fn run(self) -> Result<usize> {
        if let Some(len) = self.run_if_warm() {
            return Ok(len);
        }
        if self.offset.is_some() {
            return self.run_checked();
        }
        // Without `black_box`, the compiler would store the arguments for this call before it tries the fast path.
        cold_path();
        let (memory, packed) = (black_box(self.memory), black_box(self.packed));
        let Self { committed, program, direction, count, hints, .. } = self;
        match direction {
            Direction::Pack => run_whole::<true>(committed, program, count, memory, packed, hints),
            _ => run_whole::<false>(committed, program, count, memory, packed, hints),
        }
    }

    /// The fast path, for a small message: one whole item, whose executor exists. Only the buffers need checking.
    #[inline(always)]
    fn run_if_warm(&self) -> Option<usize> {
        let Self { committed, program, direction, memory, packed, .. } = *self;
        let executor = program.warm_executor(direction)?;
        let is_whole = match self.offset {
            None => packed.room() >= program.size,
            Some(offset) => offset == 0 && packed.room() == program.size,
        };
        let is_usual = self.count == 1 && self.hints == Hints::default();
        (is_usual && is_whole && memory.covers(committed.0.low, committed.0.high)).then(|| {
            let first_byte = memory.origin.wrapping_offset(program.start as isize);
            // SAFETY: both buffers were just checked, and their makers vouch for access to them.
            unsafe { executor.run(direction.pointers(first_byte, packed.origin)) };
            program.size
        })
    }

    #[inline(always)]
    fn run_checked(&self) -> Result<usize> {
        let problem = self.check()?;
        // SAFETY: the items and the window were checked against their regions, whose makers vouch for access to them.
        // One of the two is borrowed exclusively, so they are apart.
        unsafe { planner::run(&problem) };
        Ok(problem.window.len())
    }
}

/// [`Request::run_checked`] for a whole stream, compiled once for each direction.
#[inline(never)]
fn run_whole<const IS_PACK: bool>(
    committed: &Committed,
    program: &Program,
    count: usize,
    memory: Region,
    packed: Region,
    hints: Hints,
) -> Result<usize> {
    let direction = if IS_PACK { Direction::Pack } else { Direction::Unpack };
    Request { committed, program, direction, count, memory, packed, offset: None, hints }.run_checked()
}
