//! `stridepack bench`.

use std::hint::black_box;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use stridepack::{Committed, Options, Source, Target};

use crate::{samples, type_argument};

/// A GPU needs larger layouts to show its speed.
const GPU_SCALE: usize = 16;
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
    /// Time it on the first NVIDIA GPU, beside a device-to-device copy
    #[arg(long)]
    gpu: bool,
}

pub struct Case {
    what: &'static str,
    pub committed: Committed,
    pub count: usize,
}

impl Case {
    fn new(what: &'static str, notation: &str, count: usize) -> Result<Self> {
        let committed = type_argument::commit(notation, Options::from_env()?)?;
        let (size, reach) = (committed.packed_size(count)? as u64, committed.reach(count)?);
        ensure!(size > 0, "the items hold no data, so there is nothing to time");
        let len = size.max(reach.end.abs_diff(reach.start));
        ensure!(
            len <= MOST_BYTES,
            "the items need {len} bytes of memory, and bench takes at most {MOST_BYTES}; try fewer or smaller ones"
        );
        Ok(Self { what, committed, count })
    }

    /// From the seconds for a plain copy, a pack and an unpack.
    pub fn row(&self, seconds: [Option<f64>; 3]) -> Result<String> {
        let (what, size, nanoseconds) =
            (self.what, self.committed.packed_size(self.count)?, seconds[1].unwrap_or(0.0) * 1e9);
        let [copy, pack, unpack] = seconds.map(|seconds| {
            seconds.map_or("overlaps".into(), |seconds| format!("{:.1}", size as f64 / seconds / 1e9))
        });
        Ok(format!("{what:26}{size:>11}{copy:>9}{pack:>9}{unpack:>9}{nanoseconds:>12.0}"))
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let cases = match &arguments.datatype {
        Some(datatype) => vec![Case::new("your type", datatype, arguments.count)?],
        None => {
            let layouts = samples::built_in(if arguments.gpu { GPU_SCALE } else { 1 });
            layouts.iter().map(|it| Case::new(it.what, &it.notation, it.count)).collect::<Result<_>>()?
        }
    };
    if arguments.gpu {
        return crate::bench_gpu::run(&cases);
    }
    let (first, mut out) = (&cases[0].committed, io::stdout().lock());
    writeln!(
        out,
        "GB/s of packed data on one thread (back end {}, instruction set {})\n{:26}{:>11}{:>9}{:>9}{:>9}{:>12}",
        first.backend(),
        first.isa(),
        "",
        "bytes",
        "memcpy",
        "pack",
        "unpack",
        "ns a pack"
    )?;
    cases
        .iter()
        .try_for_each(|case| Ok(writeln!(out, "{}", case.row(measure(&case.committed, case.count)?)?)?))
}

pub fn noise(len: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len as usize).with_context(|| format!("cannot allocate {len} bytes"))?;
    bytes.resize(len as usize, 0);
    fastrand::fill(&mut bytes);
    Ok(bytes)
}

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

/// The best seconds for `memcpy`, pack and unpack, which take turns.
fn measure(committed: &Committed, count: usize) -> Result<[Option<f64>; 3]> {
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
    best_of_turns(|contender, repeats| Ok(sample(contender, repeats)))
}

/// The best seconds a call for three contenders. `sample` times so many calls of one, unless it cannot run.
pub fn best_of_turns(
    mut sample: impl FnMut(usize, u32) -> Result<Option<Duration>>,
) -> Result<[Option<f64>; 3]> {
    let (mut repeats, mut best) = ([1; 3], [None::<f64>; 3]);
    for contender in (0..3).cycle().take(3 * ROUNDS) {
        // One run first, so that none pays for the cache that another left.
        sample(contender, 1)?;
        while let Some(time) = sample(contender, repeats[contender])? {
            if time >= SAMPLE || repeats[contender] == 1 << 30 {
                let seconds = time.as_secs_f64() / f64::from(repeats[contender]);
                best[contender] = Some(best[contender].map_or(seconds, |best| best.min(seconds)));
                break;
            }
            repeats[contender] *= 2;
        }
    }
    Ok(best)
}
