//! All that we know of a datatype. Every handle with the same description shares it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use once_cell::race::OnceBox;
use stridepack::Committed;
use stridepack_host::Host;

use super::history::CallHistory;
use super::owned::{Guard, OwnedType};
use super::read::{DecodedType, Description};
use super::runs::Runs;
use super::signature::Signature;
use super::sizes::TypeSizes;
use crate::profile::{TypeStats, notation};
use crate::settings::SETTINGS;

pub struct TypeLayout {
    pub host: &'static Host,
    pub sizes: TypeSizes,
    /// The runs of one item: when it is alone, and when it is one of several, which may interleave.
    runs: [Runs; 2],
    /// Whether it is safe to send as contiguous bytes: see `Quirks::cuts_inside_elements`.
    pub sends_packed: bool,
    /// A GPU has packed it, so its tables are there and its kernels compile.
    pub runs_on_gpu: AtomicBool,
    pub history: CallHistory,
    pub stats: Option<Arc<TypeStats>>,
    pub(super) description: Description,
    committed: OnceBox<Committed>,
    disjoint_up_to: AtomicUsize,
    /// For each kind of [`Guard`].
    dense_types: [OnceBox<Option<OwnedType>>; 3],
}

impl TypeLayout {
    pub(super) fn new(host: &'static Host, description: Description) -> Self {
        let decoded = description.decoded.as_ref();
        let signature = decoded.ok().and_then(|decoded| decoded.signature.as_ref());
        let runs = |DecodedType { datatype, runs, .. }: &DecodedType| {
            [*runs, runs.interleaved(datatype, datatype.extent())]
        };
        let stats = || match decoded {
            Ok(decoded) => TypeStats::named(notation(&decoded.datatype), description.hash),
            Err(why) => TypeStats::named(format!("(not read: {why})"), 0),
        };
        Self {
            host,
            sizes: decoded.map(|decoded| TypeSizes::of(&decoded.datatype)).unwrap_or_default(),
            runs: decoded.map(runs).unwrap_or_default(),
            sends_packed: !host.quirks.cuts_inside_elements
                || signature.and_then(Signature::alignment).is_some(),
            runs_on_gpu: AtomicBool::new(false),
            history: CallHistory::default(),
            stats: SETTINGS.counts_calls.then(stats),
            description,
            committed: OnceBox::new(),
            disjoint_up_to: AtomicUsize::new(0),
            dense_types: Default::default(),
        }
    }

    pub fn is_readable(&self) -> bool {
        self.description.decoded.is_ok()
    }

    #[inline(always)]
    pub fn runs(&self, count: usize) -> Runs {
        if self.sizes.is_dense(count) { Runs::ONE } else { self.runs[usize::from(count > 1)] * count as f32 }
    }

    /// The size of its description, in list entries. The times to read and to commit it grow with this.
    pub fn entries(&self) -> u64 {
        self.description.entries
    }

    /// How many constructors are nested in it. The stack that the host needs for it grows with this.
    pub fn levels(&self) -> usize {
        self.description.levels
    }

    /// The size of its description, if the engine has yet to commit it.
    #[inline(always)]
    pub fn entries_to_commit(&self) -> Option<u64> {
        self.committed.get().is_none().then_some(self.entries())
    }

    /// The engine's committed type, which is made at the first call. The layout must be readable.
    #[inline(always)]
    pub fn committed(&self) -> &Committed {
        self.committed.get().unwrap_or_else(|| self.commit())
    }

    #[cold]
    fn commit(&self) -> &Committed {
        let (start, decoded) = (Instant::now(), self.description.decoded.as_ref().expect("it is readable"));
        let committed =
            self.committed.get_or_init(|| Box::new(decoded.datatype.commit_with(SETTINGS.engine)));
        self.stats.iter().for_each(|stats| stats.prepared(start.elapsed()));
        committed
    }

    /// Whether `count` items are known not to overlap.
    #[inline(always)]
    pub fn is_disjoint(&self, count: usize) -> bool {
        count <= self.disjoint_up_to.load(Relaxed) || self.check_disjoint(count)
    }

    #[cold]
    fn check_disjoint(&self, count: usize) -> bool {
        let disjoint = self.committed().overlaps(count) == Some(false);
        self.disjoint_up_to.fetch_max(if disjoint { count } else { 0 }, Relaxed);
        disjoint
    }

    fn signature(&self) -> Option<&Signature> {
        self.description.decoded.as_ref().ok()?.signature.as_ref()
    }

    /// Whether all its elements are of one predefined type.
    pub fn is_uniform(&self) -> bool {
        self.signature().is_some_and(Signature::is_uniform)
    }

    /// The dense type: a host datatype with the same type signature and no gaps.
    pub fn dense_type(&self, guard: Guard) -> Option<&OwnedType> {
        let build = || self.signature()?.dense_type(self.host)?.guarded(self.host, guard);
        self.dense_types[guard as usize].get_or_init(|| Box::new(build())).as_ref()
    }
}
