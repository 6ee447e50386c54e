//! Objects, archives and programs.
#![no_main]

use stridepack_fuzz::saved;
use stridepack_testing::use_fully;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(use_fully(saved("input", bytes))));
