//! Reads which of a crate's files import which.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A module's path, such as `["host", "abi"]`. That of `lib.rs` is empty.
pub type Module = Vec<String>;

/// For each module, the others that it imports from.
pub type Graph = BTreeMap<Module, BTreeSet<Module>>;

/// The imports among the files of the crate whose manifest is in `folder`.
pub fn imports(folder: &str) -> Graph {
    let mut files = BTreeMap::new();
    modules(&Path::new(folder).join("src"), &[], &mut files);
    files.remove(&vec!["lib".to_owned()]).unwrap();
    let file_of = |mut path: Module| {
        while !path.is_empty() && !files.contains_key(&path) {
            path.pop();
        }
        path
    };
    let used_by = |(module, code): (&Module, &String)| {
        let roots = [("crate::", &module[..0]), ("super::", &module[..module.len() - 1]), ("self::", module)];
        let paths = roots.iter().flat_map(|(root, base)| {
            paths_after(code, root).into_iter().map(|path| [base, &path[..]].concat())
        });
        (module.clone(), paths.map(file_of).filter(|used| used != module).collect())
    };
    let imports: BTreeMap<_, BTreeSet<_>> = files.iter().map(used_by).collect();
    assert!(imports.values().map(BTreeSet::len).sum::<usize>() > files.len(), "the imports were not found");
    imports
}

/// The part of a graph that lies on a circle, or between two circles.
pub fn circles(mut graph: Graph) -> Graph {
    loop {
        let before = graph.clone();
        graph.values_mut().for_each(|used| used.retain(|used| before.contains_key(used)));
        graph.retain(|module, used| !used.is_empty() && before.values().any(|used| used.contains(module)));
        if graph == before {
            return graph;
        }
    }
}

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
            found.insert(own, lines.map(code_of).collect::<Vec<_>>().join("\n"));
        }
    }
}

/// Strips a line of its comment, and of the paths in `pub(in …)` and after `$crate`, which are not imports. An indented
/// `use super` is in an inline module, so it names the file itself.
fn code_of(line: &str) -> String {
    let code = line.split("//").next().unwrap().replace("(in crate::", "(").replace("$crate::", "");
    if code.starts_with(' ') { code.replace("use super::", "use self::") } else { code }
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
