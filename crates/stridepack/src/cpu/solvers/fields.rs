//! A loop over records, moved one field at a time in batches that stay in the first cache.
//!
//! Each field is a loop over runs of one length, so no length is tested inside a loop.

use std::fmt;

use crate::cpu::executor::Executor;
use crate::cpu::kernel::{Kernel, Precompiled, Runnable, Trips};
use crate::cpu::kernels::Vector;
use crate::cpu::search::{Search, Solver};
use crate::cpu::task::Task;
use crate::nest::{Addressing, Loop, Nest, NestKind, Pointers, Segment};

pub(super) const SOLVER: Solver = Solver { name: "fields", solve };

fn solve(task: &Task, search: &mut Search) -> Option<Runnable> {
    let NestKind::Loop(each) = &task.nest.shape else { return None };
    let (machine, &Nest { runs, size, .. }) = (task.machine(), &*each.body);
    let has_short_fields =
        size / runs < machine.least_streamed_run && !task.conditions.streams_run(size / runs);
    let has_many_records = task.conditions.has_variable_count || each.count >= runs;
    if runs > machine.record_runs || !has_short_fields || !has_many_records {
        return None;
    }

    let field = |run: &Segment| {
        let only_this = Loop { body: Nest::run(run.len as u64, run.action), ..each.clone() };
        let executor = search.executor(Task { may_generate: false, ..task.variable_loop(only_this) });
        Field { from: run.from, to: run.to, executor }
    };
    let (least, most) = machine.field_batch_strides.clone().into_inner();
    let width = |side: &Addressing| side.stride().map_or(most / 2, i64::unsigned_abs);
    let kernel = Fields {
        fields: each.body.segments().iter().map(field).collect(),
        strides: [&each.from, &each.to].map(|side| side.stride().unwrap_or(0)),
        batch: (machine.field_batch / width(&each.from).max(width(&each.to)).clamp(least, most)) as usize,
    };
    Some(Runnable::new(kernel, task.conditions.settings.isa))
}

struct Fields {
    fields: Vec<Field>,
    /// Zero on a side with a table, where the pointer stays at the loop's start.
    strides: [i64; 2],
    /// The records in a batch.
    batch: usize,
}

struct Field {
    /// Its offsets within a record.
    from: i64,
    to: i64,
    /// The whole loop, over this field alone.
    executor: Executor,
}

impl Kernel for Fields {}

impl Precompiled for Fields {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn run<V: Vector>(&self, pointers: Pointers, trips: Trips) {
        for done in (0..trips.count).step_by(self.batch) {
            let records = pointers.offset(self.strides[0] * done as i64, self.strides[1] * done as i64);
            let batch = Trips { first: trips.first + done, count: self.batch.min(trips.count - done) };
            for field in &self.fields {
                // SAFETY: these are some of the caller's trips, for one run of the body.
                unsafe { field.executor.run_trips(records.offset(field.from, field.to), batch) };
            }
        }
    }
}

impl fmt::Display for Fields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "each record has {} short runs; one field at a time, {} records to a batch",
            self.fields.len(),
            self.batch
        )
    }
}
