//! `MPI_Pack` and `MPI_Unpack`, which need no staging buffer.

use super::eligibility::{BufferUse, Declined, decline};
use crate::arguments::{Address, Buffer, Code, Handle, Numbers, SUCCESS};
use crate::buffers::{self, Placement};
use crate::cost::{DataAccess, Route};
use crate::host::{ErrorScope, Host, Path, fast_path};
use crate::profile::{Reason, Role};

/// The packed buffer of a call, with its size and the position in it.
#[derive(Clone, Copy)]
pub struct Stream {
    start: Address,
    size: i64,
    position: Numbers,
}

impl Stream {
    #[inline(always)]
    pub fn new(start: Address, size: impl Into<i64>, position: Numbers) -> Self {
        Self { start, size: size.into(), position }
    }
}

/// # Safety
/// The arguments are as MPI requires.
#[inline(always)]
pub unsafe fn run<const UNPACK: bool>(
    buffer: Buffer,
    stream: Stream,
    comm: Handle,
    call: impl FnOnce() -> Code,
) -> Code {
    // SAFETY: guaranteed by the caller.
    match unsafe { convert::<UNPACK>(buffer, stream, comm) } {
        Ok(()) => SUCCESS,
        Err(Declined::Passed | Declined::AlwaysPassed) => call(),
        Err(Declined::Failed(code)) => code,
    }
}

/// # Safety
/// As for [`run`].
#[inline(always)]
unsafe fn convert<const UNPACK: bool>(buffer: Buffer, stream: Stream, comm: Handle) -> Result<(), Declined> {
    let host = Host::get().filter(|host| !fast_path::passes(buffer.datatype) && !host.is_null_comm(comm));
    let usage = BufferUse {
        host: host.ok_or(Declined::Passed)?,
        scope: ErrorScope::Communicator(comm),
        role: if UNPACK { Role::Unpack } else { Role::Pack },
        route: Route::Pack,
        path: Path::SharedMemory,
        data: DataAccess::Readable,
        written: UNPACK,
        sent: false,
        ends_that_could_share: 0,
    };
    let mut blocks = [usage.items(buffer, buffer.count)?];
    let has_stream = !stream.position.is_null() && stream.start != Address::NULL;
    // SAFETY: guaranteed by the caller.
    let position = if has_stream { unsafe { stream.position.get(0) } } else { -1 };
    let Some(end) =
        position.checked_add(blocks[0].len as i64).filter(|&end| position >= 0 && end <= stream.size)
    else {
        return Err(decline(&blocks, Reason::BadArguments));
    };
    // SAFETY: guaranteed by the caller.
    let (placement, memory) = unsafe { usage.approve(&mut blocks) }?;
    let ([items], packed) = (&blocks, stream.start.offset(position));
    if let Placement::Device(device) = placement {
        let (start, region) = (items.start_clock(), items.region(packed, UNPACK.then_some(items.len)));
        // SAFETY: both buffers are the call's own. If the packed buffer is in pageable CPU memory, the engine refuses
        // it and writes nothing.
        unsafe { buffers::run_on_gpu(device, &[region]) }.map_err(|_| decline(&blocks, Reason::GpuFailed))?;
        items.record(items.len, start);
    } else if memory.is_cpu_memory(stream.start, || Some(position..end)) {
        // SAFETY: both buffers are the call's own, `end` was checked against the packed buffer's size, and the CPU can
        // access both.
        unsafe { if UNPACK { items.unpack(packed, items.len) } else { items.pack(packed) } }
    } else {
        return Err(decline(&blocks, Reason::Gpu));
    }
    items.note_converted();
    // SAFETY: guaranteed by the caller.
    unsafe { stream.position.set(0, end) };
    Ok(())
}
