//! Any text is refused, or gives a type that can be used.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| match stridepack::Datatype::parse(text) {
    Ok(datatype) => stridepack_fuzz::examine(&datatype),
    Err(error) => assert!(!error.to_string().is_empty()),
});
