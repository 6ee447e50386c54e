//! The set of predefined types whose data a type holds.

use super::{Datatype, Kind, Predefined};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Uses(u128);

const _: () = assert!(Predefined::ALL.len() <= u128::BITS as usize);

impl Uses {
    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn contains(self, predefined: Predefined) -> bool {
        self.0 >> predefined as usize & 1 == 1
    }

    pub fn iter(mut self) -> impl Iterator<Item = Predefined> {
        std::iter::from_fn(move || {
            let next = *Predefined::ALL.get(self.0.trailing_zeros() as usize)?;
            self.0 &= self.0 - 1;
            Some(next)
        })
    }

    /// Whether all the types have the same class and size, and none is a pair.
    pub fn is_one_kind(self) -> bool {
        let mut kinds = self.iter().map(|each| each.members().is_none().then(|| (each.class(), each.size())));
        kinds.next().is_none_or(|first| first.is_some() && kinds.all(|kind| kind == first))
    }
}

/// Whether some of a type's data is of this predefined type.
pub fn holds(datatype: &Datatype, element: Predefined) -> bool {
    datatype.uses().contains(element)
}

impl Datatype {
    pub(crate) fn uses(&self) -> Uses {
        match self.kind() {
            Kind::Predefined(predefined) => Uses(1 << *predefined as usize),
            Kind::Derived(derived) => derived.uses,
        }
    }

    /// The one predefined type of which all the data is made, if there is one.
    pub fn underlying(&self) -> Option<Predefined> {
        let mut used = self.uses().iter();
        used.next().filter(|_| used.next().is_none())
    }

    /// The predefined type that this is, if it is not derived.
    pub fn as_predefined(&self) -> Option<Predefined> {
        if let Kind::Predefined(predefined) = self.kind() { Some(*predefined) } else { None }
    }
}
