//! Every wait, test and status query: finds which requests a call has finished, and unpacks them.

use std::sync::Mutex;

use smallvec::{SmallVec, smallvec};
use stridepack_host::{Code, Handles, Host, Outputs, SUCCESS, Status, StatusStorage, Statuses};

use super::pending::{Counterpart, raise};
use super::table::{self, Claim, Taken};
use crate::settings::SETTINGS;
use crate::state;
use crate::sync::lock;
use crate::timing::clock;

const STATUSES_ON_STACK: usize = 16;

/// Storage for many statuses. It is reused, since a loop of tests would spend longer zeroing new storage than the host
/// spends testing.
static SPARE_STATUSES: Mutex<Vec<StatusStorage>> = Mutex::new(Vec::new());

/// The output arguments in which a call reports which requests have finished. A wait has no flag.
#[derive(Clone, Copy)]
pub enum Completion<'a> {
    One { flag: Option<Outputs<'a>> },
    Any { index: Outputs<'a>, flag: Option<Outputs<'a>> },
    All { flag: Option<Outputs<'a>> },
    Some { count: Outputs<'a>, indices: Outputs<'a> },
}

/// The arguments of a wait, a test or a status query.
#[derive(Clone, Copy)]
pub struct CompletionCall<'a> {
    requests: Handles<'a>,
    statuses: Statuses<'a>,
    completion: Completion<'a>,
    /// It only asks for statuses, and leaves finished requests for a later call to end.
    is_query: bool,
}

impl<'a> CompletionCall<'a> {
    #[inline(always)]
    pub fn new(requests: Handles<'a>, statuses: Statuses<'a>, completion: Completion<'a>) -> Self {
        Self { requests, statuses, completion, is_query: false }
    }

    pub fn query(self) -> Self {
        Self { is_query: true, ..self }
    }

    fn has_many_statuses(&self) -> bool {
        matches!(self.completion, Completion::All { .. } | Completion::Some { .. })
    }

    /// The requests that the call has reported on, of `count`: each one's position in its array, and the index of its
    /// status.
    #[inline(always)]
    fn reported(
        self,
        count: usize,
        errors_in_statuses: bool,
    ) -> impl Iterator<Item = (usize, usize)> + use<'a> {
        let is_set =
            |flag: Option<Outputs>| flag.is_none_or(|flag| flag.get(0).is_some_and(|flag| flag != 0));
        let (reported, positions) = match self.completion {
            Completion::One { flag } => (is_set(flag).into(), None),
            Completion::Any { index, flag } => (is_set(flag).into(), Some(index)),
            Completion::All { flag } => (if errors_in_statuses || is_set(flag) { count } else { 0 }, None),
            Completion::Some { count: done, indices } => {
                (count.min(done.get(0).unwrap_or(0).max(0) as usize), Some(indices))
            }
        };
        (0..reported)
            .filter_map(move |i| Some((positions.map_or(Some(i), |list| list.get(i)?.try_into().ok())?, i)))
    }
}

/// Runs a wait or test, and unpacks each staged receive that it finishes. `forward` takes the statuses to use, which are
/// ours if the program ignores them.
#[inline(never)]
pub fn complete(call: CompletionCall, forward: &dyn Fn(Statuses) -> Code) -> Code {
    let claimed =
        state::running().and_then(|host| Some((host, Claim::open(host, host.handles(call.requests))?)));
    let Some((host, claim)) = claimed else { return forward(call.statuses) };
    clock::time_this_wait();
    let needed = if call.statuses.is_ignored(host) { call.statuses.count() } else { 0 };
    let mut storage: SmallVec<[StatusStorage; STATUSES_ON_STACK]> = match needed {
        ..=STATUSES_ON_STACK => smallvec![StatusStorage::default(); needed],
        _ => std::mem::take(&mut *lock(&SPARE_STATUSES)).into(),
    };
    storage.resize(needed.max(storage.len()), StatusStorage::default());
    let call = CompletionCall { statuses: call.statuses.or(host, &mut storage), ..call };
    let mut guard = CompletionGuard { host, call, claim: Some(claim), code: None };
    let code = *guard.code.insert(forward(call.statuses));
    let failure = guard.finish();
    let has_many_statuses = call.has_many_statuses();
    drop(guard);
    if storage.spilled() {
        *lock(&SPARE_STATUSES) = storage.into_vec();
    }
    match failure.filter(|_| code == SUCCESS) {
        Some((counterpart, class)) => {
            raise(host, counterpart, if has_many_statuses { host.abi.err_in_status } else { class })
        }
        None => code,
    }
}

/// Unpacks the requests that a wait or test has finished. It also does so on drop, for when an error handler throws: by
/// then the host has freed the requests that succeeded.
struct CompletionGuard<'a> {
    host: &'static Host,
    call: CompletionCall<'a>,
    claim: Option<Claim>,
    /// `None` unless the call has returned.
    code: Option<Code>,
}

impl Drop for CompletionGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.claim.is_some() {
            self.finish();
        }
    }
}

impl<'a> CompletionGuard<'a> {
    /// Returns the first error that the host could not see, with the class to raise for it.
    fn finish(&mut self) -> Option<(Option<Counterpart>, Code)> {
        let (host, call, requests) = (self.host, self.call, self.host.handles(self.call.requests));
        let errors_in_statuses = self.code != Some(SUCCESS)
            && call.has_many_statuses()
            && self.code.is_none_or(|code| host.class_of(code) == host.abi.err_in_status);
        // After any other error the call's results mean nothing.
        let has_results = errors_in_statuses || self.code.is_some_and(|code| host.has_delivered(code));
        let reported = || call.reported(requests.count(), errors_in_statuses).filter(|_| has_results);
        let (mut taken, mut failure) = (SmallVec::new(), None);
        self.claim.take()?.close(&mut taken, |claimed| {
            let finished = reported()
                .map(|(position, index)| claimed.take(position, Some(index)))
                .fold(0, |n, ()| n + 1);
            if self.code != Some(SUCCESS) {
                // The host may have freed any of them.
                (0..requests.count()).for_each(|position| claimed.take(position, None));
            } else if finished == 0 && SETTINGS.counts_calls {
                claimed.attribute_to_first();
            }
        });
        for Taken { position, status, mut entry } in taken {
            let is_gone =
                requests.handle(position).is_some_and(|request| host.same(request, host.request_null));
            let (is_persistent, pending) = (entry.pending.work.is_persistent(), &mut entry.pending);
            // An error handler may have thrown before the host wrote this status. In that case the host has not freed the
            // request either.
            let status = status.filter(|_| self.code.is_some() || is_gone || is_persistent);
            let outcome = status.and_then(|index| self.outcome(index, errors_in_statuses));
            // An error is left for the call that ends the request.
            let outcome =
                outcome.filter(|&(status, code)| !(call.is_query && pending.would_fail(status, code)));
            if let Some((status, code)) = outcome
                && let Err(class) = pending.finish(status, code)
                && !pending.is_freed
            {
                if call.has_many_statuses() && failure.is_none() && !errors_in_statuses {
                    // A host that succeeds leaves these fields undefined.
                    reported()
                        .filter_map(|(_, index)| call.statuses.get(host, index))
                        .for_each(|each| each.set_error(SUCCESS));
                }
                call.has_many_statuses().then(|| status.set_error(class));
                failure.get_or_insert((pending.counterpart, class));
            }
            if !is_gone && (is_persistent || outcome.is_none()) {
                table::put_back(entry);
            }
        }
        failure
    }

    /// The status at `index` and its request's code, if that request has moved data.
    #[inline(always)]
    fn outcome(&self, index: usize, errors_in_statuses: bool) -> Option<(Status<'a>, Code)> {
        let status = self.call.statuses.get(self.host, index)?;
        let code = if errors_in_statuses { status.error() } else { self.code? };
        self.host.has_delivered(code).then_some((status, code))
    }
}
