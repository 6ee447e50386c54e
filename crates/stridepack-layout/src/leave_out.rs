//! Leaving members out of a datatype or a conversion, and reporting those that cannot be included.

use std::collections::BTreeSet;

use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::model::MAX_MEMBERS;

/// How many refused members an error names.
const MAX_NAMED: usize = 20;

/// The members to leave out of a datatype or a conversion. By default none is left out, and a member that cannot be
/// included, such as a pointer, is an error.
#[derive(Clone, Debug, Default)]
pub struct LeaveOut {
    paths: BTreeSet<String>,
    unportable: bool,
}

impl LeaveOut {
    /// Also leaves out the member at a path such as `header.next`. If the path goes through an array, the member is
    /// left out of every element.
    #[must_use]
    pub fn member(mut self, path: impl Into<String>) -> Self {
        self.paths.insert(path.into());
        self
    }

    /// Also leaves out each member that would be refused for its kind, such as a pointer or a union.
    #[must_use]
    pub fn unportable(self) -> Self {
        Self { unportable: true, ..self }
    }
}

/// Records which members are left out or refused during a walk over a type.
pub(crate) struct OmissionLog<'a> {
    asked: &'a LeaveOut,
    /// Paths that the user asked to leave out, and that the walk has not met yet.
    unused: BTreeSet<String>,
    refused: Vec<String>,
    /// The paths of the members that were left out.
    pub left_out: Vec<String>,
}

impl<'a> OmissionLog<'a> {
    pub fn new(asked: &'a LeaveOut, layout: &Layout) -> Result<Self> {
        if layout.ty.complexity.members > MAX_MEMBERS {
            let name = layout.name();
            return Err(Error::Refused(format!(
                "`{name}` has more than {MAX_MEMBERS} members in all; use a part of it"
            )));
        }
        Ok(Self { asked, unused: asked.paths.clone(), refused: Vec::new(), left_out: Vec::new() })
    }

    /// Whether the user asked to leave out this member. If so, it is recorded.
    pub fn skips(&mut self, path: &str) -> bool {
        let is_asked = self.asked.paths.contains(path);
        if is_asked {
            self.unused.remove(path);
            self.left_out.push(path.into());
        }
        is_asked
    }

    /// Records a member that is never portable, such as a pointer: as left out if the user allowed that, otherwise as
    /// refused.
    pub fn unportable(&mut self, path: &str, kind: &str) {
        if self.asked.unportable {
            self.left_out.push(path.into())
        } else {
            self.refuse(path, &format!("is {kind}"))
        }
    }

    pub fn refuse(&mut self, path: &str, why: &str) {
        self.refused.push(if path.is_empty() { format!("it {why}") } else { format!("`{path}` {why}") });
    }

    /// Returns the members that were left out, or an error if any was refused. The error reads "cannot `job`".
    pub fn finish(self, job: &str) -> Result<Vec<String>> {
        if let Some(path) = self.unused.first() {
            return Err(Error::UnknownName(format!(
                "cannot {job}: there is no member `{path}` to leave out; give its whole path, as in `header.next`"
            )));
        }
        if self.refused.is_empty() {
            return Ok(self.left_out);
        }
        let more = self.refused.len().checked_sub(MAX_NAMED + 1).map(|more| format!("and {} more", more + 1));
        let lines: Vec<_> = self.refused.into_iter().take(MAX_NAMED).chain(more).collect();
        Err(Error::Refused(format!(
            "cannot {job}:\n  {}\nLeave out a member with --leave-out MEMBER, or every pointer, union and the like with \
             --leave-out-unportable.",
            lines.join("\n  ")
        )))
    }
}

pub(crate) fn joined(path: &str, name: &str) -> String {
    if path.is_empty() { name.into() } else { format!("{path}.{name}") }
}
