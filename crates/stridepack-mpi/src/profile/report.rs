//! `STRIDEPACK_REPORT`: what one rank did with each type, and why.

use std::time::{Duration, Instant};

use rustix::fs::FileType;
use stridepack_host::Host;

use super::stats::{self, Tally};
use crate::settings::{Mode, SETTINGS, print_error};
use crate::state::paths::near_ranks;

/// Every launcher reads at least this many bytes from a rank's pipe at once.
const PIECE: usize = 1024;
/// How long the whole report waits for the launcher to read it.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// A smaller saving than this is not worth a line.
const LEAST_WORTH_ADVICE: Duration = Duration::from_micros(100);

/// Prints the report if it was asked for, and then `last_line`. `sharing` is a line on what `--all-ranks` did.
pub fn print_report(host: &Host, sharing: Option<String>, last_line: Option<String>) {
    let report = if SETTINGS.report { lines(host, sharing) } else { Vec::new() };
    // A launcher forwards whatever one read of a rank's pipe returns, and may put another rank's output next. To keep
    // lines whole, write one piece of whole lines at a time, and wait for the pipe to empty in between.
    let deadline = Instant::now() + LONGEST_WAIT;
    let write = |piece: String| {
        while !piece.is_empty() && stderr_pipe_has_data() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(100));
        }
        print_error(&piece);
    };
    let mut piece = String::new();
    for line in report.into_iter().chain(last_line) {
        let line = format!("stridepack[{}]: {line}\n", host.rank);
        if piece.len() + line.len() > PIECE {
            write(std::mem::take(&mut piece));
        }
        piece += &line;
    }
    write(piece);
}

/// Whether standard error is a pipe that is not empty.
fn stderr_pipe_has_data() -> bool {
    let pipe = std::io::stderr();
    rustix::fs::fstat(&pipe).is_ok_and(|status| FileType::from_raw_mode(status.st_mode) == FileType::Fifo)
        && rustix::io::ioctl_fionread(&pipe).is_ok_and(|unread| unread > 0)
}

fn lines(host: &Host, sharing: Option<String>) -> Vec<String> {
    let (mut lines, mut handled, mut passed) = (Vec::new(), 0, 0);
    for (name, totals) in stats::listed() {
        lines.push(name);
        for ((reason, role), Tally { calls, bytes, packing, time, .. }) in totals.tallies {
            let (outcome, total, detail) = match reason {
                None => ("handled", &mut handled, format!("{:.3} ms packing", packing.as_secs_f64() * 1e3)),
                Some(reason) => ("passed", &mut passed, reason.text().into()),
            };
            *total += calls;
            let (role, time) = (role.text(), time.as_secs_f64() * 1e3);
            lines.push(format!(
                "  {outcome:7} {role:17} {calls:8} calls {bytes:13} bytes {time:10.3} ms  {detail}"
            ));
        }
        lines.extend(totals.calibration.map(|(bytes, theirs, ours)| {
            format!("  packing {bytes} bytes took the MPI {theirs:?} and stridepack {ours:?}")
        }));
    }
    if let Some(component) = &host.quirks.unsafe_collectives {
        lines.insert(
            0,
            format!("collectives are passed through, since the component `{component}` is in use"),
        );
    }
    if let others @ 1.. = host.ranks as usize - near_ranks(host).len() {
        lines.insert(0, format!("{others} of the {} ranks are taken to be across a network", host.ranks));
    }
    let missed = stats::missed_by_not_sharing();
    let advice = (missed >= LEAST_WORTH_ADVICE).then(|| {
        let milliseconds = missed.as_secs_f64() * 1e3;
        format!("if every rank has the accelerator, --all-ranks would save about {milliseconds:.1} ms more")
    });
    lines.splice(0..0, sharing.or(advice));
    let forced = if SETTINGS.mode == Mode::Force { ", conversion forced" } else { "" };
    let head =
        format!("{} ({} ABI){forced}: {handled} handled, {passed} passed through", host.name, host.abi.name);
    lines.insert(0, head);
    lines
}
