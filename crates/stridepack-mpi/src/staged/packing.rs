//! `MPI_Pack` and `MPI_Unpack`, which need no staging buffer.

use stridepack_host::{Address, Buffer, Code, ErrorScope, Handle, Outputs, SUCCESS};

use crate::buffers::{self, Placement};
use crate::cost::{DataAccess, Route, Transfer};
use crate::described::{BufferUse, Declined, decline};
use crate::profile::{Reason, Role};
use crate::state::paths::Path;
use crate::state::{self, fast_path};

/// The packed buffer of a call, with its size and the position in it.
#[derive(Clone, Copy)]
pub struct Stream<'a> {
    start: Address,
    size: i64,
    position: Outputs<'a>,
}

impl<'a> Stream<'a> {
    /// # Safety
    /// `start` is null, or holds `size` bytes that the call may use, and that do not overlap its other buffer.
    #[inline(always)]
    pub unsafe fn new(start: Address, size: impl Into<i64>, position: Outputs<'a>) -> Self {
        Self { start, size: size.into(), position }
    }
}

#[inline(always)]
pub fn run<const UNPACK: bool>(
    buffer: Buffer,
    stream: Stream,
    comm: Handle,
    call: impl FnOnce() -> Code,
) -> Code {
    match convert::<UNPACK>(buffer, stream, comm) {
        Ok(()) => SUCCESS,
        Err(Declined::Failed(code)) => code,
        Err(_) => call(),
    }
}

#[inline(always)]
fn convert<const UNPACK: bool>(buffer: Buffer, stream: Stream, comm: Handle) -> Result<(), Declined> {
    let host =
        state::converting().filter(|host| !fast_path::passes(buffer.datatype()) && !host.is_null_comm(comm));
    let role = if UNPACK { Role::Unpack } else { Role::Pack };
    let transfer = Transfer {
        route: Route::Pack,
        path: Path::SharedMemory,
        data: DataAccess::Readable,
        is_written: UNPACK,
    };
    let mut usage =
        BufferUse::new(host.ok_or(Declined::Passed)?, ErrorScope::Communicator(comm), role, transfer);
    let mut blocks = [usage.only_items(buffer)?];
    let position = stream.position.get(0).filter(|_| stream.start != Address::NULL).unwrap_or(-1);
    let Some(end) =
        position.checked_add(blocks[0].len as i64).filter(|&end| position >= 0 && end <= stream.size)
    else {
        return Err(decline(&blocks, Reason::BadArguments));
    };
    let (placement, memory) = usage.approve(&mut blocks)?;
    let ([items], packed) = (&blocks, stream.start.offset(position));
    if let Placement::Device(device) = placement {
        let (start, region) = (items.start_clock(), items.region(packed, UNPACK.then_some(items.len)));
        // SAFETY: both buffers are the call's own. If the packed buffer is in pageable CPU memory, the engine refuses
        // it and writes nothing.
        unsafe { buffers::run_on_gpu(device, &[region]) }.map_err(|_| decline(&blocks, Reason::GpuFailed))?;
        items.record(items.len, start);
    } else if !memory.is_cpu_memory(stream.start, || Some(position..end)) {
        return Err(decline(&blocks, Reason::Gpu));
    } else if UNPACK {
        // SAFETY: `end` was checked against the stream's size, and the CPU can access it.
        items.unpack(unsafe { std::slice::from_raw_parts(packed.0, items.len) });
    } else {
        // SAFETY: as above.
        items.pack(unsafe { std::slice::from_raw_parts_mut(packed.0, items.len) });
    }
    items.note_converted();
    stream.position.set(0, end);
    Ok(())
}
