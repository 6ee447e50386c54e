//! How to cast some items of one type to some of another.
//!
//! Long runs and large transposes go from the source straight to the target, as one nest. Any other layout is packed a piece
//! at a time into a buffer that stays in the first cache, cast there, and unpacked. That keeps the generated code of both
//! types, and is still one pass over memory.

use std::ops::Range;

use super::problem::Items;
use super::staged::{self, Conversion};
use super::threads;
use crate::config::Backend;
use crate::cpu::{self, Caster, Conditions, Executor, Task, note_out_of_range};
use crate::element::Cast;
use crate::machine::WorkingSet;
use crate::nest::{Pointers, cast_nest};
use crate::plan::Strides;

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
        // SAFETY: the caller guarantees that the items are valid and apart, and threads get different elements.
        unsafe {
            if threads > 1 {
                let share = |executor| threads::share_executor(executor, threads, first_bytes);
                let run_part = |bytes: Range<usize>| {
                    self.run_staged(from, to, origins, bytes.start / size..bytes.end / size)
                };
                if self.direct.as_ref().is_some_and(share)
                    || threads::share_window(from, 0..from.size(), threads, &run_part)
                {
                    return;
                }
            }
            match &self.direct {
                Some(executor) => executor.run(first_bytes),
                None => self.run_staged(from, to, origins, 0..from.size() / size),
            }
        }
    }

    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn run_staged(&self, from: Items, to: Items, origins: Pointers, elements: Range<usize>) {
        // SAFETY: `staged::run` gives this `count` packed elements on each side.
        let convert = |packed, count| unsafe {
            match from.program.settings.backend {
                Backend::Reference => self.one_by_one(packed, count),
                _ => self.caster.run(packed, count),
            }
        };
        let conversion = Conversion { sizes: self.caster.sizes, is_run: self.is_run, convert: &convert };
        // SAFETY: the caller guarantees that both sides' items are valid from their origins, and apart.
        unsafe { staged::run(from, to, origins, elements, Some(conversion)) };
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
