//! The arguments that describe one buffer of a collective.

use std::marker::PhantomData;
use std::ops::Deref;

use stridepack_host::{Address, Handle};

use crate::state::fast_path::{self, Fingerprint};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Every block has the same count.
    Even,
    /// The `v` forms: displacements count items.
    Varying,
    /// The `w` forms: each block has its own type, and displacements count bytes.
    Typed,
}

/// Those that the form does not have are zero or null.
#[derive(Clone, Copy)]
pub struct Arguments {
    pub form: Form,
    pub address: Address,
    pub count: i64,
    pub datatype: Handle,
    pub counts: Address,
    pub displacements: Address,
    pub datatypes: Address,
    pub has_wide_counts: bool,
    pub has_wide_displacements: bool,
}

/// Arguments that are as MPI requires for an operation that lasts `'a`. Where the buffer is not significant on this rank,
/// they may be garbage.
#[derive(Clone, Copy)]
pub struct CollectiveBuffer<'a>(Arguments, PhantomData<&'a ()>);

impl Arguments {
    #[inline(always)]
    pub fn even(address: Address, count: impl Into<i64>, datatype: Handle) -> Self {
        let [counts, displacements, datatypes] = [Address::NULL; 3];
        let (form, count, has_wide_counts, has_wide_displacements) = (Form::Even, count.into(), false, false);
        Self {
            form,
            address,
            count,
            datatype,
            counts,
            displacements,
            datatypes,
            has_wide_counts,
            has_wide_displacements,
        }
    }

    /// `C` is the type of the counts and the displacements.
    #[inline(always)]
    pub fn varying<C>(address: Address, counts: Address, displacements: Address, datatype: Handle) -> Self {
        let is_wide = size_of::<C>() == size_of::<i64>();
        Self {
            form: Form::Varying,
            counts,
            displacements,
            has_wide_counts: is_wide,
            has_wide_displacements: is_wide,
            ..Self::even(address, 0, datatype)
        }
    }

    /// `C` is the type of the counts, and `D` that of the displacements.
    #[inline(always)]
    pub fn typed<C, D>(
        address: Address,
        counts: Address,
        displacements: Address,
        datatypes: Address,
    ) -> Self {
        Self {
            form: Form::Typed,
            datatypes,
            has_wide_displacements: size_of::<D>() == size_of::<i64>(),
            ..Self::varying::<C>(address, counts, displacements, Handle::default())
        }
    }

    /// Whether staging is already known not to help, so that the host need not be asked about any type.
    #[inline(always)]
    pub fn passes(&self) -> bool {
        if self.form == Form::Typed {
            fast_path::passes_everything()
        } else {
            fast_path::passes(self.datatype)
        }
    }

    /// Adds every argument but the arrays. A predefined type's count is rounded, so that one cache entry serves many
    /// counts.
    #[inline(always)]
    pub(super) fn add_to(&self, fingerprint: Fingerprint) -> Fingerprint {
        let count = if self.passes() { self.count.leading_zeros().into() } else { self.count };
        // `MPI_IN_PLACE` is 1 or -1.
        let may_be_in_place = self.address.number().wrapping_add(1) <= 2;
        fingerprint.with(fast_path::key(self.datatype), (count as usize) << 1 | usize::from(may_be_in_place))
    }
}

impl CollectiveBuffer<'_> {
    /// # Safety
    /// Unless the host would reject the arguments, they are as MPI requires for the collective that they are given to,
    /// and stay so for the result's lifetime.
    #[inline(always)]
    pub unsafe fn new(arguments: Arguments) -> Self {
        Self(arguments, PhantomData)
    }
}

impl Deref for CollectiveBuffer<'_> {
    type Target = Arguments;

    #[inline(always)]
    fn deref(&self) -> &Arguments {
        &self.0
    }
}
