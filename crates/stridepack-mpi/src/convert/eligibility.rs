//! The steps that every conversion shares: find the layout, check that converting is safe, and ask whether it pays.

use crate::arguments::{Address, Buffer, Code, Handle, SUCCESS};
use crate::buffers::{MAX_STAGING_BYTES, Placement, RuntimeSnapshot, TypedBuffer};
use crate::cost::{self, Choice, DataAccess, Route};
use crate::host::{ErrorScope, Host, Path};
use crate::profile::{self, Attribution, Reason, Role, forcing};
use crate::requests::{self, Work};
use crate::settings::{Gpu, SETTINGS};
use crate::types;

/// Why a call is not converted.
pub enum Declined {
    /// This call is passed through.
    Passed,
    /// This call is passed through, and so is every later one with the same type, count and route.
    AlwaysPassed,
    /// The host has rejected one of its arguments, and has called the error handler.
    Failed(Code),
}

impl From<Code> for Declined {
    fn from(code: Code) -> Self {
        Self::Failed(code)
    }
}

/// Turns a call that is passed through into `None`, and leaves only the host's errors as errors.
#[inline(always)]
pub fn optional<T>(outcome: Result<T, Declined>) -> Result<Option<T>, Code> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(Declined::Passed | Declined::AlwaysPassed) => Ok(None),
        Err(Declined::Failed(code)) => Err(code),
    }
}

/// Passes a buffer through, and records the reason for the report.
#[inline(always)]
pub fn decline(blocks: &[TypedBuffer], reason: Reason) -> Declined {
    blocks.iter().for_each(|items| items.note_passed(reason));
    Declined::Passed
}

/// What a call is about to do with a buffer.
#[derive(Clone, Copy)]
pub struct BufferUse {
    pub host: &'static Host,
    pub scope: ErrorScope,
    pub role: Role,
    pub route: Route,
    pub path: Path,
    pub data: DataAccess,
    /// The call writes to the buffer.
    pub written: bool,
    /// The host may send the staging buffer to another rank as contiguous bytes.
    pub sent: bool,
    /// For the report's advice: how many ends of the call would gain from `--all-ranks`, if this one would.
    pub ends_that_could_share: u8,
}

impl BufferUse {
    /// Finds or reads the layout of a buffer that has one datatype, and checks the buffer. `total` is the number of
    /// items that the call moves, over all its blocks.
    #[inline(always)]
    pub fn items(&self, buffer: Buffer, total: i64) -> Result<TypedBuffer, Declined> {
        if buffer.count <= 0 || self.host.key(buffer.datatype) == 0 {
            return Err(Declined::Passed);
        }
        match types::find(self.host, buffer.datatype) {
            Some(layout) => self.check(TypedBuffer::new(layout, buffer, self.role)),
            None => self.read(buffer, self.is_worth_reading([(buffer.datatype, total)].into_iter())?),
        }
    }

    /// Whether to read the `unread` types of a call, each given with its count.
    #[inline(always)]
    pub fn is_worth_reading(&self, unread: impl Iterator<Item = (Handle, i64)>) -> Result<bool, Code> {
        // Do not wait for more calls if this is a persistent request's only chance, or if the data may be on a GPU,
        // where the host takes far longer over one message than we take to read its type.
        let is_urgent =
            self.data == DataAccess::Persistent || SETTINGS.gpu != Gpu::Off || forcing::is_forced();
        Ok(is_urgent || cost::is_worth_reading(self.host, unread, self.route, self.path, self.scope)?)
    }

    /// Reads a buffer's type if it is `wanted` for conversion. If not, it is still read when the report needs its name,
    /// and the buffer is passed through.
    #[inline(always)]
    pub fn read(&self, buffer: Buffer, wanted: bool) -> Result<TypedBuffer, Declined> {
        if !wanted && !SETTINGS.counts_calls {
            return Err(Declined::Passed);
        }
        let (layout, time) =
            types::read(self.host, buffer.datatype, self.scope, wanted)?.ok_or(Declined::Passed)?;
        let items = TypedBuffer::new(layout, buffer, self.role);
        if !wanted {
            return Err(decline(&[items], if items.is_dense() { Reason::Dense } else { Reason::New }));
        }
        cost::spend_on_reading(&layout, time);
        self.check(items)
    }

    /// Declines a buffer that is empty or erroneous.
    #[inline(always)]
    pub fn check(&self, items: TypedBuffer) -> Result<TypedBuffer, Declined> {
        let reason = if items.len == 0 {
            if items.layout.is_readable() { Reason::NoData } else { Reason::Unreadable }
        } else if items.is_null() || items.origin.number() == self.host.abi.in_place {
            Reason::BadArguments
        } else {
            return Ok(items);
        };
        Err(decline(&[items], reason))
    }

    /// Records for the report what sharing would have saved, in a job without `--all-ranks`.
    #[cold]
    fn note_missed_sharing(&self, blocks: &[TypedBuffer]) {
        if !SETTINGS.all_ranks && self.path == Path::SharedMemory && cost::fits_shared_memory(blocks) {
            let (gain, ends) =
                (cost::sharing_gain(blocks, self.route), f32::from(self.ends_that_could_share));
            profile::note_missed_sharing(ends * gain.others_time, ends * gain.over_others);
        }
    }

    /// Decides whether converting a buffer's blocks is safe and faster, and if so, where to allocate its staging
    /// buffer.
    ///
    /// # Safety
    /// The call has not yet reached the host, and `self.data` truly says whether the blocks can be read.
    #[inline(always)]
    pub unsafe fn approve(
        &self,
        blocks: &mut [TypedBuffer],
    ) -> Result<(Placement, RuntimeSnapshot), Declined> {
        if self.ends_that_could_share > 0 && blocks[0].layout.stats.is_some() {
            self.note_missed_sharing(blocks);
        }
        if self.sent && !blocks.iter().all(|items| items.layout.sends_packed) {
            return Err(decline(blocks, Reason::Fragments));
        }
        let device = blocks[0].device().filter(|&device| {
            blocks.iter().all(|items| items.device() == Some(device))
                && !blocks.iter().all(TypedBuffer::is_dense)
        });
        let placement = match (device, &*blocks) {
            (Some(device), _) => Placement::Device(device),
            (None, [items]) if cost::is_known_to_gain(items, self.route, self.path) => Placement::Pool,
            // SAFETY: guaranteed by the caller.
            (None, _) => unsafe { self.choose(blocks) }?,
        };
        let memory = RuntimeSnapshot::now();
        if blocks.iter().any(|items| items.reach().is_none()) {
            Err(decline(blocks, Reason::BadArguments))
        } else if device.is_none() && !blocks.iter().all(|items| items.is_cpu_memory(memory)) {
            Err(decline(blocks, Reason::Gpu))
        } else if self.written && !blocks.iter().all(|items| items.layout.is_disjoint(items.count)) {
            Err(decline(blocks, Reason::Overlap))
        } else {
            Ok((placement, memory))
        }
    }

    /// # Safety
    /// As for [`approve`](Self::approve).
    #[inline(never)]
    unsafe fn choose(&self, blocks: &mut [TypedBuffer]) -> Result<Placement, Declined> {
        if self.route != Route::Pack && blocks.iter().any(|items| items.len > MAX_STAGING_BYTES) {
            return Err(decline(blocks, Reason::NoRoom));
        } else if forcing::is_forced() {
            return Ok(Placement::PoolOrMapped);
        }
        // SAFETY: guaranteed by the caller.
        match unsafe { cost::choose(blocks, self.route, self.path, self.data) } {
            Choice::Convert { placement, saving } => {
                blocks.iter_mut().for_each(|items| items.saving = saving);
                Ok(placement)
            }
            Choice::Pass { reason, is_final } => {
                // Later calls may skip this decision only if the report does not count them, and no buffer of this type
                // could be packed on a GPU.
                let lasts = is_final
                    && !SETTINGS.counts_calls
                    && (SETTINGS.gpu == Gpu::Off || reason == Reason::Dense);
                let passed = decline(blocks, reason);
                Err(if lasts { Declined::AlwaysPassed } else { passed })
            }
        }
    }
}

/// Passes through a call that creates a request. If calls are being timed, it tracks the request so that its wait is
/// timed too.
///
/// # Safety
/// `request` is the call's own request argument.
#[inline]
pub unsafe fn pass_request(request: Address, persistent: bool, call: impl FnOnce() -> Code) -> Code {
    let code = call();
    if Attribution::is_due()
        && code == SUCCESS
        && request != Address::NULL
        && let Some(host) = Host::get()
    {
        // SAFETY: guaranteed by the caller.
        requests::track(host, unsafe { host.handles(request).handle(0) }, Work::Timed { persistent });
    }
    code
}
