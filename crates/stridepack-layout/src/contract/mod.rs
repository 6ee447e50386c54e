//! Contracts: rules for layouts, checked in several builds.

mod builds;
mod rules;

use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use self::builds::{BuildSpec, NamedBuild};
use self::rules::Rules;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::show::{CacheLine, counted};
use crate::snapshot;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ContractFile {
    #[serde(rename = "version")]
    _version: i64,
    source: Option<PathBuf>,
    #[serde(default)]
    compilers: Vec<String>,
    #[serde(default)]
    flags: Vec<String>,
    #[serde(default)]
    builds: BTreeMap<String, NamedBuild>,
    snapshots: Option<PathBuf>,
    cache_line: Option<u64>,
    #[serde(default)]
    types: BTreeMap<String, Rules>,
}

/// A TOML file of rules for some types, and the builds in which they must hold. Checking it runs the compilers that
/// it names, so trust it as you would a makefile.
#[derive(Debug)]
pub struct Contract {
    builds: Vec<BuildSpec>,
    snapshots: Option<PathBuf>,
    line: CacheLine,
    types: BTreeMap<String, Rules>,
}

/// The outcome of a check. It displays as a report.
#[derive(Debug)]
pub struct Verdict {
    held: u64,
    builds: u64,
    broken: Vec<String>,
    notes: Vec<String>,
}

impl Contract {
    /// Reads a contract. Paths in it are relative to its folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (file, folder): (ContractFile, _) =
            (crate::versioned_toml::read(path)?, Path::new(".").join(path).with_file_name(""));
        let bad = |what: String| Error::BadFile(format!("{}: {what}", path.display()));
        let builds = builds::all(&file, &folder).map_err(|error| bad(error.to_string()))?;
        if file.types.is_empty() {
            return Err(bad("it names no type; add a table such as [types.particle]".into()));
        }
        for (name, rules) in &file.types {
            rules
                .validate(file.snapshots.is_some(), builds.len())
                .map_err(|what| bad(format!("[types.{name}] {what}")))?;
        }
        let line = file.cache_line.map(CacheLine::new).transpose().map_err(|error| bad(error.to_string()))?;
        let snapshots = file.snapshots.map(|snapshots| path.with_file_name(snapshots));
        Ok(Self { builds, snapshots, line: line.unwrap_or_default(), types: file.types })
    }

    /// Makes each build, and checks it against the rules and against its snapshot.
    pub fn check(&self) -> Result<Verdict> {
        let (layouts, mut verdict) = self.check_rules()?;
        for (spec, layouts) in self.builds.iter().zip(&layouts) {
            let Some(path) = self.snapshot_of(spec) else { break };
            let stored = if path.exists() { snapshot::load(&path)? } else { Vec::new() };
            for (position, layout) in layouts.iter().enumerate() {
                // Types such as `node@a.c` and `node@b.c` share a name, and are stored in the contract's order.
                let is_namesake = |other: &&Layout| other.name() == layout.name();
                let earlier = layouts[..position].iter().filter(is_namesake).count();
                let problem = match stored.iter().filter(is_namesake).nth(earlier) {
                    Some(old) => old.diff(layout).map(|difference| format!("it has changed\n{difference}")),
                    None => Some(format!("{} does not have it", path.display())),
                };
                let advice = "If the change is intended, write the snapshots again with --update.";
                verdict.add(layout, "its snapshot", problem.map(|problem| format!("{problem}\n{advice}")));
            }
        }
        Ok(verdict)
    }

    /// Checks each build against the rules and, if none is broken, writes the snapshots.
    pub fn update_snapshots(&self) -> Result<Verdict> {
        let folder = self.snapshots.as_deref().ok_or_else(|| {
            Error::Argument(
                "the contract keeps no snapshots; name their folder, as in `snapshots = \"layouts\"`".into(),
            )
        })?;
        let (layouts, mut verdict) = self.check_rules()?;
        if !verdict.holds() {
            verdict.notes.push("no snapshot was written, as a rule is broken".into());
            return Ok(verdict);
        }
        std::fs::create_dir_all(folder).map_err(Error::io(folder))?;
        for (path, layouts) in self.builds.iter().filter_map(|spec| self.snapshot_of(spec)).zip(&layouts) {
            replace(&path, &snapshot::write(layouts)).map_err(Error::io(&path))?;
            verdict.notes.push(format!("wrote {}", path.display()));
        }
        Ok(verdict)
    }

    fn snapshot_of(&self, spec: &BuildSpec) -> Option<PathBuf> {
        Some(self.snapshots.as_ref()?.join(format!("{}.{}", spec.file_stem(), snapshot::EXTENSION)))
    }

    /// Checks the rules. Also returns each build's layouts, in the contract's order.
    fn check_rules(&self) -> Result<(Vec<Vec<Layout>>, Verdict)> {
        let mut verdict =
            Verdict { held: 0, builds: self.builds.len() as u64, broken: Vec::new(), notes: Vec::new() };
        let mut all = Vec::<Vec<Layout>>::new();
        for spec in &self.builds {
            let (build, mut layouts) = (spec.make()?, Vec::new());
            for (position, (name, rules)) in self.types.iter().enumerate() {
                let first = all.first().map(|layouts| &layouts[position]);
                let layout = build
                    .find(name)
                    .or_else(|error| first.and_then(|it| build.twin_of(it).ok()).ok_or(error))?;
                rules.check(&layout, first, self.line, &mut verdict)?;
                layouts.push(layout);
            }
            all.push(layouts);
        }
        Ok((all, verdict))
    }
}

/// Replaces a file atomically.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let mut file = atomic_write_file::AtomicWriteFile::open(path)?;
    writeln!(file, "{text}")?;
    file.commit()
}

impl Verdict {
    /// Whether no rule is broken.
    pub fn holds(&self) -> bool {
        self.broken.is_empty()
    }

    fn add(&mut self, layout: &Layout, rule: &str, problem: Option<String>) {
        let Some(problem) = problem else { return self.held += 1 };
        let problem = problem.replace('\n', "\n    ");
        self.broken.push(format!("`{}` in {} breaks {rule}: {problem}", layout.name(), layout.build));
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.broken.iter().try_for_each(|broken| writeln!(f, "{broken}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {note}"))?;
        let checks = counted(self.held + self.broken.len() as u64, "check");
        write!(f, "{checks} in {}, {} broken", counted(self.builds, "build"), self.broken.len())
    }
}
