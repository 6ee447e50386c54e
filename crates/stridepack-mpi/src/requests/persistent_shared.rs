//! A persistent send whose starts go through shared memory where they can. See `stand_in.rs`.

use std::ffi::c_int;
use std::sync::Arc;

use crate::arguments::{Buffer, Code, Handle, SUCCESS};
use crate::buffers::TypedBuffer;
use crate::settings::SETTINGS;
use crate::sharing::{Communicator, Node, Notice, Recipient};
use crate::types::{HeldType, Layout};

/// A ready send counts as standard, which MPI allows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SendMode {
    Standard,
    Buffered,
    Synchronous,
}

pub struct PersistentShared {
    items: TypedBuffer<Arc<Layout>>,
    to: Recipient,
    comm: Handle,
    mode: SendMode,
    /// For `STRIDEPACK_VERIFY`, which gives the type to the host.
    _held: Option<HeldType>,
}

impl PersistentShared {
    /// The items must be [accessible](TypedBuffer::is_accessible).
    pub fn new(items: TypedBuffer, to: Recipient, comm: Handle, mode: SendMode) -> Self {
        let _held = SETTINGS.verify.then(|| HeldType::new(items.layout.host, items.datatype)).flatten();
        Self { items: items.into_shared(), to, comm, mode, _held }
    }

    /// Packs the data and sends a notice. Returns the notice and its request, or the host's error. `None` means that
    /// this start must go the usual way.
    ///
    /// # Safety
    /// The program is starting the request, so its buffer may be read.
    pub(super) unsafe fn start(&self) -> Option<Result<(Notice, Handle), Code>> {
        let node = Node::get().filter(|_| self.to.takes_notices())?;
        // The program may have freed the communicator, and its handle may now be another's.
        Communicator::is_alive(self.comm, self.to.comm).then_some(())?;
        let send = match self.mode {
            SendMode::Standard => node.mpi.isend,
            SendMode::Buffered => node.mpi.ibsend,
            SendMode::Synchronous => node.mpi.issend,
        };
        let mut request = node.host.request_null;
        // SAFETY: guaranteed by the caller, and the notice stays in place until it has been received.
        unsafe {
            let notice = Notice::post(&self.items, &self.to)?;
            let Buffer { address, count, datatype } = notice.message;
            let code =
                send(address, count as c_int, datatype, self.to.rank, self.to.tag, self.comm, &mut request);
            if code != SUCCESS || node.host.same(request, node.host.request_null) {
                notice.withdraw();
                return Some(Err(code));
            }
            Some(Ok((notice, request)))
        }
    }
}
