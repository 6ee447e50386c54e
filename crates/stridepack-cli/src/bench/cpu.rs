//! Times a type on this CPU, beside `memcpy`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use stridepack::{Committed, Source, Target};

use super::{Seconds, best_of_turns, noise};

/// Enough calls for the tuner to end its trial, however slow or busy the machine. Large types need far fewer.
const WARM_UP_CALLS: usize = 3000;
const LONGEST_WARM_UP: Duration = Duration::from_secs(1);

/// Random bytes that start on a cache line.
struct Buffer(Vec<u8>, usize);

impl Buffer {
    fn new(len: u64) -> Result<Self> {
        let mut bytes = noise(len + 64)?;
        let start = bytes.as_ptr().align_offset(64);
        bytes.truncate(start + len as usize);
        Ok(Self(bytes, start))
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut self.0[self.1..]
    }
}

pub fn measure(committed: &Committed, count: usize) -> Result<Seconds> {
    let (size, reach) = (committed.packed_size(count)? as u64, committed.reach(count)?);
    let (mut memory, mut packed, mut spare) =
        (Buffer::new(reach.end.abs_diff(reach.start))?, Buffer::new(size)?, Buffer::new(size)?);
    let (memory, packed, spare, origin) =
        (memory.bytes(), packed.bytes(), spare.bytes(), reach.start.wrapping_neg());
    let mut sample = |contender: usize, repeats: u32| {
        let start = Instant::now();
        for _ in 0..repeats {
            match contender {
                0 => black_box(&mut *packed).copy_from_slice(spare),
                1 => _ = committed.pack(count, Source::new(memory).with_origin(origin), &mut *packed).ok()?,
                _ => _ = committed.unpack(count, &*spare, Target::new(memory).with_origin(origin)).ok()?,
            }
        }
        Some(start.elapsed())
    };
    for contender in [1, 2] {
        let start = Instant::now();
        for _ in (0..WARM_UP_CALLS).take_while(|_| start.elapsed() < LONGEST_WARM_UP) {
            sample(contender, 1);
        }
    }
    best_of_turns(|contender, repeats| Ok(sample(contender, repeats)))
}
