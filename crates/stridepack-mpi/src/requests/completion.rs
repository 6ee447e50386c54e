//! Every wait, test and status query: finds which requests a call has finished, and unpacks them.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::Mutex;

use smallvec::SmallVec;

use super::pending::Work;
use super::stand_in;
use super::table::{self, Claim, Taken};
use super::watch::{ClaimedWatches, Progress};
use crate::arguments::{Address, Code, Numbers, SUCCESS, address_of};
use crate::host::{Host, StatusStorage};
use crate::settings::SETTINGS;
use crate::sharing::{self, CommunicatorId, Delivered, EndingCall, Node};
use crate::sync::lock;
use crate::types;

const STATUSES_ON_STACK: usize = 16;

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

/// The arguments of a wait, a test or a status query.
#[derive(Clone, Copy)]
pub struct CompletionCall {
    pub requests: Address,
    pub count: usize,
    pub statuses: Address,
    pub completion: Completion,
    /// It only asks for statuses, and leaves finished requests for a later call to end.
    pub is_query: bool,
}

impl CompletionCall {
    #[inline(always)]
    pub fn new(requests: Address, count: c_int, statuses: Address, completion: Completion) -> Self {
        Self { requests, count: count.max(0) as usize, statuses, completion, is_query: false }
    }

    pub fn query(self) -> Self {
        Self { is_query: true, ..self }
    }

    fn kind(&self) -> EndingCall {
        match self.completion {
            Completion::One { .. } => EndingCall::OneRequest,
            Completion::Any { .. } => EndingCall::AnyRequest,
            Completion::All { .. } | Completion::Some { .. } => EndingCall::ManyRequests,
        }
    }

    fn has_many_statuses(&self) -> bool {
        self.kind() == EndingCall::ManyRequests
    }

    /// The requests that the call reports on: each one's position in its array, and the index of its status.
    ///
    /// # Safety
    /// The call has returned, and its arguments can be read where they are not null.
    #[inline(always)]
    unsafe fn reported(
        &self,
        errors_in_statuses: bool,
    ) -> impl Iterator<Item = (usize, usize)> + Clone + use<> {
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
        (0..reported).map(move |i| (positions.map_or(i, |positions| int(positions, i) as usize), i))
    }
}

/// Runs a wait or test, and unpacks each converted receive that it finishes. `forward` takes the statuses to use, which
/// are ours if the program ignores them.
///
/// # Safety
/// The arguments are those of the MPI call, as it requires them.
#[inline(always)]
pub unsafe fn complete(call: CompletionCall, forward: &dyn Fn(Address) -> Code) -> Code {
    let is_simple = matches!(call.completion, Completion::One { .. } | Completion::All { .. })
        && !call.is_query
        && call.count <= STATUSES_ON_STACK
        && call.requests != Address::NULL;
    let has_statuses = |node: &&Node| call.statuses != Address::NULL || node.host.is_ignored(call.statuses);
    // SAFETY: guaranteed by the caller.
    unsafe {
        match Node::get().filter(|_| is_simple && table::is_empty()).filter(has_statuses) {
            Some(node) => complete_watched(node, call, forward),
            None => complete_any(call, forward),
        }
    }
}

/// The quick path, for a call with no converted request whose statuses are in the order of its requests.
///
/// # Safety
/// As for [`complete`], and the call has no more than [`STATUSES_ON_STACK`] requests.
#[inline(always)]
unsafe fn complete_watched(node: &Node, mut call: CompletionCall, forward: &dyn Fn(Address) -> Code) -> Code {
    let (host, mut storage, mut truncation) = (node.host, MaybeUninit::uninit(), None);
    let requests = host.handles(call.requests);
    // SAFETY: guaranteed by the caller.
    let code = unsafe {
        if host.is_ignored(call.statuses) {
            call.statuses = zeroed_statuses(&mut storage, call.count);
        }
        let watches = ClaimedWatches::of(host, requests, call.count);
        let mut guard =
            CompletionGuard { host, call, claim: None, watches, code: None, truncation: &mut truncation };
        let code = *guard.code.insert(forward(call.statuses));
        if code == SUCCESS {
            guard.watches.settle(host, |position| match requests.handle(position) {
                request if !host.same(request, host.request_null) => Progress::Pending(request),
                _ if node.may_be_notice(host.status_at(call.statuses, position), code) => {
                    Progress::MayHaveNotice
                }
                _ => Progress::GotNoNotice,
            });
        }
        if guard.watches.is_empty() {
            std::mem::forget(guard);
        }
        code
    };
    end_call(host, call, code, truncation)
}

/// # Safety
/// `count` is at most [`STATUSES_ON_STACK`].
#[inline(always)]
unsafe fn zeroed_statuses(
    storage: &mut MaybeUninit<[StatusStorage; STATUSES_ON_STACK]>,
    count: usize,
) -> Address {
    // SAFETY: guaranteed by the caller.
    unsafe { storage.as_mut_ptr().cast::<StatusStorage>().write_bytes(0, count) };
    address_of(storage)
}

#[inline(always)]
fn end_call(host: &Host, call: CompletionCall, code: Code, truncation: Option<CommunicatorId>) -> Code {
    types::free_released(host, 2 * call.count);
    match truncation.filter(|_| code == SUCCESS).zip(Node::get()) {
        Some((comm, node)) => sharing::raise_truncation(node, comm, call.kind()),
        None => code,
    }
}

/// # Safety
/// As for [`complete`].
#[inline(never)]
unsafe fn complete_any(mut call: CompletionCall, forward: &dyn Fn(Address) -> Code) -> Code {
    let Some(host) = Host::running().filter(|_| call.requests != Address::NULL) else {
        return forward(call.statuses);
    };
    let (requests, mut watches) = (host.handles(call.requests), ClaimedWatches::NONE);
    let ends_all = matches!(call.completion, Completion::All { flag: None });
    // SAFETY: guaranteed by the caller.
    let (swapped, claim) = unsafe {
        let stand_ins = stand_in::swap_in(host, requests, call.count);
        // Taking watches out and putting them back would make a loop of `MPI_Waitany` slow.
        if call.is_query || (call.count > STATUSES_ON_STACK && !ends_all) {
            table::adopt_watches(host, requests, call.count);
        } else {
            watches = ClaimedWatches::of(host, requests, call.count);
        }
        (stand_ins, Claim::open(host, call.requests, call.count))
    };
    if claim.is_none() && watches.is_empty() {
        return forward(call.statuses);
    }
    let (mut few, mut many) = (MaybeUninit::uninit(), Vec::new());
    let statuses = if call.has_many_statuses() { call.count } else { 1 };
    if host.is_ignored(call.statuses) && statuses <= STATUSES_ON_STACK {
        // SAFETY: that was just checked.
        call.statuses = unsafe { zeroed_statuses(&mut few, statuses) };
    } else if host.is_ignored(call.statuses) {
        many = std::mem::take(&mut *lock(&SPARE_STATUSES));
        many.resize(statuses.max(many.len()), StatusStorage::default());
        call.statuses = address_of(&mut many[..]);
    }
    let mut truncation = None;
    let code = {
        let truncation = &mut truncation;
        let mut guard = CompletionGuard { host, call, claim, watches, code: None, truncation };
        *guard.code.insert(forward(call.statuses))
    };
    if !many.is_empty() {
        *lock(&SPARE_STATUSES) = many;
    }
    drop(swapped);
    end_call(host, call, code, truncation)
}

/// Unpacks the requests that a wait or test has finished. It does so on drop, so that it also runs when an error
/// handler throws: by then the host has freed the requests that succeeded.
struct CompletionGuard<'a> {
    host: &'static Host,
    call: CompletionCall,
    claim: Option<Claim>,
    watches: ClaimedWatches,
    /// `None` unless the call has returned.
    code: Option<Code>,
    /// The communicator of the first shared payload that was too long for its receive.
    truncation: &'a mut Option<CommunicatorId>,
}

impl Drop for CompletionGuard<'_> {
    fn drop(&mut self) {
        let (host, failed) = (self.host, self.code != Some(SUCCESS));
        let errors_in_statuses = failed
            && self.call.has_many_statuses()
            && self.code.is_none_or(|code| host.class_of(code) == host.abi.err_in_status);
        // After any other error the call's results mean nothing.
        let has_results = errors_in_statuses || self.code.is_some_and(|code| host.has_delivered(code));
        // SAFETY: the caller of `complete` vouched for the arguments.
        unsafe {
            let reported =
                self.call.reported(errors_in_statuses).take(if has_results { usize::MAX } else { 0 });
            self.finish_watches(reported.clone(), errors_in_statuses);
            if let Some(claim) = self.claim.take() {
                self.finish_claim(claim, reported, errors_in_statuses);
            }
        }
    }
}

/// The safety conditions of these methods: the host's call has ended, its arguments are as MPI requires, and positions
/// and indices come from [`CompletionCall::reported`].
impl CompletionGuard<'_> {
    #[inline(always)]
    unsafe fn finish_watches(
        &mut self,
        reported: impl Iterator<Item = (usize, usize)> + Clone,
        errors_in_statuses: bool,
    ) {
        while let Some((position, watch)) = self.watches.pop() {
            let index = match self.call.completion {
                Completion::All { .. } => reported.clone().nth(position),
                _ => reported.clone().find(|&(finished, _)| finished == position),
            };
            // SAFETY: guaranteed by the caller.
            unsafe {
                let handle = self.host.handles(self.call.requests).handle(position);
                if !self.host.same(handle, self.host.request_null) {
                    table::track_watch(self.host, handle, watch);
                } else if let Some((status, code)) =
                    index.and_then(|(_, i)| self.outcome(i, errors_in_statuses))
                    && let Some(delivered) = watch.finish(status, code)
                {
                    self.apply(delivered, status);
                }
            }
        }
    }

    #[inline(never)]
    unsafe fn finish_claim(
        &mut self,
        claim: Claim,
        reported: impl Iterator<Item = (usize, usize)>,
        errors_in_statuses: bool,
    ) {
        let (host, call, mut taken) = (self.host, self.call, SmallVec::new());
        claim.close(&mut taken, |claimed| {
            let finished =
                reported.map(|(position, index)| claimed.take(position, Some(index))).fold(0, |n, ()| n + 1);
            if self.code != Some(SUCCESS) {
                // The host may have freed any of them.
                (0..call.count).for_each(|position| claimed.take(position, None));
            } else if finished == 0 && SETTINGS.counts_calls {
                claimed.attribute_to_first();
            }
        });
        for Taken { position, status, mut entry } in taken {
            // SAFETY: guaranteed by the caller.
            unsafe {
                let is_freed = host.same(host.handles(call.requests).handle(position), host.request_null);
                let is_persistent = entry.pending.work.is_persistent();
                // An error handler may have thrown before the host wrote this status. In that case the host has not
                // freed the request either.
                let status = status.filter(|_| self.code.is_some() || is_freed || is_persistent);
                let outcome = status.and_then(|index| self.outcome(index, errors_in_statuses));
                if let Some((status, code)) = outcome
                    && let Some(delivered) = entry.pending.finish(host, status, code)
                {
                    self.apply(delivered, status);
                    entry.pending.delivered = call.is_query.then_some(delivered);
                    if !is_persistent {
                        entry.pending.work = Work::Delivered;
                    }
                }
                if !is_freed && (is_persistent || outcome.is_none() || entry.pending.delivered.is_some()) {
                    table::put_back(entry);
                }
            }
        }
    }

    /// The status at `index` and its request's code, if that request has moved data.
    #[inline(always)]
    unsafe fn outcome(&self, index: usize, errors_in_statuses: bool) -> Option<(Address, Code)> {
        let status = self.host.status_at(self.call.statuses, index);
        // SAFETY: guaranteed by the caller.
        let code = if errors_in_statuses { unsafe { self.host.error_in(status) } } else { self.code? };
        self.host.has_delivered(code).then_some((status, code))
    }

    /// Corrects a status for a shared payload. A truncation is reported by the call that ends the request.
    unsafe fn apply(&mut self, delivered: Delivered, status: Address) {
        let (host, call) = (self.host, self.call);
        // SAFETY: guaranteed by the caller.
        unsafe {
            delivered.correct(host, status);
            let Some(comm) = delivered.truncated_on.filter(|_| !call.is_query) else { return };
            if call.has_many_statuses() {
                if self.truncation.is_none() && self.code == Some(SUCCESS) {
                    // A host that succeeds leaves these fields undefined.
                    call.reported(false)
                        .for_each(|(_, i)| host.set_error(host.status_at(call.statuses, i), SUCCESS));
                }
                host.set_error(status, host.abi.err_truncate);
            }
            self.truncation.get_or_insert(comm);
        }
    }
}
