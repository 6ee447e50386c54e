//! Contracts: rules for layouts, checked in several builds.

mod builds;
mod comparisons;
mod rules;
mod verdict;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use serde::Deserialize;

use self::builds::{BuildSpec, NamedBuild};
use self::comparisons::{Accept, Comparisons};
use self::rules::Rules;
pub use self::verdict::Verdict;
use crate::build::Build;
use crate::diff::{Differ, Pair, Pairing};
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::name::is_pattern;
use crate::selection::{Candidate, matching, without_synonyms};
use crate::show::CacheLine;
use crate::snapshot;

const VERSION: i64 = 1;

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
    accept: Option<Accept>,
    #[serde(default)]
    system_headers: bool,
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
    accept: Option<Accept>,
    has_system_headers: bool,
    /// The tables that name one type, and those that have a pattern.
    named: BTreeMap<String, Rules>,
    patterns: BTreeMap<String, Rules>,
}

/// What one build has for each table of a contract, in the contract's order.
struct Found {
    named: Vec<Layout>,
    /// For each pattern, all the build's types, with those that match it marked as wanted.
    by_pattern: Vec<Vec<Candidate>>,
}

impl Contract {
    /// Reads a contract. Paths in it are relative to its folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let (file, folder): (ContractFile, _) =
            (crate::versioned_toml::read(path, VERSION)?, Path::new(".").join(path).with_file_name(""));
        let bad = |what: String| Error::BadFile(format!("{}: {what}", path.display()));
        let builds = builds::all(&file, &folder).map_err(|error| bad(error.to_string()))?;
        if file.types.is_empty() {
            return Err(bad(
                "it names no type; add a table such as [types.particle], or [types.\"*\"] for all".into(),
            ));
        }
        for (name, rules) in &file.types {
            rules
                .validate(is_pattern(name), file.snapshots.is_some(), builds.len())
                .map_err(|what| bad(format!("[types.{name}] {what}")))?;
        }
        let line = file.cache_line.map(CacheLine::new).transpose().map_err(|error| bad(error.to_string()))?;
        let snapshots = file.snapshots.map(|snapshots| path.with_file_name(snapshots));
        let (patterns, named) = file.types.into_iter().partition(|(name, _)| is_pattern(name));
        let (accept, has_system_headers) = (file.accept, file.system_headers);
        Ok(Self {
            builds,
            snapshots,
            line: line.unwrap_or_default(),
            accept,
            has_system_headers,
            named,
            patterns,
        })
    }

    /// Makes each build, and checks it against the rules and against its snapshot.
    pub fn check(&self) -> Result<Verdict> {
        let (found, mut verdict) = self.check_rules()?;
        for (spec, found) in self.builds.iter().zip(&found) {
            let Some(path) = self.snapshot_of(spec) else { break };
            let stored = if path.exists() { snapshot::load(&path)? } else { Vec::new() };
            for (position, (layout, rules)) in found.named.iter().zip(self.named.values()).enumerate() {
                // Types such as `node@a.c` and `node@b.c` share a name, and are stored in the contract's order.
                let is_namesake = |other: &&Layout| other.name() == layout.name();
                let earlier = found.named[..position].iter().filter(is_namesake).count();
                let mut comparisons = self.comparisons(rules, &mut verdict);
                match stored.iter().filter(is_namesake).nth(earlier) {
                    Some(old) => comparisons.with_snapshot(&Pair([vec![old], vec![layout]])),
                    None => comparisons.not_in_snapshot(layout),
                }
            }
            let stored: Vec<_> = stored.into_iter().map(|layout| Candidate::new(layout, true)).collect();
            for (current, (pattern, rules)) in found.by_pattern.iter().zip(&self.patterns) {
                let stored = matching(&stored, pattern, &rules.except);
                self.comparisons(rules, &mut verdict)
                    .all_with_snapshot(&Pairing::of([&stored, current]), &spec.name);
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
        let (found, mut verdict) = self.check_rules()?;
        if !verdict.holds() {
            verdict.remark("no snapshot was written, as a rule is broken".into());
            return Ok(verdict);
        }
        std::fs::create_dir_all(folder).map_err(Error::io(folder))?;
        let texts = found.iter().map(|found| snapshot::write(&found.all())).collect::<Result<Vec<_>>>()?;
        for (path, text) in self.builds.iter().filter_map(|spec| self.snapshot_of(spec)).zip(&texts) {
            replace(&path, text).map_err(Error::io(&path))?;
            verdict.remark(format!("wrote {}", path.display()));
        }
        Ok(verdict)
    }

    fn snapshot_of(&self, spec: &BuildSpec) -> Option<PathBuf> {
        Some(self.snapshots.as_ref()?.join(format!("{}.{}", spec.file_stem(), snapshot::EXTENSION)))
    }

    fn comparisons<'a>(&self, rules: &Rules, verdict: &'a mut Verdict) -> Comparisons<'a> {
        Comparisons {
            accept: rules.accept.or(self.accept).unwrap_or_default(),
            differ: Differ::default(),
            verdict,
        }
    }

    /// Makes each build, and checks every rule except the comparison with snapshots.
    fn check_rules(&self) -> Result<(Vec<Found>, Verdict)> {
        let (mut all, mut verdict) = (Vec::<Found>::new(), Verdict::new(self.builds.len()));
        // Only the first build stays open, since later ones look up typedefs in it to pair types across languages.
        let mut first_build = None;
        for spec in &self.builds {
            let build =
                if self.has_system_headers { spec.make()?.with_system_headers() } else { spec.make()? };
            let named = self.check_named(&build, first_build.as_ref().zip(all.first()), &mut verdict)?;
            let by_pattern = self.check_patterns(&build, all.first(), &mut verdict)?;
            all.push(Found { named, by_pattern });
            first_build.get_or_insert(build);
        }
        Ok((all, verdict))
    }

    /// Checks the tables that name one type. `first` is the first build with its layouts, or `None` if `build` is the
    /// first.
    fn check_named(
        &self,
        build: &Build,
        first: Option<(&Build, &Found)>,
        verdict: &mut Verdict,
    ) -> Result<Vec<Layout>> {
        let check = |(position, (name, rules)): (usize, (&String, &Rules))| {
            let twin = || {
                first.and_then(|(other, found)| {
                    build.twin_through_typedefs(&found.named[position], other).ok()
                })
            };
            let layout = build.find(name).or_else(|error| twin().ok_or(error))?.except(&rules.except);
            rules.check(&layout, self.line, verdict)?;
            if let Some((_, first)) = first.filter(|_| rules.same_across_builds) {
                self.comparisons(rules, verdict)
                    .with_first_build(&Pair([vec![&first.named[position]], vec![&layout]]));
            }
            Ok(layout)
        };
        self.named.iter().enumerate().map(check).collect()
    }

    fn check_patterns(
        &self,
        build: &Build,
        first: Option<&Found>,
        verdict: &mut Verdict,
    ) -> Result<Vec<Vec<Candidate>>> {
        let all = if self.patterns.is_empty() { Vec::new() } else { build.candidates()? };
        let check = |(position, (pattern, rules)): (usize, (&String, &Rules))| {
            let mut chosen = matching(&all, pattern, &rules.except);
            if let Some(first) = first {
                let pairing = Pairing::of([&first.by_pattern[position], &chosen]);
                if rules.same_across_builds {
                    let builds = [&*self.builds[0].name, &build.label];
                    self.comparisons(rules, verdict).all_with_first_build(&pairing, builds, rules.all_paired);
                }
                // The rules also apply to a matching type's counterpart in another language, whose name may not match
                // the pattern.
                let paired: HashSet<_> =
                    pairing.pairs.iter().flat_map(|pair| &pair.0[1]).map(|it| it.ty.clone()).collect();
                chosen
                    .iter_mut()
                    .for_each(|it| it.is_wanted |= !it.is_stand_in && paired.contains(&it.layout.ty));
            }
            let layouts = without_synonyms(&chosen);
            if layouts.is_empty() {
                return Err(Error::UnknownName(format!(
                    "{} has no type that matches `{pattern}`; `stridepack layout list` shows those that it has",
                    build.label
                )));
            }
            layouts.into_iter().try_for_each(|layout| rules.check(layout, self.line, verdict))?;
            Ok(chosen)
        };
        self.patterns.iter().enumerate().map(check).collect()
    }
}

impl Found {
    /// The layouts for a snapshot: the named ones, and then any others that a pattern covers.
    fn all(&self) -> Vec<Layout> {
        let mut seen = HashSet::default();
        let wanted = self.by_pattern.iter().flatten().filter(|it| it.is_wanted).map(|it| &it.layout);
        let is_named = |layout: &Layout| {
            self.named
                .iter()
                .any(|it| it.name() == layout.name() && Differ::default().are_alike([it, layout]))
        };
        let others = wanted.filter(|layout| seen.insert(&layout.ty) && !is_named(layout));
        self.named.iter().chain(others).cloned().collect()
    }
}

/// Replaces a file atomically.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let mut file = atomic_write_file::AtomicWriteFile::open(path)?;
    writeln!(file, "{text}")?;
    file.commit()
}
