//! One reason why two layouts differ, and how it is shown.

use serde_json::{Value, json};

use crate::model::{FlatMember, SourceLocation};

/// Placeholders for the two builds' names, replaced when a cause is shown, so that a cause has the same text in every
/// pair of builds. They cannot clash with a name from a file, since `printable` removes control characters.
pub const LABELS: [char; 2] = ['\u{1}', '\u{2}'];
/// A placeholder in a sentence, replaced once the member that it is about is known.
pub const PLACEHOLDER: &str = "\u{3}";

/// What a cause changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// Nothing for old values, as when an enumerator is added.
    Harmless,
    /// Where a number lies, or its format.
    Bytes,
    /// What the same bytes mean.
    Values,
    /// Something outside the bytes that callers rely on, such as a pointee or a virtual table.
    Calls,
    /// Unknown: a build's debug information is too incomplete to tell.
    Unproved,
}

/// One reason why two layouts differ.
#[derive(Clone, Debug)]
pub struct Cause {
    pub what: String,
    pub fix: String,
    pub places: [String; 2],
    /// The member through which it was first reached.
    pub path: String,
    /// Whether it matters only if it moves a member, as a difference in alignment does.
    pub is_indirect: bool,
    pub effect: Effect,
    /// A sentence about the innermost named record whose alignment it changes.
    pub holder: Option<String>,
    /// The text that follows "because of" after the `holder` sentence.
    pub reason: Option<String>,
}

impl Cause {
    pub fn new(what: String, fix: impl Into<String>, places: [&SourceLocation; 2]) -> Self {
        let places = places.map(SourceLocation::to_string);
        Self {
            what,
            fix: fix.into(),
            places,
            path: String::new(),
            is_indirect: false,
            effect: Effect::Bytes,
            holder: None,
            reason: None,
        }
    }

    pub fn indirect(self) -> Self {
        Self { is_indirect: true, ..self }
    }

    pub fn with(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    /// Restates a cause inside a member's type as one in the record that has the member.
    pub fn via_member(self, members: [&FlatMember; 2]) -> Self {
        let name = &members[0].name;
        self.via(&format!("`{name}`"), [name, "."], members.map(|field| &field.member.place))
    }

    /// Restates the cause from one level further out, such as the enclosing record. `subject` replaces [`PLACEHOLDER`],
    /// and `step` is prepended to the path.
    pub fn via(mut self, subject: &str, [step, separator]: [&str; 2], places: [&SourceLocation; 2]) -> Self {
        self.what = self.what.replace(PLACEHOLDER, subject);
        let separator = if step.is_empty() || self.path.is_empty() { "" } else { separator };
        self.path = format!("{step}{separator}{}", self.path);
        if self.places.iter().all(String::is_empty) {
            self.places = places.map(SourceLocation::to_string);
        }
        self
    }

    /// The cause's sentence with [`LABELS`] still in place, which identifies it across pairs of builds.
    pub fn key(&self) -> String {
        match (&self.holder, &self.reason) {
            (Some(holder), Some(reason)) => format!("{holder}, because of {reason}"),
            _ => self.what.clone(),
        }
    }

    pub fn sentence(&self, labels: &[String; 2]) -> String {
        with_labels(&self.key(), labels)
    }

    pub fn json(&self, labels: &[String; 2]) -> Value {
        let or_null = |text: &String| (!text.is_empty()).then(|| text.clone());
        let sources = self.places.each_ref().map(or_null);
        json!({ "text": self.sentence(labels), "member": or_null(&self.path), "sources": sources, "fix": self.fix })
    }

    pub fn details(&self, root: &str, labels: &[String; 2]) -> Vec<String> {
        let mut lines = Vec::from_iter(self.holder.as_ref().map(|_| with_labels(&self.what, labels)));
        let places = match &self.places {
            [first, second] if first == second => Vec::from_iter((!first.is_empty()).then(|| first.clone())),
            both => both
                .iter()
                .zip(labels)
                .filter(|(it, _)| !it.is_empty())
                .map(|(it, label)| format!("{it} ({label})"))
                .collect(),
        };
        lines.extend((!places.is_empty()).then(|| format!("at {}", places.join(", "))));
        lines.extend((!self.path.is_empty()).then(|| format!("reached through {root}.{}", self.path)));
        lines.push(format!("fix: {}", self.fix));
        lines
    }
}

fn with_labels(text: &str, labels: &[String; 2]) -> String {
    let text = text.replace(PLACEHOLDER, "the type");
    let parts: Vec<_> = text.split(LABELS[0]).map(|part| part.replace(LABELS[1], &labels[1])).collect();
    parts.join(&labels[0])
}
