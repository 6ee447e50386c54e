//! How to cast some items of one type to some of another.
//!
//! Long runs and transposes go from the source straight to the target, as one nest. Any other layout is packed a piece
//! at a time into a buffer that stays in the first cache, cast there, and unpacked. That keeps the generated code of both
//! types, and is still one pass over memory.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::problem::{Items, Problem};
use super::run::run;
use super::staging::{STACK_BUFFER, StagingBuffer};
use super::threads;
use crate::config::Backend;
use crate::cpu::{self, Caster, Conditions, Executor, Task, note_out_of_range};
use crate::element::Cast;
use crate::hardware::CACHE_LINE;
use crate::machine::WorkingSet;
use crate::nest::{Direction, Pointers, cast_nest};
use crate::plan::Strides;

const LINE: usize = CACHE_LINE as usize;

pub(super) struct CastMethod {
    cast: Cast,
    /// The executor of the one nest, if that is the quicker way.
    direct: Option<Executor>,
    /// Casts a piece that has been packed.
    caster: Caster,
    /// Whether the source and the target are each one run, and so need no buffer.
    is_run: [bool; 2],
}

impl CastMethod {
    /// The target has room for all the elements of the source, of which there are some.
    pub fn new(from: Items, to: Items, cast: Cast) -> Self {
        let (settings, machine) = (from.program.settings, from.program.settings.machine);
        let written = (from.size() / cast.from.size() * cast.to.size()) as u64;
        let footprint = from.program.footprint(from.count).max(to.program.footprint(to.count));
        let conditions = Conditions::new(settings, WorkingSet::of(written, footprint, machine));
        let is_run = [from, to].map(|items| items.program.datatype.is_contiguous(items.count));
        let streams = is_run[1] && conditions.working_set == WorkingSet::Streamed;
        let direct = || {
            let strides = |items: Items| items.program.plan.strides(items.copies()?);
            let target = if is_run[1] { Strides::run(written) } else { strides(to)? };
            let nest = cast_nest(strides(from)?, target, cast)?;
            let has_long_runs = nest.size / nest.runs >= machine.least_cast_run * cast.from.size() as u64;
            // Scattered stores are slow once the source and the result no longer fit the last cache together.
            let working_set = WorkingSet::of(from.size() as u64 + written, footprint, machine);
            let tiled = Conditions { working_set, ..conditions };
            let conditions = match tiled.permutation(&nest) {
                Some(_) => tiled,
                None => (has_long_runs || nest.runs == 1).then_some(conditions)?,
            };
            let purpose = || format!("Cast of {:.8} to {:.8}", from.program.datatype, to.program.datatype);
            Some(cpu::solve(Task::new(nest, conditions), purpose))
        };
        Self {
            cast,
            direct: if settings.backend == Backend::Reference { None } else { direct() },
            caster: Caster::new(cast, settings.isa, streams),
            is_run,
        }
    }

    /// # Safety
    /// These are the items that it was made for, valid from their `origins`. No byte written is named twice or also read.
    pub unsafe fn run(&self, from: Items, to: Items, origins: Pointers) {
        let (first_bytes, size) =
            (origins.offset(from.program.start, to.program.start), self.cast.from.size());
        let threads = threads::worth_starting(from, from.size());
        // SAFETY: the caller's duty, and threads get different elements.
        unsafe {
            if threads > 1 {
                let machine = from.program.settings.machine;
                let share = |executor| threads::share_executor(executor, threads, machine, first_bytes);
                let run_part = |bytes: Range<usize>| {
                    self.run_buffered(from, to, origins, bytes.start / size..bytes.end / size)
                };
                if self.direct.as_ref().is_some_and(share)
                    || threads::share_window(from, 0..from.size(), threads, &run_part)
                {
                    return;
                }
            }
            match &self.direct {
                Some(executor) => executor.run(first_bytes),
                None => self.run_buffered(from, to, origins, 0..from.size() / size),
            }
        }
    }

    /// It is out of line so that only these casts pay for the stack.
    #[inline(never)]
    unsafe fn run_buffered(&self, from: Items, to: Items, origins: Pointers, elements: Range<usize>) {
        let [from_size, to_size] = self.caster.sizes;
        // The bytes of buffer that an element takes on each side.
        let buffered = [0, 1].map(|side| if self.is_run[side] { 0 } else { self.caster.sizes[side] });
        let per_element = (buffered[0] + buffered[1]).max(1);
        // A transposing type needs enough columns to work on, even if they only fit the second cache.
        let columns = (from.column_buffer_len() / from_size).max(to.column_buffer_len() / to_size);
        let mut on_stack = [MaybeUninit::<u8>::uninit(); STACK_BUFFER + LINE];
        let mut for_columns = StagingBuffer::new(columns * per_element);
        let aligned = on_stack.as_ptr().addr().wrapping_neg() % LINE;
        let (room, piece): (&mut [_], _) = match for_columns.len() > STACK_BUFFER {
            true => (&mut for_columns, columns),
            false => (&mut on_stack[aligned..], STACK_BUFFER / per_element / LINE * LINE),
        };
        let source_buffer = room.as_mut_ptr().cast::<u8>();
        let target_buffer = source_buffer.wrapping_add(piece * buffered[0]);
        for start in elements.clone().step_by(piece) {
            let end = elements.end.min(start + piece);
            let [read, written] = [from_size, to_size].map(|size| start * size..end * size);
            let mut packed = (origins.offset(from.program.start, to.program.start))
                .offset(read.start as i64, written.start as i64);
            // SAFETY: the piece fits the buffers, and is whole elements of both streams; the rest is the caller's duty.
            unsafe {
                if !self.is_run[0] {
                    packed.from = source_buffer;
                    run(&Problem::new(
                        Direction::Pack,
                        from,
                        Pointers { to: source_buffer, ..origins },
                        read,
                    ));
                }
                if !self.is_run[1] {
                    packed.to = target_buffer;
                }
                match from.program.settings.backend {
                    Backend::Reference => self.one_by_one(packed, end - start),
                    _ => self.caster.run(packed, end - start),
                }
                if !self.is_run[1] {
                    run(&Problem::new(
                        Direction::Unpack,
                        to,
                        Pointers { from: target_buffer, ..origins },
                        written,
                    ));
                }
            }
        }
        self.caster.finish();
    }

    /// The reference back end's way.
    #[cold]
    unsafe fn one_by_one(&self, packed: Pointers, count: usize) {
        let [from_size, to_size] = self.caster.sizes;
        for index in 0..count {
            let result = &mut [0; 16][..to_size];
            // SAFETY: the caller vouches for `count` elements on each side.
            unsafe {
                if self
                    .cast
                    .one(std::slice::from_raw_parts(packed.from.add(index * from_size), from_size), result)
                {
                    note_out_of_range();
                }
                std::ptr::copy_nonoverlapping(result.as_ptr(), packed.to.add(index * to_size), to_size);
            }
        }
    }
}
