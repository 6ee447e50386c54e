//! Types whose numbers are near the ends of 64 bits are refused or answered, and nothing overflows on the way.

use fastrand::Rng;

use super::random_types::seeds;
use crate::planner::reference;
use crate::{Combiner, Datatype, Options, Predefined, Segment};

fn number(rng: &mut Rng) -> i64 {
    let size = if rng.u8(..3) > 0 { rng.i64(0..4) } else { (i64::MAX >> rng.u32(..62)) - rng.i64(0..2) };
    if rng.u8(..6) == 0 { !size } else { size }
}

fn extreme(rng: &mut Rng, depth: u32) -> Datatype {
    if depth == 0 {
        return rng
            .choice([Predefined::Byte, Predefined::Int32, Predefined::ShortInt, Predefined::Long])
            .unwrap()
            .into();
    }
    let (item, other) = (extreme(rng, depth - 1), extreme(rng, depth / 2));
    let attempt = |rng: &mut Rng| {
        let (combiner, n) = (rng.choice(Combiner::ALL).unwrap(), rng.choice([1, 2, 3, 20]).unwrap());
        let lengths: Vec<i64> = (0..n).map(|_| if n < 20 { number(rng) } else { rng.i64(0..9) }).collect();
        let mut numbers = |len: i64| (0..len).map(|_| number(rng)).collect::<Vec<_>>();
        let integers = match combiner {
            Combiner::Contiguous => numbers(1),
            Combiner::Resized => numbers(2),
            Combiner::Vector | Combiner::Hvector => numbers(3),
            Combiner::IndexedBlock | Combiner::HindexedBlock => [vec![n], numbers(n + 1)].concat(),
            Combiner::Subarray => [vec![n], numbers(3 * n), vec![0]].concat(),
            Combiner::Darray => [vec![4, 3, 2], numbers(2), vec![1, 0], numbers(2), vec![2, 2, 1]].concat(),
            _ => [vec![n], lengths, numbers(n)].concat(),
        };
        let types = [&item, &other].into_iter().cycle().take(if combiner == Combiner::Struct {
            n as usize
        } else {
            1
        });
        Datatype::from_contents(combiner, &integers, &types.cloned().collect::<Vec<_>>()).ok()
    };
    (0..30).find_map(|_| attempt(rng)).unwrap_or(item)
}

#[test]
fn huge_types_agree_with_the_reference_wherever_they_are_probed() {
    for seed in seeds(10_000) {
        let mut rng = Rng::with_seed(seed);
        let (datatype, count) = (extreme(&mut rng, 3), number(&mut rng).unsigned_abs() as usize);
        let committed = datatype.commit_with(Options::default());
        assert_eq!(
            Datatype::from_description(datatype.description()).unwrap().0.layout_fingerprint(),
            datatype.layout_fingerprint()
        );
        let Ok(size @ 1..) = committed.explain(count).and(committed.packed_size(count)) else { continue };
        assert!(committed.segment_count(count).unwrap() <= size as u64);
        assert!(committed.external32().unwrap().packed_size(count).unwrap() <= size);
        assert_eq!(datatype.elements_in(size as u64), Some(datatype.elements() * count as u64));
        if seed % 20 == 0
            && size as u64 > committed.reach(count).map(|reach| reach.end.abs_diff(reach.start)).unwrap()
        {
            assert_eq!(committed.overlaps(count), Some(true), "{count} of {datatype}");
        }
        let near = rng.usize(..size) as u64;
        reference::each_predefined(&datatype, count, near..near + 1, &mut |at, position, _| {
            let Segment { displacement, .. } =
                committed.segments(count, position as usize).unwrap().next().unwrap();
            assert_eq!(displacement, at, "byte {position} of {count} of {datatype}");
        });
    }
}
