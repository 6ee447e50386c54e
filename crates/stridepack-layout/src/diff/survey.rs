//! Compares all the types that two builds have in common, or that the compilation units of one build do.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use serde_json::{Value, json};

use super::Difference;
use super::compare::Scrutiny;
use super::pairing::Pairing;
use crate::build::Build;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::model::{Kind, Language, Type};
use crate::name::{canonical, is_local};
use crate::selection::{matching, without_synonyms};
use crate::show::{counted, listed};

/// The outcome of comparing types. It displays as a report, inner types first.
#[derive(Debug)]
pub struct Survey {
    records: usize,
    enums: usize,
    differences: Vec<Difference>,
    unpaired: Vec<Layout>,
    /// What could not be compared.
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
        let sides =
            [matching(&self.candidates()?, pattern, &[]), matching(&other.candidates()?, pattern, &[])];
        let Pairing { pairs, unpaired } = Pairing::of([&sides[0], &sides[1]]);
        if pairs.is_empty() {
            let that_matches =
                if pattern == "*" { String::new() } else { format!(" that matches `{pattern}`") };
            return Err(Error::UnknownName(format!(
                "{} and {} have no type of the same name{that_matches}; name the two to compare",
                self.label, other.label
            )));
        }
        let differences = pairs.iter().filter_map(|pair| pair.difference(Scrutiny::Everything)).collect();
        let mut survey = Survey::new(pairs.iter().map(|pair| pair.0[0][0]), differences);
        survey.unpaired = unpaired.into_iter().flatten().cloned().collect();
        survey.notes.extend(pairs.iter().flat_map(|pair| blind_spots([pair.0[0][0], pair.0[1][0]])));
        if pattern == "*" && sides.iter().flatten().any(|it| !it.is_wanted) {
            survey
                .notes
                .insert("other types from system headers were left out; --system-headers adds them".into());
        }
        Ok(survey)
    }

    /// Finds the types that the build's compilation units lay out differently. With `name`, checks only that type.
    pub fn diff_units(&self, name: Option<&str>) -> Result<Survey> {
        let layouts = match name {
            Some(name) => self.find_all(name)?,
            None => without_synonyms(&self.candidates()?).into_iter().cloned().collect(),
        };
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        layouts.iter().for_each(|layout| groups.entry(canonical(layout.name())).or_default().push(layout));
        let mut differences = Vec::new();
        for group in groups.values().filter(|group| name.is_some() || !is_local(group[0].name())) {
            for (position, layout) in group.iter().enumerate() {
                let earlier = group[..position]
                    .iter()
                    .find(|earlier| name.is_some() || is_meant_to_match(earlier, layout));
                differences.extend(earlier.and_then(|earlier| earlier.diff(layout)));
            }
        }
        Ok(Survey::new(groups.values().map(|group| group[0]), differences))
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

/// A sentence for each thing about two layouts that a comparison of them cannot see.
pub fn blind_spots(layouts: [&Layout; 2]) -> Vec<String> {
    let mut notes = Vec::new();
    for (layout, other) in layouts.into_iter().zip(layouts.into_iter().rev()) {
        if layout.is_from_old_snapshot() && (other.ty.holds.enumerators || other.ty.holds.reversed_numbers) {
            notes.push(format!(
                "{} is a snapshot of version 1, so enumerators and the byte order of members were not compared; write it again",
                layout.build
            ));
        }
        let parts = Type::all_within(layout.ty.holds.undescribed_types.then_some(&*layout.ty).into_iter());
        notes.extend(parts.into_iter().filter(|ty| ty.kind == Kind::Unknown).map(|ty| {
            match &*ty.meaning.format {
                "" => format!(
                    "`{}` is not described in {}, so its inside was not compared",
                    ty.name, layout.build
                ),
                format => format!("{format} is not interpreted, so only that description was compared"),
            }
        }));
    }
    notes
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
            notes: BTreeSet::new(),
        }
    }

    /// Compares one type with another.
    pub fn of_pair(first: &Layout, second: &Layout) -> Self {
        let notes = blind_spots([first, second]).into_iter().collect();
        Self { notes, ..Self::new([first].into_iter(), Vec::from_iter(first.diff(second))) }
    }

    /// Joins the outcomes of two comparisons, such as those of one build with two others.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.records += other.records;
        self.enums += other.enums;
        self.differences.extend(other.differences);
        self.unpaired.extend(other.unpaired);
        self.notes.extend(other.notes);
        self
    }

    /// How many types were compared, apart from enums.
    pub fn compared(&self) -> usize {
        self.records
    }

    /// How many enums were compared.
    pub fn compared_enums(&self) -> usize {
        self.enums
    }

    /// A difference for each type that has one.
    pub fn differences(&self) -> &[Difference] {
        &self.differences
    }

    /// The types that only one build has, and that were therefore not compared.
    pub fn unpaired(&self) -> &[Layout] {
        &self.unpaired
    }

    /// A sentence for each other thing that could not be compared.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.notes.iter().map(String::as_str)
    }

    /// The report as a JSON object. Later releases may add keys.
    pub fn to_json(&self) -> String {
        let unpaired = self.unpaired.iter().map(|it| json!({ "name": it.name(), "build": it.build }));
        let object = json!({
            "compared": self.records + self.enums,
            "compatible": self.differences.iter().all(Difference::is_compatible),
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
        let found = match self.differences.len() {
            0 => "no difference".into(),
            some => counted(some as u64, "difference"),
        };
        write!(f, "{found} in {}", counted((self.records + self.enums) as u64, "type"))?;
        if !self.differences.is_empty() {
            write!(f, ", {} breaking", self.differences.iter().filter(|it| !it.is_compatible()).count())?;
        }
        match self.unpaired.len() {
            0 => Ok(()),
            some => write!(f, "; {some} left unpaired"),
        }
    }
}
