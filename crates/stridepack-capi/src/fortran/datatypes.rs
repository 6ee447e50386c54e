//! Types that are made from sections and components, and moves by a type that are checked against their arrays.

use std::ffi::c_int;

use engine::{Class, Combiner, Datatype, Op, Predefined, Source, Target};

use super::descriptor::{Argument, Descriptor, Section, bad};
use super::sections::optional_op;
use crate::arguments::array;
use crate::constructors::make;
use crate::handle::spk_type;
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, SPK_ERR_OVERLAP, SPK_ERR_SIGNATURE, guard};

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
    whole: *const Descriptor,
    part: *const Descriptor,
    out: *mut *mut spk_type,
) -> c_int {
    // SAFETY: the compiler made the descriptors, and `out` is a place for a handle.
    unsafe {
        make(out, || {
            let (whole, part) =
                (Argument::of(whole)?.section("array")?, Argument::of(part)?.section("section")?);
            let bytes = whole
                .contiguous_bytes()
                .ok_or_else(|| bad("array", "is not contiguous; pass the whole array"))?;
            let offset =
                if part.len() == 0 { 0 } else { part.data.addr().wrapping_sub(whole.data.addr()) as i64 };
            let strided = part.array()?.datatype()?;
            let placed = Datatype::hindexed_block(1, [offset], strided)?;
            if placed.true_lb() < 0 || placed.true_ub() > bytes {
                let fault = "does not lie in the array or record that it was given with; pass a part of that very \
                             variable, which is not an allocatable or pointer component";
                return Err(bad("section", fault));
            }
            Ok(Datatype::resized(0, bytes, placed)?)
        })
    }
}

/// Refuses an array whose numbers are not those of the type. Bytes and derived types go with any.
fn check_elements(datatype: &Datatype, array: &Section, name: &str) -> Outcome {
    let kind = |element: Predefined| (element.class(), element.size());
    let is_untyped = |element: Predefined| matches!(element.class(), Class::Byte | Class::Packed);
    let (held, moved) = (array.element.0, datatype.underlying());
    if array.is_bytes()
        || is_untyped(held)
        || moved.is_some_and(|it| is_untyped(it) || kind(it) == kind(held))
    {
        return Ok(());
    }
    // Several names may stand for one kind of number.
    let elements = datatype.elements() as usize;
    if datatype.compare_signatures(1, &held.into(), elements) == Ok(engine::Signatures::Same) {
        return Ok(());
    }
    let moved = moved.map_or("several kinds of element", Predefined::name);
    let message =
        format!("`{name}` holds {} but the type has {moved}; use an array of that, or of bytes", held.name());
    Err(Failure::new(SPK_ERR_SIGNATURE, &message))
}

/// Packs `count` items or, if `op` is given, unpacks them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_fortran_move(
    handle: *const spk_type,
    count: i64,
    array: *const Descriptor,
    buffer: *const Descriptor,
    op: *const c_int,
) -> c_int {
    // SAFETY: the compiler made the descriptors, the engine checks both lengths, and the two are checked to be apart.
    guard(|| unsafe {
        let committed = &resolve(handle).and_then(|_| spk_type::committed(handle))?.inner;
        let count = usize::try_from(count)
            .map_err(|_| bad("count", &format!("is {count}; it cannot be negative")))?;
        let bytes_of = |descriptor, name| {
            let section = Argument::of(descriptor)?.section(name)?;
            check_elements(committed.datatype(), &section, name)?;
            let len = section
                .contiguous_bytes()
                .ok_or_else(|| bad(name, "is not contiguous; pass the whole array"))?;
            Outcome::Ok((section.data, len as usize))
        };
        let ((memory, len), (packed, room)) = (bytes_of(array, "array")?, bytes_of(buffer, "buffer")?);
        if memory.addr() < packed.addr() + room && packed.addr() < memory.addr() + len {
            return Err(Failure::new(SPK_ERR_OVERLAP, "`buffer` lies in `array`; use a separate buffer"));
        }
        let stream = Source::from_raw_parts(packed, room);
        match (!op.is_null()).then(|| optional_op(op)).transpose()? {
            None => committed.pack(
                count,
                Source::from_raw_parts(memory, len),
                Target::from_raw_parts(packed, room),
            ),
            Some(Op::Replace) => committed.unpack(count, stream, Target::from_raw_parts(memory, len)),
            Some(op) => committed.accumulate(op, count, stream, Target::from_raw_parts(memory, len)),
        }?;
        Ok(())
    })
}
