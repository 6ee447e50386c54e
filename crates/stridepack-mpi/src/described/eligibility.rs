//! The steps that every conversion shares: find the layout, check that converting is safe, and ask whether it pays.

use stridepack_host::{Buffer, Code, ErrorScope, Handle, Host};

use crate::buffers::{MAX_STAGING_BYTES, Placement, RuntimeSnapshot, TypedBuffer};
use crate::cost::{self, Choice, DataAccess, Route, Transfer};
use crate::profile::{Reason, Role};
use crate::settings::{Gpu, SETTINGS};
use crate::state::{fast_path, forcing};
use crate::types;

/// Why a buffer is not converted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Declined {
    /// It holds no data.
    Empty,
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
        Err(Declined::Failed(code)) => Err(code),
        Err(_) => Ok(None),
    }
}

/// Passes a buffer through, and records the reason for the report.
#[inline(always)]
pub fn decline(blocks: &[TypedBuffer], reason: Reason) -> Declined {
    blocks.iter().for_each(|items| items.note_passed(reason));
    Declined::Passed
}

/// What a call is about to do with a buffer. The call has not yet reached the host.
#[derive(Clone, Copy)]
pub struct BufferUse {
    pub host: &'static Host,
    pub scope: ErrorScope,
    pub role: Role,
    pub transfer: Transfer,
    /// The host may send the staging buffer to another rank as contiguous bytes.
    pub is_sent: bool,
    /// A reason to pass the call through even if converting would pay.
    pub obstacle: Option<Reason>,
    /// Why the call is not shared, for the report to give if staging would not pay either.
    pub unshared: Option<Reason>,
}

impl BufferUse {
    #[inline(always)]
    pub fn new(host: &'static Host, scope: ErrorScope, role: Role, transfer: Transfer) -> Self {
        Self { host, scope, role, transfer, is_sent: false, obstacle: None, unshared: None }
    }

    /// Finds or reads the layout of a call's only buffer, checks the buffer, and starts to time the operation.
    #[inline(always)]
    pub fn only_items<'a>(&mut self, buffer: Buffer<'a>) -> Result<TypedBuffer<'a>, Declined> {
        let items = self.items(buffer, buffer.count())?;
        // A persistent request's choice is made only once, so it is never passed through to time a baseline.
        if self.transfer.data != DataAccess::Persistent && items.begin_operation() {
            self.obstacle.get_or_insert(Reason::Baseline);
        }
        Ok(items)
    }

    /// Finds or reads the layout of a buffer, and checks the buffer. `total` is the number of items of its type that the
    /// call moves, over all its blocks.
    #[inline(always)]
    pub(super) fn items<'a>(&self, buffer: Buffer<'a>, total: i64) -> Result<TypedBuffer<'a>, Declined> {
        self.items_if(buffer, || self.is_worth_reading([(buffer.datatype(), total)].into_iter()))
    }

    /// Likewise, where `is_wanted` says whether an unread type is to be read for conversion. If not, it is still read when
    /// the report needs its name, and the buffer is passed through.
    #[inline(always)]
    pub(super) fn items_if<'a>(
        &self,
        buffer: Buffer<'a>,
        is_wanted: impl FnOnce() -> Result<bool, Code>,
    ) -> Result<TypedBuffer<'a>, Declined> {
        if buffer.count() <= 0 || self.host.key(buffer.datatype()) == 0 {
            return Err(if buffer.count() == 0 { Declined::Empty } else { Declined::Passed });
        } else if let Some(layout) = types::find(self.host, buffer.datatype()) {
            return self.check(TypedBuffer::new(layout, buffer, self.role));
        }
        let is_wanted = is_wanted()?;
        if !is_wanted && !SETTINGS.counts_calls {
            return Err(Declined::Passed);
        }
        let (layout, time) = types::read(self.host, buffer.datatype(), self.scope, is_wanted)?;
        let items = TypedBuffer::new(layout, buffer, self.role);
        if !is_wanted {
            items.note_passed(if items.is_dense() { Reason::Dense } else { Reason::New });
            return Err(Declined::Passed);
        }
        cost::spend_on_reading(&items.layout, time);
        self.check(items)
    }

    /// Whether to read the `unread` types of a call, each given with its count. A predefined one costs next to nothing.
    #[inline(always)]
    pub(super) fn is_worth_reading(&self, unread: impl Iterator<Item = (Handle, i64)>) -> Result<bool, Code> {
        let Transfer { route, path, data, .. } = self.transfer;
        // Do not wait for more calls if this is a persistent request's only chance, or if the data may be on a GPU,
        // where the host takes far longer over one message than we take to read its type.
        let is_urgent = data == DataAccess::Persistent || SETTINGS.gpu != Gpu::Off || forcing::is_forced();
        let mut derived = unread.filter(|&(datatype, _)| !fast_path::passes(datatype)).peekable();
        Ok(is_urgent
            || derived.peek().is_none()
            || cost::is_worth_reading(self.host, derived, route, path, self.scope)?)
    }

    /// Declines a buffer that is empty or erroneous.
    #[inline(always)]
    pub(super) fn check<'a>(&self, items: TypedBuffer<'a>) -> Result<TypedBuffer<'a>, Declined> {
        let reason = if items.len == 0 {
            if items.layout.is_readable() { Reason::NoData } else { Reason::Unreadable }
        } else if items.is_null() || items.origin().number() == self.host.abi.in_place {
            Reason::BadArguments
        } else {
            return Ok(items);
        };
        items.note_passed(reason);
        Err(if reason == Reason::NoData && items.layout.sizes.size == 0 {
            Declined::Empty
        } else {
            Declined::Passed
        })
    }

    /// Decides whether staging a buffer's blocks is safe and faster, and if so, where to allocate its staging buffer.
    #[inline(always)]
    pub fn approve(&self, blocks: &mut [TypedBuffer]) -> Result<(Placement, RuntimeSnapshot), Declined> {
        if self.is_sent && !blocks.iter().all(|items| items.layout.sends_packed) {
            return Err(decline(blocks, Reason::Fragments));
        }
        let device = blocks[0].device().filter(|&device| {
            blocks.iter().all(|items| items.device() == Some(device))
                && !blocks.iter().all(TypedBuffer::is_dense)
        });
        let placement = match (device, &*blocks) {
            (Some(device), _) => Placement::Device(device),
            (None, [items]) if cost::is_known_to_gain(items, self.transfer) => Placement::Pool,
            (None, _) => self.choose(blocks)?,
        };
        let (memory, is_written) = (RuntimeSnapshot::now(), self.transfer.is_written);
        let checked = blocks.iter_mut().try_for_each(|items| match device {
            Some(_) => items.check_bounds(is_written),
            None => items.check_on_cpu(memory, is_written),
        });
        // A host that is not CUDA-aware cannot handle GPU memory, so such a buffer is never passed through to time a
        // baseline.
        let obstacle = self.obstacle.filter(|&reason| device.is_none() || reason != Reason::Baseline);
        checked.err().or(obstacle).map_or(Ok((placement, memory)), |reason| Err(decline(blocks, reason)))
    }

    #[inline(never)]
    fn choose(&self, blocks: &mut [TypedBuffer]) -> Result<Placement, Declined> {
        if self.transfer.route != Route::Pack && blocks.iter().any(|items| items.len > MAX_STAGING_BYTES) {
            return Err(decline(blocks, Reason::NoRoom));
        } else if forcing::is_forced() {
            return Ok(Placement::PoolOrMapped);
        }
        match cost::choose(blocks, self.transfer) {
            Choice::Convert { placement, saving } => {
                blocks.iter_mut().for_each(|items| items.saving = saving);
                Ok(placement)
            }
            Choice::Pass { reason, is_final } => {
                let is_unhelpful = !matches!(reason, Reason::New | Reason::Dense);
                let passed = decline(blocks, self.unshared.filter(|_| is_unhelpful).unwrap_or(reason));
                // Later calls may skip this decision only if the report does not count them, and no buffer of this type
                // could be packed on a GPU.
                let lasts = is_final
                    && !SETTINGS.counts_calls
                    && (SETTINGS.gpu == Gpu::Off || reason == Reason::Dense);
                Err(if lasts { Declined::AlwaysPassed } else { passed })
            }
        }
    }
}
