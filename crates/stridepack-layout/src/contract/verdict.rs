//! The outcome of checking a contract. A finding that several builds share is reported once.

use std::fmt;

use foldhash::HashMap;
use serde_json::{Value, json};

use crate::diff::Difference;
use crate::layout::Layout;
use crate::show::{counted, listed};

/// The outcome of a check. It displays as a report.
#[derive(Debug)]
pub struct Verdict {
    checks: u64,
    broken_checks: u64,
    builds: u64,
    /// The names of the types that were checked.
    types: foldhash::HashSet<String>,
    broken: Findings,
    notes: Findings,
    /// Notes that are about no one type.
    remarks: Vec<String>,
}

/// Why a rule is broken.
#[derive(Debug)]
pub struct Problem {
    pub text: String,
    pub difference: Option<Difference>,
}

#[derive(Debug)]
struct Finding {
    type_name: String,
    builds: Vec<String>,
    rule: String,
    problem: Problem,
}

#[derive(Debug, Default)]
struct Findings {
    in_order: Vec<Finding>,
    /// Indices into `in_order`, keyed by each finding's text without its builds' names, so that equal findings are
    /// merged.
    by_content: HashMap<[String; 4], usize>,
}

impl From<String> for Problem {
    fn from(text: String) -> Self {
        Self { text, difference: None }
    }
}

impl Findings {
    fn add(&mut self, layout: &Layout, rule: &str, mut problem: Problem) {
        let report = problem.difference.as_mut().map(|difference| {
            let labels = std::mem::take(&mut difference.labels);
            let report = difference.to_string();
            difference.labels = labels;
            report
        });
        let content = [layout.name().into(), rule.into(), problem.text.clone(), report.unwrap_or_default()];
        let Some(&index) = self.by_content.get(&content) else {
            self.by_content.insert(content, self.in_order.len());
            let (type_name, builds) = (layout.name().into(), vec![layout.build.clone()]);
            return self.in_order.push(Finding { type_name, builds, rule: rule.into(), problem });
        };
        let finding = &mut self.in_order[index];
        if !finding.builds.contains(&layout.build) {
            finding.builds.push(layout.build.clone());
            finding.problem.difference.iter_mut().for_each(|it| it.labels[1] = "these builds".into());
        }
    }
}

impl Finding {
    fn subject(&self) -> String {
        format!("`{}` in {}", self.type_name, listed(self.builds.iter().cloned(), 12))
    }

    fn json(&self) -> Value {
        json!({
            "type": self.type_name,
            "builds": self.builds,
            "rule": self.rule.trim_matches('`'),
            "problem": self.problem.text,
            "difference": self.problem.difference.as_ref().map(Difference::json),
        })
    }
}

impl Verdict {
    pub(super) fn new(builds: usize) -> Self {
        let (broken, notes) = Default::default();
        Self {
            checks: 0,
            broken_checks: 0,
            builds: builds as u64,
            types: Default::default(),
            broken,
            notes,
            remarks: Vec::new(),
        }
    }

    /// Whether no rule is broken.
    pub fn holds(&self) -> bool {
        self.broken.in_order.is_empty()
    }

    /// The report as a JSON object. Later releases may add keys.
    pub fn to_json(&self) -> String {
        let object = json!({
            "holds": self.holds(),
            "checks": self.checks,
            "builds": self.builds,
            "types": self.types.len(),
            "broken": self.broken.in_order.iter().map(Finding::json).collect::<Value>(),
            "notes": self.all_notes().collect::<Value>(),
        });
        format!("{object:#}")
    }

    pub(super) fn count_type(&mut self, layout: &Layout) {
        self.types.insert(layout.name().into());
    }

    /// Counts one check, which has held unless there is a problem.
    pub(super) fn add(&mut self, layout: &Layout, rule: &str, problem: Option<Problem>) {
        self.checks += 1;
        self.broken_checks += u64::from(problem.is_some());
        problem.into_iter().for_each(|problem| self.broken.add(layout, rule, problem));
    }

    pub(super) fn note(&mut self, layout: &Layout, text: String) {
        self.notes.add(layout, "", text.into());
    }

    pub(super) fn remark(&mut self, text: String) {
        self.remarks.extend((!self.remarks.contains(&text)).then_some(text));
    }

    fn all_notes(&self) -> impl Iterator<Item = String> {
        let about_types =
            self.notes.in_order.iter().map(|note| format!("{}: {}", note.subject(), note.problem.text));
        about_types.chain(self.remarks.iter().cloned())
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut explained = HashMap::<String, String>::default();
        for finding @ Finding { rule, problem, .. } in &self.broken.in_order {
            writeln!(f, "{} breaks {rule}: {}", finding.subject(), problem.text)?;
            let mut as_above = |cause: &str, _: &str| {
                let earlier = explained.get(cause).map(|subject| format!("as above, for {subject}"));
                explained.entry(cause.into()).or_insert_with(|| finding.subject());
                earlier
            };
            let report = problem.difference.as_ref().map(|it| it.report(&mut as_above)).unwrap_or_default();
            report.lines().try_for_each(|line| writeln!(f, "    {line}"))?;
        }
        self.all_notes().try_for_each(|note| writeln!(f, "note: {note}"))?;
        let [types, checks, builds] =
            [(self.types.len() as u64, "type"), (self.checks, "check"), (self.builds, "build")]
                .map(|(number, noun)| counted(number, noun));
        write!(f, "{types}: {checks} in {builds}, {} broken", self.broken_checks)
    }
}
