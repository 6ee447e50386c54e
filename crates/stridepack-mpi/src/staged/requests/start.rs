//! `MPI_Start` and `MPI_Startall`.

use smallvec::SmallVec;
use stridepack_host::{Code, Handles, Host, Outputs};

use super::table::{self, Taken};
use crate::state;

/// Entries stay out of the table during the call, so that a profiler's `PMPI_Start` does not pack them again.
struct Started<'a> {
    host: &'static Host,
    requests: Outputs<'a>,
    taken: SmallVec<[Taken; 2]>,
}

impl Drop for Started<'_> {
    /// The host may have changed a handle. Open MPI does if it is still sending the last message of a buffered send.
    fn drop(&mut self) {
        for Taken { position, entry, .. } in self.taken.drain(..) {
            table::insert(
                self.host,
                self.requests.handle(position).expect("it was read before"),
                entry.pending,
            );
        }
    }
}

pub fn start(requests: Handles, call: impl FnOnce() -> Code) -> Code {
    let Some(host) = state::running() else { return call() };
    let requests = host.handles(requests);
    let mut started = Started { host, requests, taken: table::take_all(host, requests) };
    started.taken.iter_mut().for_each(|taken| taken.entry.pending.start());
    call()
}
