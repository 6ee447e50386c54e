//! The `fields!` macro, and what it expands to.

use std::marker::PhantomData;

use super::traits::record;
use super::{Invariant, Pack, Records};
use crate::datatype::Datatype;
use crate::error::Result;

/// Some fields of a `T`. `D` lists their types as nested pairs, so it is `Unpack` only if they all are.
pub struct Field<T, D> {
    members: Result<Vec<(usize, Datatype)>>,
    types: Invariant<(T, D)>,
}

/// # Safety
/// `T` is a struct, with a field of type `F` at `offset`.
pub unsafe fn field<T, F: Pack>(offset: usize, _: fn(&T) -> *const F) -> Field<T, F> {
    Field { members: F::datatype().map(|datatype| vec![(offset, datatype)]), types: PhantomData }
}

impl<T, D> Field<T, D> {
    #[doc(hidden)]
    pub fn and<F>(self, next: Field<T, F>) -> Field<T, (D, F)> {
        Field {
            members: self.members.and_then(|members| Ok([members, next.members?].concat())),
            types: PhantomData,
        }
    }
}

#[doc(hidden)]
pub fn chosen_fields<T, D>(fields: Field<T, D>) -> Result<Records<T, D>> {
    // SAFETY: each member is a field of `T` that is `Pack`, and `D` is `Unpack` only if they all are.
    unsafe { Records::of(record::<T>(fields.members?)?) }
}

/// The [`Records`](crate::Records) of some fields of a struct, packed in the order given: `fields!(Particle: position, tag)?`.
///
/// The struct needs no derive and may be another crate's. The fields must be visible here, and [`Pack`](trait@crate::Pack).
#[macro_export]
macro_rules! fields {
    ($record:path: $first:tt $(, $field:tt)* $(,)?) => {
        $crate::expansion::chosen_fields($crate::fields!(@one $record, $first)$(.and($crate::fields!(@one $record, $field)))*)
    };
    (@one $record:path, $field:tt) => {{
        let offset = ::core::mem::offset_of!($record, $field);
        let place: fn(&$record) -> *const _ = |record| {
            // This pattern refuses a union.
            let $record { $field: _, .. } = record;
            &raw const record.$field
        };
        // SAFETY: the compiler gave the field's offset and type.
        unsafe { $crate::expansion::field(offset, place) }
    }};
}
