//! Finds the reasons why two types differ.

use std::rc::Rc;

use foldhash::HashMap;

use super::cause::{BuildPair, Cause};
use super::shape::{self, NumberFamily};
use crate::model::{AlignmentSource, Kind, Type};

pub struct Comparer<'a> {
    pub builds: BuildPair<'a>,
    /// The results so far, so that a type that is used twice is compared once.
    known: HashMap<[*const Type; 2], Rc<[Cause]>>,
}

impl<'a> Comparer<'a> {
    pub fn new(builds: BuildPair<'a>) -> Self {
        Self { builds, known: HashMap::default() }
    }

    pub fn types(&mut self, types: [&Type; 2]) -> Rc<[Cause]> {
        let key = types.map(std::ptr::from_ref);
        if key[0] == key[1] || !types.iter().all(|ty| ty.is_known()) {
            return Rc::default();
        }
        if let Some(causes) = self.known.get(&key) {
            return causes.clone();
        }
        let mut causes = self.contents(types);
        if !is_aligned_differently(types) {
            // The alignments are equal, so an attribute may have cancelled a difference in an inner type's alignment.
            let has_moves = causes.iter().any(|cause| !cause.is_indirect) || types[0].size != types[1].size;
            if !has_moves && types[0].record_kind().is_none() && shape::is_same(types) {
                causes.clear();
            }
        } else if causes.is_empty() {
            causes.push(self.builds.alignment(types));
        }
        self.known.entry(key).or_insert(causes.into()).clone()
    }

    fn contents(&mut self, types: [&Type; 2]) -> Vec<Cause> {
        let (builds, [first, second]) = (self.builds, types.map(Type::without_aliases));
        let is_same_size = types[0].size == types[1].size;
        match (&first.kind, &second.kind) {
            (Kind::Record { record_kind, .. }, Kind::Record { record_kind: other, .. })
                if record_kind == other =>
            {
                self.records(types)
            }
            (Kind::Array { element, count, .. }, Kind::Array { element: other, count: other_count, .. })
                if count.unwrap_or(0) == other_count.unwrap_or(0) =>
            {
                let mut causes = self.types([element, other]).to_vec();
                // A vector's alignment does not come from its element's.
                if (first.is_vector() || second.is_vector()) && element.size == other.size {
                    causes.retain(|cause| !cause.is_indirect);
                }
                causes.extend((causes.is_empty() && !is_same_size).then(|| builds.kind(types)));
                causes
            }
            (Kind::Number(_) | Kind::Pointer, Kind::Number(_) | Kind::Pointer) => {
                match [first, second].map(NumberFamily::of) {
                    [a, b] if !is_same_size && std::mem::discriminant(&a) == std::mem::discriminant(&b) => {
                        vec![builds.size(types)]
                    }
                    [NumberFamily::Float(a), NumberFamily::Float(b)] if a != b => {
                        vec![builds.format(types, [a, b])]
                    }
                    _ if shape::is_same(types) => Vec::new(),
                    _ => vec![builds.kind(types)],
                }
            }
            _ if shape::is_same(types) => Vec::new(),
            _ => vec![builds.kind(types)],
        }
    }
}

/// Whether the alignments are known to differ. If one type is packed and the other has no gaps and an inferred
/// alignment, the other may be packed too, so they are taken to agree.
pub fn is_aligned_differently(mut types: [&Type; 2]) -> bool {
    types.sort_by_key(|ty| ty.align.bytes);
    let [low, high] = types;
    let may_be_packed = high.align.inferred && high.size == low.size && has_no_gaps(high);
    low.align.bytes != high.align.bytes
        && !(low.innermost().align.origin == AlignmentSource::Packing && may_be_packed)
}

fn has_no_gaps(ty: &Type) -> bool {
    ty.innermost().record_kind().is_some() && ty.innermost().gaps().is_empty()
}
