//! Generated code: a kernel made at run time for one nest, which the tuner asks for once the nest is hot.
//!
//! A nest is lowered to a `routine`, whose straight-line blocks `schedule` turns into moves and shuffles, which
//! `x86_64` encodes. `code` maps the result as executable, and `cache` keeps it for the next type with that routine.

mod cache;
mod code;
mod ragged;
mod routine;
mod schedule;
mod x86_64;

use std::fmt;
use std::sync::Arc;

use self::code::Code;
use self::routine::Routine;
use super::kernel::{Bound, Kernel, Runnable};
use super::task::Task;
use crate::machine::CodeStyle;
use crate::plan::Table;

/// Whether code can be generated for a task, and might beat a precompiled kernel.
pub(super) fn is_suitable(task: &Task) -> bool {
    routine::is_suitable(&task.nest, &task.conditions)
}

/// The kernel for a suitable task, or `None` where this process can map no more code.
#[cold]
pub(super) fn generate(task: &Task) -> Option<Runnable> {
    let (routine, tables) = Routine::of(&task.nest, task.conditions);
    let addresses = tables.iter().map(|table| table.as_ptr().expose_provenance()).collect();
    let (style, code) = (routine.conditions.settings.style, cache::code_for(&routine)?);
    Some(Generated::runnable(Arc::new(Source { routine, addresses, _tables: tables }), code, style))
}

/// What the kernels of one task share, whatever their style.
struct Source {
    routine: Routine,
    /// The address of the table in each of the routine's slots.
    addresses: Vec<usize>,
    _tables: Vec<Table>,
}

#[repr(C)]
struct Generated {
    /// Where `source.addresses` lie. The code reads this field.
    table_addresses: usize,
    source: Arc<Source>,
    code: Arc<Code>,
    style: CodeStyle,
}

const _: () =
    assert!(std::mem::offset_of!(Bound<Generated>, kernel.table_addresses) == x86_64::TABLES_OFFSET);

impl Generated {
    fn runnable(source: Arc<Source>, code: Arc<Code>, style: CodeStyle) -> Runnable {
        let (entry, table_addresses) = (code.entry(), source.addresses.as_ptr().expose_provenance());
        // SAFETY: the code was assembled from the source's routine, and the kernel keeps both alive.
        unsafe { Runnable::with_entry(Self { table_addresses, source, code, style }, entry) }
    }
}

impl Kernel for Generated {
    fn has_rivals(&self) -> bool {
        true
    }

    /// The same routine in each style that gives different code.
    fn rivals(&self) -> Vec<Runnable> {
        let (mut routine, mut codes) = (self.source.routine.clone(), vec![self.code.clone()]);
        let rival = |style| {
            routine.conditions.settings.style = style;
            let code = cache::code_for(&routine)?;
            if codes.iter().any(|known| known.bytes() == code.bytes()) {
                return None;
            }
            codes.push(code.clone());
            Some(Self::runnable(self.source.clone(), code, style))
        };
        CodeStyle::ALL.into_iter().filter_map(rival).collect()
    }
}

impl fmt::Display for Generated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, style {:?}", self.code, self.style)
    }
}
