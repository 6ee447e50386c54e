//! The solvers. Each file has one: its name, the tasks that it applies to, and its kernel.
//!
//! To add one, write a file with a `SOLVER`, and name it in the list below.

use super::executor::Executor;
use super::kernels::can_transpose;
use super::search::{Search, Solver};
use super::task::Task;
use crate::dump::{self, Topic};
use crate::machine::Machine;
use crate::nest::Reordering;

pub(crate) use self::interleave::run_interleaving;

macro_rules! solvers {
    ($($(#[$only:meta])* $name:ident,)*) => {
        $($(#[$only])* mod $name;)*
        const SOLVERS: &[Solver] = &[$($(#[$only])* $name::SOLVER,)*];
    };
}

// The first that applies is taken, so the special ones come before the general.
solvers! {
    interleave,
    permute,
    fill,
    pattern,
    elements,
    copy,
    multi_stream,
    #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
    narrow_stride,
    blocks,
    transpose,
    cast,
    fields,
    outer_loop,
    ragged_blocks,
    ragged_columns,
    ragged_loops,
    sequence,
}

/// The order in which these solvers want a nest's loops.
pub(crate) fn reordering(machine: &'static Machine) -> Reordering {
    Reordering { can_transpose, cpu: Some(machine) }
}

/// `purpose` says what the task is for, in the dump.
#[cold]
pub(crate) fn solve(task: Task, purpose: impl FnOnce() -> String) -> Executor {
    let subject = dump::is_wanted(Topic::Choice)
        .then(|| format!("{}, as {}, working set {:?}", purpose(), task.nest, task.conditions.working_set));
    let executor = Search::new(SOLVERS).whole_executor(task);
    if let Some(subject) = subject {
        let names = SOLVERS.iter().map(|solver| solver.name);
        let declined: Vec<_> = names.take_while(|&name| name != executor.solver).collect();
        let declined = if declined.is_empty() { "none".into() } else { declined.join(", ") };
        dump::report(Topic::Choice, || format!("{subject}\nsolvers that declined: {declined}\n{executor}"));
    }
    executor
}
