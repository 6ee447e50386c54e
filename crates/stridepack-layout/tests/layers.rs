//! The DWARF reader's imports run one way.

#[test]
fn no_files_of_dwarf_import_one_another_in_a_circle() {
    stridepack_testing::layers::assert_no_circles(env!("CARGO_MANIFEST_DIR"), &["dwarf"]);
}
