//! Calls that are given indices, on every back end, against one reference call for each index.

use fastrand::Rng;

use super::differential::{Bench, all_settings};
use super::random_types::{case, seeds};
use super::type_map::overlaps;
use crate::Predefined::*;
use crate::{Backend, Committed, Datatype, Error, Indices, Op, Options};

/// A row that is one run, as the kernels for rows take, or any type.
fn rows(seed: u64, rng: &mut Rng) -> (Datatype, usize) {
    if seed.is_multiple_of(3) {
        return case(seed / 3);
    }
    let element = rng.choice([Uint8, Int16, Uint32, Int64, Float32, Float64, Complex64, Complex128]).unwrap();
    let longest = rng.choice([1, 4, 4, 40, 300]).unwrap();
    let row = Datatype::hindexed_block(rng.i64(1..=longest), [rng.i64(-9..9)], element).unwrap();
    let extent = (row.size() as i64 + rng.choice([0, 0, 5]).unwrap()) * rng.choice([1, 1, -1]).unwrap();
    (Datatype::resized(0, extent, row).unwrap(), rng.choice([1, 7, 59, 256]).unwrap())
}

#[test]
fn indexed_calls_equal_one_call_for_each_index() {
    for seed in seeds(600) {
        let mut rng = Rng::with_seed(seed);
        let (datatype, count) = rows(seed, &mut rng);
        let Some(mut bench) = Bench::new(datatype.clone(), count, seed) else { continue };
        let (size, shares) = (datatype.size() as usize, rng.u8(..5) == 0);
        let mut items: Vec<_> =
            (0..rng.usize(..9000.min(2 + 40_000 / size))).map(|_| rng.usize(..count)).collect();
        if rng.bool() {
            items.sort_unstable();
        }
        let negatives = rng.choice([1, 2, 3000]).unwrap();
        let signed: Vec<_> = items
            .iter()
            .map(|&at| at as i64 - if rng.usize(..negatives) == 1 { count as i64 } else { 0 })
            .collect();
        let narrow: Vec<_> = signed.iter().map(|&at| at as i32).collect();
        let unsigned: Vec<_> = items.iter().map(|&at| at as u32).collect();
        let (short, bytes): (Vec<_>, Vec<_>) =
            (signed.iter().map(|&at| at as i16).collect(), items.iter().map(|&at| at as u8).collect());
        let mut lists = vec![Indices::from(&signed), (&narrow).into(), (&unsigned).into(), (&items).into()];
        lists.extend([Indices::from(&short), (&bytes).into()].into_iter().filter(|_| count <= 256));
        let indices = rng.choice(lists).unwrap().allowing_negative();
        let indices = if shares { indices.sharing_one_item() } else { indices };
        let gathered =
            items.iter().map(|&at| &bench.stream[at * size..][..size]).collect::<Vec<_>>().concat();

        // With this bit clear in each byte, no float is a NaN, whose bits would depend on the order of a sum's operands.
        let finite = |bytes: &[u8]| bytes.iter().map(|byte| byte & !0x40).collect::<Vec<_>>();
        let (before, mut incoming) = (finite(&bench.untouched), vec![0; gathered.len()]);
        rng.fill(&mut incoming);
        let incoming = finite(&incoming[..if shares { size.min(gathered.len()) } else { gathered.len() }]);
        let op = rng.choice([Op::Replace, Op::Sum, Op::Sum, Op::Max, Op::Maxloc]).unwrap();
        let is_defined =
            datatype.uses().iter().all(|it| op.is_defined_for(it) && it.size() <= 16 && it != LongDouble);
        let op = if is_defined { op } else { Op::Replace };
        let reference = datatype.commit_with(Options { backend: Backend::Reference, ..Options::default() });
        bench.target.restore(&before);
        let mut outcome = Err(Error::Overlap { count });
        if !overlaps(&bench.elements) {
            outcome = Ok(incoming.len());
            for (&at, item) in items.iter().zip(incoming.chunks(size).cycle()) {
                let place = bench.sink().with_origin(at as i64 * datatype.extent());
                reference.accumulate(op, 1, item, place).unwrap();
            }
        }
        let wanted = (outcome, bench.target.snapshot());

        for settings in all_settings(seed) {
            let (committed, mut packed) =
                (Committed::new(&datatype, settings, false), vec![0_u8; gathered.len()]);
            assert_eq!(committed.pack_at(count, bench.source(), indices, &mut packed), Ok(gathered.len()));
            assert!(packed == gathered, "{count} of {datatype} with {settings:?}");
            bench.target.restore(&before);
            let outcome = committed.accumulate_at(op, count, &incoming, indices, bench.sink());
            assert!(
                (outcome, bench.target.snapshot()) == wanted,
                "{op}, {count} of {datatype} with {settings:?}"
            );
        }
    }
}

#[test]
fn an_index_out_of_range_is_named_and_nothing_is_written() {
    for settings in all_settings(0) {
        let committed = Committed::new(&Int32.into(), settings, false);
        let (packed, mut memory) = ([7; 1000], [0; 10]);
        let mut refuses = |indices: Indices, position, index| {
            let error = Err(Error::IndexOutOfRange { position, index, count: 10 });
            assert_eq!(committed.unpack_at(10, &packed, indices, &mut memory), error);
            assert_eq!(committed.pack_at(10, &memory, indices, &mut [0; 1000]), error);
            assert_eq!(memory, [0; 10]);
        };
        for position in [0, 517, 999] {
            let with = |index: i64| (0..1000).map(move |at| if at == position { index } else { 9 });
            for index in [10, -11, i64::MAX, i64::MIN, 1 << 32] {
                refuses(
                    Indices::from(&with(index).collect::<Vec<_>>()).allowing_negative(),
                    position,
                    index.into(),
                );
            }
            refuses((&with(-1).map(|at| at as i32).collect::<Vec<_>>()).into(), position, -1);
            let unsigned: Vec<_> = with(-1).map(|at| at as u64).collect();
            refuses(Indices::from(&unsigned).allowing_negative(), position, u64::MAX.into());
        }
        let (table, mut picked) = ([5, 6, 7], [0; 4]);
        committed
            .pack_at(3, &table, Indices::from(&[-1, i64::MIN, 1, i64::MAX]).clipping(), &mut picked)
            .unwrap();
        assert_eq!(picked, [5, 5, 6, 7]);
        committed.pack_at(3, &table, Indices::from(&[u64::MAX, 0]).clipping(), &mut picked).unwrap();
        assert_eq!(picked[..2], [7, 5]);
        assert!(committed.pack_at(0, &table, Indices::from(&[0]).clipping(), &mut picked).is_err());
        assert!(matches!(
            committed.unpack_at(11, &packed, &[0], &mut memory),
            Err(Error::OutOfBounds { .. })
        ));
        assert!(matches!(
            committed.unpack_at(10, &[7], &[0, 1], &mut memory),
            Err(Error::BufferTooSmall { .. })
        ));
        assert!(matches!(
            committed.unpack_at(0, &[7], &[0], &mut memory),
            Err(Error::IndexOutOfRange { .. })
        ));
    }
}
