//! Type constructors. Each gives the caller one reference to the new type.

use std::ffi::{c_char, c_int};

use engine::limits::{MAX_DIMENSIONS, MAX_LIST_LEN};
use engine::{Builder, Combiner, Datatype};

use crate::allocation::{try_copy, try_map};
use crate::arguments::{array, boxed, free_boxed, object, object_mut, out, text};
use crate::handle::spk_type;
use crate::references::spk_type_free;
use crate::status::{Failure, Outcome, SPK_ERR_LIMIT, guard};

/// The last index varies fastest.
pub const SPK_ORDER_C: c_int = 0;
/// The first index varies fastest.
pub const SPK_ORDER_FORTRAN: c_int = 1;
/// One block for each process.
pub const SPK_DISTRIBUTE_BLOCK: c_int = 0;
/// Blocks dealt to the processes round-robin.
pub const SPK_DISTRIBUTE_CYCLIC: c_int = 1;
/// Not distributed.
pub const SPK_DISTRIBUTE_NONE: c_int = 2;
/// The default block size.
pub const SPK_DISTRIBUTE_DFLT_DARG: c_int = -1;

/// Builds a type, and stores a new handle for it in `result`.
pub(crate) unsafe fn make(result: *mut *mut spk_type, build: impl FnOnce() -> Outcome<Datatype>) -> c_int {
    guard(|| {
        // SAFETY: the caller passes null or a place for the handle.
        let place = unsafe { out(result, "out") }?;
        place.write(spk_type::handle_for(build()?));
        Ok(())
    })
}

/// As [`make`], for a constructor that takes one type.
unsafe fn derive(
    item: *const spk_type,
    result: *mut *mut spk_type,
    build: impl FnOnce(&Datatype) -> Outcome<Datatype>,
) -> c_int {
    // SAFETY: the caller passes a constant or a live handle, and a `result` that is null or writable.
    unsafe { make(result, || build(&spk_type::resolve(item)?.datatype)) }
}

/// Reads a type from its notation. The result is committed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_parse(notation: *const c_char, out: *mut *mut spk_type) -> c_int {
    // SAFETY: the C caller passes a terminated string and a writable `out`; both are checked for null. Nothing else has
    // the new handle yet, so it can be freed on failure.
    guard(|| unsafe {
        let place = self::out(out, "out")?;
        let handle = spk_type::handle_for(Datatype::parse(text(notation, "notation")?)?);
        spk_type::committed(handle).inspect_err(|_| spk_type_free(handle))?;
        place.write(handle);
        Ok(())
    })
}

/// As `MPI_Type_contiguous`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_contiguous(
    count: i64,
    item: *const spk_type,
    out: *mut *mut spk_type,
) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { derive(item, out, |item| Ok(Datatype::contiguous(count, item)?)) }
}

/// As `MPI_Type_vector`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_vector(
    count: i64,
    blocklength: i64,
    stride: i64,
    item: *const spk_type,
    out: *mut *mut spk_type,
) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { derive(item, out, |item| Ok(Datatype::vector(count, blocklength, stride, item)?)) }
}

/// As `MPI_Type_create_hvector`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_hvector(
    count: i64,
    blocklength: i64,
    stride: i64,
    item: *const spk_type,
    out: *mut *mut spk_type,
) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { derive(item, out, |item| Ok(Datatype::hvector(count, blocklength, stride, item)?)) }
}

/// Refuses a count past the limit before any of the list is read.
unsafe fn list<'a, T>(entries: *const T, count: usize, name: &str) -> Outcome<&'a [T]> {
    if count > MAX_LIST_LEN {
        let message = format!("`{name}` has {count} entries, and the limit is {MAX_LIST_LEN}");
        return Err(Failure::new(SPK_ERR_LIMIT, &message));
    }
    // SAFETY: the caller passes `count` entries.
    unsafe { array(entries, count, name) }
}

/// As [`list`], copied for a constructor to keep.
unsafe fn owned_list(entries: *const i64, count: usize, name: &str) -> Outcome<Vec<i64>> {
    // SAFETY: the caller passes `count` entries.
    try_copy(unsafe { list(entries, count, name) }?, name)
}

/// A list with an entry for each dimension. Refuses too many dimensions before anything is allocated for them.
unsafe fn per_dimension<'a, T>(entries: *const T, dimensions: usize, name: &str) -> Outcome<&'a [T]> {
    // SAFETY: the caller passes `dimensions` entries.
    let entries = unsafe { list(entries, dimensions, name) }?;
    if dimensions > MAX_DIMENSIONS {
        let message = format!("the array has {dimensions} dimensions, and the limit is {MAX_DIMENSIONS}");
        return Err(Failure::new(SPK_ERR_LIMIT, &message));
    }
    Ok(entries)
}

/// As `MPI_Type_indexed`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_indexed(
    count: usize,
    blocklengths: *const i64,
    displacements: *const i64,
    item: *const spk_type,
    out: *mut *mut spk_type,
) -> c_int {
    // SAFETY: the C caller passes a live type, `count` entries in each list, and a place for the result.
    unsafe {
        derive(item, out, |item| {
            Ok(Datatype::indexed(
                owned_list(blocklengths, count, "blocklengths")?,
                owned_list(displacements, count, "displacements")?,
                item,
            )?)
        })
    }
}

/// As `MPI_Type_create_hindexed`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_hindexed(
    count: usize,
    blocklengths: *const i64,
    displacements: *const i64,
    item: *const spk_type,
    out: *mut *mut spk_type,
) -> c_int {
    // SAFETY: the C caller passes a live type, `count` entries in each list, and a place for the result.
    unsafe {
        derive(item, out, |item| {
            Ok(Datatype::hindexed(
                owned_list(blocklengths, count, "blocklengths")?,
                owned_list(displacements, count, "displacements")?,
                item,
            )?)
        })
    }
}

/// As `MPI_Type_create_indexed_block`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_indexed_block(
    count: usize,
    blocklength: i64,
    displacements: *const i64,
    item: *const spk_type,
    out: *mut *mut spk_type,
) -> c_int {
    // SAFETY: the C caller passes a live type, `count` entries in each list, and a place for the result.
    unsafe {
        derive(item, out, |item| {
            Ok(Datatype::indexed_block(
                blocklength,
                owned_list(displacements, count, "displacements")?,
                item,
            )?)
        })
    }
}

/// As `MPI_Type_create_hindexed_block`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_hindexed_block(
    count: usize,
    blocklength: i64,
    displacements: *const i64,
    item: *const spk_type,
    out: *mut *mut spk_type,
) -> c_int {
    // SAFETY: the C caller passes a live type, `count` entries in each list, and a place for the result.
    unsafe {
        derive(item, out, |item| {
            Ok(Datatype::hindexed_block(
                blocklength,
                owned_list(displacements, count, "displacements")?,
                item,
            )?)
        })
    }
}

/// As `MPI_Type_create_struct`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_struct(
    count: usize,
    blocklengths: *const i64,
    displacements: *const i64,
    types: *const *mut spk_type,
    out: *mut *mut spk_type,
) -> c_int {
    // SAFETY: the C caller passes `count` entries in each list, live types, and a place for the result.
    unsafe {
        make(out, || {
            let types = try_map(list(types, count, "types")?, "types", |&each| {
                Ok(spk_type::resolve(each)?.datatype.clone())
            })?;
            Ok(Datatype::structure(
                owned_list(blocklengths, count, "blocklengths")?,
                owned_list(displacements, count, "displacements")?,
                types,
            )?)
        })
    }
}

/// As `MPI_Type_create_subarray`. `order` is an `SPK_ORDER_` constant.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_subarray(
    dimensions: usize,
    sizes: *const i64,
    subsizes: *const i64,
    starts: *const i64,
    order: c_int,
    item: *const spk_type,
    out: *mut *mut spk_type,
) -> c_int {
    // SAFETY: the C caller passes a live type, `dimensions` entries in each list, and a place for the result.
    unsafe {
        derive(item, out, |item| {
            let (sizes, subsizes, starts) = (
                per_dimension(sizes, dimensions, "sizes")?,
                per_dimension(subsizes, dimensions, "subsizes")?,
                per_dimension(starts, dimensions, "starts")?,
            );
            let integers = [&[dimensions as i64], sizes, subsizes, starts, &[order.into()]].concat();
            Ok(Datatype::from_contents(Combiner::Subarray, &integers, std::slice::from_ref(item))?)
        })
    }
}

/// As `MPI_Type_create_darray`. `distributions` are `SPK_DISTRIBUTE_` constants.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_darray(
    size: i64,
    rank: i64,
    dimensions: usize,
    gsizes: *const i64,
    distributions: *const c_int,
    dargs: *const i64,
    psizes: *const i64,
    order: c_int,
    item: *const spk_type,
    out: *mut *mut spk_type,
) -> c_int {
    // SAFETY: the C caller passes a live type, `dimensions` entries in each list, and a place for the result.
    unsafe {
        derive(item, out, |item| {
            let (gsizes, dargs, psizes) = (
                per_dimension(gsizes, dimensions, "gsizes")?,
                per_dimension(dargs, dimensions, "dargs")?,
                per_dimension(psizes, dimensions, "psizes")?,
            );
            let kinds: Vec<i64> = per_dimension(distributions, dimensions, "distributions")?
                .iter()
                .map(|&kind| kind.into())
                .collect();
            let integers =
                [&[size, rank, dimensions as i64], gsizes, &kinds, dargs, psizes, &[order.into()]].concat();
            Ok(Datatype::from_contents(Combiner::Darray, &integers, std::slice::from_ref(item))?)
        })
    }
}

/// As `MPI_Type_create_resized`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_resized(
    item: *const spk_type,
    lb: i64,
    extent: i64,
    out: *mut *mut spk_type,
) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { derive(item, out, |item| Ok(Datatype::resized(lb, extent, item)?)) }
}

/// As `MPI_Type_dup`. Each attribute's copy callback decides whether the new type gets it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_dup(r#type: *const spk_type, out: *mut *mut spk_type) -> c_int {
    // SAFETY: the C caller passes a live type and a writable `out`; both are checked for null. The copy is not returned
    // until the end, so it can be freed on failure.
    guard(|| unsafe {
        let (place, original) = (self::out(out, "out")?, spk_type::resolve(r#type)?);
        let copy = spk_type::handle_for(Datatype::dup(&original.datatype)?);
        original.attributes.copy_to(r#type, &(*copy).attributes).inspect_err(|_| spk_type_free(copy))?;
        place.write(copy);
        Ok(())
    })
}

/// Makes a type whose single item is `count` items of `type`. Its extent is `count` times that of `type`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_consolidate(
    r#type: *const spk_type,
    count: usize,
    out: *mut *mut spk_type,
) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { derive(r#type, out, |item| Ok(item.consolidated(count)?)) }
}

/// A struct that is built a member at a time, by one thread.
pub struct spk_builder(Builder);

/// Makes an empty builder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_builder_create(out: *mut *mut spk_builder) -> c_int {
    guard(|| {
        // SAFETY: the C caller passes null or a place for the new handle, and null is refused before anything is
        // written.
        unsafe { self::out(out, "out") }.map(|place| _ = place.write(boxed(spk_builder(Builder::default()))))
    })
}

/// Adds `count` items, the first at `displacement` and each `extent` bytes after the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_builder_append(
    builder: *mut spk_builder,
    item: *const spk_type,
    count: i64,
    displacement: i64,
    extent: i64,
) -> c_int {
    // SAFETY: the C caller passes a live type, and a live builder that no other thread is using.
    guard(|| unsafe {
        object_mut(builder, "builder")?.0.append(
            &spk_type::resolve(item)?.datatype,
            count,
            displacement,
            extent,
        )?;
        Ok(())
    })
}

/// The struct of everything appended so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_builder_build(builder: *const spk_builder, out: *mut *mut spk_type) -> c_int {
    // SAFETY: the C caller passes a live builder, and an `out` that is null or writable.
    unsafe { make(out, || Ok(object(builder, "builder")?.0.build()?)) }
}

/// Frees a builder. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_builder_free(builder: *mut spk_builder) {
    // SAFETY: the caller gives up the builder.
    unsafe { free_boxed(builder) }
}
