//! All that we know of a datatype. Every handle with the same description shares it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use once_cell::race::OnceBox;
use stridepack::Committed;

use super::history::History;
use super::measures::Measures;
use super::owned::Owned;
use super::read::{Description, Reading};
use super::runs::Runs;
use super::signature::Signature;
use crate::host::{Family, Host};
use crate::profile::{Row, notation};
use crate::settings::SETTINGS;

pub struct Layout {
    pub host: &'static Host,
    pub measures: Measures,
    /// Those of a single item, and of each of several.
    runs: [Runs; 2],
    /// Whether it may leave as contiguous bytes. MPICH cuts those into fragments at any multiple of an element's
    /// size, and a receiver that is not staging fails if a cut falls inside an element.
    pub sends_packed: bool,
    /// A GPU has packed it, so its tables are there and its kernels compile.
    pub runs_on_gpu: AtomicBool,
    pub history: History,
    pub row: Option<Arc<Row>>,
    pub(super) description: Description,
    committed: OnceBox<Committed>,
    apart_up_to: AtomicUsize,
    twin: OnceBox<Option<Owned>>,
}

impl Layout {
    pub(super) fn new(host: &'static Host, description: Description) -> Self {
        let reading = description.reading.as_ref();
        let signature = reading.ok().and_then(|reading| reading.signature.as_ref());
        let runs =
            |Reading { datatype, runs, .. }: &Reading| [*runs, runs.interleaved(datatype, datatype.extent())];
        let row = || match reading {
            Ok(reading) => Row::named(notation(&reading.datatype), description.hash),
            Err(why) => Row::named(format!("(not read: {why})"), 0),
        };
        Self {
            host,
            measures: reading.map(|reading| Measures::of(&reading.datatype)).unwrap_or_default(),
            runs: reading.map(runs).unwrap_or_default(),
            sends_packed: host.family == Family::OpenMpi
                || signature.and_then(Signature::alignment).is_some(),
            runs_on_gpu: AtomicBool::new(false),
            history: History::default(),
            row: SETTINGS.counts_calls.then(row),
            description,
            committed: OnceBox::new(),
            apart_up_to: AtomicUsize::new(0),
            twin: OnceBox::new(),
        }
    }

    pub fn is_readable(&self) -> bool {
        self.description.reading.is_ok()
    }

    #[inline(always)]
    pub fn runs(&self, count: usize) -> Runs {
        if self.measures.is_dense(count) {
            Runs::ONE
        } else {
            self.runs[usize::from(count > 1)] * count as f32
        }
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

    /// Commits it at the first call. It must be readable.
    #[inline(always)]
    pub fn committed(&self) -> &Committed {
        self.committed.get().unwrap_or_else(|| self.commit())
    }

    #[cold]
    fn commit(&self) -> &Committed {
        let (start, reading) = (Instant::now(), self.description.reading.as_ref().expect("it is readable"));
        let committed =
            self.committed.get_or_init(|| Box::new(reading.datatype.commit_with(SETTINGS.engine)));
        self.row.iter().for_each(|row| row.prepared(start.elapsed()));
        committed
    }

    /// Whether `count` items are known to name no byte twice.
    #[inline(always)]
    pub fn is_apart(&self, count: usize) -> bool {
        count <= self.apart_up_to.load(Relaxed) || self.settle_overlap(count)
    }

    #[cold]
    fn settle_overlap(&self, count: usize) -> bool {
        let apart = self.committed().overlaps(count) == Some(false);
        self.apart_up_to.fetch_max(if apart { count } else { 0 }, Relaxed);
        apart
    }

    /// A host datatype with the same elements and no gaps.
    pub fn twin(&self) -> Option<&Owned> {
        let build = || self.description.reading.as_ref().ok()?.signature.as_ref()?.twin(self.host);
        self.twin.get_or_init(|| Box::new(build())).as_ref()
    }
}
