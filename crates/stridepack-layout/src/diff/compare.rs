//! Finds the reasons why two types differ.

use std::rc::Rc;

use foldhash::HashMap;

use super::cause::{Cause, Effect};
use super::enumerators::EnumeratorChanges;
use super::shape::{Detail, FlatNumbers, IntegerKind, NumberFamily};
use super::wording::BuildPair;
use crate::layout::Layout;
use crate::model::{AlignmentSource, FlatMember, Kind, Language, Machine, Platform, Type};

/// Compares types without following their pointers.
pub struct Comparer {
    pub builds: BuildPair,
    /// Whether both builds record these details, which an old snapshot lacks. See the `Layout` methods of the same
    /// names.
    pub records_meaning: bool,
    pub records_calls: bool,
    /// The machine, if both have the same.
    pub machine: Option<Machine>,
    /// The two targets, for comparing each number's byte order. `None` if the targets' orders differ and no number
    /// overrides its target's: that is reported once, not for each number.
    pub targets: Option<[Platform; 2]>,
    /// The results so far, so that a type that is used twice is compared once.
    known: HashMap<[*const Type; 2], Rc<[Cause]>>,
}

impl Comparer {
    pub fn new(layouts: [&Layout; 2]) -> Self {
        let targets @ [first, second] = layouts.map(|it| it.target);
        let is_swapped =
            first.big_endian != second.big_endian && layouts.iter().all(|it| !it.ty.holds.reversed_numbers);
        Self {
            builds: BuildPair { languages: layouts.map(|it| it.language) },
            records_meaning: layouts.iter().all(|it| it.records_meaning()),
            records_calls: layouts.iter().all(|it| it.records_calls()),
            machine: (first.machine == second.machine).then_some(first.machine),
            targets: (!is_swapped).then_some(targets),
            known: HashMap::default(),
        }
    }

    /// Whether both comparers have the same settings, and so give the same answers.
    pub fn is_like(&self, other: &Self) -> bool {
        let settings = |it: &Self| (it.builds, it.records_meaning, it.records_calls, it.machine, it.targets);
        settings(self) == settings(other)
    }

    pub fn types(&mut self, types: [&Type; 2]) -> Rc<[Cause]> {
        let key = types.map(std::ptr::from_ref);
        if key[0] == key[1] && self.targets.is_none_or(|[first, second]| first == second) {
            return Rc::default();
        }
        if !types.iter().all(|ty| ty.is_known()) {
            return self.format(types.map(Type::innermost)).into_iter().collect();
        }
        if let Some(causes) = self.known.get(&key) {
            return causes.clone();
        }
        let mut causes = self.contents(types);
        if !is_aligned_differently(types) {
            // The alignments are equal, so an attribute may have cancelled a difference in an inner type's alignment.
            let has_moves = causes.iter().any(|cause| !cause.is_indirect) || types[0].size != types[1].size;
            if !has_moves && types[0].record_kind().is_none() && self.is_same_shape(types) {
                causes.clear();
            }
        } else if causes.is_empty() {
            causes.push(self.builds.alignment(types));
        }
        causes.extend(self.format(types.map(Type::without_aliases)));
        causes.extend(self.enumerators(types));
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
            // `[2][3]` and `[3][2]` hold the same numbers, but not at the same indices.
            (Kind::Array { .. }, Kind::Array { .. }) if rank(first) == rank(second) && rank(first) > 1 => {
                let effect = if self.is_same_shape(types) { Effect::Values } else { Effect::Bytes };
                vec![builds.kind(types).with(effect)]
            }
            (Kind::Number(_) | Kind::Pointer, Kind::Number(_) | Kind::Pointer) => {
                match [first, second].map(NumberFamily::of) {
                    [a, b] if !is_same_size && std::mem::discriminant(&a) == std::mem::discriminant(&b) => {
                        vec![builds.size(types)]
                    }
                    [NumberFamily::Float(a), NumberFamily::Float(b)] if a != b => {
                        vec![builds.float_format(types, [a, b])]
                    }
                    _ if self.is_same_shape(types) => Vec::from_iter(self.integer_kind(types)),
                    _ => vec![
                        self.byte_order(types).filter(|_| is_same_size).unwrap_or_else(|| builds.kind(types)),
                    ],
                }
            }
            _ if self.is_same_shape(types) && !self.have_same_integers(types) => {
                vec![builds.kind(types).with(Effect::Values)]
            }
            _ if self.is_same_shape(types) => {
                // The grouping differs, but one enum may still stand for another.
                let elements = types.map(Type::innermost);
                if elements.iter().all(|ty| ty.is_enum()) { self.enumerators(elements) } else { Vec::new() }
            }
            _ => vec![builds.kind(types)],
        }
    }

    fn detail(&self, side: usize) -> Detail {
        let is_beside_rust = self.builds.are_foreign() && self.builds.languages.contains(&Language::Rust);
        Detail { target: self.targets.map(|targets| targets[side]), is_beside_rust }
    }

    fn is_same_shape(&self, types: [&Type; 2]) -> bool {
        let [first, second] = [0, 1].map(|side| FlatNumbers::of(types[side], self.detail(side)));
        types[0].size == types[1].size && first.is_some() && first == second
    }

    /// Whether two types of the same shape also agree on each integer's kind, such as signed, boolean or pointer.
    fn have_same_integers(&self, types: [&Type; 2]) -> bool {
        let [first, second] = [0, 1].map(|side| FlatNumbers::of(types[side], self.detail(side)));
        first.zip(second).is_some_and(|(first, second)| first.has_integers_of(&second, self.builds.languages))
    }

    pub fn shape_of_fields(&self, side: usize, fields: &[&FlatMember]) -> Option<FlatNumbers> {
        FlatNumbers::of_fields(fields, self.detail(side))
    }

    /// The cause, if two numbers differ in byte order.
    pub fn byte_order(&self, types: [&Type; 2]) -> Option<Cause> {
        let orders =
            self.targets.map(|targets| [0, 1].map(|side| types[side].is_big_endian_on(targets[side])))?;
        (orders[0] != orders[1]).then(|| self.builds.byte_order(orders))
    }

    /// The cause, if two integers of one width differ in kind, such as signed and unsigned.
    pub fn integer_kind(&self, types: [&Type; 2]) -> Option<Cause> {
        let [first, second] = types.map(|ty| IntegerKind::of(ty.without_aliases()));
        (!first?.matches(second?, self.builds.languages))
            .then(|| self.builds.kind(types).with(Effect::Values))
    }

    pub fn format(&self, types: [&Type; 2]) -> Option<Cause> {
        let formats = types.map(|ty| &*ty.meaning.format);
        // Skip a type that is only declared, since its format is unknown. Across languages, also skip an uninterpreted
        // type such as a Fortran array descriptor, which C can only mirror as a plain struct.
        let is_open =
            |ty: &&Type| !ty.is_known() && (ty.meaning.format.is_empty() || self.builds.are_foreign());
        (self.records_meaning && formats[0] != formats[1] && !types.iter().any(is_open))
            .then(|| self.builds.format(types))
    }

    pub fn enumerators(&self, types: [&Type; 2]) -> Vec<Cause> {
        if types.iter().any(|ty| ty.enumerators().is_none()) {
            return Vec::new();
        }
        self.builds.enumerators(types, &EnumeratorChanges::between(types, self.builds.languages))
    }
}

/// The number of dimensions of an array, or 0 for any other type.
fn rank(mut ty: &Type) -> usize {
    let mut rank = 0;
    while let Kind::Array { element, .. } = &ty.without_aliases().kind {
        (ty, rank) = (element, rank + 1);
    }
    rank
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
