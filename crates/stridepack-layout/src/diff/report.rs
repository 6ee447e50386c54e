//! A difference as text and as JSON.

use std::fmt;

use serde_json::{Value, json};

use super::Difference;
use super::cause::Effect;
use super::records::Change;
use crate::show::{counted, table};

/// How many changed members a report lists.
const MAX_LISTED_CHANGES: usize = 40;

impl Difference {
    /// The report. `if_repeated` is given a key for each cause, which is the same in every pair of builds, and its
    /// sentence. It returns a line to stand for a cause that has been explained already.
    pub(crate) fn report(&self, if_repeated: &mut dyn FnMut(&str, &str) -> Option<String>) -> String {
        let mut lines = Vec::<String>::new();
        for cause in &self.causes {
            let (label, sentence) =
                (if lines.is_empty() { "cause: " } else { "also:  " }, cause.sentence(&self.labels));
            match if_repeated(&cause.key(), &sentence).map(|line| format!("{label} {line}")) {
                Some(line) if lines.last().is_some_and(|last| last.ends_with(&line[label.len()..])) => {}
                Some(line) => lines.push(line),
                None => {
                    lines.push(format!("{label} {sentence}"));
                    lines.extend(cause.details(self.layouts[0].name(), &self.labels).iter().map(indented));
                }
            }
        }
        lines.push(format!("effect: in `{}`, {}", self.layouts[0].name(), self.effects()));
        let [first, second] = self.labels.clone();
        let mut rows = vec![["offset (size)".into(), first, second]];
        for Change { name, places, .. } in self.changes.iter().take(MAX_LISTED_CHANGES) {
            let [first, second] =
                places.each_ref().map(|place| place.as_ref().map_or("-".into(), |it| it.text.clone()));
            rows.push([name.clone(), first, second]);
        }
        if rows.len() > 1 {
            lines.extend(table(&rows, 1..3).iter().map(indented));
        }
        let more = self.changes.len().saturating_sub(MAX_LISTED_CHANGES);
        lines.extend((more > 0).then(|| indented(format!("and {more} more"))));
        lines.join("\n")
    }

    fn effects(&self) -> String {
        if self.is_compatible {
            return "the change is compatible: old data and old callers keep working".into();
        }
        if self.is_unproved() {
            return "nothing is known to differ, but it could not be proved the same".into();
        }
        let [first, second] = self.layouts();
        let moved = self.changes.iter().filter(|change| change.has_moved).count() as u64;
        let effects = [
            (moved > 0).then(|| {
                format!("{} {}", counted(moved, "member"), if moved == 1 { "moves" } else { "move" })
            }),
            (first.size() != second.size())
                .then(|| format!("the size goes from {} to {}", first.size(), second.size())),
            (first.align() != second.align())
                .then(|| format!("the alignment goes from {} to {}", first.ty.align, second.ty.align)),
        ];
        match effects.into_iter().flatten().collect::<Vec<_>>().join("; ") {
            none if none.is_empty() && self.causes.iter().any(|cause| cause.effect == Effect::Calls) => {
                "the size and offsets stay, but code for one build fails with the other".into()
            }
            none if none.is_empty() => "the size and offsets stay, but the bytes mean something else".into(),
            effects => effects,
        }
    }

    /// Each list of two has the first build's value and then the second's.
    pub(crate) fn json(&self) -> Value {
        let member = |change: &Change| {
            let bytes = change.places.each_ref().map(|place| place.as_ref().map(|it| &it.bytes));
            json!({
                "name": change.name,
                "offset": bytes.map(|bytes| bytes.map(|it| it.start)),
                "size": bytes.map(|bytes| bytes.map(|it| it.end - it.start)),
            })
        };
        let layouts = self.layouts();
        json!({
            "name": layouts[0].name(),
            "other_name": layouts[1].name(),
            "builds": self.labels,
            "compatible": self.is_compatible,
            "unproved": self.is_unproved(),
            "causes": self.causes.iter().map(|cause| cause.json(&self.labels)).collect::<Value>(),
            "size": layouts.map(|it| it.size()),
            "align": layouts.map(|it| it.align()),
            "members": self.changes.iter().map(member).collect::<Value>(),
        })
    }
}

fn indented(line: impl fmt::Display) -> String {
    format!("        {line}")
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.report(&mut |_, _| None))
    }
}
