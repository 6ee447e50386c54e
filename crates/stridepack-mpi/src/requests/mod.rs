//! The requests whose data is staged. The program holds the host's own handles, which are the keys here.

mod completion;
mod orphans;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use foldhash::HashMap;
use smallvec::SmallVec;

pub use self::completion::{Outcome, complete};
pub use self::orphans::{drain, drain_at_exit, has_freed_receives};
use crate::arguments::{Address, Code, Handle, Numbers, SUCCESS};
use crate::collective::Staged;
use crate::host::Host;
use crate::lock;
use crate::stage::Stage;

pub enum Pending {
    Send(#[expect(dead_code, reason = "held until the host has read it")] Stage),
    Receive(Stage),
    PersistentSend(Stage),
    PersistentReceive { stage: Stage, started: bool },
    Collective(Box<Staged>),
}

impl Pending {
    fn awaits_data(&self) -> bool {
        matches!(self, Self::Receive(_) | Self::PersistentReceive { started: true, .. } | Self::Collective(_))
    }

    /// Unpacks what came, once. Gives back a request that can be started again.
    fn finish(self, host: &Host, status: Address, code: Code) -> Option<Self> {
        match self {
            Self::Send(_) => None,
            Self::Receive(mut stage) => {
                stage.deliver(host.bytes_received(status, code));
                None
            }
            Self::PersistentReceive { mut stage, started: true } => {
                stage.deliver(host.bytes_received(status, code));
                Some(Self::PersistentReceive { stage, started: false })
            }
            Self::PersistentSend(_) | Self::PersistentReceive { .. } => Some(self),
            Self::Collective(mut staged) => {
                staged.deliver();
                None
            }
        }
    }
}

static TABLE: LazyLock<Mutex<HashMap<usize, Pending>>> = LazyLock::new(Mutex::default);
/// The table's length, to be read without its lock.
static TRACKED: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
pub fn none_staged() -> bool {
    TRACKED.load(Relaxed) == 0
}

/// Hosts give one handle to all the sends that finish at once, so an entry that this replaces has finished.
pub fn track(host: &Host, request: Handle, pending: Pending) {
    let mut table = lock(&TABLE);
    let _finished = table.insert(host.key(request), pending);
    TRACKED.store(table.len(), Relaxed);
    drop(table);
}

/// The staged requests among a call's, out of the table while the host has them: it may free a handle and give it
/// to another thread before it returns to us. What is left goes back on drop, under the handle it has by then.
struct Taken {
    host: &'static Host,
    requests: Numbers,
    /// In the order of their positions.
    entries: SmallVec<[(usize, Option<Pending>); 8]>,
}

impl Taken {
    fn from(requests: Address, count: i32) -> Option<Self> {
        if none_staged() || requests == Address::NULL {
            return None;
        }
        let host = Host::found()?.as_ref().ok()?;
        let (requests, mut entries) = (host.handles(requests), SmallVec::new());
        let mut table = lock(&TABLE);
        for position in 0..count.max(0) as usize {
            if let Some(pending) = table.remove(&host.key(requests.handle(position))) {
                entries.push((position, Some(pending)));
            }
        }
        TRACKED.store(table.len(), Relaxed);
        (!entries.is_empty()).then(|| Self { host, requests, entries })
    }

    fn pending(&mut self) -> impl Iterator<Item = &mut Pending> {
        self.entries.iter_mut().filter_map(|(_, pending)| pending.as_mut())
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        for (position, pending) in &mut self.entries {
            let request = self.requests.handle(*position);
            if let Some(pending) = pending.take().filter(|_| !self.host.same(request, self.host.request_null))
            {
                track(self.host, request, pending);
            }
        }
    }
}

/// `MPI_Start` and `MPI_Startall`.
pub fn start(requests: Address, count: i32, call: &dyn Fn() -> Code) -> Code {
    let mut taken = Taken::from(requests, count);
    for pending in taken.iter_mut().flat_map(Taken::pending) {
        match pending {
            Pending::PersistentSend(stage) => stage.pack(),
            Pending::PersistentReceive { stage, started: started @ false } => {
                stage.seal();
                *started = true;
            }
            _ => {}
        }
    }
    call()
}

/// `MPI_Request_free`. A request that may be active is kept from the host until it has finished with its stage.
pub fn free(request: Address, call: impl FnOnce() -> Code) -> Code {
    let Some(mut taken) = Taken::from(request, 1) else {
        return call();
    };
    let is_orphaned = |pending: &mut Pending| {
        !matches!(pending, Pending::Collective(_) | Pending::PersistentReceive { started: false, .. })
    };
    let Some(pending) = taken.entries[0].1.take_if(is_orphaned) else { return call() };
    let handle = taken.requests.handle(0);
    taken.requests.set(0, taken.host.request_null.0 as i64);
    orphans::adopt(taken.host, handle, pending);
    SUCCESS
}
