//! Copies between layouts, against the type maps.

use fastrand::Rng;

use super::differential::{Bench, all_settings};
use super::random_types::{case, seeds};
use super::type_map::{elements, overlaps, type_map};
use crate::machine::Settings;
use crate::{Committed, Datatype, Error, Options, Predefined, Target};

/// Some items with the same signature, or a longer one, laid out another way.
fn partner(datatype: &Datatype, count: usize, rng: &mut Rng) -> (Datatype, usize) {
    let map = type_map(datatype, count);
    let (len, element) = (map.len() as i64, map[0].0);
    let uniform = map.iter().all(|(each, _)| *each == element);
    let divisor = |rng: &mut Rng, of: i64| {
        rng.choice((1..=of.min(200)).filter(|each| of % each == 0).collect::<Vec<_>>()).unwrap()
    };
    let mut scattered = |elements: &[(Predefined, i64)]| {
        let mut end = 0;
        let places = elements.iter().map(|(element, _)| {
            end += element.size() as i64 + rng.choice([0, 0, 3]).unwrap();
            end - element.size() as i64
        });
        Datatype::structure(
            vec![1; elements.len()],
            places.collect::<Vec<_>>(),
            elements.iter().map(|each| each.0),
        )
        .unwrap()
    };
    let (item, all) = (scattered(&map[..map.len() / count]), scattered(&map));
    let block = divisor(rng, len);
    let (rows, size) = (len / block, element.size() as i64);
    match rng.u8(..if uniform { 10 } else { 4 }) {
        0 => (datatype.clone(), count + rng.usize(..2)),
        1 => (Datatype::resized(0, datatype.true_extent() + 5, datatype).unwrap(), count),
        2 => (item, count + rng.usize(..2)),
        3 => (all, 1),
        4 => (element.into(), len as usize + rng.usize(..3)),
        5 | 6 => (Datatype::vector(rows + rng.i64(0..2), block, block + rng.i64(1..4), element).unwrap(), 1),
        7 => (
            Datatype::resized(0, size, Datatype::vector(rows, 1, block, element).unwrap()).unwrap(),
            block as usize,
        ),
        8 => {
            let starts: Vec<_> = (0..rows).map(|row| row * (block + 3) + rng.i64(0..3)).collect();
            (Datatype::indexed_block(block, starts, element).unwrap(), 1)
        }
        _ => (Datatype::vector(7, 1, -2, element).unwrap(), (len as usize).div_ceil(7)),
    }
}

pub fn check(from: &Bench, to: &mut Bench, all_settings: &[Settings]) {
    let (size, room) = (from.stream.len(), to.stream.len());
    to.target.restore(&to.untouched);
    let wanted = if overlaps(&to.elements) {
        Err(Error::Overlap { count: to.count })
    } else if size > room {
        Err(Error::Truncated { size, room })
    } else {
        for (at, &byte) in to.elements.iter().cloned().flatten().zip(&from.stream) {
            to.target.bytes_mut(at..at + 1)[0] = byte;
        }
        Ok(size)
    };
    let after = to.target.snapshot();
    for &settings in all_settings {
        let [reader, writer] =
            [&from.datatype, &to.datatype].map(|each| Committed::new(each, settings, false));
        to.target.restore(&to.untouched);
        let result = reader.copy(from.count, from.source(), &writer, to.count, to.sink());
        let (a, b) = ((from.count, &from.datatype), (to.count, &to.datatype));
        assert!(
            result == wanted && to.target.snapshot() == after,
            "{result:?} from {a:?} to {b:?} with {settings:?}"
        );
    }
}

#[test]
fn copies_between_different_types_follow_both_type_maps() {
    for seed in seeds(1500) {
        let (datatype, count) = case(seed);
        let Some(mut first) = Bench::new(datatype, count, seed) else { continue };
        let (other, other_count) = partner(&first.datatype, count, &mut first.rng);
        let mut second = Bench::new(other, other_count, seed + 1).unwrap();
        check(&first, &mut second, &all_settings(seed));
        check(&second, &mut first, &all_settings(seed));
    }
}

#[test]
fn a_copy_within_one_array_is_refused_exactly_where_a_byte_is_shared() {
    let (mut copied, mut refused) = (0, 0);
    for seed in seeds(2000) {
        let ((datatype, count), mut rng) = (case(seed), Rng::with_seed(seed));
        let from = datatype.commit_with(Options::default());
        let reach = from.reach(count).unwrap();
        if reach.is_empty() || reach.start.abs().max(reach.end.abs()) > 1 << 20 {
            continue;
        }
        let (other, to_count) =
            if rng.bool() { (datatype.clone(), count) } else { partner(&datatype, count, &mut rng) };
        let (read, written) = (elements(&datatype, count), elements(&other, to_count));
        if overlaps(&written) || written.iter().any(|element| element.start.abs() > 1 << 21) {
            continue;
        }
        let (to, origin) = (other.commit_with(Options::default()), 1 << 22);
        let distance = if rng.bool() {
            rng.i64(-24..24)
        } else {
            reach.end - rng.i64(0..40) - to.reach(to_count).unwrap().start
        };
        let mut memory = vec![0_u8; 2 * origin as usize + (1 << 21)];
        let read: Vec<_> = read.into_iter().flatten().map(|at| (at + origin) as usize).collect();
        let written: Vec<_> =
            written.into_iter().flatten().map(|at| (at + origin + distance) as usize).collect();
        read.iter().for_each(|&at| memory[at] = rng.u8(1..));
        let shared = written.iter().any(|&at| memory[at] != 0);
        let wanted: Vec<u8> = read.iter().map(|&at| memory[at]).collect();
        // The second call finds its answer remembered.
        for _ in 0..2 {
            let result = from.copy_within(
                count,
                0,
                &to,
                to_count,
                distance,
                Target::new(&mut memory).with_origin(origin),
            );
            assert_eq!(
                result,
                if shared { Err(Error::SourceOverlapsTarget) } else { Ok(read.len()) },
                "{datatype} to {other}"
            );
        }
        let holds = |places: &[usize]| places.iter().zip(&wanted).all(|(&at, &byte)| memory[at] == byte);
        assert!(holds(&read) && (shared || holds(&written)), "{datatype} to {other}");
        *(if shared { &mut refused } else { &mut copied }) += 1;
    }
    assert!(copied.min(refused) > seeds(2000).end / 20);
}
