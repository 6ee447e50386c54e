//! What we know of the program's datatypes.

mod contents;
mod measures;
mod owned;
mod patience;
mod read;
mod registry;
mod signature;

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use once_cell::race::OnceBox;
use stridepack::Committed;

use self::measures::Measures;
pub use self::owned::Owned;
pub use self::patience::Account;
pub use self::registry::{Found, find, forget_all, note_commit};
use self::signature::Signature;
use crate::arguments::{Address, Handle, SUCCESS};
use crate::choice::Verdicts;
use crate::host::{Family, Host};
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
    /// Whether it may leave as contiguous bytes. MPICH cuts those into fragments at any multiple of an element's
    /// size, and a receiver that is not staging fails if a cut falls inside an element.
    pub sends_packed: bool,
    /// A GPU has packed it, so its tables are there and its kernels compile.
    pub runs_on_gpu: AtomicBool,
    pub account: Account,
    pub verdicts: Verdicts,
    pub row: Option<Arc<Row>>,
    signature: Option<Signature>,
    twin: OnceBox<Option<Owned>>,
}

impl Known {
    fn read(host: &'static Host, handle: Handle) -> Self {
        let reading = read::read(host, handle);
        let datatype = reading.as_ref().map(|reading| &reading.datatype);
        let signature = reading.as_ref().ok().and_then(|reading| reading.signature.clone());
        Self {
            host,
            handle,
            freed: AtomicBool::new(false),
            apart_up_to: AtomicUsize::new(0),
            committed: datatype.ok().map(|datatype| datatype.commit_with(SETTINGS.engine)),
            measures: datatype.map(Measures::of).unwrap_or_default(),
            sends_packed: host.family == Family::OpenMpi
                || signature.as_ref().and_then(Signature::alignment).is_some(),
            runs_on_gpu: AtomicBool::new(false),
            account: Account::default(),
            verdicts: Verdicts::default(),
            row: SETTINGS.report.then(|| Row::of(datatype.map_err(String::as_str))),
            signature,
            twin: OnceBox::new(),
        }
    }

    /// Has the host pack some items into `len` bytes. It cannot once the program has freed the type.
    pub fn pack_by_host(&self, origin: Address, count: usize, packed: Address, len: usize) -> Option<()> {
        let (host, count, len) = (self.host, c_int::try_from(count).ok()?, c_int::try_from(len).ok()?);
        let pack = |origin, count, datatype| {
            (host.mpi.pack)(origin, count, datatype, packed, len, &mut 0, host.comm_self)
        };
        let code = if self.freed.load(Relaxed) {
            return None;
        } else if origin == Address::NULL {
            // MPICH 4.0 refuses `MPI_BOTTOM` here.
            const SHIFT: i64 = 16;
            pack(
                origin.offset(SHIFT),
                1,
                Owned::structure(host, &[(count, -SHIFT, self.handle)])?.commit(host)?.0,
            )
        } else {
            pack(origin, count, self.handle)
        };
        (code == SUCCESS).then_some(())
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
        let build = || Box::new(self.signature.as_ref().and_then(|signature| signature.twin(self.host)));
        self.twin.get_or_init(build).as_ref().map(|twin| twin.0)
    }
}
