//! Compares all the types that two builds have in common, or that the compilation units of one build do.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use serde_json::{Value, json};

use super::pairing::Pairing;
use super::{Differ, Difference, caveats};
use crate::build::Build;
use crate::definitions::Lookup;
use crate::dwarf::TypeFilter;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::model::Language;
use crate::name::{canonical, is_local, printable, unqualified};
use crate::selection::{matching, without_synonyms};
use crate::show::{counted, listed};

/// The outcome of comparing types. It displays as a report, inner types first.
#[derive(Debug)]
pub struct Survey {
    records: usize,
    enums: usize,
    differences: Vec<Difference>,
    unpaired: Vec<Layout>,
    /// Whether some type is only in the first build, and whether some is only in the second.
    has_gone: bool,
    has_new: bool,
    notes: BTreeSet<String>,
}

impl Build {
    /// Compares each struct, class, union and enum that both builds have, under its own name or a typedef's. It is an
    /// error if there is none.
    pub fn diff(&self, other: &Self) -> Result<Survey> {
        self.diff_matching(other, "*")
    }

    /// As [`diff`](Self::diff), for the types whose names match a pattern, in which `*` stands for any text.
    pub fn diff_matching(&self, other: &Self, pattern: &str) -> Result<Survey> {
        let except = [&self.except[..], &other.except].concat();
        let sides = [
            matching(&self.candidates()?, pattern, &except),
            matching(&other.candidates()?, pattern, &except),
        ];
        let (pairing, mut differ) = (Pairing::of([&sides[0], &sides[1]]), Differ::default());
        let pairs = &pairing.pairs;
        if pairs.is_empty() {
            let that_matches =
                if pattern == "*" { String::new() } else { format!(" that matches `{pattern}`") };
            return Err(Error::UnknownName(format!(
                "{} and {} have no type of the same name{that_matches}; name the two to compare",
                self.label, other.label
            )));
        }
        let differences = pairs.iter().filter_map(|pair| pair.difference(&mut differ)).collect();
        let mut survey = Survey::new(pairs.iter().map(|pair| pair.0[0][0]), differences);
        let unpaired = pairing.unpaired(&differ);
        // A snapshot holds only chosen types, so a type that it lacks counts as neither removed nor new.
        survey.has_gone = !unpaired[0].is_empty() && !other.is_snapshot();
        survey.has_new = !unpaired[1].is_empty() && !self.is_snapshot();
        survey.unpaired = unpaired.into_iter().flatten().cloned().collect();
        survey.notes.extend(pairs.iter().flat_map(|pair| caveats([pair.0[0][0], pair.0[1][0]])));
        if pattern == "*"
            && sides.iter().flatten().any(|it| !it.is_wanted && !it.is_excepted && !it.is_stand_in)
        {
            survey
                .notes
                .insert("other types from system headers were left out; --system-headers adds them".into());
        }
        Ok(survey)
    }

    /// Finds the types that the build's compilation units lay out differently. With `name`, checks only that type and
    /// those that it points to.
    pub fn diff_units(&self, name: Option<&str>) -> Result<Survey> {
        let named = name.map(|name| self.find_all(name)).transpose()?;
        let mut layouts = named.clone().unwrap_or_default();
        let (mut reached, is_named) =
            (BTreeSet::new(), |it: &Layout| named.iter().flatten().any(|own| own.name() == it.name()));
        for layout in &layouts {
            reached.extend(
                Lookup::of(layout).reachable([&layout.ty].into_iter())?.iter().map(|ty| ty.name.clone()),
            );
        }
        if name.is_none() || !reached.is_empty() {
            let all = matching(&self.candidates()?, "*", &self.except);
            let is_covered = |it: &&Layout| name.is_none() || reached.contains(it.name()) && !is_named(it);
            layouts.extend(without_synonyms(&all).into_iter().filter(is_covered).cloned());
        }
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        layouts.iter().for_each(|layout| groups.entry(canonical(layout.name())).or_default().push(layout));
        let (mut differences, mut differ) = (Vec::new(), Differ::default());
        for group in groups.values().filter(|group| is_named(group[0]) || !is_local(group[0].name())) {
            for (position, &layout) in group.iter().enumerate() {
                let earlier =
                    group[..position].iter().find(|it| is_named(layout) || is_meant_to_match(it, layout));
                differences.extend(earlier.and_then(|earlier| differ.difference([earlier, layout])));
            }
        }
        let alone = groups.values().filter(|group| group.len() == 1).map(|group| group[0]);
        differences.extend(self.unproved_between_units(alone)?);
        Ok(Survey::new(groups.values().map(|group| group[0]), differences))
    }

    /// Reports as unproved the types that several units share, but that have a base or a member which no unit
    /// describes. The units could disagree on that part unseen.
    fn unproved_between_units<'a>(
        &self,
        layouts: impl Iterator<Item = &'a Layout>,
    ) -> Result<Vec<Difference>> {
        let doubtful: Vec<_> =
            layouts.filter(|it| it.ty.holds.undescribed_types && !is_local(it.name())).collect();
        if doubtful.is_empty() {
            return Ok(Vec::new());
        }
        let names: foldhash::HashSet<_> = doubtful.iter().map(|it| unqualified(it.name())).collect();
        let in_each_unit = self.select(TypeFilter::Named(&|name| names.contains(&*printable(name))))?;
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        in_each_unit.iter().for_each(|layout| by_name.entry(layout.name()).or_default().push(layout));
        let unproved = |layout: &&Layout| match by_name.get(layout.name())?[..] {
            [first, second, ..] => first.diff(second),
            _ => None,
        };
        Ok(doubtful.iter().filter_map(unproved).collect())
    }
}

/// Whether two types of one name are meant to be the same type. C lets each file have its own `struct node`, and Rust
/// lets a program contain two versions of a crate.
fn is_meant_to_match(first: &Layout, second: &Layout) -> bool {
    let [a, b] =
        [first, second].map(|layout| layout.ty.place.file().and_then(|file| Path::new(file).file_name()));
    let [ours, theirs] = [first, second].map(|layout| -> foldhash::HashSet<_> {
        let enumerators = layout.enumerators().into_iter().map(|(name, _)| name);
        layout.ty.fields().into_iter().map(|field| field.name).chain(enumerators).collect()
    });
    match first.language {
        Language::Rust => false,
        Language::Cxx => true,
        _ => a.is_some() && a == b || 2 * ours.intersection(&theirs).count() > ours.len().max(theirs.len()),
    }
}

impl Survey {
    fn new<'a>(compared: impl Iterator<Item = &'a Layout>, mut differences: Vec<Difference>) -> Self {
        differences.sort_by_key(|difference| difference.layouts[0].ty.complexity.depth);
        let (enums, records): (Vec<_>, Vec<_>) = compared.partition(|layout| layout.ty.is_enum());
        Self {
            records: records.len(),
            enums: enums.len(),
            differences,
            unpaired: Vec::new(),
            has_gone: false,
            has_new: false,
            notes: BTreeSet::new(),
        }
    }

    /// Compares one type with another.
    pub fn of_pair(first: &Layout, second: &Layout) -> Self {
        let notes = caveats([first, second]).into_iter().collect();
        Self { notes, ..Self::new([first].into_iter(), Vec::from_iter(first.diff(second))) }
    }

    /// Joins the outcomes of two comparisons, such as those of one build with two others.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.records += other.records;
        self.enums += other.enums;
        self.differences.extend(other.differences);
        self.unpaired.extend(other.unpaired);
        self.has_gone |= other.has_gone;
        self.has_new |= other.has_new;
        self.notes.extend(other.notes);
        self
    }

    /// Adds a line to its notes.
    #[must_use]
    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.notes.insert(note.into());
        self
    }

    /// Whether the builds are proved to have the same types.
    pub fn is_same(&self) -> bool {
        self.differences.is_empty() && !self.has_gone && !self.has_new
    }

    /// Whether every difference is compatible, and no type of the first build is gone.
    pub fn is_compatible(&self) -> bool {
        self.differences.iter().all(Difference::is_compatible) && !self.has_gone
    }

    /// How many types were compared, apart from enums.
    pub fn compared(&self) -> usize {
        self.records
    }

    /// How many enums were compared.
    pub fn compared_enums(&self) -> usize {
        self.enums
    }

    /// A difference for each type that has one, or that could not be compared.
    pub fn differences(&self) -> &[Difference] {
        &self.differences
    }

    /// The types that only one build has, and that were therefore not compared.
    pub fn unpaired(&self) -> &[Layout] {
        &self.unpaired
    }

    /// A sentence for each other limit of the comparison.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.notes.iter().map(String::as_str)
    }

    /// The report as a JSON object. Later releases may add keys.
    pub fn to_json(&self) -> String {
        let unpaired = self.unpaired.iter().map(|it| json!({ "name": it.name(), "build": it.build }));
        let object = json!({
            "compared": self.records + self.enums,
            "same": self.is_same(),
        "compatible": self.is_compatible(),
            "differences": self.differences.iter().map(Difference::json).collect::<Value>(),
            "unpaired": unpaired.collect::<Value>(),
            "notes": self.notes,
        });
        format!("{object:#}")
    }
}

impl fmt::Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut explained = foldhash::HashSet::default();
        for difference in &self.differences {
            let mut as_above = |cause: &str, sentence: &str| {
                (!explained.insert(cause.to_owned())).then(|| format!("{sentence}, as above"))
            };
            writeln!(f, "{}\n", difference.report(&mut as_above))?;
        }
        for of_build in self.unpaired.chunk_by(|a, b| a.build == b.build) {
            let names = of_build.iter().map(|it| format!("`{}`", it.name()));
            writeln!(f, "unpaired: {}, only in {}", listed(names, 20), of_build[0].build)?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {note}"))?;
        let (unproved, known): (Vec<_>, Vec<_>) = self.differences.iter().partition(|it| it.is_unproved());
        let found = match known.len() {
            0 => "no difference".into(),
            some => counted(some as u64, "difference"),
        };
        write!(f, "{found} in {}", counted((self.records + self.enums) as u64, "type"))?;
        if !known.is_empty() {
            write!(f, ", {} breaking", known.iter().filter(|it| !it.is_compatible()).count())?;
        }
        if !unproved.is_empty() {
            write!(f, "; {} could not be compared", unproved.len())?;
        }
        match self.unpaired.len() {
            0 => Ok(()),
            some => write!(f, "; {some} left unpaired"),
        }
    }
}
