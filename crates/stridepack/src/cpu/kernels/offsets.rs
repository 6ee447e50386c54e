//! Where the trips of a loop lie on one side, in forms whose kind is known at compile time.

use std::marker::PhantomData;

use crate::nest::Addressing;
use crate::plan::Table;

pub(in crate::cpu) trait Offsets: Send + Sync + 'static {
    const IS_STRIDED: bool = false;

    type Cursor: Cursor;

    /// For the trips from `first` on. A stride ignores `first`, since the pointers are already at that trip.
    fn cursor(&self, first: usize) -> Self::Cursor;
}

/// What a loop keeps in registers of its [`Offsets`].
pub(in crate::cpu) trait Cursor: Copy {
    /// # Safety
    /// The offsets that gave this cursor are still alive, and have this many more trips.
    unsafe fn at(self, trip: usize) -> i64;
}

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Strided(pub i64);

impl Offsets for Strided {
    const IS_STRIDED: bool = true;

    type Cursor = Self;

    #[inline(always)]
    fn cursor(&self, _: usize) -> Self {
        *self
    }
}

impl Cursor for Strided {
    #[inline(always)]
    unsafe fn at(self, trip: usize) -> i64 {
        self.0 * trip as i64
    }
}

/// A table whose entries are of type `T`.
pub(in crate::cpu) struct Indexed<T>(Table, PhantomData<T>);

impl<T> Indexed<T> {
    pub fn of(table: &Table) -> Option<Self> {
        (table.width() == size_of::<T>()).then(|| Self(table.clone(), PhantomData))
    }
}

impl<T: Copy + Into<i64> + Send + Sync + 'static> Offsets for Indexed<T> {
    type Cursor = Entries<T>;

    #[inline(always)]
    fn cursor(&self, first: usize) -> Entries<T> {
        Entries::of(&self.0, first)
    }
}

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Entries<T>(*const T);

impl<T> Entries<T> {
    /// The table's entries must be of type `T`.
    #[inline(always)]
    pub(super) fn of(table: &Table, first: usize) -> Self {
        debug_assert_eq!(table.width(), size_of::<T>());
        Self(table.as_ptr().cast::<T>().wrapping_add(first))
    }
}

impl<T: Copy + Into<i64>> Cursor for Entries<T> {
    #[inline(always)]
    unsafe fn at(self, trip: usize) -> i64 {
        // SAFETY: the entries are of type `T`, and the caller vouches for this one.
        unsafe { self.0.add(trip).read().into() }
    }
}

/// A stride or any table, at the cost of a test on each trip.
#[derive(Clone, Copy)]
pub(in crate::cpu) enum AnyCursor {
    Strided(Strided),
    I16(Entries<i16>),
    I32(Entries<i32>),
    I64(Entries<i64>),
}

impl AnyCursor {
    #[inline(always)]
    pub(super) fn of(table: &Table, first: usize) -> Self {
        match table.width() {
            2 => Self::I16(Entries::of(table, first)),
            4 => Self::I32(Entries::of(table, first)),
            _ => Self::I64(Entries::of(table, first)),
        }
    }
}

impl Offsets for Addressing {
    type Cursor = AnyCursor;

    #[inline(always)]
    fn cursor(&self, first: usize) -> AnyCursor {
        match self {
            Self::Stride(stride) => AnyCursor::Strided(Strided(*stride)),
            Self::Table(table) => AnyCursor::of(table, first),
        }
    }
}

impl Cursor for AnyCursor {
    #[inline(always)]
    unsafe fn at(self, trip: usize) -> i64 {
        // SAFETY: the caller vouches for the trip.
        unsafe {
            match self {
                Self::Strided(cursor) => cursor.at(trip),
                Self::I16(cursor) => cursor.at(trip),
                Self::I32(cursor) => cursor.at(trip),
                Self::I64(cursor) => cursor.at(trip),
            }
        }
    }
}
