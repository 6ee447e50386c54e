//! Turns pointers from C into references, refusing null.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use engine::{Source, Target};

use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, SPK_ERR_BUFFER};

/// Checks an output pointer. Call it before doing any work, so that a failed call has no effect.
pub(crate) unsafe fn out<'a, T>(pointer: *mut T, name: &str) -> Outcome<&'a mut MaybeUninit<T>> {
    // SAFETY: the caller passes null or a place for a `T`.
    unsafe { pointer.cast::<MaybeUninit<T>>().as_mut() }.ok_or_else(|| Failure::null(name))
}

/// Stores an optional result, unless the pointer is null.
pub(crate) unsafe fn store_if_wanted<T>(pointer: *mut T, value: T) {
    if !pointer.is_null() {
        // SAFETY: the caller passes null or a place for a `T`.
        unsafe { pointer.write(value) };
    }
}

/// An array that may be null if it is empty.
#[inline]
pub(crate) unsafe fn array<'a, T>(pointer: *const T, len: usize, name: &str) -> Outcome<&'a [T]> {
    match len {
        0 => Ok(&[]),
        _ if pointer.is_null() => Err(Failure::null(name)),
        _ if len > isize::MAX as usize / size_of::<T>() => {
            Err(Failure::new(SPK_ERR_ARGUMENT, &format!("`{name}` cannot have {len} entries")))
        }
        // SAFETY: the caller passes `len` entries.
        _ => Ok(unsafe { std::slice::from_raw_parts(pointer, len) }),
    }
}

/// Checks an output array with `room` entries, and returns its first `needed`.
pub(crate) unsafe fn out_array<'a, T>(
    pointer: *mut T,
    room: usize,
    needed: usize,
    name: &str,
) -> Outcome<&'a mut [MaybeUninit<T>]> {
    match needed {
        0 => Ok(&mut []),
        _ if room < needed => {
            Err(Failure::new(SPK_ERR_BUFFER, &format!("`{name}` has room for {room} but needs {needed}")))
        }
        _ if pointer.is_null() => Err(Failure::null(name)),
        // SAFETY: the caller passes `room` places.
        _ => Ok(unsafe { std::slice::from_raw_parts_mut(pointer.cast(), needed) }),
    }
}

pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Outcome<&'a str> {
    if pointer.is_null() {
        return Err(Failure::null(name));
    }
    // SAFETY: the caller passes a terminated string.
    let text = unsafe { CStr::from_ptr(pointer) }.to_str();
    text.map_err(|error| Failure::new(SPK_ERR_ARGUMENT, &format!("`{name}` is not UTF-8: {error}")))
}

/// Stores a string's length in `len`, and copies the string with its terminator to `buffer`. Either may be null.
pub(crate) unsafe fn store_text(text: &str, buffer: *mut c_char, room: usize, len: *mut usize) -> Outcome {
    // SAFETY: the caller passes null or `room` bytes, and null or a place for the length.
    unsafe {
        if !buffer.is_null() {
            let places = out_array(buffer.cast::<u8>(), room, text.len() + 1, "buffer")?;
            places.iter_mut().zip(text.bytes().chain([0])).for_each(|(place, byte)| _ = place.write(byte));
        }
        store_if_wanted(len, text.len());
    }
    Ok(())
}

#[inline(always)]
pub(crate) unsafe fn packed_source<'a>(packed: *const c_void, len: usize) -> Outcome<Source<'a>> {
    if packed.is_null() && len > 0 {
        Err(Failure::null("packed"))
    } else {
        // SAFETY: the caller passes `len` bytes.
        Ok(unsafe { Source::from_raw_parts(packed.cast(), len) })
    }
}

#[inline(always)]
pub(crate) unsafe fn packed_target<'a>(packed: *mut c_void, len: usize) -> Outcome<Target<'a>> {
    if packed.is_null() && len > 0 {
        Err(Failure::null("packed"))
    } else {
        // SAFETY: the caller passes `len` bytes.
        Ok(unsafe { Target::from_raw_parts(packed.cast(), len) })
    }
}

/// Dereferences a pointer that this library returned earlier.
pub(crate) unsafe fn object<'a, T>(pointer: *const T, name: &str) -> Outcome<&'a T> {
    // SAFETY: the caller passes null or a live object.
    unsafe { pointer.as_ref() }.ok_or_else(|| Failure::null(name))
}

/// As [`object`], mutably, for an object that one thread uses at a time.
pub(crate) unsafe fn object_mut<'a, T>(pointer: *mut T, name: &str) -> Outcome<&'a mut T> {
    // SAFETY: the caller passes null or a live object that nothing else is using.
    unsafe { pointer.as_mut() }.ok_or_else(|| Failure::null(name))
}

pub(crate) fn boxed<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

pub(crate) unsafe fn free_boxed<T>(pointer: *mut T) {
    if !pointer.is_null() {
        // SAFETY: the caller gives up a pointer that `boxed` made.
        drop(unsafe { Box::from_raw(pointer) });
    }
}
