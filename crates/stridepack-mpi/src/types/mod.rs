//! What we know of the program's datatypes.

mod contents;
mod patience;
mod read;
mod registry;
mod twin;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::race::OnceBox;
use stridepack::Committed;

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
    /// `None` where it could not be read.
    pub committed: Option<Committed>,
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
            committed: datatype.ok().map(|datatype| datatype.commit_with(SETTINGS.engine)),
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

    pub fn twin(&self) -> Option<Handle> {
        let build =
            || Box::new(self.signature.as_ref().and_then(|signature| Twin::build(self.host, signature)));
        self.twin.get_or_init(build).as_ref().map(|twin| twin.0)
    }
}
