//! external32, and streams in a peer's representation.

use std::ffi::{c_int, c_void};

use engine::{Architecture, ByteOrder, Converter, LongDouble};

use crate::arguments::{boxed, free_boxed, object, out, packed_source, packed_target};
use crate::handle::{CommittedType, spk_type};
use crate::query::query;
use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, guard};

/// How a machine represents the predefined types, as a number that means the same on every machine. Its bytes,
/// from the lowest: 1 if big-endian, else 0; the bytes in `long`, in an address and in `wchar_t`; and an
/// `SPK_LONG_DOUBLE_IS_` constant.
pub type spk_architecture = u64;

/// `long double` is `double`.
pub const SPK_LONG_DOUBLE_IS_BINARY64: c_int = 0;
/// `long double` is the x87's 80 bits in 12 bytes.
pub const SPK_LONG_DOUBLE_IS_X87_IN_12: c_int = 1;
/// `long double` is the x87's 80 bits in 16 bytes.
pub const SPK_LONG_DOUBLE_IS_X87_IN_16: c_int = 2;
/// `long double` is IEEE 754 binary128.
pub const SPK_LONG_DOUBLE_IS_BINARY128: c_int = 3;

pub(crate) fn encoded(machine: Architecture) -> spk_architecture {
    let Architecture { byte_order, long_size, address_size, wchar_size, long_double, .. } = machine;
    u64::from_le_bytes([byte_order as u8, long_size, address_size, wchar_size, long_double as u8, 0, 0, 0])
}

fn decoded(number: spk_architecture) -> Outcome<Architecture> {
    let [order @ 0..2, long_size, address_size, wchar_size, long_double @ 0..4, 0, 0, 0] =
        number.to_le_bytes()
    else {
        return Err(Failure::new(
            SPK_ERR_ARGUMENT,
            &format!("{number:#x} is not an architecture; see spk_architecture"),
        ));
    };
    let mut machine = Architecture::NATIVE;
    machine.byte_order = [ByteOrder::Little, ByteOrder::Big][usize::from(order)];
    machine.long_double =
        [LongDouble::Binary64, LongDouble::X87In12, LongDouble::X87In16, LongDouble::Binary128]
            [usize::from(long_double)];
    (machine.long_size, machine.address_size, machine.wchar_size) = (long_size, address_size, wchar_size);
    Ok(machine)
}

/// This machine's architecture, to send to a peer.
#[unsafe(no_mangle)]
pub extern "C" fn spk_native_architecture() -> spk_architecture {
    encoded(Architecture::NATIVE)
}

/// Packs and unpacks one type in a peer's representation. It holds its own reference to the type.
pub struct spk_converter {
    committed: CommittedType,
    converter: Converter,
}

/// Makes a converter whose packed streams are in the native representation of the architecture `peer`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_converter_create(
    r#type: *const spk_type,
    peer: spk_architecture,
    out: *mut *mut spk_converter,
) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe {
        query(r#type, out, |_| {
            let committed = spk_type::committed(r#type)?.clone();
            Ok(boxed(spk_converter { converter: committed.inner.converter(decoded(peer)?)?, committed }))
        })
    }
}

/// The bytes that `count` items pack to for the peer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_converter_size(
    converter: *const spk_converter,
    count: usize,
    size: *mut usize,
) -> c_int {
    // SAFETY: the C caller passes a live converter, and a `size` that is null or writable.
    guard(|| unsafe {
        out(size, "size")?.write(object(converter, "converter")?.converter.packed_size(count)?);
        Ok(())
    })
}

/// As `spk_pack`, into the peer's representation. An integer that does not fit there is `SPK_ERR_CONVERSION`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_converter_pack(
    converter: *const spk_converter,
    count: usize,
    base: *const c_void,
    packed: *mut c_void,
    packed_len: usize,
) -> c_int {
    // SAFETY: the header requires a live converter, readable items at `base`, and `packed_len` writable bytes that do
    // not overlap them.
    guard(|| unsafe {
        let spk_converter { committed, converter } = object(converter, "converter")?;
        converter.pack(count, committed.source(count, base)?, packed_target(packed, packed_len)?)?;
        Ok(())
    })
}

/// As `spk_unpack`, from the peer's representation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_converter_unpack(
    converter: *const spk_converter,
    count: usize,
    packed: *const c_void,
    packed_len: usize,
    base: *mut c_void,
) -> c_int {
    // SAFETY: the header requires a live converter, writable items at `base`, and `packed_len` readable bytes that do
    // not overlap them.
    guard(|| unsafe {
        let spk_converter { committed, converter } = object(converter, "converter")?;
        converter.unpack(count, packed_source(packed, packed_len)?, committed.target(count, base)?)?;
        Ok(())
    })
}

/// Frees a converter. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_converter_free(converter: *mut spk_converter) {
    // SAFETY: the caller gives up the converter.
    unsafe { free_boxed(converter) }
}

/// The bytes that `count` items take in external32.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_external32_size(
    r#type: *const spk_type,
    count: usize,
    out: *mut usize,
) -> c_int {
    // SAFETY: the C caller passes a live type, and an `out` that is null or writable.
    unsafe { query(r#type, out, |_| Ok(spk_type::committed(r#type)?.external32()?.packed_size(count)?)) }
}

/// As `spk_pack`, into external32. A `long` or a `wchar_t` that does not fit is `SPK_ERR_CONVERSION`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_pack_external32(
    r#type: *const spk_type,
    count: usize,
    base: *const c_void,
    packed: *mut c_void,
    packed_len: usize,
) -> c_int {
    // SAFETY: the header requires a live type, readable items at `base`, and `packed_len` writable bytes that do not
    // overlap them.
    guard(|| unsafe {
        let committed = spk_type::committed(r#type)?;
        committed.external32()?.pack(
            count,
            committed.source(count, base)?,
            packed_target(packed, packed_len)?,
        )?;
        Ok(())
    })
}

/// As `spk_unpack`, from external32.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spk_unpack_external32(
    r#type: *const spk_type,
    count: usize,
    packed: *const c_void,
    packed_len: usize,
    base: *mut c_void,
) -> c_int {
    // SAFETY: the header requires a live type, writable items at `base`, and `packed_len` readable bytes that do not
    // overlap them.
    guard(|| unsafe {
        let committed = spk_type::committed(r#type)?;
        committed.external32()?.unpack(
            count,
            packed_source(packed, packed_len)?,
            committed.target(count, base)?,
        )?;
        Ok(())
    })
}
