//! The pending work of each request, by its handle.
//!
//! A wait frees a request's handle before it returns to us, and another thread may be given the same handle at once. So
//! one handle can have two entries. Removing a call's entries before the call would avoid that, but would make a loop
//! of `MPI_Waitany` quadratic.
//!
//! Instead, a call records a copy of its handles here, as a [`Claim`]. An entry belongs to the earliest open claim that
//! was opened after the entry was made and that lists its handle.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::pending::{Pending, Work};
use super::watch::{self, ClaimedWatches, Watch};
use crate::arguments::{Address, Handle, List, Numbers};
use crate::host::Host;
use crate::profile::Attribution;
use crate::serial::CallLock;

/// With no more requests than this, it is quicker to look each one up than to open a claim that may find nothing.
const FEW_REQUESTS: usize = 16;

pub struct Entry {
    key: usize,
    sequence: u64,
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
    entries: HashMap<usize, Entry>,
    /// Entries whose handle was reused before the call that completed them had returned to take them.
    displaced: Vec<Entry>,
    /// The sequence number and the handles of each open claim, the earliest first.
    claims: Vec<(u64, List)>,
    /// The lists of closed claims, kept to reuse their allocations.
    spare: Vec<List>,
}

static TABLE: LazyLock<CallLock<Table>> = LazyLock::new(|| CallLock::new(Table::default()));
/// Whether the table is empty, for the fast path to read without the lock.
static IS_EMPTY: AtomicBool = AtomicBool::new(true);

#[inline(always)]
pub fn is_empty() -> bool {
    IS_EMPTY.load(Relaxed)
}

/// Records the work for a request that the current call has created.
#[inline]
pub fn track(host: &Host, request: Handle, work: Work) {
    let pending = Pending { work, attribution: Attribution::of_current_call(), delivered: None };
    let mut table = TABLE.lock();
    let entry = Entry { key: host.key(request), sequence: table.next_sequence(), pending };
    table.insert(entry);
}

#[inline(always)]
pub fn track_watch(host: &Host, request: Handle, watch: Watch) {
    if let Some(watch) = watch::insert(host, request, watch) {
        track(host, request, Work::Watch(watch));
    }
}

/// Moves the watches of these requests into the table.
///
/// # Safety
/// `count` handles can be read in `requests`.
pub unsafe fn adopt_watches(host: &Host, requests: Numbers, count: usize) {
    // SAFETY: guaranteed by the caller.
    unsafe {
        let mut watches = ClaimedWatches::of(host, requests, count);
        while let Some((position, watch)) = watches.pop() {
            track(host, requests.handle(position), Work::Watch(watch));
        }
    }
}

/// Puts back an entry whose request is still alive.
pub fn put_back(entry: Entry) {
    TABLE.lock().insert(entry);
}

pub fn has_watch(host: &Host, request: Handle) -> bool {
    TABLE
        .lock()
        .entries
        .get(&host.key(request))
        .is_some_and(|entry| matches!(entry.pending.work, Work::Watch(_)))
}

/// Calls `visit` with the work of every request, under the table's lock.
pub fn for_each(mut visit: impl FnMut(&Work)) {
    let table = TABLE.lock();
    table.entries.values().chain(&table.displaced).for_each(|entry| visit(&entry.pending.work));
}

/// The entries of some live requests, taken out of the table.
///
/// # Safety
/// As for [`Claim::open`].
pub unsafe fn take_all(host: &'static Host, requests: Address, count: usize) -> SmallVec<[Taken; 2]> {
    let mut taken = SmallVec::new();
    // SAFETY: guaranteed by the caller.
    if let Some(claim) = unsafe { Claim::open(host, requests, count) } {
        claim.close(&mut taken, |claimed| (0..count).for_each(|position| claimed.take(position, None)));
    }
    taken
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
    ///
    /// # Safety
    /// `requests` is null, or `count` handles can be read there.
    #[inline(always)]
    pub unsafe fn open(host: &'static Host, requests: Address, count: usize) -> Option<Self> {
        // SAFETY: guaranteed by the caller.
        (requests != Address::NULL && !is_empty()).then(|| unsafe { Self::record(host, requests, count) })?
    }

    /// # Safety
    /// `count` handles can be read in `requests`.
    unsafe fn record(host: &'static Host, requests: Address, count: usize) -> Option<Self> {
        let (requests, mut table) = (host.handles(requests), TABLE.lock());
        // SAFETY: guaranteed by the caller.
        let is_tracked = |i| table.entries.contains_key(&host.key(unsafe { requests.handle(i) }));
        if count <= FEW_REQUESTS && !(0..count).any(is_tracked) {
            return None;
        }
        let (sequence, mut handles) = (table.next_sequence(), table.spare.pop().unwrap_or_default());
        // SAFETY: guaranteed by the caller.
        unsafe { handles.copy_from(requests, count) };
        table.claims.push((sequence, handles));
        Some(Self { host, sequence })
    }

    /// Ends the claim, and adds to `taken` the entries that `choose` asks for. `choose` runs under the table's lock, so
    /// it must not call the host.
    #[inline]
    pub fn close(self, taken: &mut SmallVec<[Taken; 2]>, choose: impl FnOnce(&mut Claimed)) {
        let mut table = TABLE.lock();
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
