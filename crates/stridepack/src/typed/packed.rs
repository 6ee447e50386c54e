//! Notices a packed slice whose numbers are not those that are moved.
//!
//! A pack moves bytes, which may be what the caller wants: a slice of `u64` is a common way to align them. So this is a
//! warning, and not an error.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::committed::Committed;
use crate::dump::print_error;
use crate::element::{Class, Predefined};
use crate::memory::{Source, Target};

#[inline]
pub(super) fn checked_source<'a>(moved: &Committed, packed: impl Into<Source<'a>>) -> Source<'a> {
    let packed = packed.into();
    packed.number.inspect(|&held| compare(moved, held));
    packed
}

#[inline]
pub(super) fn checked_target<'a>(moved: &Committed, packed: impl Into<Target<'a>>) -> Target<'a> {
    let packed = packed.into();
    packed.number.inspect(|&held| compare(moved, held));
    packed
}

fn compare(moved: &Committed, held: Predefined) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let Some(moved) = moved.datatype().underlying().filter(|&moved| moved != held) else { return };
    let is_its_parts = matches!((moved.class(), held.class()), (Class::Complex, Class::Float))
        && moved.size() == 2 * held.size();
    if !is_its_parts
        && moved != Predefined::Byte
        && !HAS_WARNED.load(Relaxed)
        && !HAS_WARNED.swap(true, Relaxed)
    {
        let [moved, held] = [moved, held].map(Predefined::name);
        print_error(&format!(
            "stridepack: warning: a packed slice holds {held}, but {moved} is moved, with no cast; use a slice of that \
             type or a cast, or a slice of `u8` if the raw bytes are meant\n"
        ));
    }
}
