//! Describes a type: by its constructor's arguments, as text, or serialised for another process.

use std::ffi::{c_char, c_int, c_void};

use engine::Datatype;

use crate::allocation::try_to_string;
use crate::arguments::{array, out, out_array, store_if_wanted, store_text, text};
use crate::constructors::make;
use crate::convert::{encoded, spk_architecture};
use crate::handle::spk_type;
use crate::status::guard;

/// A predefined type. No integers and no types.
pub const SPK_COMBINER_NAMED: c_int = 0;
/// No integers.
pub const SPK_COMBINER_DUP: c_int = 1;
/// Integers: count.
pub const SPK_COMBINER_CONTIGUOUS: c_int = 2;
/// Integers: count, blocklength, stride.
pub const SPK_COMBINER_VECTOR: c_int = 3;
/// Integers: count, blocklength, stride.
pub const SPK_COMBINER_HVECTOR: c_int = 4;
/// Integers: n, n blocklengths, n displacements.
pub const SPK_COMBINER_INDEXED: c_int = 5;
/// Integers: n, n blocklengths, n displacements.
pub const SPK_COMBINER_HINDEXED: c_int = 6;
/// Integers: n, blocklength, n displacements.
pub const SPK_COMBINER_INDEXED_BLOCK: c_int = 7;
/// Integers: n, blocklength, n displacements.
pub const SPK_COMBINER_HINDEXED_BLOCK: c_int = 8;
/// Integers: n, n blocklengths, n displacements; with n types.
pub const SPK_COMBINER_STRUCT: c_int = 9;
/// Integers: n, n sizes, n subsizes, n starts, order.
pub const SPK_COMBINER_SUBARRAY: c_int = 10;
/// Integers: size, rank, n, n gsizes, n distributions, n dargs, n psizes, order.
pub const SPK_COMBINER_DARRAY: c_int = 11;
/// Integers: lb, extent.
pub const SPK_COMBINER_RESIZED: c_int = 12;

/// A type's `SPK_COMBINER_` constant, and how many integers and types its contents have.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_get_envelope(
    r#type: *const spk_type,
    integer_count: *mut usize,
    type_count: *mut usize,
    combiner: *mut c_int,
) -> c_int {
    // SAFETY: the C caller passes a live type, and outputs that are null or writable.
    guard(|| unsafe {
        let contents = spk_type::resolve(r#type)?.datatype.contents();
        let (integers, types) = (out(integer_count, "integer_count")?, out(type_count, "type_count")?);
        out(combiner, "combiner")?.write(contents.combiner as c_int);
        integers.write(contents.integers.len());
        types.write(contents.types.len());
        Ok(())
    })
}

/// The arguments that made a type, as each `SPK_COMBINER_` constant lists them. The caller frees the types.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_get_contents(
    r#type: *const spk_type,
    integer_room: usize,
    type_room: usize,
    integers: *mut i64,
    types: *mut *mut spk_type,
) -> c_int {
    // SAFETY: the C caller passes a live type, and lists with as much room as it states.
    guard(|| unsafe {
        let contents = spk_type::resolve(r#type)?.datatype.contents();
        let integers = out_array(integers, integer_room, contents.integers.len(), "integers")?;
        let types = out_array(types, type_room, contents.types.len(), "types")?;
        integers.write_copy_of_slice(&contents.integers);
        types
            .iter_mut()
            .zip(contents.types)
            .for_each(|(place, item)| _ = place.write(spk_type::handle_for(item.clone())));
        Ok(())
    })
}

/// Names a type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_set_name(r#type: *const spk_type, name: *const c_char) -> c_int {
    // SAFETY: the C caller passes a live type and a terminated name.
    guard(|| unsafe {
        let name = try_to_string(text(name, "name")?, "the name")?;
        spk_type::resolve(r#type)?.datatype.set_name(name);
        Ok(())
    })
}

/// Copies a type's name into `buffer`, and stores its length without the terminator in `*len`. Either pointer may be
/// null. Fails with `SPK_ERR_BUFFER` if the name and its terminator need more than `room` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_get_name(
    r#type: *const spk_type,
    buffer: *mut c_char,
    room: usize,
    len: *mut usize,
) -> c_int {
    // SAFETY: the C caller passes a live type, `room` bytes at `buffer`, and a `len` that is null or writable.
    guard(|| unsafe { store_text(&spk_type::resolve(r#type)?.datatype.name(), buffer, room, len) })
}

/// Notation that `spk_type_parse` reads back as the same type; returned as by `spk_type_get_name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_notation(
    r#type: *const spk_type,
    buffer: *mut c_char,
    room: usize,
    len: *mut usize,
) -> c_int {
    // SAFETY: the C caller passes a live type, `room` bytes at `buffer`, and a `len` that is null or writable.
    guard(|| unsafe {
        store_text(&try_to_string(&spk_type::resolve(r#type)?.datatype, "the notation")?, buffer, room, len)
    })
}

/// A readable dump of the type's name, constructor tree, bounds and plan; returned as by `spk_type_get_name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_dump(
    r#type: *const spk_type,
    buffer: *mut c_char,
    room: usize,
    len: *mut usize,
) -> c_int {
    // SAFETY: the C caller passes a live type, `room` bytes at `buffer`, and a `len` that is null or writable.
    guard(|| unsafe { store_text(&spk_type::resolve(r#type)?.datatype.dump(), buffer, room, len) })
}

/// The type as portable bytes, to ship to another process. They are computed once, and live as long as the type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_description(
    r#type: *const spk_type,
    bytes: *mut *const c_void,
    len: *mut usize,
) -> c_int {
    // SAFETY: the C caller passes a live type, and outputs that are null or writable.
    guard(|| unsafe {
        let (bytes, len) = (out(bytes, "bytes")?, out(len, "len")?);
        let description = spk_type::resolve(r#type)?.datatype.description();
        bytes.write(description.as_ptr().cast());
        len.write(description.len());
        Ok(())
    })
}

/// Rebuilds a type from its description, with the displacements that it had in the sender's memory. Stores the sender's
/// architecture in `*sender` unless that is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_type_from_description(
    bytes: *const c_void,
    len: usize,
    sender: *mut spk_architecture,
    out: *mut *mut spk_type,
) -> c_int {
    // SAFETY: the C caller passes `len` readable bytes, and outputs that are null or writable.
    unsafe {
        make(out, || {
            let (datatype, architecture) = Datatype::from_description(array(bytes.cast(), len, "bytes")?)?;
            store_if_wanted(sender, encoded(architecture));
            Ok(datatype)
        })
    }
}
