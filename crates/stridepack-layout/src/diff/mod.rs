//! Compares two layouts, and reports the causes of a difference before its effects.

mod cause;
mod compare;
mod compatible;
mod enumerators;
mod keyed;
mod members;
mod pairing;
mod records;
mod report;
mod shape;
mod survey;
mod wording;

use self::cause::Cause;
use self::compare::Comparer;
pub(crate) use self::compare::Scrutiny;
pub(crate) use self::enumerators::EnumeratorChanges;
pub(crate) use self::pairing::{Pair, Pairing};
use self::records::Change;
pub use self::survey::Survey;
pub(crate) use self::survey::blind_spots;
use crate::layout::Layout;
use crate::show::{CacheLine, side_by_side};
use crate::stack::with_large_stack;

/// How two layouts of a type differ. It displays as a report: each cause with its source lines and a fix, and then the
/// effects.
#[derive(Debug)]
pub struct Difference {
    layouts: [Layout; 2],
    /// The names that the report gives the two builds.
    pub(crate) labels: [String; 2],
    causes: Vec<Cause>,
    changes: Vec<Change>,
    is_compatible: bool,
}

impl Layout {
    /// How another layout differs from this one, or `None` if it does not. The names of types, and the renaming of a
    /// member, are ignored.
    pub fn diff(&self, other: &Self) -> Option<Difference> {
        self.difference(other, Scrutiny::Everything)
    }

    pub(crate) fn difference(&self, other: &Self, scrutiny: Scrutiny) -> Option<Difference> {
        with_large_stack(|| {
            let (mut comparer, types) = (Comparer::new([self, other], scrutiny), [&*self.ty, &*other.ty]);
            let (mut causes, orders) =
                (comparer.types(types).to_vec(), [self, other].map(|it| it.target.big_endian));
            let is_swapped =
                comparer.targets.is_none() && orders[0] != orders[1] && shape::has_wide_numbers(&self.ty);
            if is_swapped {
                causes.insert(0, comparer.builds.byte_order(orders));
            }
            (!causes.is_empty()).then(|| Difference {
                layouts: [self.clone(), other.clone()],
                labels: match [&self.build, &other.build] {
                    [first, second] if first != second => [first.clone(), second.clone()],
                    _ if self.unit != other.unit => [self.unit.clone(), other.unit.clone()],
                    _ => ["the first".into(), "the second".into()],
                },
                causes,
                changes: comparer.changes(types),
                is_compatible: !is_swapped && comparer.is_compatible(types),
            })
        })
    }
}

impl Difference {
    /// The two layouts.
    pub fn layouts(&self) -> [&Layout; 2] {
        self.layouts.each_ref()
    }

    /// One sentence for each cause, in order of the offset at which it takes effect. There is at least one.
    pub fn causes(&self) -> Vec<String> {
        self.causes.iter().map(|cause| cause.sentence(&self.labels)).collect()
    }

    /// Whether data and callers that were made for the first layout keep working with the second, as they do after a new
    /// enumerator, a member wrapped in a union, or reserved space put to use.
    pub fn is_compatible(&self) -> bool {
        self.is_compatible
    }

    /// The two byte maps side by side, as an SVG document.
    pub fn to_svg(&self, line: CacheLine) -> String {
        side_by_side(
            &self.layouts(),
            line,
            &self.changes.iter().map(|change| &*change.name).collect::<Vec<_>>(),
        )
    }
}
