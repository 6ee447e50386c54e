//! Compares all the types that two builds have in common, or that the compilation units of one build do.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use super::Difference;
use crate::build::{Build, may_be_twins};
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::model::Language;
use crate::name::{canonical, is_local, twin_key};
use crate::show::counted;

/// The outcome of comparing many types. It displays as a report, inner types first.
#[derive(Debug)]
pub struct Survey {
    compared: usize,
    differences: Vec<Difference>,
}

impl Build {
    /// Compares each type that both builds have. It is an error if there is none.
    pub fn diff(&self, other: &Self) -> Result<Survey> {
        let (ours, theirs) = (self.layouts()?, other.layouts()?);
        let (by_name, by_twin_key) = (grouped(&theirs, canonical), grouped(&theirs, twin_key));
        let (mut compared, mut differences) = (0, Vec::new());
        for (name, own) in grouped(&ours, canonical) {
            let twins = || {
                let twins = by_twin_key.get(&twin_key(own[0].name()))?;
                // Match by twin name only across languages. In two Rust builds, one library's `Error` is unrelated to
                // another's.
                let is_foreign = |twin: &Layout| {
                    twin.language != own[0].language && may_be_twins(twin.language, own[0].language)
                };
                twins.iter().all(|twin| is_foreign(twin)).then_some(twins)
            };
            let Some(others) = by_name.get(&name).or_else(twins) else { continue };
            compared += 1;
            // Where a name has several layouts, each needs an equal on the other side.
            let unmatched = own.iter().find(|it| others.iter().all(|other| it.diff(other).is_some()));
            let other_unmatched = others.iter().find(|other| own.iter().all(|it| it.diff(other).is_some()));
            if unmatched.is_some() || other_unmatched.is_some() {
                differences.extend(unmatched.unwrap_or(&own[0]).diff(other_unmatched.unwrap_or(&others[0])));
            }
        }
        if compared == 0 {
            return Err(Error::UnknownName(format!(
                "{} and {} have no type of the same name; name the two to compare",
                self.label, other.label
            )));
        }
        Ok(Survey::new(compared, differences))
    }

    /// Finds the types that the build's compilation units lay out differently. With `name`, checks only that type.
    pub fn diff_units(&self, name: Option<&str>) -> Result<Survey> {
        let layouts = name.map_or_else(|| self.layouts(), |name| self.find_all(name))?;
        let groups = grouped(&layouts, canonical);
        let mut differences = Vec::new();
        for group in groups.values().filter(|group| name.is_some() || !is_local(group[0].name())) {
            for (position, layout) in group.iter().enumerate() {
                let earlier = group[..position]
                    .iter()
                    .find(|earlier| name.is_some() || is_meant_to_match(earlier, layout));
                differences.extend(earlier.and_then(|earlier| earlier.diff(layout)));
            }
        }
        Ok(Survey::new(groups.len(), differences))
    }
}

fn grouped(layouts: &[Layout], key: fn(&str) -> String) -> BTreeMap<String, Vec<&Layout>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    layouts.iter().for_each(|layout| groups.entry(key(layout.name())).or_default().push(layout));
    groups
}

/// Whether two types of one name are meant to be the same type. C lets each file have its own `struct node`, and Rust
/// lets a program contain two versions of a crate.
fn is_meant_to_match(first: &Layout, second: &Layout) -> bool {
    let [a, b] =
        [first, second].map(|layout| layout.ty.place.file().and_then(|file| Path::new(file).file_name()));
    let [ours, theirs] = [first, second].map(|layout| layout.ty.fields());
    let names: foldhash::HashSet<_> = ours.iter().map(|field| &field.name).collect();
    let shared = theirs.iter().filter(|field| names.contains(&field.name)).count();
    match first.language {
        Language::Rust => false,
        Language::Cxx => true,
        _ => a.is_some() && a == b || 2 * shared > ours.len().max(theirs.len()),
    }
}

impl Survey {
    fn new(compared: usize, mut differences: Vec<Difference>) -> Self {
        differences.sort_by_key(|difference| difference.layouts[0].ty.complexity.depth);
        Self { compared, differences }
    }

    /// How many types were compared.
    pub fn compared(&self) -> usize {
        self.compared
    }

    /// A difference for each type that has one.
    pub fn differences(&self) -> &[Difference] {
        &self.differences
    }
}

impl fmt::Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut explained = foldhash::HashSet::default();
        for difference in &self.differences {
            difference.report(f, &mut explained)?;
            f.write_str("\n\n")?;
        }
        let found = match self.differences.len() {
            0 => "no difference".into(),
            some => counted(some as u64, "difference"),
        };
        write!(f, "{found} in {}", counted(self.compared as u64, "type"))
    }
}
