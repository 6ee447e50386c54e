//! Builds datatypes for the Fortran module, and packs or unpacks by them with checks against the array's descriptor.

use std::ffi::c_int;

use engine::internal::{Action, Operand, Packed, Side, StatedArray, View, holds, state_array};
use engine::{Combiner, Datatype, Order, Predefined};

use super::compiler::{Compiler, Content, Descriptor};
use super::copied;
use super::section::{Axes, Section, bad};
use crate::arguments::array;
use crate::constructors::make;
use crate::handle::spk_type;
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, SPK_ERR_SIGNATURE, guard};
use crate::transfer::operation;
use crate::views::{contiguous, run};

/// Calls the constructor for an `SPK_COMBINER_`, with its arguments as `spk_type_get_contents` lists them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_construct(
    combiner: c_int,
    integer_count: usize,
    integers: *const i64,
    type_count: usize,
    types: *const *const spk_type,
    out: *mut *mut spk_type,
) -> c_int {
    use Combiner::{Contiguous, Indexed, IndexedBlock, Resized, Struct, Subarray, Vector};
    // SAFETY: the module passes lists of these lengths, and a place for the handle.
    unsafe {
        make(out, || {
            let offered = [Contiguous, Vector, Indexed, IndexedBlock, Struct, Subarray, Resized];
            let combiner = offered.into_iter().find(|&it| it as c_int == combiner);
            let combiner =
                combiner.ok_or_else(|| bad("combiner", "is not one that the Fortran module has"))?;
            let types =
                array(types, type_count, "types")?.iter().map(|&it| Ok(resolve(it)?.datatype.clone()));
            let types = types.collect::<Outcome<Vec<_>>>()?;
            Ok(Datatype::from_contents(combiner, array(integers, integer_count, "integers")?, &types)?)
        })
    }
}

unsafe fn resolve<'a>(handle: *const spk_type) -> Outcome<&'a spk_type> {
    if handle.is_null() {
        let message =
            "the datatype has not been made, or has been freed; make it with one of the `spk_type_` calls";
        return Err(Failure::new(SPK_ERR_ARGUMENT, message));
    }
    // SAFETY: the module passes a live handle.
    unsafe { spk_type::resolve(handle) }
}

/// The type of `part`, with its displacements from the start of `whole`, and the extent of `whole`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_part(
    compiler: *const Compiler,
    whole: *const Descriptor,
    whole_rank: c_int,
    part: *const Descriptor,
    part_rank: c_int,
    out: *mut *mut spk_type,
) -> c_int {
    let [mut first, mut second] = [Axes::new(), Axes::new()];
    // SAFETY: the compiler made the descriptors, and `out` is a place for a handle.
    unsafe {
        make(out, || {
            let whole = first.read(compiler, (whole, whole_rank), "array")?;
            let part = second.read(compiler, (part, part_rank), "section")?.view;
            let bytes = contiguous(&whole.view, "array")?.room();
            let (offset, strides) = place_in(&whole, bytes, &part)?;
            let placed =
                Datatype::hindexed_block(1, [offset], View { strides: &strides, ..part }.datatype()?)?;
            // Record the array's shape for later checks. A scalar record has none, so neither does a component of it.
            let (shape, entry_extent) = (whole.view.lengths.to_vec(), whole.view.element.size() as i64);
            let selected = if shape.is_empty() { Vec::new() } else { part.lengths.to_vec() };
            let array = StatedArray { shape, order: Order::Fortran, entry_extent, selected };
            Ok(state_array(Datatype::resized(0, bytes as i64, placed)?, array))
        })
    }
}

/// The offset and the strides of a section within the `bytes` of its array.
///
/// # Safety
/// The elements of both can be read.
unsafe fn place_in(whole: &Section, bytes: usize, part: &View) -> Outcome<(i64, Vec<i64>)> {
    let (start, span) = (whole.view.first.addr(), part.span());
    if part.elements() == 0 || part.element.size() == 0 {
        return Ok((0, part.strides.into()));
    } else if start <= span.start && span.end <= start + bytes {
        return Ok(((part.first.addr() - start) as i64, part.strides.into()));
    }
    let mut fault = "does not lie in the array or record that it was given with; pass a part of that very variable, which \
                     is not an allocatable or pointer component";
    let has_parts = !matches!(whole.content, Content::Number(number) if !number.is_complex());
    if let Some(copy) = part.contiguous().filter(|_| has_parts && !whole.view.lengths.is_empty() && bytes > 0)
    {
        // SAFETY: both are contiguous, with these lengths.
        let (array, copy) = unsafe {
            (
                std::slice::from_raw_parts(whole.view.first, bytes),
                std::slice::from_raw_parts(part.first, copy.room()),
            )
        };
        if let Some(place) = copied::locate(array, copy, part.element.size(), part.lengths) {
            return Ok(place);
        }
        fault = "does not lie in the array, or the compiler has passed a copy of it whose values do not show where it \
                 lies; for a component, use `spk_type_components` on one record";
    }
    Err(bad("section", fault))
}

/// Packs some items or, if `op` is not null, unpacks them. `count` is null if it is absent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_move(
    compiler: *const Compiler,
    handle: *const spk_type,
    array: *const Descriptor,
    array_rank: c_int,
    buffer: *const Descriptor,
    buffer_rank: c_int,
    count: *const i64,
    op: *const c_int,
) -> c_int {
    let [mut first, mut second] = [Axes::new(), Axes::new()];
    // SAFETY: the compiler made the descriptors, so both arrays are valid, and the move checks the items against their
    // sizes.
    guard(|| unsafe {
        let committed = &resolve(handle).and_then(|_| spk_type::committed(handle))?.inner;
        let array = first.read(compiler, (array, array_rank), "array")?;
        let buffer = second.read(compiler, (buffer, buffer_rank), "buffer")?;
        if buffer.content == Content::Derived && holds(committed.datatype(), Predefined::Byte) {
            let message = "`buffer` has a derived type, whose allocatable components a copy of bytes would share; use a \
                           buffer of one-byte integers";
            return Err(Failure::new(SPK_ERR_SIGNATURE, message));
        }
        let (memory, packed) = (contiguous(&array.view, "array")?, contiguous(&buffer.view, "buffer")?);
        let count = match count.as_ref() {
            None => memory.default_count(committed.datatype())?,
            Some(&count) => usize::try_from(count)
                .map_err(|_| bad("count", &format!("is {count}; it cannot be negative")))?,
        };
        let (items, packed) =
            (Side::Items(Operand::new(committed, count, memory)), Side::Packed(Packed::whole(packed)));
        match op.as_ref() {
            None => run(items, Action::COPY, packed),
            Some(&op) => run(packed, Action::Combine(operation(op)?), items),
        }
    })
}
