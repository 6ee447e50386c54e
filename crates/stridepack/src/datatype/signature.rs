//! A type's elements in packed order, without their displacements: counting them, and comparing two such lists.

use stridepack_stack::with_room_for;

use super::{Constructor, Datatype, Kind, Predefined};
use crate::datatype::digest::Digest;
use crate::error::{Error, Result};

/// How the signature of some items compares with that of others. See [`Datatype::compare_signatures`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signatures {
    /// They match.
    Same,
    /// The first matches the start of the second.
    Shorter,
    /// The second matches the start of the first.
    Longer,
    /// They differ.
    Differ {
        /// The first element that differs, counting from 0.
        element: u64,
        /// Its type in the first signature.
        ours: Predefined,
        /// Its type in the second.
        theirs: Predefined,
    },
}

/// The unit of a position in a signature: `Datatype::size` for bytes, or `Datatype::elements`.
type Measure = fn(&Datatype) -> u64;

impl Datatype {
    /// The elements in the first `bytes` of a stream of this type, as `MPI_Get_elements` counts them. `None`, which
    /// is MPI's "undefined", where they end inside an element.
    pub fn elements_in(&self, bytes: u64) -> Option<u64> {
        self.converted(bytes, Self::size, Self::elements)
    }

    /// The bytes that the first `elements` of a stream of this type take. `None` where the type has no elements, or
    /// the number overflows.
    pub fn bytes_in(&self, elements: u64) -> Option<u64> {
        self.converted(elements, Self::elements, Self::size)
    }

    /// The items in `bytes` of a stream, as `MPI_Get_count` counts them. `None` where they end inside an item.
    pub fn items_in(&self, bytes: u64) -> Option<u64> {
        bytes.is_multiple_of(self.size()).then(|| bytes.checked_div(self.size()).unwrap_or(0))
    }

    /// Compares the elements of `count` items with those of `other_count` items of another type, by class and
    /// size: `int32` matches `integer`, and `float32` does not. A type that holds `packed` matches anything, and
    /// only the bytes are counted.
    ///
    /// The cost depends on the size of the descriptions, not of the data. The comparison is by a 127-bit hash, so two
    /// different signatures compare equal with a probability below 2⁻⁶⁴, unless they were crafted to collide.
    pub fn compare_signatures(&self, count: usize, other: &Self, other_count: usize) -> Result<Signatures> {
        let (size, other_size) = (self.total(count, Self::size)?, other.total(other_count, Self::size)?);
        let common = self.total(count, Self::elements)?.min(other.total(other_count, Self::elements)?);
        let (ours, theirs) = (self.uses(), other.uses());
        let agree = |elements: u64| self.prefix(elements).signature == other.prefix(elements).signature;
        if ours.with(theirs).contains(Predefined::Packed) || ours.with(theirs).is_one_kind() || agree(common)
        {
            return Ok([Signatures::Shorter, Signatures::Same, Signatures::Longer]
                [(size.cmp(&other_size) as i8 + 1) as usize]);
        }
        let (mut element, mut differing) = (0, common);
        while differing - element > 1 {
            let middle = element.midpoint(differing);
            *(if agree(middle) { &mut element } else { &mut differing }) = middle;
        }
        let type_at = |datatype: &Self| datatype.descend(element, Self::elements, &mut |_, _| ()).0;
        Ok(Signatures::Differ { element, ours: type_at(self), theirs: type_at(other) })
    }

    /// A hash of the signature of `count` items, the same on every machine and in every release. Signatures that match
    /// have equal hashes, except that `packed` is not a wildcard here.
    pub fn signature_hash(&self, count: usize) -> Result<u64> {
        Ok(self.prefix(self.total(count, Self::elements)?).signature_hash())
    }

    fn total(&self, count: usize, measure: Measure) -> Result<u64> {
        measure(self).checked_mul(count as u64).ok_or_else(|| Error::overflow("size of the items"))
    }

    fn converted(&self, amount: u64, from: Measure, to: Measure) -> Option<u64> {
        if amount == 0 || self.size() == 0 {
            return (amount == 0).then_some(0);
        }
        let mut total = Some(0_u64);
        let (_, left) = self.descend(amount, from, &mut |passed, copies| {
            total = total.and_then(|total| total.checked_add(to(passed).checked_mul(copies)?));
        });
        total.filter(|_| left == 0)
    }

    /// The digest of the first `elements` of a stream of this type.
    fn prefix(&self, elements: u64) -> Digest {
        let mut digest = Digest::EMPTY;
        if elements > 0 {
            self.descend(elements, Self::elements, &mut |passed, copies| {
                digest = digest.then(passed.digest().repeated(copies, 0))
            });
        }
        digest
    }

    fn digest(&self) -> Digest {
        let mut digest = Digest::EMPTY;
        match self.kind() {
            Kind::Predefined(predefined) if predefined.members().is_none() => Digest::of(*predefined),
            _ => *self.extras().digest.get_or_init(|| {
                self.find_block(|item, copies| {
                    digest = digest.then(with_room_for(item.nesting(), || item.digest()).repeated(copies, 0));
                    None::<()>
                });
                Box::new(digest)
            }),
        }
    }

    /// Finds the element at position `amount`, counted by `measure`, in repeated items of this non-empty type. Calls
    /// `pass` with each run of whole subtypes that it skips. Returns the element, and the position's offset inside it.
    fn descend(&self, amount: u64, measure: Measure, pass: &mut impl FnMut(&Self, u64)) -> (Predefined, u64) {
        let (copies, mut left) = (amount / measure(self), amount % measure(self));
        if copies > 0 {
            pass(self, copies);
        }
        if let Kind::Predefined(predefined) = self.kind()
            && predefined.members().is_none()
        {
            return (*predefined, left);
        }
        let found = self.find_block(|item, copies| {
            let Some(rest) = left.checked_sub(measure(item) * copies) else {
                return Some(with_room_for(item.nesting(), || item.descend(left, measure, pass)));
            };
            left = rest;
            pass(item, copies);
            None
        });
        found.expect("less than one item is left")
    }

    /// Calls `look(subtype, copies)` for each block of the signature in order, and returns its first `Some`.
    fn find_block<T>(&self, mut look: impl FnMut(&Self, u64) -> Option<T>) -> Option<T> {
        let derived = match self.kind() {
            Kind::Predefined(pair) => {
                return pair.members()?.into_iter().find_map(|(member, _)| look(&member.into(), 1));
            }
            Kind::Derived(derived) => derived,
        };
        if let Constructor::Struct { lengths, .. } = &derived.constructor {
            return derived.items.iter().zip(lengths).find_map(|(item, &length)| look(item, length as u64));
        }
        look(&derived.items[0], self.size().checked_div(derived.items[0].size())?)
    }
}
