//! The assertions of each crate's `tests/layers.rs`. `folder` is the one that holds the crate's manifest.

use std::fs;
use std::path::Path;

use crate::imports::{circles, imports};

/// Asserts that no files of the module `parent` import one another in a circle. An empty `parent` is the whole crate.
pub fn assert_no_circles(folder: &str, parent: &[&str]) {
    let mut graph = imports(folder);
    graph.retain(|module, _| module.iter().take(parent.len()).eq(parent));
    assert!(!graph.is_empty(), "{parent:?} was not found");
    for (module, used) in &graph {
        // `lib.rs` is not in the graph, so a circle through it would be missed.
        assert!(!used.contains(&vec![]), "{module:?} imports from the crate's root; name the module instead");
    }
    let circles = circles(graph);
    assert!(circles.is_empty(), "these import one another in a circle: {circles:?}");
}

/// Asserts that there is no circle, and that each top-level module imports only those declared after it in `lib.rs`.
pub fn assert_layered(folder: &str) {
    assert_no_circles(folder, &[]);
    let root = fs::read_to_string(Path::new(folder).join("src/lib.rs")).unwrap();
    let layers: Vec<_> = root
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'))
        .collect();
    let depth = |module: &[String]| layers.iter().position(|layer| *layer == module[0]).unwrap();
    for (module, used) in imports(folder) {
        for used in used {
            assert!(depth(&used) >= depth(&module), "{module:?} imports {used:?}, from a layer above it");
        }
    }
}
