//! Queries of a type's size, bounds, elements and signature.

use std::ffi::c_int;

use engine::{Datatype, Predefined, Signatures};

use crate::arguments::{out, store_if_wanted};
use crate::constructors::make;
use crate::handle::spk_type;
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, guard};

/// A count that does not exist, as `MPI_UNDEFINED`.
pub const SPK_UNDEFINED: c_int = -1;

/// Two's complement integers.
pub const SPK_CLASS_SIGNED: c_int = 1;
/// Unsigned integers.
pub const SPK_CLASS_UNSIGNED: c_int = 2;
/// IEEE 754 binary numbers.
pub const SPK_CLASS_FLOAT: c_int = 3;
/// bfloat16.
pub const SPK_CLASS_BFLOAT: c_int = 4;
/// C's `long double`.
pub const SPK_CLASS_LONG_DOUBLE: c_int = 5;
/// Two IEEE 754 binary numbers.
pub const SPK_CLASS_COMPLEX: c_int = 6;
/// Two `long double`s.
pub const SPK_CLASS_LONG_DOUBLE_COMPLEX: c_int = 7;
/// Truth values.
pub const SPK_CLASS_LOGICAL: c_int = 8;
/// Text.
pub const SPK_CLASS_CHARACTER: c_int = 9;
/// `SPK_BYTE`.
pub const SPK_CLASS_BYTE: c_int = 10;
/// `SPK_PACKED`.
pub const SPK_CLASS_PACKED: c_int = 11;
/// A value and an index.
pub const SPK_CLASS_PAIR: c_int = 12;

/// A type of C.
pub const SPK_LANGUAGE_C: c_int = 1;
/// A type of C++.
pub const SPK_LANGUAGE_CXX: c_int = 2;
/// A type of Fortran.
pub const SPK_LANGUAGE_FORTRAN: c_int = 3;
/// A type of every language.
pub const SPK_LANGUAGE_ANY: c_int = 4;

/// The signatures match.
pub const SPK_SIGNATURES_SAME: c_int = 0;
/// The first signature matches the start of the second.
pub const SPK_SIGNATURES_SHORTER: c_int = 1;
/// The second signature matches the start of the first.
pub const SPK_SIGNATURES_LONGER: c_int = 2;
/// The signatures differ.
pub const SPK_SIGNATURES_DIFFER: c_int = 3;

/// Runs a query on a type and stores its result. Errors name `result` as `out`, which is its name in the header.
pub(crate) unsafe fn query<T>(
    handle: *const spk_type,
    result: *mut T,
    ask: impl FnOnce(&Datatype) -> Outcome<T>,
) -> c_int {
    // SAFETY: the caller passes a constant or a live handle, and a `result` that is null or writable.
    guard(|| unsafe {
        let place = out(result, "out")?;
        place.write(ask(&spk_type::resolve(handle)?.datatype)?);
        Ok(())
    })
}

/// Converts a count, or its absence, to C's form.
fn count_or_undefined(count: Option<u64>) -> i64 {
    count.and_then(|count| count.try_into().ok()).unwrap_or(SPK_UNDEFINED.into())
}

/// The bytes of data in one item.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_size(r#type: *const spk_type, out: *mut i64) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { query(r#type, out, |datatype| Ok(datatype.size() as i64)) }
}

/// The basic elements in one item.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_elements(r#type: *const spk_type, out: *mut i64) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { query(r#type, out, |datatype| Ok(datatype.elements() as i64)) }
}

/// The lower bound, unless `lb` is null, and the extent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_extent(r#type: *const spk_type, lb: *mut i64, out: *mut i64) -> c_int {
    // SAFETY: the C caller passes a live type, and outputs that are null or writable.
    unsafe {
        query(r#type, out, |datatype| {
            store_if_wanted(lb, datatype.lb());
            Ok(datatype.extent())
        })
    }
}

/// The true lower bound, unless `true_lb` is null, and the true extent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_true_extent(
    r#type: *const spk_type,
    true_lb: *mut i64,
    out: *mut i64,
) -> c_int {
    // SAFETY: the C caller passes a live type, and outputs that are null or writable.
    unsafe {
        query(r#type, out, |datatype| {
            store_if_wanted(true_lb, datatype.true_lb());
            Ok(datatype.true_extent())
        })
    }
}

/// 1 if the bytes of `count` items are one ascending run, else 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_is_contiguous(
    r#type: *const spk_type,
    count: usize,
    out: *mut c_int,
) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { query(r#type, out, |datatype| Ok(datatype.is_contiguous(count).into())) }
}

/// 1 if the displacements of one item's elements never decrease, else 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_is_monotonic(r#type: *const spk_type, out: *mut c_int) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { query(r#type, out, |datatype| Ok(datatype.is_monotonic().into())) }
}

/// 1 if `count` items cover some byte twice, 0 if not, or `SPK_UNDEFINED` if finding out would cost too much.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_overlaps(r#type: *const spk_type, count: usize, out: *mut c_int) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe {
        query(r#type, out, |_| {
            Ok(spk_type::committed(r#type)?.inner.overlaps(count).map_or(SPK_UNDEFINED, c_int::from))
        })
    }
}

/// The elements in the first `bytes` of a stream, or `SPK_UNDEFINED` if they end inside one: `MPI_Get_elements`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_elements_in(r#type: *const spk_type, bytes: u64, out: *mut i64) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { query(r#type, out, |datatype| Ok(count_or_undefined(datatype.elements_in(bytes)))) }
}

/// The items in `bytes` of a stream, or `SPK_UNDEFINED` if they end inside one: `MPI_Get_count`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_items_in(r#type: *const spk_type, bytes: u64, out: *mut i64) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { query(r#type, out, |datatype| Ok(count_or_undefined(datatype.items_in(bytes)))) }
}

/// The bytes in the first `elements` of a stream, or `SPK_UNDEFINED`: for `MPI_Status_set_elements`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_bytes_in(r#type: *const spk_type, elements: u64, out: *mut i64) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { query(r#type, out, |datatype| Ok(count_or_undefined(datatype.bytes_in(elements)))) }
}

/// The one predefined type of which all the data is made, or null if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_underlying(r#type: *const spk_type, out: *mut *mut spk_type) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe {
        query(r#type, out, |datatype| Ok(datatype.underlying().map(spk_type::constant).unwrap_or_default()))
    }
}

fn predefined(datatype: &Datatype) -> Outcome<Predefined> {
    datatype
        .as_predefined()
        .ok_or_else(|| Failure::new(SPK_ERR_ARGUMENT, "the type is not predefined; see spk_type_underlying"))
}

/// A predefined type's `SPK_CLASS_` constant.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_class(r#type: *const spk_type, out: *mut c_int) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { query(r#type, out, |datatype| Ok(predefined(datatype)?.class() as c_int)) }
}

/// A predefined type's `SPK_LANGUAGE_` constant.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_language(r#type: *const spk_type, out: *mut c_int) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { query(r#type, out, |datatype| Ok(predefined(datatype)?.language() as c_int)) }
}

/// The predefined type of an `SPK_CLASS_` with `size` bytes, of fixed width where there is one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_match_size(
    type_class: c_int,
    size: usize,
    out: *mut *mut spk_type,
) -> c_int {
    let class = Predefined::ALL.iter().map(|each| each.class()).find(|&class| class as c_int == type_class);
    let none = || {
        Failure::new(SPK_ERR_ARGUMENT, &format!("no predefined type of class {type_class} has {size} bytes"))
    };
    // SAFETY: the C caller passes null or a place for the new handle, and null is refused before anything is written.
    unsafe {
        make(out, || Ok(class.and_then(|class| Predefined::matching(class, size)).ok_or_else(none)?.into()))
    }
}

/// Compares two type signatures by their elements' class and size, and stores an `SPK_SIGNATURES_` constant in `*out`.
/// If they differ, it also stores the index of the first differing element in `*element`, and its types in `*in_first`
/// and `*in_second`; those three pointers may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_compare_signatures(
    first: *const spk_type,
    first_count: usize,
    second: *const spk_type,
    second_count: usize,
    out: *mut c_int,
    element: *mut u64,
    in_first: *mut *mut spk_type,
    in_second: *mut *mut spk_type,
) -> c_int {
    // SAFETY: the C caller passes two live types, and outputs that are null or writable.
    unsafe {
        query(first, out, |first| {
            Ok(
                match first.compare_signatures(
                    first_count,
                    &spk_type::resolve(second)?.datatype,
                    second_count,
                )? {
                    Signatures::Same => SPK_SIGNATURES_SAME,
                    Signatures::Shorter => SPK_SIGNATURES_SHORTER,
                    Signatures::Longer => SPK_SIGNATURES_LONGER,
                    Signatures::Differ { element: number, ours, theirs } => {
                        store_if_wanted(element, number);
                        store_if_wanted(in_first, spk_type::constant(ours));
                        store_if_wanted(in_second, spk_type::constant(theirs));
                        SPK_SIGNATURES_DIFFER
                    }
                },
            )
        })
    }
}

/// A hash of the elements of `count` items, the same on every machine and in every release.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_signature_hash(
    r#type: *const spk_type,
    count: usize,
    out: *mut u64,
) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { query(r#type, out, |datatype| Ok(datatype.signature_hash(count)?)) }
}

/// A hash of the elements, their displacements and the extent, which does not depend on the constructors used. It is
/// the same on every machine and in every release.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_layout_fingerprint(r#type: *const spk_type, out: *mut u64) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { query(r#type, out, |datatype| Ok(datatype.layout_fingerprint())) }
}
