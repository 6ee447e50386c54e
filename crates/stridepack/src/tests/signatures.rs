//! Counting, comparing and hashing elements, and describing a type, against its type map.

use super::random_types::{case, seeds};
use super::type_map::type_map;
use crate::{Architecture, Datatype, Predefined, Signatures};

/// The same type map as one flat struct, with the same extent.
fn flattened(map: &[(Predefined, i64)], extent: i64) -> Datatype {
    let (types, places): (Vec<_>, Vec<_>) = map.iter().copied().unzip();
    Datatype::resized(0, extent, Datatype::structure(vec![1; map.len()], places, types).unwrap()).unwrap()
}

#[test]
fn bytes_and_elements_convert_at_element_boundaries_only() {
    for (datatype, _) in seeds(1000).map(case) {
        let (map, mut bytes) = (type_map(&datatype, 2), 0);
        for (elements, (element, _)) in (0..).zip(&map) {
            if elements % (1 + map.len() as u64 / 20) == 0 {
                assert_eq!(
                    (datatype.elements_in(bytes), datatype.bytes_in(elements)),
                    (Some(elements), Some(bytes)),
                    "{datatype}"
                );
                assert!(element.size() == 1 || datatype.elements_in(bytes + 1).is_none(), "{datatype}");
            }
            bytes += element.size() as u64;
        }
        assert_eq!(datatype.items_in(bytes), Some(if bytes == 0 { 0 } else { 2 }));
    }
}

#[test]
fn signatures_and_fingerprints_see_through_spelling_and_see_any_change() {
    for seed in seeds(1000) {
        let ((datatype, count), mut rng) = (case(seed), fastrand::Rng::with_seed(seed));
        let (one, mut all) = (type_map(&datatype, 1), type_map(&datatype, count));
        if all.is_empty() || datatype.uses().contains(Predefined::Packed) {
            continue;
        }
        let compare = |map: &[_]| datatype.compare_signatures(count, &flattened(map, 0), 1).unwrap();
        let at = rng.usize(..all.len());
        assert_eq!(
            [compare(&all), compare(&all[..at])],
            [Signatures::Same, Signatures::Longer],
            "{datatype}"
        );
        assert_eq!(flattened(&all[..at], 0).compare_signatures(1, &datatype, count), Ok(Signatures::Shorter));
        assert_eq!(datatype.signature_hash(count), flattened(&all, 0).signature_hash(1));

        let ours = all[at].0;
        all[at].0 = if ours == Predefined::Bfloat16 { Predefined::Float16 } else { Predefined::Bfloat16 };
        assert_eq!(
            compare(&all),
            Signatures::Differ { element: at as u64, ours, theirs: all[at].0 },
            "{datatype}"
        );
        assert_ne!(datatype.signature_hash(count), flattened(&all, 0).signature_hash(1));

        let (fingerprint, extent, mut moved) =
            (datatype.layout_fingerprint(), datatype.extent(), one.clone());
        moved[at % one.len()].1 += 1;
        assert_eq!(flattened(&one, extent).layout_fingerprint(), fingerprint, "{datatype}");
        assert_ne!(flattened(&one, extent + 1).layout_fingerprint(), fingerprint);
        assert_ne!(flattened(&moved, extent).layout_fingerprint(), fingerprint);
    }
}

#[test]
fn contents_and_descriptions_rebuild_the_type() {
    for (datatype, count) in seeds(1000).map(case) {
        let contents = datatype.contents();
        if datatype.as_predefined().is_none() {
            assert_eq!(
                Datatype::from_contents(contents.combiner, &contents.integers, contents.types).as_ref(),
                Ok(&datatype)
            );
        }
        let (received, sender) = Datatype::from_description(datatype.description()).unwrap();
        assert_eq!(
            (type_map(&received, 2), received.lb(), sender),
            (type_map(&datatype, 2), datatype.lb(), Architecture::NATIVE)
        );
        assert!(received == datatype || format!("{datatype}").contains("dup("));
        assert_eq!(
            type_map(&datatype.consolidated(count).unwrap(), 2),
            type_map(&datatype, 2 * count),
            "{datatype}"
        );
    }
}
