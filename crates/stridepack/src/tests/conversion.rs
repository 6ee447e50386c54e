//! Other machines' representations: every back end against the type map, and known values.

use super::differential::{Bench, all_settings};
use super::random_types::{case, seeds};
use super::type_map::{overlaps, type_map};
use crate::{Architecture, ByteOrder, Class, Committed, Converter, Datatype, Error, LongDouble, Predefined};

const I386: Architecture = Architecture {
    byte_order: ByteOrder::Little,
    long_size: 4,
    address_size: 4,
    wchar_size: 4,
    long_double: LongDouble::X87In12,
};

fn converter(text: &str, peer: Architecture) -> Converter {
    Datatype::parse(text).unwrap().commit().unwrap().converter(peer).unwrap()
}

/// One element for a peer, from the standard's words; `None` for a `long double`, which has tests of its own.
fn plainly(element: Predefined, native: &[u8], peer: Architecture) -> Option<Vec<u8>> {
    let kept = match element {
        _ if matches!(element.class(), Class::LongDouble | Class::LongDoubleComplex) => return None,
        Predefined::Long | Predefined::UnsignedLong => peer.long_size.into(),
        Predefined::Aint => peer.address_size.into(),
        Predefined::Wchar => peer.wchar_size.into(),
        _ => native.len(),
    };
    let mut bytes = native[..kept].to_vec();
    if peer.byte_order == ByteOrder::Big {
        bytes
            .chunks_mut(if element.class() == Class::Complex { kept / 2 } else { kept })
            .for_each(<[u8]>::reverse);
    }
    Some(bytes)
}

#[test]
fn random_types_convert_element_by_element() {
    for seed in seeds(2000) {
        let (datatype, count) = case(seed);
        let Some(mut bench) =
            Bench::new(datatype.clone(), count, seed).filter(|bench| !overlaps(&bench.elements))
        else {
            continue;
        };
        let swapped = Architecture { byte_order: ByteOrder::Big, ..Architecture::NATIVE };
        let peer =
            bench.rng.choice([Architecture::EXTERNAL32, Architecture::EXTERNAL32, swapped, I386]).unwrap();
        let mut stream = Vec::new();
        bench.target.restore(&bench.untouched);
        for ((element, _), place) in type_map(&datatype, count).into_iter().zip(&bench.elements) {
            let native = bench.target.bytes_mut(place.clone());
            bench.rng.fill(native);
            if matches!(
                element,
                Predefined::Long | Predefined::UnsignedLong | Predefined::Aint | Predefined::Wchar
            ) {
                native[2..].fill(0);
            }
            stream.extend(plainly(element, native, peer).unwrap_or_else(|| {
                native.fill(0);
                vec![0; native.len() / 16 * usize::from(peer.long_double.size())]
            }));
        }
        let filled = bench.target.snapshot();
        // SAFETY: the pages of the type map are open, and nothing writes them during a pack.
        let source = unsafe { crate::Source::from_raw(bench.target.origin()) };
        for settings in all_settings(seed) {
            let converter = Committed::new(&datatype, settings, false).converter(peer).unwrap();
            let case = format!("{count} of {datatype} for {peer:?} with {settings:?}");
            let (cut, mut packed) =
                (converter.boundary_before(bench.rng.usize(..stream.len())), vec![0; stream.len()]);
            assert!(
                converter.pack(count, source, &mut packed) == Ok(stream.len()) && packed == stream,
                "pack of {case}"
            );
            packed.fill(0);
            converter.pack_range(count, source, cut, &mut packed[cut..]).unwrap();
            converter.pack_range(count, source, 0, &mut packed[..cut]).unwrap();
            assert!(packed == stream, "pack_range of {case}");
            for cut in [0, cut] {
                bench.target.restore(&bench.untouched);
                converter.unpack_range(count, cut, &stream[cut..], bench.sink()).unwrap();
                converter.unpack_range(count, 0, &stream[..cut], bench.sink()).unwrap();
                assert!(bench.target.snapshot() == filled, "unpack of {case}");
            }
        }
    }
}

#[test]
fn external32_sizes_are_the_standard_s() {
    for &predefined in Predefined::ALL {
        let wanted = match predefined {
            Predefined::Long | Predefined::UnsignedLong => 4,
            Predefined::Wchar => 2,
            Predefined::LongInt => 8,
            _ => predefined.size(),
        };
        assert_eq!(
            converter(predefined.name(), Architecture::EXTERNAL32).packed_size(1),
            Ok(wanted),
            "{predefined:?}"
        );
    }
}

#[test]
fn an_integer_that_does_not_fit_is_refused_before_anything_is_written() {
    let (signed, unsigned) = (converter("vector(2, 1, 2, long)", I386), converter("unsigned_long", I386));
    let mut packed = [7_i32; 2];
    for too_large in [1_i64 << 31, -(1 << 31) - 1] {
        assert_eq!(
            signed.pack(1, &[1, 0, too_large], &mut packed),
            Err(Error::DoesNotFit { displacement: 16, size: 4 })
        );
    }
    assert!(unsigned.pack(1, &[1_u64 << 32], &mut packed).is_err());
    assert!(converter("wchar", Architecture::EXTERNAL32).pack(1, &[0x1f600_u32], &mut packed).is_err());
    assert_eq!(
        signed.pack_range(1, &[0_i64; 3], 2, &mut packed[..1]),
        Err(Error::InsideElement { offset: 2, start: 0 })
    );
    assert_eq!(packed, [7; 2]);

    signed.pack(1, &[i32::MIN.into(), i64::MAX, i32::MAX.into()], &mut packed).unwrap();
    assert_eq!(packed, [i32::MIN, i32::MAX]);
    let mut widened = [0_u64];
    unsigned.unpack(1, &[u32::MAX], &mut widened).unwrap();
    assert_eq!(widened, [u64::from(u32::MAX)]);
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "long double is the x87's only on x86-64")]
fn x87_values_widen_exactly_and_narrow_to_the_nearest() {
    let converter = converter("long_double", Architecture::EXTERNAL32);
    let x87 = |sign_and_exponent: u128, significand: u64| sign_and_exponent << 64 | u128::from(significand);
    let narrowed = |quad: u128| {
        let mut native = [u128::MAX];
        converter.unpack(1, &quad.to_be_bytes(), &mut native).unwrap();
        native[0]
    };
    for (native, quad) in [
        (x87(0x3fff, 1 << 63), 0x3fff << 112),
        (x87(0xc000, 0xc90f_daa2_2168_c235), 0xc000_921f_b544_42d1_846a_u128 << 48),
        (x87(0x8000, 0), 1 << 127),
        (x87(0, 1), 1 << 49),
        (x87(0x7fff, 1 << 63), 0x7fff << 112),
        (x87(0x7fff, 3 << 62), 0x7fff8 << 108),
    ] {
        let mut packed = [0; 16];
        converter.pack(1, &[native | 0xabc << 100], &mut packed).unwrap();
        assert_eq!((u128::from_be_bytes(packed), narrowed(quad)), (quad, native));
    }
    let (one, half_an_ulp) = (0x3fff << 112, 1 << 48);
    assert_eq!(narrowed(one + half_an_ulp), x87(0x3fff, 1 << 63));
    assert_eq!(narrowed(one + 3 * half_an_ulp), x87(0x3fff, 1 << 63 | 2));
    assert_eq!(narrowed(one - 1), x87(0x3fff, 1 << 63));
}
