//! Imports run one way: among the crate's top-level modules, and among the parts of each module of the back end.

use std::collections::{BTreeMap, BTreeSet};

use stridepack_testing::imports::{Graph, Module, circles, imports};

/// The imports among the children of a module, each taken with all that is below it. The module's own file is a
/// node too, so a child that reaches a sibling through a re-export makes a circle.
fn among_children_of(parent: &[&str]) -> Graph {
    let is_inside = |module: &Module| module.iter().take(parent.len()).eq(parent);
    let child = |module: &Module| module.iter().take(parent.len() + 1).cloned().collect::<Module>();
    let mut graph: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (module, used) in imports(env!("CARGO_MANIFEST_DIR")) {
        if is_inside(&module) && !module.contains(&"tests".to_owned()) {
            let others = used.iter().filter(|used| is_inside(used)).map(child);
            graph.entry(child(&module)).or_default().extend(others.filter(|used| *used != child(&module)));
        }
    }
    assert!(graph.len() > 3, "{parent:?} was not found");
    graph
}

#[test]
fn no_modules_import_one_another_in_a_circle() {
    let back_end =
        ["machine", "nest", "cpu", "cpu/kernels", "cpu/solvers", "planner", "ops", "gpu", "gpu/ptx"];
    for parent in back_end.map(|path| path.split('/').collect()).into_iter().chain([vec![]]) {
        let circles = circles(among_children_of(&parent));
        assert!(circles.is_empty(), "these import one another in a circle: {circles:?}");
    }
}

#[test]
fn each_stage_imports_only_those_that_come_before_it() {
    let stages = ["element", "datatype", "plan", "nest", "cpu", "planner", "committed", "view", "ops", "gpu"];
    let place = |module: &Module| stages.iter().position(|stage| module[..] == [*stage]);
    for (module, used) in among_children_of(&[]) {
        // `lib.rs` re-exports everything, so an import from there could hide any of these.
        assert!(!used.contains(&vec![]), "{module:?} imports from the crate's root; name the module instead");
        for used in &used {
            let is_later = place(&module).zip(place(used)).is_some_and(|(own, other)| other > own);
            assert!(!is_later, "{module:?} imports {used:?}");
        }
    }
}

#[test]
fn a_circle_is_found_and_what_only_leads_to_it_is_left_out() {
    let edges = [("a", "b"), ("b", "c"), ("c", "b"), ("d", "e")];
    let graph = edges.map(|(from, to)| (vec![from.to_owned()], BTreeSet::from([vec![to.to_owned()]])));
    assert_eq!(circles(graph.into()).into_keys().collect::<Vec<_>>(), [["b"], ["c"]]);
}
