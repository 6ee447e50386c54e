//! Compares two layouts, and reports the causes of a difference before its effects.

mod cause;
mod compare;
mod records;
mod shape;
mod survey;

use std::fmt;

use foldhash::HashSet;

use self::cause::{BuildPair, Cause};
use self::compare::Comparer;
use self::records::Change;
pub use self::survey::Survey;
use crate::layout::Layout;
use crate::show::{CacheLine, counted, side_by_side, table};
use crate::stack::with_large_stack;

/// How many changed members a report lists.
const MAX_LISTED_CHANGES: usize = 40;

/// How two layouts of a type differ. It displays as a report: each cause with its source lines and a fix, and then the
/// effects.
#[derive(Debug)]
pub struct Difference {
    layouts: [Layout; 2],
    labels: [String; 2],
    causes: Vec<Cause>,
    changes: Vec<Change>,
}

impl Layout {
    /// How another layout differs from this one, or `None` if it does not. Type names, the signedness of integers and
    /// the renaming of a member are ignored.
    pub fn diff(&self, other: &Self) -> Option<Difference> {
        with_large_stack(|| self.find_difference(other))
    }

    fn find_difference(&self, other: &Self) -> Option<Difference> {
        let labels = match [&self.build, &other.build] {
            [first, second] if first != second => [first.clone(), second.clone()],
            _ if self.unit != other.unit => [self.unit.clone(), other.unit.clone()],
            _ => ["the first".into(), "the second".into()],
        };
        let builds = BuildPair { labels: &labels, languages: [self.language, other.language] };
        let mut comparer = Comparer::new(builds);
        let mut causes = comparer.types([&self.ty, &other.ty]).to_vec();
        if self.target.big_endian != other.target.big_endian && shape::has_wide_numbers(&self.ty) {
            causes.insert(0, builds.byte_order([self.target, other.target]));
        }
        if causes.is_empty() {
            return None;
        }
        let changes = comparer.changes([&self.ty, &other.ty]);
        Some(Difference { layouts: [self.clone(), other.clone()], labels, causes, changes })
    }
}

impl Difference {
    /// The two layouts.
    pub fn layouts(&self) -> [&Layout; 2] {
        self.layouts.each_ref()
    }

    /// One sentence for each cause, in order of the offset at which it takes effect. There is at least one.
    pub fn causes(&self) -> Vec<String> {
        self.causes.iter().map(Cause::sentence).collect()
    }

    /// The two byte maps side by side, as an SVG document.
    pub fn to_svg(&self, line: CacheLine) -> String {
        side_by_side(
            &self.layouts(),
            line,
            &self.changes.iter().map(|change| &*change.name).collect::<Vec<_>>(),
        )
    }

    fn effects(&self) -> String {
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
            none if none.is_empty() => "the size and offsets stay, but the bytes mean something else".into(),
            effects => effects,
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.report(f, &mut HashSet::default())
    }
}

impl Difference {
    /// Writes the report. A cause that is in `explained` already is listed without its details.
    fn report(&self, f: &mut fmt::Formatter, explained: &mut HashSet<String>) -> fmt::Result {
        for (position, cause) in self.causes.iter().enumerate() {
            let (label, sentence) = (if position == 0 { "cause: " } else { "also:  " }, cause.sentence());
            if !explained.insert(sentence.clone()) {
                writeln!(f, "{label} {sentence}, as above")?;
                continue;
            }
            writeln!(f, "{label} {sentence}")?;
            for line in cause.details(self.layouts[0].name(), &self.labels) {
                writeln!(f, "        {line}")?;
            }
        }
        write!(f, "effect: in `{}`, {}", self.layouts[0].name(), self.effects())?;
        let [first, second] = self.labels.clone();
        let mut rows = vec![["offset (size)".into(), first, second]];
        for Change { name, places: [first, second], .. } in self.changes.iter().take(MAX_LISTED_CHANGES) {
            rows.push([name.clone(), first.clone(), second.clone()]);
        }
        if rows.len() > 1 {
            table(&rows, 1..3).iter().try_for_each(|row| write!(f, "\n        {row}"))?;
        }
        match self.changes.len().saturating_sub(MAX_LISTED_CHANGES) {
            0 => Ok(()),
            more => write!(f, "\n        and {more} more"),
        }
    }
}
