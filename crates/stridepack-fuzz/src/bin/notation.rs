//! Any text is refused, or gives a type that can be used.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| match stridepack::internal::parse_with_shape(text) {
    Ok((datatype, shape)) => {
        // The command writes this shape in a `.npy` header, so every entry must have as many elements.
        let lengths = shape.iter().flat_map(|(lengths, _)| lengths);
        let entries = lengths.fold(1_u64, |product, &length| product.saturating_mul(length as u64));
        assert!(datatype.elements().is_multiple_of(entries), "{shape:?} for {datatype}");
        stridepack_fuzz::examine(&datatype);
    }
    Err(error) => assert!(!error.to_string().is_empty()),
});
