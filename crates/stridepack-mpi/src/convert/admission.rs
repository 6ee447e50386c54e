//! The steps that every conversion shares: find the layout, check that converting is safe, and ask whether it pays.

use crate::arguments::{Address, Buffer, Code, Handle, SUCCESS};
use crate::buffers::{Items, LARGEST_STAGE, Memory, Placement};
use crate::cost::{self, Choice, Data, Route};
use crate::host::{Host, Path, Scope};
use crate::profile::{Bill, Reason, Role, forcing};
use crate::requests::{self, Work};
use crate::settings::{Gpu, SETTINGS};
use crate::types;

/// Why a call goes no further with us.
pub enum Declined {
    /// It is the host's, unchanged.
    Passed,
    /// And so is every later call with the same type, count and route.
    Settled,
    /// The host has already refused one of its arguments.
    Failed(Code),
}

impl From<Code> for Declined {
    fn from(code: Code) -> Self {
        Self::Failed(code)
    }
}

/// `None` where the call is the host's.
#[inline(always)]
pub fn optional<T>(outcome: Result<T, Declined>) -> Result<Option<T>, Code> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(Declined::Passed | Declined::Settled) => Ok(None),
        Err(Declined::Failed(code)) => Err(code),
    }
}

/// Leaves a buffer to the host, and records why.
#[inline(always)]
pub fn decline(blocks: &[Items], reason: Reason) -> Declined {
    blocks.iter().for_each(|items| items.note_passed(reason));
    Declined::Passed
}

/// What a call is about to do with a buffer.
#[derive(Clone, Copy)]
pub struct Intent {
    pub host: &'static Host,
    pub scope: Scope,
    pub role: Role,
    pub route: Route,
    pub path: Path,
    pub data: Data,
    pub written: bool,
    /// The host may send the stage to another rank as it is.
    pub sent: bool,
}

impl Intent {
    /// The items of a buffer that has one type. The call moves `total` of them, in all its blocks.
    #[inline(always)]
    pub fn items(&self, buffer: Buffer, total: i64) -> Result<Items, Declined> {
        if buffer.count <= 0 || self.host.key(buffer.datatype) == 0 {
            return Err(Declined::Passed);
        }
        match types::find(self.host, buffer.datatype) {
            Some(layout) => self.check(Items::new(layout, buffer, self.role)),
            None => self.read(buffer, self.is_worth_reading([(buffer.datatype, total)].into_iter())?),
        }
    }

    /// For a call that needs all of some `unread` types, each with its count of items.
    #[inline(always)]
    pub fn is_worth_reading(&self, unread: impl Iterator<Item = (Handle, i64)>) -> Result<bool, Code> {
        // A host takes far longer over one message in GPU memory than we do to read its type.
        let is_urgent = self.data == Data::Later || SETTINGS.gpu != Gpu::Off || forcing::is_forced();
        Ok(is_urgent || cost::is_worth_reading(self.host, unread, self.route, self.path, self.scope)?)
    }

    /// Reads the type of a buffer if it is `wanted`. If not, the report may still need its name.
    #[inline(always)]
    pub fn read(&self, buffer: Buffer, wanted: bool) -> Result<Items, Declined> {
        if !wanted && !SETTINGS.counts_calls {
            return Err(Declined::Passed);
        }
        let (layout, time) =
            types::read(self.host, buffer.datatype, self.scope, wanted)?.ok_or(Declined::Passed)?;
        let items = Items::new(layout, buffer, self.role);
        if !wanted {
            return Err(decline(&[items], if items.is_dense() { Reason::Dense } else { Reason::New }));
        } else if !time.is_zero() {
            cost::spend_on_reading(&layout, time);
            layout.row.iter().for_each(|row| row.prepared(time));
        }
        self.check(items)
    }

    #[inline(always)]
    pub fn check(&self, items: Items) -> Result<Items, Declined> {
        let reason = if items.len == 0 {
            if items.layout.is_readable() { Reason::NoData } else { Reason::Unreadable }
        } else if items.is_null() || items.origin.number() == self.host.abi.in_place {
            Reason::BadArguments
        } else if self.sent && !items.layout.sends_packed {
            Reason::Fragments
        } else {
            return Ok(items);
        };
        Err(decline(&[items], reason))
    }

    /// Where to stage a buffer's blocks, if that is safe and pays.
    ///
    /// # Safety
    /// The call has not yet reached the host, and the blocks are as `self.data` says.
    #[inline(always)]
    pub unsafe fn approve(&self, blocks: &mut [Items]) -> Result<(Placement, Memory), Declined> {
        let device = blocks[0].device().filter(|&device| {
            blocks.iter().all(|items| items.device() == Some(device)) && !blocks.iter().all(Items::is_dense)
        });
        let placement = match (device, &*blocks) {
            (Some(device), _) => Placement::Device(device),
            (None, [items]) if cost::is_known_to_gain(items, self.route, self.path) => Placement::Pool,
            // SAFETY: the caller's duty.
            (None, _) => unsafe { self.choose(blocks) }?,
        };
        let memory = Memory::now();
        if blocks.iter().any(|items| items.reach().is_none()) {
            Err(decline(blocks, Reason::BadArguments))
        } else if device.is_none() && !blocks.iter().all(|items| items.is_on_host(memory)) {
            Err(decline(blocks, Reason::Gpu))
        } else if self.written && !blocks.iter().all(|items| items.layout.is_apart(items.count)) {
            Err(decline(blocks, Reason::Overlap))
        } else {
            Ok((placement, memory))
        }
    }

    /// # Safety
    /// As for [`approve`](Self::approve).
    #[inline(never)]
    unsafe fn choose(&self, blocks: &mut [Items]) -> Result<Placement, Declined> {
        if self.route != Route::Pack && blocks.iter().any(|items| items.len > LARGEST_STAGE) {
            return Err(decline(blocks, Reason::NoRoom));
        } else if forcing::is_forced() {
            return Ok(Placement::PoolOrOwn);
        }
        // SAFETY: the caller's duty.
        match unsafe { cost::choose(blocks, self.route, self.path, self.data) } {
            Choice::Convert { placement, saving } => {
                blocks.iter_mut().for_each(|items| items.saving = saving);
                Ok(placement)
            }
            Choice::Pass { reason, is_final } => {
                // The next buffer of this type may be a GPU's, and the report counts every call.
                let lasts = is_final
                    && !SETTINGS.counts_calls
                    && (SETTINGS.gpu == Gpu::Off || reason == Reason::Dense);
                let passed = decline(blocks, reason);
                Err(if lasts { Declined::Settled } else { passed })
            }
        }
    }
}

/// Makes a call that creates a request for the program's own buffers, so that the wait for it can be timed.
///
/// # Safety
/// `request` is the call's argument.
#[inline]
pub unsafe fn pass_request(request: Address, persistent: bool, call: impl FnOnce() -> Code) -> Code {
    let code = call();
    if let Some(host) =
        Host::get().filter(|_| Bill::so_far().is_some() && code == SUCCESS && request != Address::NULL)
    {
        // SAFETY: the caller's duty.
        requests::track(host, unsafe { host.handles(request).handle(0) }, Work::Timed { persistent });
    }
    code
}
