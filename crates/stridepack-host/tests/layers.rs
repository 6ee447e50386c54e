//! The crate's imports run one way: down the layers that `lib.rs` lists, and in no circle among a layer's files.

#[test]
fn imports_run_one_way() {
    stridepack_testing::layers::assert_layered(env!("CARGO_MANIFEST_DIR"));
}
