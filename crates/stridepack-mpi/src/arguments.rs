//! MPI's arguments, in forms that suit every ABI.
//!
//! An integer and a pointer are passed alike on the targets we build for, so one word carries any ABI's handle.
//! A pointer here came from the caller, who vouches for it as MPI requires, or points into our own memory for the
//! length of one call.

use std::ffi::c_int;
use std::ptr;

/// What an MPI function returns.
pub type Code = c_int;
pub const SUCCESS: Code = 0;

/// A code as a result, for `?`.
pub fn check(code: Code) -> Result<(), Code> {
    if code == SUCCESS { Ok(()) } else { Err(code) }
}

/// Where handles are 32 bits wide the upper half is noise, so compare them through `Host::key`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct Handle(pub usize);

/// A pointer that is only passed on, or given to the engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Address(pub *mut u8);

// SAFETY: MPI lets one thread complete what another began.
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
    wide: bool,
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

    #[inline]
    pub fn get(self, i: usize) -> i64 {
        // SAFETY: see the module's comment.
        unsafe {
            match self.wide {
                true => self.start.0.cast::<i64>().add(i).read_unaligned(),
                false => self.start.0.cast::<i32>().add(i).read_unaligned().into(),
            }
        }
    }

    #[inline]
    pub fn set(self, i: usize, value: i64) {
        // SAFETY: see the module's comment.
        unsafe {
            match self.wide {
                true => self.start.0.cast::<i64>().add(i).write_unaligned(value),
                false => self.start.0.cast::<i32>().add(i).write_unaligned(value as i32),
            }
        }
    }

    #[inline]
    pub fn handle(self, i: usize) -> Handle {
        Handle(self.get(i) as usize)
    }

    /// The same width, in `room`.
    pub fn like(self, room: &mut [u64]) -> Self {
        Self { start: address_of(room), ..self }
    }
}

/// For the host to write to.
pub fn address_of<T: ?Sized>(place: &mut T) -> Address {
    Address(ptr::from_mut(place).cast())
}

/// The three arguments that name some data.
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
