//! `stridepack bench`.

use std::hint::black_box;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use stridepack::{Committed, Options, Source, Target};

use crate::{samples, type_argument};

const ROUNDS: usize = 7;
const SAMPLE: Duration = Duration::from_millis(4);

/// The most memory that a type may span or pack to.
const MOST_BYTES: u64 = 4 << 30;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "TYPE", help = type_argument::HELP)]
    datatype: Option<String>,
    /// How many items
    #[arg(long, value_name = "N", default_value_t = 1, requires = "datatype")]
    count: usize,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let options = Options::from_env()?;
    let cases = match &arguments.datatype {
        Some(datatype) => vec![("your type", type_argument::commit(datatype, options)?, arguments.count)],
        None => {
            let commit = |layout: samples::Layout| {
                Ok((layout.what, type_argument::commit(&layout.notation, options)?, layout.count))
            };
            samples::built_in().into_iter().map(commit).collect::<Result<_>>()?
        }
    };
    let (first, mut out) = (&cases[0].1, io::stdout().lock());
    let mut header = Some(format!(
        "GB/s of packed data on one thread (back end {}, instruction set {})\n{:26}{:>11}{:>9}{:>9}{:>9}{:>12}",
        first.backend(),
        first.isa(),
        "",
        "bytes",
        "memcpy",
        "pack",
        "unpack",
        "ns a pack"
    ));
    for (what, committed, count) in &cases {
        let (size, [memcpy, pack, unpack]) = (committed.packed_size(*count)?, measure(committed, *count)?);
        let rate = |seconds: Option<f64>| {
            seconds.map_or("overlaps".into(), |seconds| format!("{:.1}", size as f64 / seconds / 1e9))
        };
        if let Some(header) = header.take() {
            writeln!(out, "{header}")?;
        }
        let nanoseconds = pack.unwrap_or(0.0) * 1e9;
        writeln!(
            out,
            "{what:26}{size:>11}{:>9}{:>9}{:>9}{nanoseconds:>12.0}",
            rate(memcpy),
            rate(pack),
            rate(unpack)
        )?;
    }
    Ok(())
}

/// Random bytes that start on a cache line.
struct Buffer(Vec<u8>, usize);

impl Buffer {
    fn new(len: u64) -> Result<Self> {
        ensure!(
            len <= MOST_BYTES,
            "the items need {len} bytes of memory, and bench takes at most {MOST_BYTES}; try fewer or smaller ones"
        );
        let mut bytes = Vec::<u8>::new();
        bytes.try_reserve_exact(len as usize + 64).with_context(|| format!("cannot allocate {len} bytes"))?;
        let start = bytes.as_ptr().align_offset(64);
        bytes.resize(start + len as usize, 0);
        fastrand::fill(&mut bytes);
        Ok(Self(bytes, start))
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut self.0[self.1..]
    }
}

/// The best seconds for `memcpy`, pack and unpack, which take turns.
fn measure(committed: &Committed, count: usize) -> Result<[Option<f64>; 3]> {
    let (size, reach) = (committed.packed_size(count)? as u64, committed.reach(count)?);
    ensure!(size > 0, "the items hold no data, so there is nothing to time");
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
    let repeats = [0, 1, 2].map(|contender| {
        (0..31)
            .map(|power| 1 << power)
            .find(|&repeats| sample(contender, repeats).is_none_or(|time| time >= SAMPLE))
            .unwrap_or(1)
    });
    let mut best = [None::<f64>; 3];
    for contender in (0..3).cycle().take(3 * ROUNDS) {
        // One run first, so that none pays for the cache that another left.
        let time = sample(contender, 1).and_then(|_| sample(contender, repeats[contender]));
        let seconds = time.map(|time| time.as_secs_f64() / f64::from(repeats[contender]));
        best[contender] = best[contender].into_iter().chain(seconds).reduce(f64::min);
    }
    Ok(best)
}
