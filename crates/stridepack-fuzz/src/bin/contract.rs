//! Contracts and snapshots. A contract is only read, since checking it would run the programs that it names.
#![no_main]

use stridepack_fuzz::{saved, use_fully};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = saved("input.snapshot", bytes);
    let _ = stridepack_layout::Contract::open(&path);
    let _ = use_fully(path);
});
