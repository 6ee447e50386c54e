//! Packed descriptions, hashes, names and attributes.

use std::sync::{Arc, Mutex};

use stridepack::{AttributeKey, ByteOrder, Class, Combiner, Datatype, Error, Predefined, Signatures};

fn parse(text: &str) -> Datatype {
    Datatype::parse(text).unwrap()
}

const EVERY_CONSTRUCTOR: &str = "
    row = hvector(3, 2, -40, vector(2, 1, 2, short_int));
    struct([1, 2, 1, 1, 0], [0, 1000, 5000000000, -300, 7], [
        indexed([1, 2], [0, 4], hindexed([2], [8], row)),
        indexed_block(2, [5, 1], hindexed_block(1, [3], contiguous(3, long))),
        subarray([4, 5], [2, 3], [1, 2], fortran, resized(-8, 500, row)),
        darray(4, 1, [6, 9], [block, cyclic], [-1, 2], [2, 2], c, MPI_COMPLEX16),
        bfloat16])";

/// Stored descriptions must open in every later release: these files never change.
#[test]
fn version_1_samples_still_open() {
    let (every, _) =
        Datatype::from_description(include_bytes!("descriptions/v1-x86_64-every-constructor.spkd")).unwrap();
    assert_eq!(every, parse(EVERY_CONSTRUCTOR));

    // `vector(2, 1, 2, struct { char; long; double; long double; })` from i386, which pads to 4 bytes only.
    let (records, sender) =
        Datatype::from_description(include_bytes!("descriptions/v1-i386-records.spkd")).unwrap();
    let record = "struct([1, 1, 1, 1], [0, 4, 8, 16], [char, int32, float64, contiguous(12, byte)])";
    assert_eq!(records, parse(&format!("vector(2, 1, 2, resized(0, 28, {record}))")));
    assert_eq!((sender.byte_order, sender.long_size, records.extent()), (ByteOrder::Little, 4, 84));
}

#[test]
fn a_description_collapses_dup_and_writes_equal_subtypes_once() {
    let list = format!("indexed_block(1, {:?}, int32)", (0..500).map(|i| i * i).collect::<Vec<_>>());
    let (one, both) = (parse(&list), parse(&format!("struct([1, 1], [0, 4], [{list}, dup({list})])")));
    assert_eq!(Datatype::dup(&one).unwrap().description(), one.description());
    assert!(both.description().len() < one.description().len() + 20);
    assert!(std::ptr::eq(one.description(), one.clone().description()));
}

#[test]
fn damaged_descriptions_get_errors() {
    let bytes = parse(EVERY_CONSTRUCTOR).description().to_vec();
    let is_refused =
        |bytes: &[u8]| matches!(Datatype::from_description(bytes), Err(Error::Description { .. }));
    assert!(
        (0..bytes.len()).all(|len| is_refused(&bytes[..len])) && is_refused(&[&bytes[..], &[0]].concat())
    );

    // With the checksum mended, the reader's own checks are all that stands in the way.
    let (mut rng, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let mut body = bytes[..bytes.len() - 4].to_vec();
        let (at, len) = (rng.usize(5..body.len()), rng.usize(1..12));
        let noise: Vec<u8> = (0..len).map(|_| if rng.bool() { 0xff } else { rng.u8(..) }).collect();
        body.splice(at..at + 1, noise[..if rng.bool() { 1 } else { len }].iter().copied());
        assert!(body == bytes[..bytes.len() - 4] || is_refused(&[&body, &bytes[bytes.len() - 4..]].concat()));
        match Datatype::from_description(&[&body[..], &crc32fast::hash(&body).to_le_bytes()].concat()) {
            Ok((datatype, _)) => {
                assert_eq!(datatype.commit().unwrap().packed_size(1), Ok(datatype.size() as usize))
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 5000);
    let newer = Datatype::from_description(b"SPKD\x02").unwrap_err();
    assert!(newer.to_string().contains("version 2"));
}

/// Peers of different releases compare these values.
#[test]
fn hashes_never_change() {
    let record = parse("struct([1, 2, 1], [0, 8, 24], [int32, float64, char])");
    assert_eq!(
        (record.signature_hash(1000), record.layout_fingerprint()),
        (Ok(0x17cff8e56697e7d3), 0x767a58e16e20e923)
    );
}

#[test]
fn huge_signatures_are_compared_without_expanding_them() {
    let pairs = parse("contiguous(100000000000000, struct([1, 1], [0, 4], [int32, float32]))");
    let shifted =
        |last| parse(&format!("struct([1, 99999999999999, 1], [0, 0, 0], [integer, float_int, {last}])"));
    assert_eq!(pairs.compare_signatures(3, &shifted("real"), 3), Ok(Signatures::Same));
    let differ = Signatures::Differ {
        element: 199999999999999,
        ours: Predefined::Float32,
        theirs: Predefined::Unsigned,
    };
    assert_eq!(pairs.compare_signatures(3, &shifted("unsigned"), 3), Ok(differ));
    assert_eq!(pairs.compare_signatures(1, &parse("packed"), 800000000000000), Ok(Signatures::Same));
}

#[test]
fn a_type_tells_what_it_is_made_of() {
    assert_eq!(
        parse("struct([1, 0, 2], [0, 8, 16], [dup(two_int), char, two_int])").underlying(),
        Some(Predefined::TwoInt)
    );
    assert_eq!(parse("struct([1, 1], [0, 4], [int, int32])").underlying(), None);
    let darray = parse("darray(4, 1, [6, 9], [block, cyclic], [-1, 2], [2, 2], fortran, byte)");
    assert_eq!(
        (darray.contents().combiner, darray.contents().integers),
        (Combiner::Darray, vec![4, 1, 2, 6, 9, 0, 1, -1, 2, 2, 2, 1])
    );
    assert_eq!(
        [4, 16, 3].map(|size| Predefined::matching(Class::Float, size)),
        [Some(Predefined::Float32), Some(Predefined::Real16), None]
    );
}

#[test]
fn handles_convert_both_ways() {
    assert!(Predefined::ALL.iter().all(|&each| Predefined::from_handle(each.handle()) == Some(each)));
    assert_eq!((0..5000).filter_map(Predefined::from_handle).count(), Predefined::ALL.len());
    assert_eq!(
        [Predefined::Aint, Predefined::Float64, Predefined::FortranComplex32].map(Predefined::handle),
        [513, 532, 747]
    );
}

#[test]
fn attributes_are_copied_by_dup_and_deleted_once() {
    let deleted = Arc::new(Mutex::new(Vec::new()));
    let log = deleted.clone();
    let key = AttributeKey::new(
        |value: &i32| (*value < 3).then_some(value + 1),
        move |value| log.lock().unwrap().push(*value),
    );
    let first = parse("contiguous(2, int)");
    first.set_name("pair");
    first.set_attribute(&key, 1);
    first.clone().set_attribute(&key, 2);
    let second = Datatype::dup(&first).unwrap();
    assert_eq!(
        (second.attribute(&key), second.name(), first.name()),
        (Some(Arc::new(3)), String::new(), "pair".into())
    );
    assert_eq!(Datatype::dup(&second).unwrap().attribute(&key), None);
    assert!(second.delete_attribute(&key) && !second.delete_attribute(&key));
    drop((first, second));
    assert_eq!(*deleted.lock().unwrap(), [1, 3, 2]);
}
