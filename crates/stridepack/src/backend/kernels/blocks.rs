//! A loop over runs of one length, placed on each side by a stride or a table.

use std::marker::PhantomData;

use super::run::Copier;
use super::vector::Vector;
use super::{Body, Call};
use crate::backend::nest::{Shape, Walk};
use crate::plan::Table;

/// A walk whose kind is known at compile time.
pub(super) trait Cursor: Copy {
    /// The walk must be of this cursor's kind.
    fn new(walk: &Walk, first: usize) -> Self;

    /// # Safety
    /// The walk has this many trips after `first`, and is still alive.
    unsafe fn at(self, trip: usize) -> i64;
}

#[derive(Clone, Copy)]
pub(super) struct Strided(i64);

impl Cursor for Strided {
    #[inline(always)]
    fn new(walk: &Walk, _: usize) -> Self {
        Self(walk.stride().unwrap_or(0))
    }

    #[inline(always)]
    unsafe fn at(self, trip: usize) -> i64 {
        self.0 * trip as i64
    }
}

#[derive(Clone, Copy)]
pub(super) struct Listed<T>(*const T);

impl<T> Listed<T> {
    #[inline(always)]
    pub fn of(table: &Table, first: usize) -> Self {
        debug_assert_eq!(table.width(), size_of::<T>());
        Self(table.as_ptr().cast::<T>().wrapping_add(first))
    }
}

impl<T: Copy + Into<i64>> Cursor for Listed<T> {
    #[inline(always)]
    fn new(walk: &Walk, first: usize) -> Self {
        let Walk::Table(table) = walk else { unreachable!("chosen for a table") };
        Self::of(table, first)
    }

    #[inline(always)]
    unsafe fn at(self, trip: usize) -> i64 {
        // SAFETY: the entries are of type `T`, and the caller vouches for this one.
        unsafe { self.0.add(trip).read().into() }
    }
}

/// Any walk, at the cost of a test on each trip.
#[derive(Clone, Copy)]
pub(super) enum Either {
    Strided(Strided),
    Narrow(Listed<i16>),
    Medium(Listed<i32>),
    Wide(Listed<i64>),
}

impl Either {
    #[inline(always)]
    pub fn listed(table: &Table, first: usize) -> Self {
        match table.width() {
            2 => Self::Narrow(Listed::of(table, first)),
            4 => Self::Medium(Listed::of(table, first)),
            _ => Self::Wide(Listed::of(table, first)),
        }
    }
}

impl Cursor for Either {
    #[inline(always)]
    fn new(walk: &Walk, first: usize) -> Self {
        match walk {
            Walk::Stride(stride) => Self::Strided(Strided(*stride)),
            Walk::Table(table) => Self::listed(table, first),
        }
    }

    #[inline(always)]
    unsafe fn at(self, trip: usize) -> i64 {
        // SAFETY: the caller vouches for the trip.
        unsafe {
            match self {
                Self::Strided(cursor) => cursor.at(trip),
                Self::Narrow(cursor) => cursor.at(trip),
                Self::Medium(cursor) => cursor.at(trip),
                Self::Wide(cursor) => cursor.at(trip),
            }
        }
    }
}

pub(super) struct Blocks<C, F, T>(PhantomData<(C, F, T)>);

impl<C: Copier, F: Cursor, T: Cursor> Body for Blocks<C, F, T> {
    const USES_VECTORS: bool = C::USES_VECTORS;

    #[inline(always)]
    unsafe fn run<V: Vector>(call: Call) {
        const UNROLL: usize = 4;
        let Shape::Loop(each) = &call.kernel.nest.shape else { unreachable!("chosen for a loop") };
        let (from, to, len) =
            (F::new(&each.from, call.first), T::new(&each.to, call.first), each.body.size as usize);
        let unrolled = if C::SHORT { call.trips / UNROLL * UNROLL } else { 0 };
        // SAFETY: `choose` matched the copier to the length and the cursors to the walks, and the caller vouches
        // for each trip.
        unsafe {
            for group in (0..unrolled).step_by(UNROLL) {
                // All the places first, so that no load of an entry waits on a store.
                let places: [_; UNROLL] = std::array::from_fn(
                    #[inline(always)]
                    |i| call.ends.offset(from.at(group + i), to.at(group + i)),
                );
                for ends in places {
                    C::copy::<V>(ends, len);
                }
            }
            for trip in unrolled..call.trips {
                C::copy::<V>(call.ends.offset(from.at(trip), to.at(trip)), len);
            }
            C::finish::<V>();
        }
    }
}
