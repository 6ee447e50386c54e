//! `STRIDEPACK_REPORT`: what was done with each type, and why.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stridepack::Datatype;

use crate::host::Host;
use crate::settings::{Mode, SETTINGS, say};
use crate::{lock, verify};

/// Past this many layouts the rest share one row, so that memory stays flat.
const MOST_ROWS: usize = 200;
const LIST_ENTRIES_SHOWN: usize = 8;
const LONGEST_NOTATION: usize = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
// A whole word, so that a struct that holds one is copied in whole words.
#[repr(usize)]
pub enum Role {
    Pack,
    Unpack,
    Send,
    Receive,
    Collective,
}

/// Why a call was passed through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    New,
    Dense,
    LongRuns,
    Huge,
    HostIsFast,
    OtherBlocks,
    NoRoom,
    Gpu,
    GpuFailed,
    Overlap,
    NoTwin,
    Fragments,
    NoData,
    BadArguments,
    Unreadable,
}

impl Reason {
    fn text(self) -> &'static str {
        match self {
            Self::New => "the type is new, and may not be used again",
            Self::Dense => "the data is contiguous",
            Self::LongRuns => "its runs are long enough for the host to send in place",
            Self::Huge => "the message is too large to gain from a copy",
            Self::HostIsFast => "the host was measured to pack it fast enough",
            Self::OtherBlocks => "the call's other blocks would not gain, or cannot be converted",
            Self::NoRoom => "no room to stage it; see STRIDEPACK_STAGING_MIB",
            Self::Gpu => "a GPU runtime is loaded, and the buffer is not shown to be host memory",
            Self::GpuFailed => "the GPU could not pack it",
            Self::Overlap => "the items to be written overlap, or may",
            Self::NoTwin => "no dense type has the same signature",
            Self::Fragments => "its elements are unaligned once packed, which an MPICH receiver may refuse",
            Self::NoData => "it holds no data, or more than 64 bits count",
            Self::BadArguments => "the arguments are for the host to judge",
            Self::Unreadable => "the type could not be read",
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    calls: u64,
    bytes: u64,
    time: Duration,
}

/// All the types with one notation and layout.
#[derive(Default)]
pub struct Row {
    tallies: Mutex<BTreeMap<(Option<Reason>, Role), Tally>>,
    timing: Mutex<Option<(usize, Duration, Duration)>>,
}

static ROWS: Mutex<BTreeMap<(String, u64), Arc<Row>>> = Mutex::new(BTreeMap::new());

pub fn notation(datatype: &Datatype) -> String {
    let mut text = format!("{datatype:.LIST_ENTRIES_SHOWN$}");
    if text.len() > LONGEST_NOTATION {
        text.replace_range(text.floor_char_boundary(LONGEST_NOTATION).., "...");
    }
    text
}

impl Row {
    pub fn of(datatype: Result<&Datatype, &str>) -> Arc<Self> {
        let key = match datatype {
            Ok(datatype) => (notation(datatype), datatype.layout_fingerprint()),
            Err(why) => (format!("(not read: {why})"), 0),
        };
        let mut rows = lock(&ROWS);
        let key =
            if rows.len() < MOST_ROWS || rows.contains_key(&key) { key } else { ("(all others)".into(), 0) };
        rows.entry(key).or_default().clone()
    }

    #[cold]
    pub fn handled(&self, role: Role, bytes: usize, time: Duration) {
        self.add(None, role, bytes, time);
    }

    #[cold]
    pub fn passed(&self, role: Role, reason: Reason, bytes: usize) {
        self.add(Some(reason), role, bytes, Duration::ZERO);
    }

    pub fn timed(&self, bytes: usize, host: Duration, ours: Duration) {
        *lock(&self.timing) = Some((bytes, host, ours));
    }

    fn add(&self, reason: Option<Reason>, role: Role, bytes: usize, time: Duration) {
        let mut tallies = lock(&self.tallies);
        let tally = tallies.entry((reason, role)).or_default();
        *tally = Tally {
            calls: tally.calls + 1,
            bytes: tally.bytes.saturating_add(bytes as u64),
            time: tally.time + time,
        };
    }
}

/// Prints whatever the settings ask for at the end of a run.
pub fn print(found: &Result<Host, String>) {
    match found {
        Err(why) if SETTINGS.report => say(&format!("stridepack: every call passed through: {why}\n")),
        Err(_) => {}
        Ok(host) => {
            let report = if SETTINGS.report { lines(host) } else { Vec::new() };
            let mut text = String::new();
            for line in report.into_iter().chain(SETTINGS.verify.then(verify::summary)) {
                let _ = writeln!(text, "stridepack[{}]: {line}", host.rank);
            }
            say(&text);
        }
    }
}

fn lines(host: &Host) -> Vec<String> {
    let rows = lock(&ROWS).clone();
    let mut rows: Vec<_> =
        rows.iter().map(|((name, _), row)| (name, lock(&row.tallies).clone(), *lock(&row.timing))).collect();
    rows.sort_by_key(|(_, tallies, _)| {
        std::cmp::Reverse(tallies.values().map(|tally| u128::from(tally.bytes)).sum::<u128>())
    });
    let (mut lines, mut handled, mut passed) = (Vec::new(), 0, 0);
    for (name, tallies, timing) in rows.into_iter().filter(|(_, tallies, _)| !tallies.is_empty()) {
        lines.push(name.clone());
        for ((reason, role), Tally { calls, bytes, time }) in tallies {
            let (outcome, total, detail) = match reason {
                None => ("handled", &mut handled, format!("{:.3} ms", time.as_secs_f64() * 1e3)),
                Some(reason) => ("passed", &mut passed, reason.text().into()),
            };
            *total += calls;
            let role = format!("{role:?}").to_lowercase();
            lines.push(format!("  {outcome:7} {role:10} {calls:8} calls {bytes:13} bytes  {detail}"));
        }
        lines.extend(timing.map(|(bytes, theirs, ours)| {
            format!("  packing {bytes} bytes took the host {theirs:?} and stridepack {ours:?}")
        }));
    }
    let forced = if SETTINGS.mode == Mode::Force { ", conversion forced" } else { "" };
    let head =
        format!("{} ({} ABI){forced}: {handled} handled, {passed} passed through", host.name, host.abi.name);
    lines.insert(0, head);
    lines
}
