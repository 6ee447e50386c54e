//! Follows two types' pointers in step, and compares all that they lead to.
//!
//! Each pair of types is a node of a graph, and is compared once, without its pointees. Two layouts are the same if no
//! node that is reachable from theirs has a difference. The search is breadth-first, so it handles cycles and does not
//! recurse.

use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::cause::{Cause, Effect};
use super::compare::Comparer;
use super::links::{Linker, Route, Site, Stop};
use super::unproved;
use crate::definitions::Lookup;
use crate::layout::Layout;
use crate::model::TypeRef;

/// A report lists at most this many compatible changes behind pointers.
const MAX_COMPATIBLE: usize = 12;

pub type NodeId = usize;

pub struct PointerGraph {
    pub comparer: Comparer,
    lookups: [Lookup; 2],
    ids: HashMap<Stop, NodeId>,
    nodes: Vec<Node>,
}

struct Node {
    stop: Stop,
    /// The cached comparison of the node's two types, without their pointees.
    outcome: Option<Rc<Outcome>>,
    onward: Option<Rc<Onward>>,
    /// Whether it, and all that it leads to, is known to have no difference.
    is_clean: bool,
}

struct Outcome {
    causes: Vec<Cause>,
    is_compatible: bool,
}

struct Onward {
    links: Vec<(Site, NodeId)>,
    /// Pointers that cannot be followed in step, such as one to a function and one to data.
    mismatches: Vec<Cause>,
}

impl PointerGraph {
    pub fn new(comparer: Comparer, layouts: [&Layout; 2]) -> Self {
        Self { comparer, lookups: layouts.map(Lookup::of), ids: HashMap::default(), nodes: Vec::new() }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.comparer.is_like(&other.comparer)
            && (0..2).all(|side| self.lookups[side].is_like(&other.lookups[side]))
    }

    pub fn root(&mut self, layouts: [&Layout; 2]) -> NodeId {
        self.id(Stop { types: layouts.map(|it| it.ty.clone()), route: Route::Value, homes: [None, None] })
    }

    pub fn causes_at(&mut self, node: NodeId) -> Vec<Cause> {
        self.outcome(node).causes.clone()
    }

    pub fn is_compatible_at(&mut self, node: NodeId) -> bool {
        self.outcome(node).is_compatible
    }

    /// One build's types that have been compared.
    pub fn compared(&self, side: usize) -> impl Iterator<Item = &TypeRef> {
        self.nodes.iter().filter(|node| node.outcome.is_some()).map(move |node| &node.stop.types[side])
    }

    /// Adds the differences behind the root's pointers, stopping at the nearest breaking one. Returns false if there is
    /// one.
    pub fn follow_pointers(&mut self, root: NodeId, causes: &mut Vec<Cause>) -> bool {
        // For each node that has been met, the node and the link that led to it.
        let mut ways = HashMap::<NodeId, (NodeId, usize)>::default();
        let (mut waiting, mut is_clean) = (VecDeque::from([root]), true);
        let mut reported: HashSet<_> = causes.iter().map(Cause::key).collect();
        while let Some(node) = waiting.pop_front() {
            let outcome = self.outcome(node);
            if node != root && !outcome.causes.is_empty() {
                is_clean = false;
                if !outcome.is_compatible || causes.len() < MAX_COMPATIBLE {
                    let found = outcome.causes.iter().map(|cause| self.as_seen_from_root(cause, node, &ways));
                    causes.extend(found.filter(|cause| reported.insert(cause.key())));
                }
                if !outcome.is_compatible {
                    return false;
                }
            }
            let onward = self.onward(node);
            if !onward.mismatches.is_empty() {
                causes
                    .extend(onward.mismatches.iter().map(|cause| self.as_seen_from_root(cause, node, &ways)));
                return false;
            }
            for (position, &(_, next)) in onward.links.iter().enumerate() {
                if next != root && !self.nodes[next].is_clean && !ways.contains_key(&next) {
                    ways.insert(next, (node, position));
                    waiting.push_back(next);
                }
            }
        }
        // The visited nodes may point back to the root, so mark them clean only if the root has no difference either.
        if is_clean && self.outcome(root).causes.is_empty() {
            ways.into_keys().for_each(|node| self.nodes[node].is_clean = true);
        }
        true
    }

    fn as_seen_from_root(
        &self,
        cause: &Cause,
        mut node: NodeId,
        ways: &HashMap<NodeId, (NodeId, usize)>,
    ) -> Cause {
        let mut cause = Cause { is_indirect: false, ..cause.clone() };
        if cause.effect != Effect::Unproved && !ways.is_empty() {
            cause.effect = Effect::Calls;
        }
        while let Some(&(earlier, position)) = ways.get(&node) {
            let (site, _) =
                &self.nodes[earlier].onward.as_ref().expect("its links were followed").links[position];
            (cause, node) = (site.locate(cause), earlier);
        }
        cause
    }

    fn id(&mut self, stop: Stop) -> NodeId {
        *self.ids.entry(stop).or_insert_with_key(|stop| {
            self.nodes.push(Node { stop: stop.clone(), outcome: None, onward: None, is_clean: false });
            self.nodes.len() - 1
        })
    }

    fn outcome(&mut self, node: NodeId) -> Rc<Outcome> {
        let Node { stop, outcome, .. } = &mut self.nodes[node];
        let (comparer, types) = (&mut self.comparer, stop.types.each_ref().map(|ty| &**ty));
        let compare = || {
            // A member was already compared as part of its record. Comparing it alone could report an alignment that
            // made no difference there.
            if stop.route == Route::Member {
                return Outcome { causes: Vec::new(), is_compatible: true };
            }
            let mut causes = unproved::causes(comparer, types, &self.lookups);
            let (is_proved, own) = (causes.is_empty(), comparer.types(types));
            let keeps_data = own.is_empty() || comparer.is_compatible(types);
            let passing = comparer.passing(types).filter(|_| keeps_data && stop.route == Route::Value);
            let is_compatible = is_proved && keeps_data && passing.is_none();
            causes.extend(own.iter().cloned().chain(passing));
            Outcome { causes, is_compatible }
        };
        match outcome {
            Some(known) => known.clone(),
            None => outcome.insert(Rc::new({ compare }())).clone(),
        }
    }

    fn onward(&mut self, node: NodeId) -> Rc<Onward> {
        if let Some(known) = &self.nodes[node].onward {
            return known.clone();
        }
        let (links, mismatches) = Linker::links(&mut self.comparer, &self.lookups, &self.nodes[node].stop);
        let links = links.into_iter().map(|(site, stop)| (site, self.id(stop))).collect();
        self.nodes[node].onward.insert(Rc::new(Onward { links, mismatches })).clone()
    }
}
