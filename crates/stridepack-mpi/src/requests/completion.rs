//! Every start, wait, test and status query: finds which requests a call has finished, and unpacks them.

use std::ffi::c_int;
use std::sync::Mutex;

use smallvec::SmallVec;

use super::table::{self, Claim, Claimed, Taken};
use crate::arguments::{Address, Code, Numbers, SUCCESS, address_of};
use crate::host::{Host, StatusStorage};
use crate::settings::SETTINGS;
use crate::sync::lock;

const STATUSES_ON_STACK: usize = 8;

/// Storage for many statuses. It is reused, since a loop of tests would spend longer zeroing new storage than the host
/// spends testing.
static SPARE_STATUSES: Mutex<Vec<StatusStorage>> = Mutex::new(Vec::new());

/// The output arguments in which a call reports which requests have finished. A wait has no flag.
#[derive(Clone, Copy)]
pub enum Completion {
    One { flag: Option<Address> },
    Any { index: Address, flag: Option<Address> },
    All { flag: Option<Address> },
    Some { count: Address, indices: Address },
}

/// Unpacks the requests that a wait or test has finished. It does so on drop, so that it also runs when an error
/// handler throws: by then the host has freed the requests that succeeded.
struct CompletionGuard {
    host: &'static Host,
    claim: Option<Claim>,
    requests: Numbers,
    count: usize,
    statuses: Address,
    completion: Completion,
    /// `None` unless the call has returned.
    code: Option<Code>,
}

/// Runs a wait or test, and unpacks each converted receive that it finishes. `call` takes the statuses to use, which
/// are ours if the program ignores them.
///
/// # Safety
/// The arguments are those of the MPI call, as it requires them.
pub unsafe fn complete(
    requests: Address,
    count: c_int,
    statuses: Address,
    completion: Completion,
    call: &dyn Fn(Address) -> Code,
) -> Code {
    let count = count.max(0) as usize;
    // SAFETY: guaranteed by the caller.
    let claim = Host::running().and_then(|host| Some((host, unsafe { Claim::open(host, requests, count) }?)));
    let Some((host, claim)) = claim else { return call(statuses) };
    let (mut few, mut many) = ([StatusStorage::default(); STATUSES_ON_STACK], Vec::new());
    let statuses = if !host.is_ignored(statuses) {
        statuses
    } else if count <= STATUSES_ON_STACK || !completion.has_many_statuses() {
        address_of(&mut few)
    } else {
        many = std::mem::take(&mut *lock(&SPARE_STATUSES));
        many.resize(count.max(many.len()), StatusStorage::default());
        address_of(&mut many[..])
    };
    let requests = host.handles(requests);
    let mut guard =
        CompletionGuard { host, claim: Some(claim), requests, count, statuses, completion, code: None };
    let code = *guard.code.insert(call(statuses));
    drop(guard);
    if !many.is_empty() {
        *lock(&SPARE_STATUSES) = many;
    }
    code
}

impl Completion {
    fn has_many_statuses(self) -> bool {
        matches!(self, Self::All { .. } | Self::Some { .. })
    }
}

impl CompletionGuard {
    /// Takes the requests that the call reports on, and says whether there were any.
    ///
    /// # Safety
    /// The call's arguments can be read, where they are not null.
    unsafe fn take_reported(&self, claimed: &mut Claimed, errors_in_statuses: bool) -> bool {
        let int = |pointer: Address, i: usize| match pointer {
            Address::NULL => -1,
            // SAFETY: guaranteed by the caller.
            _ => unsafe { Numbers::of::<c_int>(pointer).get(i) },
        };
        let is_set = |flag: Option<Address>| flag.is_none_or(|flag| int(flag, 0) != 0);
        let (reported, positions) = match self.completion {
            _ if self.statuses == Address::NULL => (0, None),
            Completion::One { flag } => (is_set(flag).into(), None),
            Completion::Any { index, flag } => (is_set(flag).into(), Some(index)),
            Completion::All { flag } => {
                (if errors_in_statuses || is_set(flag) { self.count } else { 0 }, None)
            }
            Completion::Some { count, indices } => {
                (self.count.min(int(count, 0).max(0) as usize), Some(indices))
            }
        };
        for i in 0..reported {
            claimed.take(positions.map_or(i, |positions| int(positions, i) as usize), Some(i));
        }
        reported > 0
    }
}

impl Drop for CompletionGuard {
    fn drop(&mut self) {
        let (host, failed) = (self.host, self.code != Some(SUCCESS));
        let errors_in_statuses = failed
            && self.completion.has_many_statuses()
            && self.code.is_none_or(|code| host.class_of(code) == host.abi.err_in_status);
        // After any other error the call's results mean nothing.
        let has_results = errors_in_statuses || self.code.is_some_and(|code| host.has_delivered(code));
        let mut taken = SmallVec::new();
        self.claim.take().expect("it is dropped once").close(&mut taken, |claimed| {
            // SAFETY: the caller of `complete` vouched for the arguments.
            let any_reported = has_results && unsafe { self.take_reported(claimed, errors_in_statuses) };
            if failed {
                // The host may have freed any of them.
                (0..self.count).for_each(|position| claimed.take(position, None));
            } else if !any_reported && SETTINGS.counts_calls {
                claimed.attribute_to_first();
            }
        });
        for Taken { position, status, mut entry } in taken {
            // SAFETY: as above. `position` was among the call's requests, and `status` among its statuses.
            unsafe {
                let is_freed = host.same(self.requests.handle(position), host.request_null);
                let is_persistent = entry.pending.work.is_persistent();
                // An error handler may have thrown before the host wrote this status. In that case the host has not
                // freed the request either.
                let status = status.filter(|_| self.code.is_some() || is_freed || is_persistent);
                let finished = status.map(|i| host.status_at(self.statuses, i)).and_then(|status| {
                    let code = if errors_in_statuses { host.error_in(status) } else { self.code? };
                    host.has_delivered(code).then(|| entry.pending.finish(host, status, code))
                });
                if !is_freed && (is_persistent || finished.is_none()) {
                    table::put_back(entry);
                }
            }
        }
    }
}

/// `MPI_Start` and `MPI_Startall`.
///
/// # Safety
/// The arguments are those of the MPI call, as it requires them.
pub unsafe fn start(requests: Address, count: c_int, call: &dyn Fn() -> Code) -> Code {
    /// Entries stay out of the table during the call, so that a profiler's `PMPI_Start` does not pack them again.
    struct Started(SmallVec<[Taken; 2]>);

    impl Drop for Started {
        fn drop(&mut self) {
            self.0.drain(..).for_each(|taken| table::put_back(taken.entry));
        }
    }

    let Some(host) = Host::running() else { return call() };
    // SAFETY: guaranteed by the caller.
    let mut started = Started(unsafe { table::take_all(host, requests, count.max(0) as usize) });
    // SAFETY: the program is starting them.
    started.0.iter_mut().for_each(|taken| unsafe { taken.entry.pending.start() });
    call()
}
