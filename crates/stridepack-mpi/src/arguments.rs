//! MPI's arguments, in forms that suit every ABI.
//!
//! On the targets that we build for, integers and pointers are passed in the same registers, so one word can carry a
//! handle of any ABI. Holding or passing on a pointer is safe. Each function that reads or writes through one is
//! `unsafe`.

use std::ffi::c_int;
use std::ptr;

/// What an MPI function returns.
pub type Code = c_int;
pub const SUCCESS: Code = 0;

/// Turns an MPI return code into a `Result`.
pub fn check(code: Code) -> Result<(), Code> {
    if code == SUCCESS { Ok(()) } else { Err(code) }
}

/// An MPI handle. Where the ABI's handles are 32 bits wide the upper half is undefined, so compare them through
/// `Host::key`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct Handle(pub usize);

/// A pointer that is only passed on, or given to the engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Address(pub *mut u8);

// SAFETY: MPI allows one thread to complete an operation that another began, so its buffers may change threads.
unsafe impl Send for Address {}

impl Address {
    pub const NULL: Self = Self(ptr::null_mut());

    pub fn offset(self, bytes: i64) -> Self {
        Self(self.0.wrapping_offset(bytes as isize))
    }

    pub fn number(self) -> usize {
        self.0.addr()
    }
}

/// A pointer to one integer or a list of them, of a width that is known only at run time.
#[derive(Clone, Copy, Debug)]
pub struct Numbers {
    pub start: Address,
    pub wide: bool,
}

impl Numbers {
    /// Integers of the size of `T`.
    pub fn of<T>(start: Address) -> Self {
        Self::new(start, size_of::<T>() == size_of::<i64>())
    }

    pub fn new(start: Address, wide: bool) -> Self {
        Self { start, wide }
    }

    pub fn is_null(self) -> bool {
        self.start.0.is_null()
    }

    /// The address of entry `i`.
    pub fn entry(self, i: usize) -> Address {
        self.start.offset((i * if self.wide { size_of::<i64>() } else { size_of::<i32>() }) as i64)
    }

    /// # Safety
    /// Entry `i` can be read.
    #[inline]
    pub unsafe fn get(self, i: usize) -> i64 {
        // SAFETY: guaranteed by the caller.
        unsafe {
            match self.wide {
                true => self.start.0.cast::<i64>().add(i).read_unaligned(),
                false => self.start.0.cast::<i32>().add(i).read_unaligned().into(),
            }
        }
    }

    /// # Safety
    /// Entry `i` can be written.
    #[inline]
    pub unsafe fn set(self, i: usize, value: i64) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            match self.wide {
                true => self.start.0.cast::<i64>().add(i).write_unaligned(value),
                false => self.start.0.cast::<i32>().add(i).write_unaligned(value as i32),
            }
        }
    }

    /// # Safety
    /// Entry `i` can be read.
    #[inline]
    pub unsafe fn handle(self, i: usize) -> Handle {
        // SAFETY: guaranteed by the caller.
        Handle(unsafe { self.get(i) } as usize)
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
    pub fn new(wide: bool, values: impl IntoIterator<Item = i64>) -> Self {
        match wide {
            true => Self::Wide(values.into_iter().collect()),
            false => Self::Narrow(values.into_iter().map(|value| value as i32).collect()),
        }
    }

    /// Replaces the contents with `len` entries from `source`, reusing the allocation.
    ///
    /// # Safety
    /// `len` entries can be read at `source`.
    #[inline]
    pub unsafe fn copy_from(&mut self, source: Numbers, len: usize) {
        /// # Safety
        /// As for `copy_from`.
        unsafe fn refill<T>(list: &mut Vec<T>, source: Address, len: usize) {
            list.clear();
            list.reserve(len);
            // SAFETY: the capacity was just reserved, and any bytes make a valid integer.
            unsafe {
                ptr::copy_nonoverlapping(source.0, list.as_mut_ptr().cast(), len * size_of::<T>());
                list.set_len(len);
            }
        }
        if matches!(self, Self::Wide(_)) != source.wide {
            *self = Self::new(source.wide, []);
        }
        // SAFETY: guaranteed by the caller, and the widths agree.
        unsafe {
            match self {
                Self::Narrow(list) => refill(list, source.start, len),
                Self::Wide(list) => refill(list, source.start, len),
            }
        }
    }

    #[inline]
    pub fn get(&self, i: usize) -> Option<i64> {
        match self {
            Self::Narrow(list) => list.get(i).map(|&value| value.into()),
            Self::Wide(list) => list.get(i).copied(),
        }
    }

    pub fn set(&mut self, i: usize, value: i64) {
        match self {
            Self::Narrow(list) => list[i] = value as i32,
            Self::Wide(list) => list[i] = value,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = i64> + Clone {
        (0..).map_while(|i| self.get(i))
    }

    pub fn contains(&self, value: i64) -> bool {
        match self {
            Self::Narrow(list) => list.contains(&(value as i32)),
            Self::Wide(list) => list.contains(&value),
        }
    }

    /// A pointer to the entries, to give to the host. It stays valid if the list is moved.
    pub fn numbers(&mut self) -> Numbers {
        match self {
            Self::Narrow(list) => Numbers::new(Address(list.as_mut_ptr().cast()), false),
            Self::Wide(list) => Numbers::new(Address(list.as_mut_ptr().cast()), true),
        }
    }
}

/// The address of `place`, to give to the host as an output argument.
pub fn address_of<T: ?Sized>(place: &mut T) -> Address {
    Address(ptr::from_mut(place).cast())
}

/// MPI's usual triple of buffer address, count and datatype.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub address: Address,
    pub count: i64,
    pub datatype: Handle,
}

impl Buffer {
    #[inline(always)]
    pub fn new(address: Address, count: impl Into<i64>, datatype: Handle) -> Self {
        Self { address, count: count.into(), datatype }
    }
}
