//! `MPI_Start` and `MPI_Startall`.

use std::ffi::c_int;

use smallvec::SmallVec;

use super::pending::Work;
use super::stand_in;
use super::table::{self, Taken};
use crate::arguments::{Address, Code, SUCCESS, check};
use crate::host::Host;
use crate::sharing::Node;

/// Entries stay out of the table during the call, so that a profiler's `PMPI_Start` does not pack them again.
struct Started(SmallVec<[Taken; 2]>);

impl Drop for Started {
    fn drop(&mut self) {
        self.0.drain(..).for_each(|taken| table::put_back(taken.entry));
    }
}

/// # Safety
/// The arguments are those of the MPI call, as it requires them.
pub unsafe fn start(requests: Address, count: c_int, call: &dyn Fn() -> Code) -> Code {
    let Some(host) = Host::running() else { return call() };
    // SAFETY: guaranteed by the caller, and the program is starting them.
    unsafe {
        let mut started = Started(table::take_all(host, requests, count.max(0) as usize));
        started.0.iter_mut().for_each(|taken| taken.entry.pending.start());
        let is_shared = |taken: &Taken| matches!(taken.entry.pending.work, Work::PersistentShared(_));
        match Node::get().filter(|_| started.0.iter().any(is_shared)) {
            Some(node) => start_each(node, requests, count as usize, &started.0).err().unwrap_or(SUCCESS),
            None => call(),
        }
    }
}

/// Starts the requests one by one, so that notices and other messages keep their order.
///
/// # Safety
/// As for [`start`]. `taken` has their entries, in the order of their positions.
unsafe fn start_each(node: &Node, requests: Address, count: usize, taken: &[Taken]) -> Result<(), Code> {
    let (host, mut taken) = (node.host, taken.iter().peekable());
    for position in 0..count {
        let request = host.handles(requests).entry(position);
        // SAFETY: guaranteed by the caller.
        unsafe {
            let sent = match taken
                .next_if(|taken| taken.position == position)
                .map(|taken| &taken.entry.pending.work)
            {
                Some(Work::PersistentShared(send)) => send.start().transpose()?,
                _ => None,
            };
            if let Some((notice, stand_in)) = sent {
                table::track(host, stand_in, Work::Notice(notice));
                stand_in::insert(host, host.handles(request).handle(0), stand_in);
            } else {
                check((node.mpi.start)(request))?;
            }
        }
    }
    Ok(())
}
