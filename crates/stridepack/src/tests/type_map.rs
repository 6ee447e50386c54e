//! What a type says of itself, against its type map written out element by element.

use std::collections::HashSet;
use std::ops::Range;

use super::random_types::{case, seeds};
use crate::datatype::fold;
use crate::element::Number;
use crate::planner::reference;
use crate::{Datatype, Options};

/// Each basic element with its displacement, in packed order.
pub fn type_map(datatype: &Datatype, count: usize) -> Vec<(crate::Predefined, i64)> {
    let mut elements = Vec::new();
    let size = datatype.size() * count as u64;
    reference::each_predefined(datatype, count, 0..size, &mut |at, _, predefined| {
        let members = predefined.members().map_or(vec![(predefined, 0)], Vec::from);
        elements.extend(members.into_iter().map(|(member, offset)| (member, at + offset)));
    });
    elements
}

/// The bytes of each element, in packed order.
pub fn elements(datatype: &Datatype, count: usize) -> Vec<Range<i64>> {
    type_map(datatype, count).into_iter().map(|(element, at)| at..at + element.size() as i64).collect()
}

pub fn overlaps(elements: &[Range<i64>]) -> bool {
    let mut sorted = elements.to_vec();
    sorted.sort_by_key(|element| element.start);
    !sorted.is_sorted_by(|a, b| a.end <= b.start)
}

#[test]
fn sizes_bounds_and_flags_match_the_type_map() {
    for (datatype, count) in seeds(4000).map(case) {
        let (one, all) = (elements(&datatype, 1), elements(&datatype, count));
        let low = one.iter().map(|element| element.start).min().unwrap_or(0);
        let high = one.iter().map(|element| element.end).max().unwrap_or(0);
        let size: i64 = one.iter().map(|element| element.end - element.start).sum();
        assert_eq!((datatype.size(), datatype.elements()), (size as u64, one.len() as u64), "{datatype}");
        assert_eq!((datatype.true_lb(), datatype.true_ub()), (low, high), "{datatype}");
        assert_eq!(datatype.is_monotonic(), one.is_sorted_by_key(|element| element.start), "{datatype}");

        let committed = datatype.commit_with(Options::default());
        for (count, elements) in [(1, &one), (count, &all)] {
            assert_eq!(
                datatype.is_contiguous(count),
                elements.is_sorted_by(|a, b| a.end == b.start),
                "{count} of {datatype}"
            );
            assert_eq!(committed.overlaps(count), Some(overlaps(elements)), "{count} of {datatype}");
        }
    }
}

#[test]
fn folded_runs_have_the_numbers_of_the_type_map_at_the_same_places_in_an_element() {
    for seed in seeds(1500) {
        let ((datatype, count), mut rng) = (case(seed), fastrand::Rng::with_seed(seed));
        let (size, origin, is_packed) = (rng.i64(1..100), rng.i64(-50..50), rng.bool());
        let places = |number: Number, start: i64, len: usize| {
            (0..len).step_by(number.size()).map(move |at| (number, (start + at as i64).rem_euclid(size)))
        };
        let (mut wanted, mut packed) = (HashSet::new(), 0);
        for (element, at) in type_map(&datatype, count) {
            let start = origin + if is_packed { packed } else { at };
            wanted.extend(places(Number::native(element).stored(), start, element.size()));
            packed += element.size() as i64;
        }
        let runs = fold(&datatype, count as u64, origin, size as u64, is_packed);
        let found: HashSet<_> =
            runs.iter().flat_map(|run| places(run.number, run.start as i64, run.len as usize)).collect();
        assert!(found == wanted, "{count} of {datatype} from {origin} in {size}, packed: {is_packed}");
    }
}

#[test]
fn printing_then_parsing_gives_the_same_type() {
    for (datatype, _) in seeds(2000).map(case) {
        for text in [format!("{datatype}"), format!("{datatype:#}")] {
            assert_eq!(Datatype::parse(&text).as_ref(), Ok(&datatype));
        }
    }
}

#[test]
fn segments_are_the_longest_runs_of_the_type_map_from_any_offset() {
    for seed in seeds(2000) {
        let (datatype, count) = case(seed);
        let committed = datatype.commit_with(Options::default());
        let bytes: Vec<i64> = elements(&datatype, count).into_iter().flatten().collect();
        for offset in [0, fastrand::Rng::with_seed(seed).usize(..=bytes.len())] {
            let runs = bytes[offset..].chunk_by(|a, b| a + 1 == *b);
            let wanted: Vec<_> =
                runs.map(|run| crate::Segment { displacement: run[0], len: run.len() }).collect();
            assert!(
                committed.segments(count, offset).unwrap().eq(wanted.iter().copied()),
                "{count} of {datatype} from {offset}"
            );
            assert!(
                offset > 0 || committed.segment_count(count) == Ok(wanted.len() as u64),
                "{count} of {datatype}"
            );
        }
    }
}
