//! Generated code, which takes over from a precompiled kernel once that has run long enough to repay it.
//!
//! A nest is lowered to a `routine`, whose straight-line blocks `schedule` turns into moves and shuffles, which
//! `x86_64` encodes. `cache` keeps the code by routine, for the next type with the same layout. A kernel that
//! stays hot then holds a trial of other styles, after which its entry is final.

mod cache;
mod exec_memory;
mod ragged;
mod routine;
mod schedule;
mod x86_64;

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::sync::{Arc, Mutex};

use once_cell::race::OnceBox;

use self::exec_memory::Code;
use self::routine::Routine;

use super::kernels::{Entry, Kernel};
use super::nest::{Nest, Shape};
use super::trial::Trial;
use super::tuning::{HOT_NANOSECONDS, LEAST_TIMED_NANOSECONDS, Scale, Style, TRIAL_NANOSECONDS, Tuning};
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
    /// About the nanoseconds spent in the kernel, until its entry is final.
    heat: AtomicU64,
    tables: AtomicPtr<usize>,
    /// `None` once it is known that no code can be had.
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
    routine: Routine,
    code: Arc<Code>,
    trial: Mutex<Option<Trial<Contender>>>,
    addresses: Vec<usize>,
    _tables: Vec<Table>,
}

/// An entry, and the generated code that it lies in unless it is the precompiled one.
type Contender = (Entry, Option<Arc<Code>>);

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
        let setting = self.setting.filter(|_| x86_64::has_encoder())?;
        let when = if setting.tuning.backend == Backend::Jit { "from the first call" } else { "once hot" };
        let (routine, _) = Routine::of(nest, setting);
        let assembly = x86_64::assemble(&routine).ok()?;
        Some(format!(
            "{when}, generated code instead: {} bytes, with {}",
            assembly.bytes.len(),
            assembly.techniques()
        ))
    }

    /// Adds a call's time, and gives the heat before and after it.
    fn warm(&self, nanoseconds: u64) -> (u64, u64) {
        // Not an atomic addition: a lost update only delays the switch.
        let before = self.heat.load(Relaxed);
        let after = before.saturating_add(nanoseconds);
        self.heat.store(after, Relaxed);
        (before, after)
    }
}

fn is_hot(nest: &Nest, setting: Setting, (before, heat): (u64, u64)) -> bool {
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

/// About what a call takes.
fn nanoseconds(nest: &Nest, trips: usize) -> u64 {
    let (runs, size) = match &nest.shape {
        Shape::Loop(each) => (each.body.runs * trips as u64, each.body.size * trips as u64),
        // A mispredicted length costs as much as several moves.
        Shape::Ragged(_) => (12 * nest.runs, nest.size),
        _ => (nest.runs, nest.size),
    };
    5 + runs / 2 + size / 64
}

/// The entry of a replaceable kernel until it has a final one.
unsafe extern "C-unwind" fn warming(
    from: *const u8,
    to: *mut u8,
    trips: usize,
    first: usize,
    kernel: &Kernel,
) {
    // SAFETY: every entry given to this runs the kernel's nest, with the caller's own arguments.
    let call = |entry: Entry| unsafe { entry(from, to, trips, first, kernel) };
    let settle = |entry: Entry| kernel.entry.store(entry as *mut (), Release);
    let Kernel { nest, tier, .. } = kernel;
    let (setting, cost) =
        (tier.setting.expect("only a replaceable kernel starts here"), nanoseconds(nest, trips));
    let heat = tier.warm(cost);
    if tier.generated.get().is_none() && !is_hot(nest, setting, heat) {
        return call(kernel.precompiled);
    }
    let Some(generated) = tier.generated.get_or_init(|| Box::new(Generated::new(nest, setting))) else {
        settle(kernel.precompiled);
        return call(kernel.precompiled);
    };
    tier.tables.store(generated.addresses.as_ptr().cast_mut(), Relaxed);
    let (usual, is_timed, is_due) =
        (generated.code.entry(), cost >= LEAST_TIMED_NANOSECONDS, heat.0 >= TRIAL_NANOSECONDS);
    let is_never_timed = !is_timed && (!setting.open || heat.0 >= 4 * TRIAL_NANOSECONDS);
    if is_never_timed || !setting.tuning.tries_styles {
        settle(usual);
    } else if is_timed
        && is_due
        && let Ok(mut trial) = generated.trial.try_lock()
    {
        let trial = trial.get_or_insert_with(|| Trial::new(generated.contenders(kernel.precompiled)));
        return trial.run(trips, |&(entry, _)| call(entry)).into_iter().for_each(|&(entry, _)| settle(entry));
    }
    call(usual);
}

impl Generated {
    #[cold]
    fn new(nest: &Arc<Nest>, setting: Setting) -> Option<Self> {
        let (routine, tables) = Routine::of(nest, setting);
        let addresses = tables.iter().map(|table| table.as_ptr().expose_provenance()).collect();
        Some(Self {
            code: cache::code_for(&routine)?,
            routine,
            trial: Mutex::default(),
            addresses,
            _tables: tables,
        })
    }

    #[cold]
    fn contenders(&self, precompiled: Entry) -> impl Iterator<Item = Contender> {
        let (mut codes, mut routine) = (vec![self.code.clone()], self.routine.clone());
        for style in Style::ALL {
            routine.setting.tuning.style = style;
            let code = cache::code_for(&routine)
                .filter(|code| codes.iter().all(|known| known.bytes() != code.bytes()));
            codes.extend(code);
        }
        codes.into_iter().map(|code| (code.entry(), Some(code))).chain([(precompiled, None)])
    }
}
