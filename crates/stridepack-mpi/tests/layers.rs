//! The crate's imports run one way: down the layers that `lib.rs` lists, and in no circle among a layer's files.
//! `stridepack-host` runs this test too.

#[path = "../../stridepack/tests/imports/mod.rs"]
mod imports;

#[test]
fn imports_run_one_way() {
    let root = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/src/lib.rs")).unwrap();
    let declarations = root.lines();
    let layers: Vec<_> = declarations
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    let depth = |module: &[String]| layers.iter().position(|layer| *layer == module[0]).unwrap();
    let graph = imports::imports();
    for (module, used) in graph.iter().flat_map(|(module, used)| used.iter().map(move |used| (module, used)))
    {
        assert!(depth(used) >= depth(module), "{module:?} imports {used:?}, from a layer above it");
    }
    let circles = imports::circles(graph);
    assert!(circles.is_empty(), "these import one another in a circle: {circles:?}");
}
