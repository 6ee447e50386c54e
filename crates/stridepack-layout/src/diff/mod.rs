//! Compares two layouts, and reports the causes of a difference before its effects.

mod calls;
mod cause;
mod compare;
mod compatible;
mod enumerators;
mod keyed;
mod links;
mod members;
mod pairing;
mod pointees;
mod records;
mod report;
mod shape;
mod survey;
mod unproved;
mod wording;

use self::cause::{Cause, Effect};
use self::compare::Comparer;
pub(crate) use self::enumerators::EnumeratorChanges;
pub(crate) use self::pairing::{Pair, Pairing};
use self::pointees::PointerGraph;
use self::records::Change;
pub use self::survey::Survey;
pub(crate) use self::unproved::caveats;
use crate::layout::Layout;
use crate::show::{CacheLine, side_by_side};
use crate::stack::with_large_stack;

/// How two layouts of a type differ, or why they could not be compared. It displays as a report: each cause with its
/// source lines and a fix, and then the effects.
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
    /// How another layout differs from this one, or `None` if it is proved to be the same. The names of types, and the
    /// renaming of a member, are ignored.
    pub fn diff(&self, other: &Self) -> Option<Difference> {
        Differ::default().difference([self, other])
    }
}

/// Compares many pairs of layouts. It remembers what it has found, since most types of a library point to most others.
#[derive(Default)]
pub(crate) struct Differ {
    graphs: Vec<PointerGraph>,
}

impl Differ {
    pub fn difference(&mut self, layouts @ [first, second]: [&Layout; 2]) -> Option<Difference> {
        with_large_stack(|| {
            let (graph, types) = (self.graph_for(layouts), layouts.map(|it| &*it.ty));
            let root = graph.root(layouts);
            let mut causes = graph.causes_at(root);
            let mut is_compatible = graph.is_compatible_at(root);
            let orders = layouts.map(|it| it.target.big_endian);
            if graph.comparer.targets.is_none() && shape::has_wide_numbers(&first.ty) {
                causes.insert(0, graph.comparer.builds.byte_order(orders));
                is_compatible = false;
            }
            if is_compatible {
                is_compatible = graph.follow_pointers(root, &mut causes);
            }
            let rivals = Vec::from_iter((0..2).filter_map(|side| unproved::rival(side, layouts[side])));
            is_compatible &= rivals.is_empty();
            causes.extend(rivals);
            let labels = match [&first.build, &second.build] {
                [ours, theirs] if ours != theirs => [ours.clone(), theirs.clone()],
                _ if first.unit != second.unit => [first.unit.clone(), second.unit.clone()],
                // An unproved cause is about one build and does not contrast the two, so they can share a label.
                [both, _] if causes.iter().all(|cause| cause.effect == Effect::Unproved) => {
                    [both.clone(), both.clone()]
                }
                _ => ["the first".into(), "the second".into()],
            };
            causes.dedup_by_key(|cause| cause.sentence(&labels));
            (!causes.is_empty()).then(|| Difference {
                layouts: layouts.map(Layout::clone),
                labels,
                causes,
                changes: graph.comparer.changes(types),
                is_compatible,
            })
        })
    }

    /// Whether no difference is found, even if the layouts cannot be proved the same.
    pub fn are_alike(&mut self, layouts: [&Layout; 2]) -> bool {
        self.difference(layouts).is_none_or(|difference| difference.is_unproved())
    }

    fn graph_for(&mut self, layouts: [&Layout; 2]) -> &mut PointerGraph {
        let fresh = PointerGraph::new(Comparer::new(layouts), layouts);
        let position = self.graphs.iter().position(|graph| graph.is_like(&fresh)).unwrap_or_else(|| {
            self.graphs.push(fresh);
            self.graphs.len() - 1
        });
        &mut self.graphs[position]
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

    /// Whether nothing is known to differ, but a build shows too little to prove the layouts the same.
    pub fn is_unproved(&self) -> bool {
        self.causes.iter().all(|cause| cause.effect == Effect::Unproved)
    }

    pub(crate) fn leaves_bytes_alone(&self) -> bool {
        self.layouts[0].size() == self.layouts[1].size()
            && self.causes.iter().all(|cause| cause.effect != Effect::Bytes)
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
