//! What we know of the program's datatypes.

mod contents;
mod measures;
mod patience;
mod read;
mod registry;
mod twin;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use once_cell::race::OnceBox;
use stridepack::Committed;

use self::measures::Measures;
pub use self::patience::Account;
pub use self::registry::{Found, find, forget_all, note_commit};
use self::twin::{Signature, Twin};
use crate::arguments::Handle;
use crate::choice::Verdicts;
use crate::host::Host;
use crate::report::Row;
use crate::settings::SETTINGS;

/// A datatype that has been read. It outlives the host's while a request uses it.
pub struct Known {
    pub host: &'static Host,
    handle: Handle,
    freed: AtomicBool,
    apart_up_to: AtomicUsize,
    /// `None` where it could not be read.
    pub committed: Option<Committed>,
    pub measures: Measures,
    pub account: Account,
    pub verdicts: Verdicts,
    pub row: Option<Arc<Row>>,
    signature: Option<Signature>,
    twin: OnceBox<Option<Twin>>,
}

impl Known {
    fn read(host: &'static Host, handle: Handle) -> Self {
        let reading = read::read(host, handle);
        let datatype = reading.as_ref().map(|reading| &reading.datatype);
        Self {
            host,
            handle,
            freed: AtomicBool::new(false),
            apart_up_to: AtomicUsize::new(0),
            committed: datatype.ok().map(|datatype| datatype.commit_with(SETTINGS.engine)),
            measures: datatype.map(Measures::of).unwrap_or_default(),
            account: Account::default(),
            verdicts: Verdicts::default(),
            row: SETTINGS.report.then(|| Row::of(datatype.map_err(String::as_str))),
            signature: reading.ok().and_then(|reading| reading.signature),
            twin: OnceBox::new(),
        }
    }

    /// The host's handle, until the program frees it.
    pub fn handle(&self) -> Option<Handle> {
        (!self.freed.load(Relaxed)).then_some(self.handle)
    }

    /// Whether `count` items are known to name no byte twice.
    #[inline(always)]
    pub fn is_apart(&self, count: usize) -> bool {
        count <= self.apart_up_to.load(Relaxed) || self.settle_overlap(count)
    }

    #[cold]
    fn settle_overlap(&self, count: usize) -> bool {
        let apart = self.committed.as_ref().and_then(|committed| committed.overlaps(count)) == Some(false);
        self.apart_up_to.fetch_max(if apart { count } else { 0 }, Relaxed);
        apart
    }

    pub fn twin(&self) -> Option<Handle> {
        let build =
            || Box::new(self.signature.as_ref().and_then(|signature| Twin::build(self.host, signature)));
        self.twin.get_or_init(build).as_ref().map(|twin| twin.0)
    }
}
