//! Times a type on a GPU, beside a device-to-device copy.

use std::time::Instant;

use anyhow::{Result, ensure};
use stridepack::gpu::{Buffer, Source, Stream, Target};
use stridepack::{Committed, Device, Error};

use super::{Seconds, best_of_turns, noise};

const STREAM: Stream = Stream::DEFAULT;

/// A host buffer of random bytes, and its copy on the device. Zeros could be moved faster than real data.
fn buffer(len: u64) -> Result<(Vec<u8>, Buffer<Device>)> {
    let (host, device) = (noise(len)?, Buffer::new(STREAM, len as usize)?);
    // SAFETY: both buffers were just allocated with `len` bytes, and the stream is synchronised before they are
    // returned.
    unsafe { STREAM.copy_bytes(host.as_ptr(), device.as_ptr(), len as usize) }?;
    Ok(STREAM.synchronize().map(|()| (host, device))?)
}

/// Checks that the GPU packs the same bytes as the CPU, and then times a copy, a pack and an unpack.
pub fn measure(committed: &Committed, count: usize) -> Result<Seconds> {
    let (size, reach) = (committed.packed_size(count)?, committed.reach(count)?);
    let ((on_host, mut memory), origin) =
        (buffer(reach.end.abs_diff(reach.start))?, reach.start.wrapping_neg());
    let ((mut found, mut packed), (_, spare)) = (buffer(size as u64)?, buffer(size as u64)?);
    let (items, places) =
        (Source::from(&memory).with_origin(origin), Target::from(&mut memory).with_origin(origin));
    // SAFETY: `memory` spans the items, and `packed` and `found` hold `size` bytes. Only this stream uses them, and it
    // is synchronised before `found` is read.
    unsafe {
        STREAM.pack(committed, count, items, &mut packed)?;
        STREAM.copy_bytes(packed.as_ptr(), found.as_mut_ptr(), size)?;
    }
    STREAM.synchronize()?;
    let wanted = committed.pack_to_vec(count, stridepack::Source::new(&on_host).with_origin(origin))?;
    ensure!(
        found == wanted,
        "the GPU packed other bytes than the CPU for {:.8}; please report it",
        committed.datatype()
    );
    best_of_turns(|contender, repeats| {
        let start = Instant::now();
        // SAFETY: `memory` spans the items, and `packed` and `spare` hold `size` bytes. Only this stream uses them, and
        // it is synchronised below.
        let outcome = (0..repeats).try_for_each(|_| unsafe {
            match contender {
                0 => STREAM.copy_bytes(spare.as_ptr(), packed.as_ptr(), size),
                1 => STREAM.pack(committed, count, items, &mut packed),
                _ => STREAM.unpack(committed, count, &spare, places),
            }
        });
        match outcome.and_then(|()| STREAM.synchronize()) {
            Err(Error::Overlap { .. }) => Ok(None),
            outcome => Ok(outcome.map(|()| Some(start.elapsed()))?),
        }
    })
}
