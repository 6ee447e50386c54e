//! MPI's arguments, in forms that suit every ABI.
//!
//! On the targets that we build for, integers and pointers are passed in the same registers, so one word can carry a
//! handle of any ABI. An [`Address`] is only held or passed on. The types with a lifetime have `unsafe` constructors,
//! whose callers guarantee the memory, so their methods are safe.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr;

/// What an MPI function returns.
pub type Code = c_int;
pub const SUCCESS: Code = 0;

/// Turns an MPI return code into a `Result`.
pub fn check(code: Code) -> Result<(), Code> {
    if code == SUCCESS { Ok(()) } else { Err(code) }
}

/// Runs a query, and returns the number that it writes. A query that writes none has failed, whatever its code: MPICH 5
/// returns success after a program's own error handler has run.
#[inline]
pub fn ask<T: From<i32> + PartialEq>(query: impl FnOnce(&mut T) -> Code) -> Result<T, Code> {
    let mut answer = T::from(i32::MIN);
    let code = query(&mut answer);
    if code == SUCCESS && answer != T::from(i32::MIN) { Ok(answer) } else { Err(code) }
}

/// An MPI handle. Where the ABI's handles are 32 bits wide the upper half is undefined, so compare them through
/// `Host::key`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct Handle(pub usize);

/// A pointer that is only passed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Address(pub *mut u8);

// SAFETY: `Address` never dereferences its pointer; code that does needs its own `unsafe` block.
unsafe impl Send for Address {}
// SAFETY: a shared `Address` only lets a thread copy the pointer, not dereference it.
unsafe impl Sync for Address {}

impl Address {
    pub const NULL: Self = Self(ptr::null_mut());

    /// Wraps an integer as a pointer, for a callback's argument or a constant such as `MPI_STATUS_IGNORE`.
    pub fn from_number(number: usize) -> Self {
        Self(ptr::without_provenance_mut(number))
    }

    #[inline(always)]
    pub fn offset(self, bytes: i64) -> Self {
        Self(self.0.wrapping_offset(bytes as isize))
    }

    #[inline(always)]
    pub fn number(self) -> usize {
        self.0.addr()
    }
}

/// The address of `place`, to give to the host.
#[inline(always)]
pub fn address_of<T: ?Sized>(place: &mut T) -> Address {
    Address(ptr::from_mut(place).cast())
}

/// An array of integers whose width is known only at run time. A null pointer gives an empty one.
#[derive(Clone, Copy, Debug)]
pub struct Numbers<'a, const IS_WRITABLE: bool = false> {
    start: Address,
    len: usize,
    is_wide: bool,
    memory: PhantomData<&'a ()>,
}

/// Integers that may also be written.
pub type Outputs<'a> = Numbers<'a, true>;

impl<const IS_WRITABLE: bool> Numbers<'_, IS_WRITABLE> {
    /// # Safety
    /// `start` is null, or holds `len` integers of 64 or 32 bits for the result's lifetime.
    #[inline(always)]
    pub unsafe fn new(start: Address, len: usize, is_wide: bool) -> Self {
        Self { start, len: if start == Address::NULL { 0 } else { len }, is_wide, memory: PhantomData }
    }

    /// # Safety
    /// `place` is null, or holds a `T` for the result's lifetime.
    #[inline(always)]
    pub unsafe fn one<T>(place: Address) -> Self {
        // SAFETY: the caller passes null or one `T`, which is a list of length one.
        unsafe { Self::new(place, 1, size_of::<T>() == size_of::<i64>()) }
    }

    #[inline(always)]
    pub fn get(self, i: usize) -> Option<i64> {
        // SAFETY: the index is below the length that `new` was given.
        (i < self.len).then(|| unsafe {
            match self.is_wide {
                true => self.start.0.cast::<i64>().add(i).read_unaligned(),
                false => self.start.0.cast::<i32>().add(i).read_unaligned().into(),
            }
        })
    }

    #[inline(always)]
    pub fn handle(self, i: usize) -> Option<Handle> {
        self.get(i).map(|number| Handle(number as usize))
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = i64> + Clone {
        (0..self.len).map_while(move |i| self.get(i))
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.len
    }

    pub fn address(self) -> Address {
        self.start
    }
}

impl Outputs<'_> {
    #[inline(always)]
    pub fn set(self, i: usize, value: i64) {
        assert!(i < self.len);
        // SAFETY: the index is below the length that `new` was given.
        unsafe {
            match self.is_wide {
                true => self.start.0.cast::<i64>().add(i).write_unaligned(value),
                false => self.start.0.cast::<i32>().add(i).write_unaligned(value as i32),
            }
        }
    }
}

/// An array of handles. `Host::handles` knows their width, and gives access to them.
#[derive(Clone, Copy)]
pub struct Handles<'a>(Outputs<'a>);

impl<'a> Handles<'a> {
    /// # Safety
    /// `start` is null, or holds `count` of the host's handles for the result's lifetime.
    #[inline(always)]
    pub unsafe fn new(start: Address, count: c_int) -> Self {
        // SAFETY: the caller guarantees `count` handles at `start`, and a handle has at least 32 bits in every ABI.
        Self(unsafe { Outputs::new(start, count.max(0) as usize, false) })
    }

    pub fn address(self) -> Address {
        self.0.start
    }

    #[inline(always)]
    pub(crate) fn with_width(self, is_wide: bool) -> Outputs<'a> {
        Outputs { is_wide, ..self.0 }
    }
}

/// Integers or handles in our own memory, as wide as the host expects them.
pub enum List {
    Narrow(Vec<i32>),
    Wide(Vec<i64>),
}

impl Default for List {
    fn default() -> Self {
        Self::Wide(Vec::new())
    }
}

impl List {
    pub fn new(is_wide: bool, values: impl IntoIterator<Item = i64>) -> Self {
        match is_wide {
            true => Self::Wide(values.into_iter().collect()),
            false => Self::Narrow(values.into_iter().map(|value| value as i32).collect()),
        }
    }

    /// Replaces the contents with those of `source`, reusing the allocation.
    #[inline]
    pub fn copy_from(&mut self, source: Outputs) {
        fn refill<T>(list: &mut Vec<T>, source: Outputs) {
            list.clear();
            list.reserve(source.len);
            // SAFETY: `T` has the source's width, the capacity was just reserved, and any bytes make an integer.
            unsafe {
                ptr::copy_nonoverlapping(
                    source.start.0,
                    list.as_mut_ptr().cast(),
                    source.len * size_of::<T>(),
                );
                list.set_len(source.len);
            }
        }
        if matches!(self, Self::Wide(_)) != source.is_wide {
            *self = Self::new(source.is_wide, []);
        }
        match self {
            Self::Narrow(list) => refill(list, source),
            Self::Wide(list) => refill(list, source),
        }
    }

    #[inline]
    pub fn get(&self, i: usize) -> Option<i64> {
        match self {
            Self::Narrow(list) => list.get(i).map(|&value| value.into()),
            Self::Wide(list) => list.get(i).copied(),
        }
    }

    pub fn contains(&self, value: i64) -> bool {
        match self {
            Self::Narrow(list) => list.contains(&(value as i32)),
            Self::Wide(list) => list.contains(&value),
        }
    }

    /// The address of the entries, to give to the host. It stays valid if the list is moved.
    pub fn address(&mut self) -> Address {
        match self {
            Self::Narrow(list) => Address(list.as_mut_ptr().cast()),
            Self::Wide(list) => Address(list.as_mut_ptr().cast()),
        }
    }
}

/// MPI's usual triple of address, count and datatype, for memory that an operation may use during `'a`.
#[derive(Clone, Copy, Debug)]
pub struct Buffer<'a> {
    address: Address,
    count: i64,
    datatype: Handle,
    memory: PhantomData<&'a ()>,
}

impl Buffer<'_> {
    /// # Safety
    /// Unless the host would reject these arguments, they describe memory that the operation may read, or write if it
    /// receives into it, for the result's lifetime.
    #[inline(always)]
    pub unsafe fn new(address: Address, count: impl Into<i64>, datatype: Handle) -> Self {
        Self { address, count: count.into(), datatype, memory: PhantomData }
    }

    #[inline(always)]
    pub fn address(self) -> Address {
        self.address
    }

    #[inline(always)]
    pub fn count(self) -> i64 {
        self.count
    }

    #[inline(always)]
    pub fn datatype(self) -> Handle {
        self.datatype
    }
}
