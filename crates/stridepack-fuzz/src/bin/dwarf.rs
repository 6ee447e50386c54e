//! Objects, archives and programs.
#![no_main]

use stridepack_fuzz::{saved, use_build};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| use_build(saved("input", bytes)));
