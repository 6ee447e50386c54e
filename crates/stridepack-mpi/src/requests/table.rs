//! The pending work of each request, by its handle.
//!
//! A wait frees a handle before it returns to us, and another thread may be given the same one at once. Taking out
//! every entry before each call would settle whose is whose, but would make a loop of `MPI_Waitany` quadratic. So a
//! call only leaves a copy of its handles here, as a [`Claim`], and an entry belongs to the earliest open claim that
//! is younger than it and lists its handle.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::pending::{Pending, Work};
use crate::arguments::{Address, Handle, List};
use crate::host::Host;
use crate::profile::Bill;
use crate::sync::lock;

/// With no more requests than this, it is quicker to look each one up than to open a claim that may find nothing.
const FEW_REQUESTS: usize = 16;

pub struct Entry {
    key: usize,
    ticket: u64,
    pub pending: Pending,
}

/// An entry that a claim has taken out of the table.
pub struct Taken {
    pub position: usize,
    /// Which of the call's statuses is its own, if the call has reported on it.
    pub status: Option<usize>,
    pub entry: Entry,
}

#[derive(Default)]
struct Table {
    /// Orders entries and claims.
    last_ticket: u64,
    entries: HashMap<usize, Entry>,
    /// Those whose handle was reused before their own call had returned to take them.
    displaced: Vec<Entry>,
    /// The ticket and the handles of each open claim, the earliest first.
    claims: Vec<(u64, List)>,
    /// The memory of closed claims.
    spare: Vec<List>,
}

static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
/// To be read without the lock.
static IS_EMPTY: AtomicBool = AtomicBool::new(true);

#[inline(always)]
pub fn none_tracked() -> bool {
    IS_EMPTY.load(Relaxed)
}

/// Notes the work for a request that the call under way has made.
#[inline]
pub fn track(host: &Host, request: Handle, work: Work) {
    let (pending, mut table) = (Pending { work, bill: Bill::so_far() }, lock(&TABLE));
    let entry = Entry { key: host.key(request), ticket: table.next_ticket(), pending };
    table.insert(entry);
}

/// Returns an entry whose request lives on.
pub fn put_back(entry: Entry) {
    lock(&TABLE).insert(entry);
}

/// The entries of some live requests, taken out of the table.
///
/// # Safety
/// As for [`Claim::open`].
pub unsafe fn take_all(host: &'static Host, requests: Address, count: usize) -> SmallVec<[Taken; 2]> {
    let mut taken = SmallVec::new();
    // SAFETY: the caller's duty.
    if let Some(claim) = unsafe { Claim::open(host, requests, count) } {
        claim.close(&mut taken, |claimed| (0..count).for_each(|position| claimed.take(position, None)));
    }
    taken
}

impl Table {
    fn next_ticket(&mut self) -> u64 {
        self.last_ticket += 1;
        self.last_ticket
    }

    /// An older entry with the same handle has finished: either the host has freed its request, or it is one of the
    /// sends that finish at once, which all get one handle.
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
            let mut earlier = self.claims.iter().take_while(|(ticket, _)| *ticket < claim);
            entry.key == key
                && entry.ticket < claim
                && !earlier.any(|(ticket, handles)| entry.ticket < *ticket && handles.contains(key as i64))
        };
        if let Some(position) = self.displaced.iter().position(is_ours) {
            return Some(self.displaced.remove(position));
        }
        self.entries.get(&key).is_some_and(is_ours).then(|| self.entries.remove(&key))?
    }
}

/// A call's hold on the entries of its requests. It must be closed.
pub struct Claim {
    host: &'static Host,
    ticket: u64,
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
    #[inline]
    pub unsafe fn open(host: &'static Host, requests: Address, count: usize) -> Option<Self> {
        if requests == Address::NULL {
            return None;
        }
        let (requests, mut table) = (host.handles(requests), lock(&TABLE));
        // SAFETY: the caller's duty.
        let is_tracked = |i| table.entries.contains_key(&host.key(unsafe { requests.handle(i) }));
        if count <= FEW_REQUESTS && !(0..count).any(is_tracked) {
            return None;
        }
        let (ticket, mut handles) = (table.next_ticket(), table.spare.pop().unwrap_or_default());
        // SAFETY: the caller's duty.
        unsafe { handles.copy_from(requests, count) };
        table.claims.push((ticket, handles));
        Some(Self { host, ticket })
    }

    /// Ends the claim, and adds to `taken` the entries that `choose` asks for. It must not call the host.
    #[inline]
    pub fn close(self, taken: &mut SmallVec<[Taken; 2]>, choose: impl FnOnce(&mut Claimed)) {
        let mut table = lock(&TABLE);
        let position = table.claims.partition_point(|(ticket, _)| *ticket < self.ticket);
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
        let Claim { host, ticket } = self.claim;
        let key = self.key(position).filter(|&key| key != host.key(host.request_null));
        if let Some(entry) = key.and_then(|key| self.table.take(key, ticket)) {
            self.taken.push(Taken { position, status, entry });
        }
    }

    /// Charges a test that has finished nothing to the first of its requests that has a bill.
    pub fn charge_first(&self) {
        let keys = (0..).map_while(|position| self.key(position));
        keys.filter_map(|key| self.table.entries.get(&key)).take(1).for_each(|entry| entry.pending.charge());
    }
}
