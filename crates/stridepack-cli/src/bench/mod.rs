//! `stridepack bench`.

mod cpu;
mod gpu;
mod samples;

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use stridepack::{Committed, Options};

use crate::type_argument;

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

/// The best times of a plain copy, a pack and an unpack. The last is `None` if the items overlap, since they cannot
/// then be unpacked.
type Seconds = [Option<f64>; 3];

struct Case {
    what: &'static str,
    committed: Committed,
    count: usize,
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

    fn row(&self, seconds: Seconds) -> Result<String> {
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
        return print_table(&stridepack::gpu::start()?, "copy", &cases, gpu::measure);
    }
    let (backend, isa) = (cases[0].committed.backend(), cases[0].committed.isa());
    let device = format!("one thread (back end {backend}, instruction set {isa})");
    if arguments.datatype.is_none() {
        return print_table(&device, "memcpy", &cases, cpu::measure);
    }
    // Measure before printing: the tuner picks its kernels during the run, and they are listed above the table.
    let seconds = cpu::measure(&cases[0].committed, cases[0].count)?;
    print_winners(&cases[0], seconds)?;
    print_table(&device, "memcpy", &cases, |_, _| Ok(seconds))
}

/// Prints the kernels that the tuner had chosen by the end of the timed calls.
fn print_winners(case: &Case, seconds: Seconds) -> Result<()> {
    let unpack = seconds[2].map(|_| case.committed.explain_unpack(case.count)).transpose()?;
    let mut out = io::stdout().lock();
    for (label, kernels) in [("pack", Some(case.committed.explain(case.count)?)), ("unpack", unpack)] {
        if let Some(kernels) = kernels {
            writeln!(out, "{label:8}{}", kernels.replace('\n', "\n        "))?;
        }
    }
    Ok(writeln!(out)?)
}

/// `copy` is the heading of the column for the plain copy, such as `memcpy`.
fn print_table(
    device: &str,
    copy: &str,
    cases: &[Case],
    measure: impl Fn(&Committed, usize) -> Result<Seconds>,
) -> Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "GB/s of packed data on {device}")?;
    writeln!(out, "{:26}{:>11}{copy:>9}{:>9}{:>9}{:>12}", "", "bytes", "pack", "unpack", "ns a pack")?;
    for case in cases {
        writeln!(out, "{}", case.row(measure(&case.committed, case.count)?)?)?;
    }
    Ok(())
}

fn noise(len: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len as usize).with_context(|| format!("cannot allocate {len} bytes"))?;
    bytes.resize(len as usize, 0);
    fastrand::fill(&mut bytes);
    Ok(bytes)
}

/// Times the copy (0), the pack (1) and the unpack (2) in rotation, and keeps the best time of each. `sample` takes
/// that index and a number of calls, and returns their total time, or `None` if the operation cannot run.
fn best_of_turns(mut sample: impl FnMut(usize, u32) -> Result<Option<Duration>>) -> Result<Seconds> {
    let (mut repeats, mut best) = ([1; 3], [None::<f64>; 3]);
    for contender in (0..3).cycle().take(3 * ROUNDS) {
        // One untimed call first, so that the previous operation's cache contents do not affect the timing.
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
