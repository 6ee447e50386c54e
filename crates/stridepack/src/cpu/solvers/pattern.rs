//! The innermost loop of a strided nest, by code that is generated for its pattern of strides and for any count.
//!
//! Time is counted by that pattern too. So an image of a size that has not been seen gets, at its first call, the code
//! that other sizes have earned.

use crate::config::Backend;
use crate::cpu::jit;
use crate::cpu::kernel::Runnable;
use crate::cpu::search::{Search, Solver};
use crate::cpu::task::Task;
use crate::cpu::tuner::add_to_shape;
use crate::nest::{Axis, Loop, NestKind};
use crate::sys::hardware::CACHE_LINE;

pub(super) const SOLVER: Solver = Solver { name: "pattern", solve };

fn solve(task: &Task, search: &mut Search) -> Option<Runnable> {
    let NestKind::Loop(each) = &task.nest.shape else { return None };
    let (machine, axis, body) = (task.machine(), Axis::of(each)?, &each.body);
    let is_wanted = task.conditions.settings.backend == Backend::Auto
        && !task.conditions.has_variable_count
        && search.strided_cost >= machine.least_call_by_pattern;
    // A pattern has only short strides and near offsets, since longer ones vary with the array's size.
    let is_near = |offsets: [i64; 2]| offsets.iter().all(|offset| offset.unsigned_abs() <= 2 * CACHE_LINE);
    let is_pattern = || {
        is_near([axis.from, axis.to])
            && axis.count > machine.record_runs
            && body.runs <= machine.record_runs
            && body.segments().iter().all(|run| is_near([run.from, run.to]))
    };
    let pattern =
        (is_wanted && is_pattern()).then(|| task.variable_loop(Loop { count: 1, ..each.clone() }))?;
    let is_hot = jit::is_suitable(&pattern)
        && add_to_shape(pattern.nest.shape_hash, search.strided_cost) >= machine.generate_after;
    let kernel = is_hot.then(|| jit::generate(&pattern))??;
    search.has_used_pattern = true;
    Some(kernel)
}
