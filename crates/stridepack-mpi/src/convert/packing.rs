//! `MPI_Pack` and `MPI_Unpack`, which need no stage.

use super::admission::{Declined, Intent, decline};
use crate::arguments::{Address, Buffer, Code, Handle, Numbers, SUCCESS};
use crate::buffers::{self, Placement};
use crate::cost::{Data, Route};
use crate::host::{Host, Path, Scope, gate};
use crate::profile::{Reason, Role};

/// The packed side of a call.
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
    // SAFETY: the caller's duty.
    match unsafe { convert::<UNPACK>(buffer, stream, comm) } {
        Ok(()) => SUCCESS,
        Err(Declined::Passed | Declined::Settled) => call(),
        Err(Declined::Failed(code)) => code,
    }
}

/// # Safety
/// As for [`run`].
#[inline(always)]
unsafe fn convert<const UNPACK: bool>(buffer: Buffer, stream: Stream, comm: Handle) -> Result<(), Declined> {
    let host = Host::get().filter(|host| !gate::passes(buffer.datatype) && !host.is_null_comm(comm));
    let intent = Intent {
        host: host.ok_or(Declined::Passed)?,
        scope: Scope::Communicator(comm),
        role: if UNPACK { Role::Unpack } else { Role::Pack },
        route: Route::Pack,
        path: Path::SharedMemory,
        data: Data::Readable,
        written: UNPACK,
        sent: false,
    };
    let mut blocks = [intent.items(buffer, buffer.count)?];
    let has_stream = !stream.position.is_null() && stream.start != Address::NULL;
    // SAFETY: the caller's duty.
    let position = if has_stream { unsafe { stream.position.get(0) } } else { -1 };
    let Some(end) =
        position.checked_add(blocks[0].len as i64).filter(|&end| position >= 0 && end <= stream.size)
    else {
        return Err(decline(&blocks, Reason::BadArguments));
    };
    // SAFETY: the caller's duty.
    let (placement, memory) = unsafe { intent.approve(&mut blocks) }?;
    let ([items], packed) = (&blocks, stream.start.offset(position));
    if let Placement::Device(device) = placement {
        let (start, region) = (items.start_clock(), items.region(packed, UNPACK.then_some(items.len)));
        // SAFETY: the program has lent both buffers. Packed bytes in ordinary memory are refused, with nothing written.
        unsafe { buffers::run_on_gpu(device, &[region]) }.map_err(|_| decline(&blocks, Reason::GpuFailed))?;
        items.record(items.len, start);
    } else if memory.is_host(stream.start, || Some(position..end)) {
        // SAFETY: the program has lent both buffers, the stream has the room, and the CPU can reach both.
        unsafe { if UNPACK { items.unpack(packed, items.len) } else { items.pack(packed) } }
    } else {
        return Err(decline(&blocks, Reason::Gpu));
    }
    items.note_converted();
    // SAFETY: the caller's duty.
    unsafe { stream.position.set(0, end) };
    Ok(())
}
