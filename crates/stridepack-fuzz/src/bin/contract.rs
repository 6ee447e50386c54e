//! Contracts and snapshots. A contract is only read, since checking it would run the programs that it names; `rules`
//! checks the rest. A layout from a snapshot survives being stored again.
#![no_main]

use stridepack_fuzz::saved;
use stridepack_layout::{Build, Contract, Format, LeaveOut};
use stridepack_testing::use_fully;

/// Few enough to keep the fuzzer quick.
const MOST_STORED: usize = 4;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = saved("input.snapshot", bytes);
    let _ = Contract::open(&path);
    let Ok(layouts) = Build::open(&path).and_then(|build| build.layouts()) else { return };
    let _ = use_fully(path);
    for layout in layouts.iter().take(MOST_STORED) {
        let text = layout.emit(Format::Snapshot, &LeaveOut::default()).expect("any layout can be stored");
        let stored = Build::open(saved("stored.snapshot", text.as_bytes())).expect("we wrote it");
        let difference = layout.diff(&stored.layouts().expect("we wrote it")[0]);
        // A base that was never described stays unproved, even against itself.
        assert_eq!(difference.filter(|it| !it.is_unproved()).map(|it| it.to_string()), None);
    }
});
