//! Cursors, which pack or unpack a stream one fragment after another.

use std::ffi::{c_int, c_void};

use engine::{Packer, Unpacker};

use crate::arguments::{
    boxed, free_boxed, object, object_mut, out, packed_source, packed_target, store_if_wanted,
};
use crate::handle::spk_type;
use crate::status::{Failure, SPK_ERR_ARGUMENT, guard};

/// A position in the packed stream of some items. One thread may use it at a time. It holds its own reference to the
/// type.
pub struct spk_cursor(Direction);

enum Direction {
    Pack(Packer<'static>),
    Unpack(Unpacker<'static>),
}

/// Makes a cursor that packs the items at `base`, which must stay valid and unchanged while it is used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_cursor_for_packing(
    r#type: *const spk_type,
    count: usize,
    base: *const c_void,
    cursor: *mut *mut spk_cursor,
) -> c_int {
    // SAFETY: the header requires a live type, a null or writable `cursor`, and items that stay readable and unchanged
    // while the cursor is used.
    guard(|| unsafe {
        let (place, committed) = (out(cursor, "cursor")?, spk_type::committed(r#type)?);
        place.write(boxed(spk_cursor(Direction::Pack(
            committed.inner.packer(count, committed.source(count, base)?)?,
        ))));
        Ok(())
    })
}

/// Makes a cursor that unpacks into the items at `base`, which must stay valid until it is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_cursor_for_unpacking(
    r#type: *const spk_type,
    count: usize,
    base: *mut c_void,
    cursor: *mut *mut spk_cursor,
) -> c_int {
    // SAFETY: the header requires a live type, a null or writable `cursor`, and items that stay writable until the
    // cursor is freed.
    guard(|| unsafe {
        let (place, committed) = (out(cursor, "cursor")?, spk_type::committed(r#type)?);
        place.write(boxed(spk_cursor(Direction::Unpack(
            committed.inner.unpacker(count, committed.target(count, base)?)?,
        ))));
        Ok(())
    })
}

/// Packs the next `len` bytes of the stream, or as many as remain. Stores that number in `*done` unless it is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_cursor_pack(
    cursor: *mut spk_cursor,
    packed: *mut c_void,
    len: usize,
    done: *mut usize,
) -> c_int {
    // SAFETY: the C caller passes a live cursor that no other thread is using, `len` writable bytes, and a `done` that
    // is null or writable.
    guard(|| unsafe {
        let Direction::Pack(packer) = &mut object_mut(cursor, "cursor")?.0 else {
            return Err(Failure::new(
                SPK_ERR_ARGUMENT,
                "the cursor unpacks; make one with spk_cursor_for_packing",
            ));
        };
        store_if_wanted(done, packer.pack(packed_target(packed, len)?));
        Ok(())
    })
}

/// Unpacks the next `len` bytes of the stream, or as many as remain. Stores that number in `*done` unless it is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_cursor_unpack(
    cursor: *mut spk_cursor,
    packed: *const c_void,
    len: usize,
    done: *mut usize,
) -> c_int {
    // SAFETY: the C caller passes a live cursor that no other thread is using, `len` readable bytes, and a `done` that
    // is null or writable.
    guard(|| unsafe {
        let Direction::Unpack(unpacker) = &mut object_mut(cursor, "cursor")?.0 else {
            return Err(Failure::new(
                SPK_ERR_ARGUMENT,
                "the cursor packs; make one with spk_cursor_for_unpacking",
            ));
        };
        store_if_wanted(done, unpacker.unpack(packed_source(packed, len)?));
        Ok(())
    })
}

/// Writes out any bytes that an unpacking cursor has buffered. For a type that transposes, it buffers data until it has
/// whole columns. Reaching the end of the stream and `spk_cursor_free` also flush.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_cursor_flush(cursor: *mut spk_cursor) -> c_int {
    guard(|| {
        // SAFETY: the C caller passes a live cursor that no other thread is using.
        if let Direction::Unpack(unpacker) = &mut unsafe { object_mut(cursor, "cursor") }?.0 {
            unpacker.flush();
        }
        Ok(())
    })
}

/// Moves a cursor to any byte of its stream, or to the end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_cursor_seek(cursor: *mut spk_cursor, offset: usize) -> c_int {
    // SAFETY: the C caller passes a live cursor that no other thread is using.
    guard(|| match &mut unsafe { object_mut(cursor, "cursor") }?.0 {
        Direction::Pack(packer) => Ok(packer.seek(offset)?),
        Direction::Unpack(unpacker) => Ok(unpacker.seek(offset)?),
    })
}

/// The offset of a cursor's next byte, and the bytes left from there. Either pointer may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_cursor_position(
    cursor: *const spk_cursor,
    offset: *mut usize,
    remaining: *mut usize,
) -> c_int {
    // SAFETY: the C caller passes a live cursor, and outputs that are null or writable.
    guard(|| unsafe {
        let (position, left) = match &object(cursor, "cursor")?.0 {
            Direction::Pack(packer) => (packer.position(), packer.remaining()),
            Direction::Unpack(unpacker) => (unpacker.position(), unpacker.remaining()),
        };
        store_if_wanted(offset, position);
        store_if_wanted(remaining, left);
        Ok(())
    })
}

/// Frees a cursor. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_cursor_free(cursor: *mut spk_cursor) {
    // SAFETY: the caller gives up the cursor.
    guard(|| unsafe {
        free_boxed(cursor);
        Ok(())
    });
}
