//! The `permute` solver against the type maps, with tables that give it small types and each way to store.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::copies;
use super::differential::{Bench, ISAS, all_settings};
use super::random_types::seeds;
use crate::machine::{Blocking, Machine, Settings, TileStore};
use crate::{Backend, Committed, Datatype, Op, Options, Predefined};

pub const STORES: [TileStore; 3] = [TileStore::Direct, TileStore::Buffered, TileStore::Streamed];

/// Settings under which every permutation is tiled, and stored in this way if it can be.
pub fn settings(store: TileStore, rng: &mut Rng) -> Settings {
    let (backend, isa) = (rng.choice([Backend::Kernels, Backend::Jit]).unwrap(), rng.choice(ISAS).unwrap());
    let usual = Settings::new(Options { backend, isa, ..Options::default() });
    let has_usual_tiles = rng.bool();
    let small = |store| Blocking {
        column_bytes: 64 << rng.u8(..3),
        rows: [rng.u64(1..9), rng.u64(9..70)],
        whole_column_bytes: rng.u64(..600),
        row_bytes: 16 << rng.u8(..5),
        least_columns: rng.u64(1..9),
        tiles_ahead: rng.usize(..3),
        short_row_bytes: rng.u64(..300),
        panel_columns: rng.u64(1..100),
        store,
    };
    let machine = Machine {
        family: "permuting",
        blockings: if has_usual_tiles {
            usual.machine.blockings
        } else {
            Vec::from(STORES.map(small)).leak()
        },
        streamed_from: if store == TileStore::Streamed { 0 } else { u64::MAX },
        few_sets_stride: if store == TileStore::Buffered { 1 } else { i64::MAX },
        least_streamed_run: 0,
        least_permuted: 0,
        spilled_from: 0,
        least_tiled_by_estimate: 0,
        least_tiled_matrix_element: 1,
        least_permuted_side: 2,
        largest_single_tile: 0,
        longest_permuted_run: 4096,
        least_permuted_matrix_element: 1,
        long_target_run: rng.choice([0, 2048]).unwrap(),
        widest_unstreamed_pitch: 0,
        least_streamed_odd_element: 1,
        thread_share: 20_000,
        ..usual.machine.clone()
    };
    Settings { machine: Box::leak(Box::new(machine)), threads: rng.choice([1, 1, 3]).unwrap(), ..usual }
}

/// The lengths of 2 to 6 axes, with about `elements` in all. Half of the shapes have only round lengths.
pub fn shape(mut elements: f64, rng: &mut Rng) -> Vec<i64> {
    let (rank, is_round) = (rng.choice([2, 2, 3, 3, 4, 5, 6]).unwrap(), rng.bool());
    let length = |left: i32| {
        let length = (elements.powf(1.0 / f64::from(left)) * (0.4 + 1.6 * rng.f64())).max(2.0) as u64;
        let length = if is_round { length.next_multiple_of(1 << length.ilog2().min(6)) } else { length };
        elements /= length as f64;
        length as i64
    };
    (1..=rank).rev().map(length).collect()
}

/// An array of this shape whose axes lie in any order. Some are reversed, padded, or have a step.
pub fn view(shape: &[i64], item: &Datatype, rng: &mut Rng) -> Datatype {
    let mut order: Vec<_> = (0..shape.len()).collect();
    rng.shuffle(&mut order);
    let (mut axes, is_plain) = (vec![(0, 0); shape.len()], rng.bool());
    let mut stride = item.extent() * if is_plain || rng.u8(..4) > 0 { 1 } else { 2 };
    for axis in order {
        axes[axis] = (shape[axis], if is_plain || rng.u8(..3) > 0 { stride } else { -stride });
        stride = stride * shape[axis] + if is_plain { 0 } else { rng.choice([0, 0, 1, 64]).unwrap() };
    }
    Datatype::strided(&axes, item).unwrap()
}

/// Two views of one shape.
fn views(item: &Datatype, seed: u64) -> [Bench; 2] {
    let mut rng = Rng::with_seed(seed);
    let shape = shape((40_000.0 / item.size() as f64).max(100.0), &mut rng);
    [0, 1].map(|side| Bench::new(view(&shape, item, &mut rng), 1, seed + side).unwrap())
}

#[test]
fn permutations_pack_unpack_and_copy_as_their_type_maps_say() {
    const USUAL_CASES: u64 = 400;
    const ELEMENTS: [i64; 20] =
        [1, 2, 4, 8, 16, 3, 5, 7, 12, 15, 24, 32, 40, 63, 64, 65, 100, 192, 1000, 4096];
    let mut seen = BTreeSet::new();
    let cases = seeds(USUAL_CASES);
    for seed in cases.clone() {
        let element = ELEMENTS[seed as usize % ELEMENTS.len()];
        let word = [Predefined::Uint8, Predefined::Uint32][usize::from(element % 4 == 0)];
        let [mut first, mut second] =
            views(&Datatype::contiguous(element / word.size() as i64, word).unwrap(), seed);
        let all = STORES.map(|store| settings(store, &mut first.rng));
        for (store, settings) in all.into_iter().enumerate() {
            first.check(settings);
            let explained = Committed::new(&first.datatype, settings, false).explain(1).unwrap();
            let how = ["stored directly", "through a buffer", "by non-temporal stores"][store];
            if explained.starts_with("permute: ") && explained.contains(how) {
                seen.insert((element, store));
            }
        }
        copies::check(&first, &mut second, &all);
    }
    // A shorter run, as under emulation, has too few cases to tile every width in every way.
    let all = ELEMENTS.len() * STORES.len();
    let wanted = if cases.end - cases.start >= USUAL_CASES { all } else { all * 3 / 4 };
    assert!(seen.len() >= wanted, "{seen:?}");
}

#[test]
fn permutations_sum_and_swap_each_element_once() {
    let bytes = |words: &[u32]| words.iter().flat_map(|word| word.to_ne_bytes()).collect::<Vec<_>>();
    let words =
        |bytes: &[u8]| bytes.as_chunks().0.iter().map(|&it| u32::from_ne_bytes(it)).collect::<Vec<_>>();
    for seed in seeds(120) {
        let item = Datatype::contiguous([1, 1, 2, 3, 4, 20][seed as usize % 6], Predefined::Uint32).unwrap();
        let [mut from, mut to] = views(&item, seed);
        let settings = settings(STORES[seed as usize / 6 % 3], &mut from.rng);
        let [reader, writer] = [&from, &to].map(|it| Committed::new(&it.datatype, settings, false));
        let (added, case) = (words(&from.stream), format!("{} to {}", from.datatype, to.datatype));

        let mut external = vec![0_u8; 4 * added.len()];
        reader.external32().unwrap().pack(1, from.source(), &mut external).unwrap();
        assert!(words(&external).into_iter().map(u32::from_be).eq(added.iter().copied()), "{case}");

        let sums: Vec<_> =
            words(&to.stream).iter().zip(&added).map(|(old, new)| old.wrapping_add(*new)).collect();
        let (mut dense, run) = (words(&to.stream), Datatype::from(Predefined::Uint32));
        let run = Committed::new(&run, settings, false);
        reader.accumulate_copy(Op::Sum, 1, from.source(), &run, dense.len(), &mut dense).unwrap();
        assert!(dense == sums, "{case}");

        to.target.restore(&to.unpacked);
        for (place, sum) in to.elements.iter().zip(bytes(&sums).chunks(4)) {
            to.target.bytes_mut(place.clone()).copy_from_slice(sum);
        }
        let wanted = to.target.snapshot();
        to.target.restore(&to.unpacked);
        writer.accumulate(Op::Sum, 1, &from.stream, to.sink()).unwrap();
        assert!(to.target.snapshot() == wanted, "{case}");
        to.target.restore(&to.unpacked);
        reader.accumulate_copy(Op::Sum, 1, from.source(), &writer, 1, to.sink()).unwrap();
        assert!(to.target.snapshot() == wanted, "{case}");
    }
}

#[test]
fn a_trial_times_every_blocking_and_the_plain_loops() {
    let datatype = Datatype::strided(&[(40, 4), (9, 160), (50, 1440)], Predefined::Uint32).unwrap();
    let bench = Bench::new(datatype, 1, 0).unwrap();
    let settings = Settings { threads: 1, ..settings(TileStore::Streamed, &mut Rng::with_seed(0)) };
    for (least_tiled_by_estimate, estimate) in
        [(0, "in prefetched tiles"), (u64::MAX, "left to the other solvers")]
    {
        let machine = Box::leak(Box::new(Machine { least_tiled_by_estimate, ..settings.machine.clone() }));
        let committed = Committed::new(&bench.datatype, Settings { machine, ..settings }, false);
        assert!(committed.explain(1).unwrap().contains(estimate));
        for call in 0..400 {
            assert!(committed.pack_to_vec(1, bench.source()).unwrap() == bench.stream, "{call}");
        }
        let explained = committed.explain(1).unwrap();
        let timed = explained
            .rsplit_once("chosen by timing ")
            .and_then(|it| it.1.strip_suffix(" kernels")?.parse().ok());
        assert!(explained.starts_with("permute: ") && timed > Some(machine.blockings.len()), "{explained}");
    }
}

#[test]
fn ragged_columns_move_as_their_type_maps_say() {
    let mut tiled = 0;
    for seed in seeds(24) {
        let (mut rng, element) = (Rng::with_seed(seed), 1_i64 << (seed % 4));
        let (side, band) = (rng.i64(70..100) + 25 * element, rng.i64(20..200));
        let pitch = (side * element + rng.i64(0..3)) * rng.choice([1, 1, -1]).unwrap();
        let rows = |column: i64| match seed / 4 % 3 {
            0 => column..side,
            1 => 0..column + 1,
            _ => (column - band).max(0)..side.min(column + band),
        };
        // A column that is left out breaks up a group.
        let columns: Vec<_> = (0..side).filter(|_| rng.u8(..60) > 0).collect();
        let lengths: Vec<_> = columns.iter().map(|&column| rows(column).end - rows(column).start).collect();
        let starts: Vec<_> =
            columns.iter().map(|&column| rows(column).start * pitch + column * element).collect();
        let item =
            Datatype::resized(0, pitch, Datatype::contiguous(element, Predefined::Byte).unwrap()).unwrap();
        let mut bench = Bench::new(Datatype::hindexed(lengths, starts, item).unwrap(), 1, seed).unwrap();
        all_settings(seed).into_iter().for_each(|settings| bench.check(settings));
        let explained = bench.datatype.commit_with(Options::default()).explain(1).unwrap();
        tiled += usize::from(explained.contains("ragged columns: "));
    }
    assert!(tiled > 0);
}
