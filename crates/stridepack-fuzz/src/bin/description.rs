//! Any bytes are refused, or give a type that can be used.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // With the checksum left to chance, nothing behind it would be reached.
    let sealed = [bytes, &crc32fast::hash(bytes).to_le_bytes()].concat();
    if let Ok((datatype, _)) = stridepack::Datatype::from_description(&sealed) {
        stridepack_fuzz::examine(&datatype);
    }
});
