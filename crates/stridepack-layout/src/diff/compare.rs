//! Finds the causes by which two types differ.

use std::rc::Rc;

use foldhash::HashMap;

use super::cause::{Cause, Sides};
use super::shape::{self, Family};
use crate::model::{Kind, Origin, Type};

pub struct Comparer<'a> {
    pub sides: Sides<'a>,
    /// A type that is used twice is compared once.
    known: HashMap<[*const Type; 2], Rc<[Cause]>>,
}

impl<'a> Comparer<'a> {
    pub fn new(sides: Sides<'a>) -> Self {
        Self { sides, known: HashMap::default() }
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
            // An attribute may have made up for a difference within.
            let has_moves = causes.iter().any(|cause| !cause.is_indirect) || types[0].size != types[1].size;
            if !has_moves && types[0].form().is_none() && shape::is_same(types) {
                causes.clear();
            }
        } else if causes.is_empty() {
            causes.push(self.sides.alignment(types));
        }
        self.known.entry(key).or_insert(causes.into()).clone()
    }

    fn contents(&mut self, types: [&Type; 2]) -> Vec<Cause> {
        let (sides, [first, second]) = (self.sides, types.map(Type::peeled));
        let is_same_size = types[0].size == types[1].size;
        match (&first.kind, &second.kind) {
            (Kind::Record { form, .. }, Kind::Record { form: other, .. }) if form == other => {
                self.records(types)
            }
            (Kind::Array { element, count, .. }, Kind::Array { element: other, count: other_count, .. })
                if count.unwrap_or(0) == other_count.unwrap_or(0) =>
            {
                let mut causes = self.types([element, other]).to_vec();
                // A vector's alignment is its own.
                if (first.is_vector() || second.is_vector()) && element.size == other.size {
                    causes.retain(|cause| !cause.is_indirect);
                }
                causes.extend((causes.is_empty() && !is_same_size).then(|| sides.kind(types)));
                causes
            }
            (Kind::Number(_) | Kind::Pointer, Kind::Number(_) | Kind::Pointer) => {
                match [first, second].map(Family::of) {
                    [a, b] if !is_same_size && std::mem::discriminant(&a) == std::mem::discriminant(&b) => {
                        vec![sides.size(types)]
                    }
                    [Family::Float(a), Family::Float(b)] if a != b => vec![sides.format(types, [a, b])],
                    _ if shape::is_same(types) => Vec::new(),
                    _ => vec![sides.kind(types)],
                }
            }
            _ if shape::is_same(types) => Vec::new(),
            _ => vec![sides.kind(types)],
        }
    }
}

/// An inferred alignment is no evidence against a packed twin with the same offsets, since it may be packed too.
pub fn is_aligned_differently(mut types: [&Type; 2]) -> bool {
    types.sort_by_key(|ty| ty.align.bytes);
    let [low, high] = types;
    let may_be_packed = high.align.inferred && high.size == low.size && has_no_gaps(high);
    low.align.bytes != high.align.bytes && !(low.innermost().align.origin == Origin::Packing && may_be_packed)
}

fn has_no_gaps(ty: &Type) -> bool {
    ty.innermost().form().is_some() && ty.innermost().gaps().is_empty()
}
