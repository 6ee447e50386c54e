//! The pending work of each request, by its handle.
//!
//! A wait frees a request's handle before it returns to us, and another thread may be given the same handle at once. So
//! one handle can have two entries. Removing a call's entries before the call would avoid that, but would make a loop
//! of `MPI_Waitany` quadratic.
//!
//! Instead, a call records a copy of its handles here, as a [`Claim`]. An entry belongs to the earliest open claim that
//! was opened after the entry was made and that lists its handle.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use foldhash::HashMap;
use smallvec::SmallVec;
use stridepack_host::{Code, Handle, Handles, Host, List, Outputs, SUCCESS};

use super::pending::{Counterpart, Pending, Work};
use crate::profile::Attribution;
use crate::state;
use crate::sync::lock;
use crate::timing::clock::{self, TimedRequest};

/// With no more requests than this, it is quicker to look each one up than to open a claim that may find nothing.
const FEW_REQUESTS: usize = 16;

pub struct Entry {
    pub key: usize,
    pub sequence: u64,
    pub pending: Pending,
}

/// An entry that a claim has taken out of the table.
pub struct Taken {
    pub position: usize,
    /// The index of its status among the call's, if the call has reported it as finished.
    pub status: Option<usize>,
    pub entry: Entry,
}

#[derive(Default)]
struct Table {
    /// Entries and claims are numbered from one sequence, which gives their order in time.
    last_sequence: u64,
    /// When the program last freed an unfinished request that was not staged.
    last_unknown_freed: u64,
    entries: HashMap<usize, Entry>,
    /// Entries whose handle was reused before the call that completed them had returned to take them.
    displaced: Vec<Entry>,
    /// The sequence number and the handles of each open claim, the earliest first.
    claims: Vec<(u64, List)>,
    /// The lists of closed claims, kept to reuse their allocations.
    spare: Vec<List>,
}

static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
/// Whether the table is empty, for the fast path to read without the lock.
static IS_EMPTY: AtomicBool = AtomicBool::new(true);

#[inline(always)]
pub fn is_empty() -> bool {
    IS_EMPTY.load(Relaxed)
}

/// Records the work for a request that the current call has created.
#[inline]
pub fn track(host: &Host, request: Handle, work: Work, counterpart: Option<Counterpart>) {
    // SAFETY: MPI lets an operation use its buffers until its request completes, not only until its call returns. The
    // work moves data only when the program starts the request, or before it learns that the request has completed.
    let work = unsafe { std::mem::transmute::<Work, Work<'static>>(work) };
    let (attribution, _timed) = (Attribution::of_current_call(), TimedRequest::of_current_call());
    insert(host, request, Pending { work, counterpart, is_freed: false, attribution, _timed });
}

/// Passes through a call that creates a request. If the call is being timed, the request is tracked so that its wait is
/// timed too.
#[inline]
pub fn pass(request: Handles, is_persistent: bool, call: impl FnOnce() -> Code) -> Code {
    let code = call();
    if (Attribution::is_due() || clock::is_running())
        && let Some(host) = state::converting().filter(|_| code == SUCCESS)
        && let Some(request) = host.handle_in(request)
    {
        track(host, request, Work::Timed { is_persistent }, None);
    }
    code
}

#[inline]
pub fn insert(host: &Host, request: Handle, pending: Pending) {
    let mut table = lock(&TABLE);
    let entry = Entry { key: host.key(request), sequence: table.next_sequence(), pending };
    table.insert(entry);
}

/// Puts back an entry whose request is still alive.
pub fn put_back(entry: Entry) {
    lock(&TABLE).insert(entry);
}

/// Takes the entry of a request that no call is working on.
pub fn take(host: &Host, request: Handle) -> Option<Entry> {
    lock(&TABLE).entries.remove(&host.key(request))
}

/// The entries of some live requests, taken out of the table.
pub fn take_all(host: &'static Host, requests: Outputs) -> SmallVec<[Taken; 2]> {
    let mut taken = SmallVec::new();
    if let Some(claim) = Claim::open(host, requests) {
        claim.close(&mut taken, |claimed| {
            (0..requests.count()).for_each(|position| claimed.take(position, None))
        });
    }
    taken
}

/// Visits every entry, under the table's lock.
pub fn for_each(visit: impl FnMut(&mut Entry)) {
    let Table { entries, displaced, .. } = &mut *lock(&TABLE);
    entries.values_mut().chain(displaced).for_each(visit);
}

pub fn note_unknown_freed() {
    let mut table = lock(&TABLE);
    table.last_unknown_freed = table.next_sequence();
}

pub fn last_unknown_freed() -> u64 {
    lock(&TABLE).last_unknown_freed
}

impl Table {
    fn next_sequence(&mut self) -> u64 {
        self.last_sequence += 1;
        self.last_sequence
    }

    /// Inserts an entry. Any older one with the same handle has finished: either the host has freed its request, or it
    /// is a send that finished at once, and all of those share one handle.
    #[inline]
    fn insert(&mut self, entry: Entry) {
        let older = self.entries.insert(entry.key, entry);
        if let Some(older) = older.filter(|older| older.pending.work.awaits_data() && !self.claims.is_empty())
        {
            self.displaced.push(older);
        }
        IS_EMPTY.store(false, Relaxed);
    }

    #[inline]
    fn take(&mut self, key: usize, claim: u64) -> Option<Entry> {
        let is_ours = |entry: &Entry| {
            let mut earlier = self.claims.iter().take_while(|(sequence, _)| *sequence < claim);
            entry.key == key
                && entry.sequence < claim
                && !earlier
                    .any(|(sequence, handles)| entry.sequence < *sequence && handles.contains(key as i64))
        };
        if let Some(position) = self.displaced.iter().position(is_ours) {
            return Some(self.displaced.remove(position));
        }
        self.entries.get(&key).is_some_and(is_ours).then(|| self.entries.remove(&key))?
    }
}

/// Marks the requests that a wait or test is working on. It must be closed.
pub struct Claim {
    host: &'static Host,
    sequence: u64,
}

/// The requests of a claim that is being closed, by their positions in its call's array.
pub struct Claimed<'a> {
    claim: Claim,
    table: &'a mut Table,
    handles: &'a List,
    taken: &'a mut SmallVec<[Taken; 2]>,
}

impl Claim {
    /// `None` if none of the requests is found to be tracked.
    #[inline]
    pub fn open(host: &'static Host, requests: Outputs) -> Option<Self> {
        let mut table = lock(&TABLE);
        let is_tracked = |request| table.entries.contains_key(&host.key(Handle(request as usize)));
        if requests.count() <= FEW_REQUESTS && !requests.iter().any(is_tracked) {
            return None;
        }
        let (sequence, mut handles) = (table.next_sequence(), table.spare.pop().unwrap_or_default());
        handles.copy_from(requests);
        table.claims.push((sequence, handles));
        Some(Self { host, sequence })
    }

    /// Ends the claim, and adds to `taken` the entries that `choose` asks for. `choose` runs under the table's lock, so
    /// it must not call the host.
    #[inline]
    pub fn close(self, taken: &mut SmallVec<[Taken; 2]>, choose: impl FnOnce(&mut Claimed)) {
        let mut table = lock(&TABLE);
        let position = table.claims.partition_point(|(sequence, _)| *sequence < self.sequence);
        let (_, handles) = table.claims.remove(position);
        choose(&mut Claimed { claim: self, table: &mut table, handles: &handles, taken });
        table.spare.push(handles);
        if table.claims.is_empty() {
            // Their requests were completed by a call that we did not see.
            table.displaced.clear();
        }
        IS_EMPTY.store(table.entries.is_empty() && table.displaced.is_empty(), Relaxed);
    }
}

impl Claimed<'_> {
    fn key(&self, position: usize) -> Option<usize> {
        Some(self.claim.host.key(Handle(self.handles.get(position)? as usize)))
    }

    /// Takes the entry of the request at `position`, if it has one.
    #[inline]
    pub fn take(&mut self, position: usize, status: Option<usize>) {
        let Claim { host, sequence } = self.claim;
        let key = self.key(position).filter(|&key| key != host.key(host.request_null));
        if let Some(entry) = key.and_then(|key| self.table.take(key, sequence)) {
            self.taken.push(Taken { position, status, entry });
        }
    }

    /// Attributes the time of a test that finished nothing to the first of its requests that is tracked.
    pub fn attribute_to_first(&self) {
        let keys = (0..).map_while(|position| self.key(position));
        keys.filter_map(|key| self.table.entries.get(&key))
            .take(1)
            .for_each(|entry| entry.pending.attribute_time());
    }
}
