//! The crate's imports run one way: down the layers that `lib.rs` lists, and in no circle among a layer's files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Each file's module path, such as `["host", "abi"]`, and its code without comments or tests.
fn modules(folder: &Path, path: &[String], found: &mut BTreeMap<Vec<String>, String>) {
    for file in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = file.file_stem().unwrap().to_str().unwrap().to_owned();
        let own = if name == "mod" { path.to_vec() } else { [path, &[name]].concat() };
        if file.is_dir() {
            modules(&file, &own, found);
        } else {
            let text = fs::read_to_string(&file).unwrap();
            let lines = text.split("\nmod tests {").next().unwrap().lines();
            found.insert(
                own,
                lines.map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n"),
            );
        }
    }
}

/// The paths that follow `root` in some code. One in braces gives a path for each of its members.
fn paths_after(code: &str, root: &str) -> Vec<Vec<String>> {
    let in_path = |c: char| c.is_alphanumeric() || "_:".contains(c);
    let paths = code.split(root).skip(1).flat_map(|rest| {
        let (prefix, rest) = rest.split_at(rest.find(|c| !in_path(c)).unwrap());
        let members = rest.strip_prefix('{').map_or("", |group| group.split('}').next().unwrap());
        members.split(',').map(move |member| format!("{prefix}{}", member.trim()))
    });
    paths.map(|path| path.split("::").map(String::from).collect()).collect()
}

#[test]
fn imports_run_one_way() {
    let (source, mut files) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), BTreeMap::new());
    modules(&source, &[], &mut files);
    let root = files.remove(&vec!["lib".to_owned()]).unwrap();
    let layers: Vec<_> =
        root.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
    let depth = |module: &[String]| layers.iter().position(|layer| *layer == module[0]).unwrap();

    let mut imports = BTreeMap::new();
    for (module, code) in &files {
        let roots = [("crate::", &module[..0]), ("super::", &module[..module.len() - 1]), ("self::", module)];
        let paths = roots.iter().flat_map(|(root, base)| {
            paths_after(code, root).into_iter().map(|path| [base, &path[..]].concat())
        });
        let file_of = |path: Vec<String>| {
            (1..=path.len()).rev().map(|len| path[..len].to_vec()).find(|path| files.contains_key(path))
        };
        let used: BTreeSet<_> =
            paths.map(|path| file_of(path).unwrap()).filter(|used| used != module).collect();
        for used in &used {
            assert!(depth(used) >= depth(module), "{module:?} imports {used:?}, from a layer above it");
        }
        imports.insert(module.clone(), used);
    }
    assert!(
        imports.values().map(BTreeSet::len).sum::<usize>() > 2 * files.len(),
        "the imports were not found"
    );
    while let Some(leaf) = imports.iter().find(|(_, used)| used.is_empty()).map(|(module, _)| module.clone())
    {
        imports.remove(&leaf);
        imports.values_mut().for_each(|used| _ = used.remove(&leaf));
    }
    assert!(imports.is_empty(), "these import one another in a circle, or import one that does: {imports:?}");
}
