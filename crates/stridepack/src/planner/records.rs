//! Converts records to records of another layout, whose fields may hold other numbers.
//!
//! The records go in batches that stay in the first cache. All the fields that are copied or swapped move as one loop.
//! Those of each cast are gathered into a buffer, cast there, and scattered.

use std::mem::MaybeUninit;

use super::staging::StagingBuffer;
use crate::cpu::{self, Caster, Conditions, Executor, Task, Trips, take_out_of_range};
use crate::element::{Action, Cast, Number};
use crate::error::{Error, Result};
use crate::machine::{Settings, WorkingSet};
use crate::nest::{Addressing, Loop, Nest, Part, Pointers, Segment};

/// Consecutive numbers of a record, and where they go. Each pair has the source's value and then the target's.
#[derive(Clone, Copy, Debug)]
pub struct FieldPair {
    /// Where they start in the record.
    pub offsets: [i64; 2],
    /// Each can be cast to the other.
    pub numbers: [Number; 2],
    /// How many there are.
    pub count: usize,
}

/// A conversion that is ready to run.
pub struct RecordCast {
    strides: [i64; 2],
    /// The records in a batch.
    batch: usize,
    moved: Option<Executor>,
    casts: Vec<FieldCast>,
    /// The most bytes of a record that one side of a cast has.
    buffered: usize,
}

struct FieldCast {
    gather: Executor,
    caster: Caster,
    scatter: Executor,
    /// In one record.
    numbers: usize,
}

impl RecordCast {
    /// For records that lie `strides` apart. It fails if the fields overlap in the target.
    pub fn new(fields: &[FieldPair], strides: [i64; 2]) -> Result<Self> {
        Self::with_settings(fields, strides, Settings::from_env()?)
    }

    pub(crate) fn with_settings(fields: &[FieldPair], strides: [i64; 2], settings: Settings) -> Result<Self> {
        let mut fields: Vec<_> = fields.iter().filter(|field| field.count > 0).collect();
        fields.sort_by_key(|field| field.offsets[1]);
        let len = |field: &FieldPair, side: usize| (field.count * field.numbers[side].size()) as i64;
        let end = |field: &FieldPair| field.offsets[1] + len(field, 1);
        let span = fields.first().zip(fields.last()).map_or(0, |(first, last)| end(last) - first.offsets[1]);
        if span > strides[1].abs() || fields.windows(2).any(|pair| end(pair[0]) > pair[1].offsets[1]) {
            return Err(Error::Overlap { count: 1 });
        }
        let (mut moved, mut casts) = (Vec::new(), Vec::<(Cast, [Vec<Segment>; 2], usize)>::new());
        for field in fields {
            let FieldPair { offsets: [from, to], numbers, count } = *field;
            let [read, written] = numbers.map(Number::canonical);
            if read.element == written.element {
                let unit = (read.size() / read.parts()) as u8;
                let action = if read == written { Action::Copy } else { Action::Swap { unit } };
                moved.push(Segment { from, to, len: len(field, 0), action });
                continue;
            }
            let cast = Cast { from: read, to: written };
            let index = casts.iter().position(|known| known.0 == cast).unwrap_or_else(|| {
                casts.push((cast, Default::default(), 0));
                casts.len() - 1
            });
            let (_, [gathered, scattered], before) = &mut casts[index];
            let [packed_from, packed_to] = numbers.map(|number| (*before * number.size()) as i64);
            gathered.push(Segment { from, to: packed_from, len: len(field, 0), action: Action::Copy });
            scattered.push(Segment { from: packed_to, to, len: len(field, 1), action: Action::Copy });
            *before += count;
        }
        let casts = casts.into_iter().map(|(cast, [gathered, scattered], numbers)| FieldCast {
            gather: each_record(gathered, [strides[0], (numbers * cast.from.size()) as i64], settings),
            caster: Caster::new(cast, settings.isa, false),
            scatter: each_record(scattered, [(numbers * cast.to.size()) as i64, strides[1]], settings),
            numbers,
        });
        let casts: Vec<_> = casts.collect();
        let widest = strides[0].unsigned_abs().max(strides[1].unsigned_abs()).max(1);
        Ok(Self {
            strides,
            batch: settings.machine.field_batch.div_ceil(widest) as usize,
            moved: (!moved.is_empty()).then(|| each_record(moved, strides, settings)),
            buffered: casts
                .iter()
                .flat_map(|it| it.caster.sizes.map(|size| size * it.numbers))
                .max()
                .unwrap_or(0),
            casts,
        })
    }

    /// Converts `count` records, and says whether some value was outside the range of its new type.
    ///
    /// # Safety
    /// Every field of theirs can be read from `from` on, and written from `to` on. The two sides share no byte.
    pub unsafe fn run(&self, from: *const u8, to: *mut u8, count: usize) -> Result<bool> {
        let batch = if self.casts.is_empty() { count.max(1) } else { self.batch };
        let room = batch * self.buffered;
        let mut buffer = StagingBuffer::new(2 * room);
        if buffer.len() < 2 * room {
            return Err(Error::OutOfMemory { bytes: 2 * room, purpose: "cast the fields of records" });
        }
        let (gathered, converted) = buffer.split_at_mut(room);
        let [gathered, converted] =
            [gathered, converted].map(|half: &mut [MaybeUninit<u8>]| half.as_mut_ptr().cast::<u8>());
        for first in (0..count).step_by(batch) {
            let records =
                Pointers { from, to }.offset(first as i64 * self.strides[0], first as i64 * self.strides[1]);
            let trips = Trips::count(batch.min(count - first));
            // SAFETY: these are some of the caller's records, and each half of the buffer holds a cast's numbers of them.
            unsafe {
                if let Some(moved) = &self.moved {
                    moved.run_trips(records, trips);
                }
                for cast in &self.casts {
                    cast.gather.run_trips(Pointers { to: gathered, ..records }, trips);
                    cast.caster.run(Pointers { from: gathered, to: converted }, trips.count * cast.numbers);
                    cast.scatter.run_trips(Pointers { from: converted, ..records }, trips);
                }
            }
        }
        Ok(take_out_of_range())
    }
}

/// The executor that moves these runs of any number of records.
fn each_record(mut runs: Vec<Segment>, strides: [i64; 2], settings: Settings) -> Executor {
    runs.dedup_by(|next, last| {
        let follows =
            (next.from, next.to, next.action) == (last.from + last.len, last.to + last.len, last.action);
        last.len += if follows { next.len } else { 0 };
        follows
    });
    let part =
        |run: &Segment| Part { from: run.from, to: run.to, nest: Nest::run(run.len as u64, run.action) };
    let [from, to] = strides.map(Addressing::Stride);
    let nest =
        Nest::plain_loop(Loop { count: 1, from, to, body: Nest::sequence(runs.iter().map(part).collect()) });
    let conditions = Conditions { has_variable_count: true, ..Conditions::new(settings, WorkingSet::Cached) };
    cpu::solve(Task::new(nest, conditions), || "Fields of records".into())
}
