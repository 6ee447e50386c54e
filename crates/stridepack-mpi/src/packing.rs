//! `MPI_Pack` and `MPI_Unpack`, which need no stage.

use crate::arguments::{Address, Buffer, Code, Handle, Numbers, SUCCESS};
use crate::gpu::Memory;
use crate::host::{Host, gate};
use crate::items::{Declined, Intent, Items};
use crate::report::{Reason, Role};
use crate::settings::{Mode, SETTINGS};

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

#[inline(always)]
pub fn run<const UNPACK: bool>(
    buffer: Buffer,
    stream: Stream,
    comm: Handle,
    call: impl FnOnce() -> Code,
) -> Code {
    match convert::<UNPACK>(buffer, stream, comm) {
        Ok(()) => SUCCESS,
        Err(Declined::Passed) => call(),
        Err(Declined::Failed(code)) => code,
    }
}

#[inline(always)]
fn convert<const UNPACK: bool>(buffer: Buffer, stream: Stream, comm: Handle) -> Result<(), Declined> {
    let intent = Intent {
        role: if UNPACK { Role::Unpack } else { Role::Pack },
        written: UNPACK,
        sent: false,
        urgent: false,
    };
    let items = Items::admit(
        Host::get().filter(|_| !gate::passes(buffer.datatype)).ok_or(Declined::Passed)?,
        buffer,
        comm,
        intent,
    )?;
    if items.is_dense() && SETTINGS.mode != Mode::Force {
        return Err(items.decline(Reason::Dense));
    }
    let position =
        if stream.position.is_null() || stream.start == Address::NULL { -1 } else { stream.position.get(0) };
    let Some(end) = position.checked_add(items.len as i64).filter(|&end| position >= 0 && end <= stream.size)
    else {
        return Err(items.decline(Reason::BadArguments));
    };
    if let Some(device) = items.device() {
        let (start, region) =
            (items.start_clock(), items.region(stream.start.offset(position), UNPACK.then_some(items.len)));
        // SAFETY: the program has lent both buffers. Packed bytes in ordinary memory are refused, with nothing written.
        unsafe { crate::device::run(device, &[region]) }.map_err(|_| items.decline(Reason::GpuFailed))?;
        items.record(items.len, start);
        stream.position.set(0, end);
        return Ok(());
    }
    let memory = Memory::now();
    items.check_on_host(memory)?;
    if !memory.is_host(stream.start, || position..end) {
        return Err(items.decline(Reason::Gpu));
    }
    match UNPACK {
        true => items.unpack(stream.start.offset(position), items.len),
        false => items.pack(stream.start.offset(position)),
    }
    stream.position.set(0, end);
    Ok(())
}
