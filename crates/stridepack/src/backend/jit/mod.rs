//! Generated code, which takes over from a precompiled kernel once that has run long enough to repay it.
//!
//! A nest is lowered to a `routine`, whose straight-line blocks `schedule` turns into moves and shuffles, which
//! `x86_64` encodes. `cache` keeps the code by routine, for the next type with the same layout.

mod cache;
mod exec_memory;
mod ragged;
mod routine;
mod schedule;

mod x86_64;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use once_cell::race::OnceBox;

use self::exec_memory::Code;
use self::routine::Routine;
use super::kernels::{Entry, Kernel};
use super::nest::{Nest, Shape};
use super::tuning::{HOT_NANOSECONDS, Scale, Tuning};
use crate::config::Backend;
use crate::plan::Table;

/// A kernel reports its heat in steps of this, which is about what a look in the cache costs.
const REPORT_NANOSECONDS: u64 = 4_000;

/// Where generated code finds the addresses of its tables, from the start of its [`Kernel`].
const TABLES_OFFSET: usize = std::mem::offset_of!(Kernel, tier.tables);

/// A kernel's way from precompiled to generated code.
pub(super) struct Tier {
    /// `None` for a kernel that stays precompiled.
    setting: Option<Setting>,
    /// About the nanoseconds spent in the precompiled kernel.
    heat: AtomicU64,
    tables: AtomicPtr<usize>,
    generated: OnceBox<Option<Generated>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Setting {
    tuning: Tuning,
    scale: Scale,
    /// The trips of the outermost loop are an argument.
    open: bool,
}

struct Generated {
    code: Arc<Code>,
    addresses: Vec<usize>,
    _tables: Vec<Table>,
}

impl Tier {
    pub fn new(nest: &Nest, open: bool, replaceable: bool, tuning: &Tuning, scale: Scale) -> Self {
        let setting = Setting { tuning: *tuning, scale, open };
        let wanted = replaceable && matches!(tuning.backend, Backend::Auto | Backend::Jit);
        Self {
            setting: (wanted && routine::is_suitable(nest, setting)).then_some(setting),
            heat: AtomicU64::new(0),
            tables: AtomicPtr::default(),
            generated: OnceBox::new(),
        }
    }

    /// The entry that counts the heat, for a kernel that may be replaced.
    pub fn first_entry(&self) -> Option<Entry> {
        self.setting.map(|_| warming as Entry)
    }

    pub fn explain(&self, nest: &Arc<Nest>) -> Option<String> {
        let setting = self.setting?;
        let when = if setting.tuning.backend == Backend::Jit { "from the first call" } else { "once hot" };
        let (routine, _) = Routine::of(nest, setting);
        let assembly = x86_64::assemble(&routine).ok()?;
        Some(format!(
            "{when}, generated code instead: {} bytes, with {}",
            assembly.bytes.len(),
            assembly.techniques()
        ))
    }

    /// Adds a call's time, and says whether code should now be generated.
    fn is_hot_after(&self, nest: &Nest, setting: Setting, nanoseconds: u64) -> bool {
        // Not an atomic addition: a lost update only delays the switch.
        let before = self.heat.load(Relaxed);
        let heat = before.saturating_add(nanoseconds);
        self.heat.store(heat, Relaxed);
        if setting.tuning.backend == Backend::Jit {
            return true;
        }
        if let Shape::Ragged(ragged) = &nest.shape {
            // Its tables are remade for each type, so what other types have spent does not count.
            return heat >= HOT_NANOSECONDS + ragged::NANOSECONDS_PER_BLOCK * ragged.blocks();
        }
        let unreported = (heat / REPORT_NANOSECONDS - before / REPORT_NANOSECONDS) * REPORT_NANOSECONDS;
        heat >= HOT_NANOSECONDS
            || (unreported > 0 && cache::add_heat(nest.outline, unreported) >= HOT_NANOSECONDS)
    }
}

unsafe extern "C-unwind" fn warming(
    from: *const u8,
    to: *mut u8,
    trips: usize,
    first: usize,
    kernel: &Kernel,
) {
    let Kernel { nest, tier, .. } = kernel;
    let setting = tier.setting.expect("only a replaceable kernel starts here");
    let (runs, size) = match &nest.shape {
        Shape::Loop(each) => (each.body.runs * trips as u64, each.body.size * trips as u64),
        // A mispredicted length costs as much as several moves.
        Shape::Ragged(_) => (12 * nest.runs, nest.size),
        _ => (nest.runs, nest.size),
    };
    let hot = tier.is_hot_after(nest, setting, 5 + runs / 2 + size / 64);
    let entry = if hot { promote(kernel, setting) } else { kernel.precompiled };
    // SAFETY: either entry runs this kernel's nest, with the caller's own arguments.
    unsafe { entry(from, to, trips, first, kernel) }
}

/// Settles the kernel's entry for good: on generated code, or on the precompiled one where none can be had.
#[cold]
fn promote(kernel: &Kernel, setting: Setting) -> Entry {
    let generated = kernel.tier.generated.get_or_init(|| {
        let (routine, tables) = Routine::of(&kernel.nest, setting);
        let addresses = tables.iter().map(|table| table.as_ptr().expose_provenance()).collect();
        Box::new(cache::code_for(routine).map(|code| Generated { code, addresses, _tables: tables }))
    });
    let entry = generated.as_ref().map_or(kernel.precompiled, |generated| {
        kernel.tier.tables.store(generated.addresses.as_ptr().cast_mut(), Relaxed);
        generated.code.entry()
    });
    kernel.entry.store(entry as *mut (), Release);
    entry
}
