//! Some of the program's data that the engine can safely move, and the moves themselves.

use std::ops::{Deref, Range};
use std::sync::Arc;
use std::time::Instant;

use stridepack::{Committed, Source, Target, gpu};

use crate::arguments::{Address, Buffer, Code, Handle};
use crate::gpu::Memory;
use crate::host::Host;
use crate::report::{Reason, Role};
use crate::settings::{Gpu, Mode, SETTINGS};
use crate::types::{self, Found, Known};
use crate::verify;

/// Nothing is ever mapped below this.
const NULL_PAGE: usize = 4096;

/// Why a call goes no further with us.
pub enum Declined {
    /// It is the host's, unchanged.
    Passed,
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
        Err(Declined::Passed) => Ok(None),
        Err(Declined::Failed(code)) => Err(code),
    }
}

/// What a call is about to do with a buffer.
#[derive(Clone, Copy)]
pub struct Intent {
    pub role: Role,
    pub written: bool,
    /// The host may send the stage.
    pub sent: bool,
    /// The type is read now, however new it is.
    pub urgent: bool,
}

/// At least one byte of data, in a type that was read and, if they are to be written, does not overlap.
#[derive(Clone, Copy)]
pub struct Items<K = Found> {
    pub known: K,
    pub origin: Address,
    pub count: usize,
    /// Their packed size.
    pub len: usize,
    role: Role,
}

impl Items {
    #[inline(always)]
    pub fn admit(
        host: &'static Host,
        buffer: Buffer,
        comm: Handle,
        intent: Intent,
    ) -> Result<Self, Declined> {
        if buffer.count <= 0 || host.is_null_comm(comm) {
            return Err(Declined::Passed);
        }
        // A host takes far longer over one message in GPU memory than we do to read its type.
        let urgent = intent.urgent || SETTINGS.gpu != Gpu::Off;
        let known = types::find(host, buffer.datatype, comm, urgent)?.ok_or(Declined::Passed)?;
        let len = known.measures.len(buffer.count).unwrap_or(0);
        let items =
            Self { known, origin: buffer.address, count: buffer.count as usize, len, role: intent.role };
        if len == 0 {
            return Err(items.decline(if known.committed.is_some() {
                Reason::NoData
            } else {
                Reason::Unreadable
            }));
        }
        if items.origin.offset(items.reach().start).number() < NULL_PAGE
            || items.origin.number() == host.abi.in_place
        {
            return Err(items.decline(Reason::BadArguments));
        }
        if known.row.is_some() && SETTINGS.mode == Mode::Auto && !urgent && !known.account.has_waited() {
            return Err(items.decline(Reason::New));
        }
        if intent.sent && !known.sends_packed {
            return Err(items.decline(Reason::Fragments));
        }
        if intent.written && !known.is_apart(items.count) {
            return Err(items.decline(Reason::Overlap));
        }
        Ok(items)
    }

    /// The same items in other memory.
    pub fn at(self, origin: Address) -> Self {
        Self { origin, ..self }
    }

    #[inline]
    pub fn keep(self) -> Items<Arc<Known>> {
        let Self { known, origin, count, len, role } = self;
        Items { known: known.keep(), origin, count, len, role }
    }
}

impl<K: Deref<Target = Known>> Items<K> {
    /// At most as many items of the same type, starting `first` extents on.
    pub fn part(self, first: i64, count: usize) -> Self {
        let origin = self.origin.offset(first.wrapping_mul(self.known.measures.extent));
        Self { origin, count, len: self.len / self.count * count, ..self }
    }

    pub fn borrow(&self) -> Items<&Known> {
        Items { known: &self.known, origin: self.origin, count: self.count, len: self.len, role: self.role }
    }

    #[inline(always)]
    pub fn committed(&self) -> &Committed {
        self.known.committed.as_ref().expect("`admit` checked it")
    }

    #[inline(always)]
    pub fn reach(&self) -> Range<i64> {
        self.known.measures.reach(self.count)
    }

    #[inline(always)]
    pub fn is_dense(&self) -> bool {
        self.known.measures.is_dense(self.count)
    }

    /// The GPU on which they are to be packed, if any.
    #[inline(always)]
    pub fn device(&self) -> Option<u32> {
        crate::gpu::device_holding(self.origin, || self.reach())
    }

    /// For a GPU: their pack, or with a length the unpack of so many bytes.
    pub fn region(&self, packed: Address, unpacked: Option<usize>) -> gpu::Region<'_> {
        let (committed, count, origin) = (self.committed(), self.count, self.origin.0);
        match unpacked {
            None => gpu::Region::pack(
                committed,
                count,
                gpu::Source::from_raw(origin),
                gpu::Target::from_raw_parts(packed.0, self.len),
            ),
            Some(len) => gpu::Region::unpack(
                committed,
                count,
                gpu::Source::from_raw_parts(packed.0, len),
                gpu::Target::from_raw(origin),
            )
            .range_from(0),
        }
    }

    #[inline(always)]
    pub fn check_on_host(&self, memory: Memory) -> Result<(), Declined> {
        if memory.is_host(self.origin, || self.reach()) { Ok(()) } else { Err(self.decline(Reason::Gpu)) }
    }

    /// Leaves the call to the host, and records why.
    #[inline(always)]
    pub fn decline(&self, reason: Reason) -> Declined {
        self.known.account.repay(self.len);
        if let Some(row) = &self.known.row {
            row.passed(self.role, reason, self.len);
        }
        Declined::Passed
    }

    /// `packed` has room for `len` bytes.
    #[inline(always)]
    pub fn pack(&self, packed: Address) {
        let start = self.start_clock();
        self.gather(packed);
        self.record(self.len, start);
        if SETTINGS.verify {
            verify::compare(&self.known, self.origin, self.count, packed, self.len);
        }
    }

    /// As [`pack`](Self::pack), and not for the report.
    #[inline(always)]
    pub fn gather(&self, packed: Address) {
        // SAFETY: the program vouches for its items, as MPI requires, and our caller for the room.
        let (memory, packed) =
            unsafe { (Source::from_raw(self.origin.0), Target::from_raw_parts(packed.0, self.len)) };
        self.committed().pack(self.count, memory, packed).expect("`admit` checked it");
    }

    /// Scatters the first `len` bytes of the stream, which may end inside an item.
    #[inline(always)]
    pub fn unpack(&self, packed: Address, len: usize) {
        // SAFETY: as in `gather`; the program has lent its items for writing.
        let (packed, memory) =
            unsafe { (Source::from_raw_parts(packed.0, len), Target::from_raw(self.origin.0)) };
        let start = self.start_clock();
        let outcome = match len == self.len {
            true => self.committed().unpack(self.count, packed, memory).map(drop),
            false => self.committed().unpack_range(self.count, 0, packed, memory),
        };
        outcome.expect("`admit` checked it");
        self.record(len, start);
    }

    #[inline(always)]
    pub fn start_clock(&self) -> Option<Instant> {
        self.known.row.is_some().then(Instant::now)
    }

    #[inline(always)]
    pub fn record(&self, len: usize, start: Option<Instant>) {
        self.known.account.repay(len);
        if let (Some(start), Some(row)) = (start, &self.known.row) {
            row.handled(self.role, len, start.elapsed());
        }
    }
}
