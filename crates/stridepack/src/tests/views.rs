//! Moves between strided arrays, against their type maps: apart, in place, under a mask, and from separate planes.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::differential::{Bench, all_settings};
use super::permutations::shape;
use super::random_types::seeds;
use crate::element::Action;
use crate::machine::Settings;
use crate::nest::Pointers;
use crate::planner::{InPlace, StridedCopy, StridedPair, interleave, run_masked};
use crate::{Backend, Committed, Datatype, Op, Predefined};

const ELEMENTS: [i64; 12] = [1, 1, 1, 2, 2, 4, 4, 8, 3, 12, 16, 40];

fn bench(shape: &[i64], strides: &[i64], element: i64, seed: u64) -> Bench {
    let axes: Vec<_> = shape.iter().copied().zip(strides.iter().copied()).collect();
    let item = Datatype::contiguous(element, Predefined::Byte).unwrap();
    Bench::new(Datatype::strided(&axes, item).unwrap(), 1, seed).unwrap()
}

/// For axes in any order. A few are reversed or padded.
fn strides(shape: &[i64], element: i64, rng: &mut Rng) -> Vec<i64> {
    let (mut order, mut strides, mut stride): (Vec<_>, _, _) =
        ((0..shape.len()).collect(), vec![0; shape.len()], element);
    rng.shuffle(&mut order);
    for axis in order {
        strides[axis] = if rng.u8(..5) == 0 { -stride } else { stride };
        stride = stride * shape[axis] + if rng.u8(..8) == 0 { rng.i64(1..70) } else { 0 };
    }
    strides
}

/// As of an image: one long axis, and others of any length from 1.
fn narrow_shape(rng: &mut Rng) -> Vec<i64> {
    let mut shape = vec![rng.choice([9, 40, 300, 1100]).unwrap() + rng.i64(0..9), rng.i64(2..17)];
    shape.extend((0..rng.u8(..2)).map(|_| rng.i64(1..4)));
    shape
}

/// Every back end that has a nest, and the usual one with code by pattern at once.
fn settings(seed: u64) -> impl Iterator<Item = Settings> {
    let all = all_settings(seed);
    let by_pattern = Settings { backend: Backend::Auto, ..*all.last().unwrap() };
    all.into_iter().skip(1).chain([by_pattern])
}

fn pair(shape: &[i64], strides: &[Vec<i64>; 2], element: i64, settings: Settings) -> StridedPair {
    let axes = (0..shape.len()).map(|axis| (shape[axis], [strides[0][axis], strides[1][axis]]));
    StridedPair::new(axes, element as usize, settings).unwrap()
}

/// All of the target's memory, once the chosen elements of `stream` are in it.
fn with_elements(to: &mut Bench, stream: &[u8], is_chosen: impl Fn(usize) -> bool) -> Vec<u8> {
    to.target.restore(&to.untouched);
    for (at, place) in
        to.elements.iter().flat_map(|run| run.clone()).enumerate().filter(|&(at, _)| is_chosen(at))
    {
        to.target.bytes_mut(place..place + 1)[0] = stream[at];
    }
    to.target.snapshot()
}

#[test]
fn arrays_that_lie_apart_are_copied_and_summed_by_each_solver() {
    const USUAL_CASES: u64 = 500;
    let (mut solvers, cases) = (BTreeSet::new(), seeds(USUAL_CASES));
    for seed in cases.clone() {
        let (mut rng, element) = (Rng::with_seed(seed), ELEMENTS[seed as usize % ELEMENTS.len()]);
        let shape =
            if rng.u8(..3) > 0 { narrow_shape(&mut rng) } else { shape(9000.0 / element as f64, &mut rng) };
        let mut strides = [0, 1].map(|_| strides(&shape, element, &mut rng));
        if rng.u8(..5) == 0 {
            strides[0][rng.usize(..shape.len())] = 0;
        }
        let [mut from, mut to] =
            [0, 1].map(|side| bench(&shape, &strides[side], element, seed + side as u64));
        let wanted = with_elements(&mut to, &from.stream, |_| true);
        to.target.restore(&to.untouched);
        let present = to.elements.iter().flat_map(|run| to.target.bytes(run.clone()));
        let sums: Vec<_> = present.zip(&from.stream).map(|(old, new)| old.wrapping_add(*new)).collect();
        let summed = with_elements(&mut to, &sums, |_| true);
        let pointers = Pointers { from: from.memory.origin(), to: to.target.origin() };
        for settings in settings(seed) {
            to.target.restore(&to.untouched);
            let copy = StridedCopy::new(&pair(&shape, &strides, element, settings), Action::Copy);
            // SAFETY: each bench's memory holds its array.
            unsafe { copy.run(pointers) };
            assert!(
                to.target.snapshot() == wanted,
                "{shape:?} of {element} by {strides:?} with {settings:?}"
            );

            to.target.restore(&to.untouched);
            let sum = Action::Combine { op: Op::Sum, value: Predefined::Uint8 };
            // SAFETY: as above.
            unsafe { StridedCopy::new(&pair(&shape, &strides, element, settings), sum).run(pointers) };
            assert!(
                to.target.snapshot() == summed,
                "sum of {shape:?} of {element} by {strides:?} with {settings:?}"
            );
            let explained = Committed::new(&from.datatype, settings, false).explain(1).unwrap();
            solvers
                .extend(explained.lines().filter_map(|line| Some(line.trim().split_once(':')?.0.to_owned())));
        }
        // Ranges and cursors give the same solvers other counts.
        from.check(rng.choice(all_settings(seed)).unwrap());
    }
    let mut wanted = vec!["fill", "permute", "transpose"];
    if cfg!(target_arch = "x86_64") {
        wanted.extend(["interleave", "pattern"]);
    }
    let is_complete = wanted.iter().all(|&solver| solvers.contains(solver));
    assert!(is_complete || cases.end - cases.start < USUAL_CASES, "{solvers:?}");
}

#[test]
fn shifts_flips_transposes_and_rotations_in_place_read_their_source_first() {
    for seed in seeds(400) {
        let (mut rng, element) = (Rng::with_seed(seed), ELEMENTS[seed as usize % ELEMENTS.len()]);
        let (rank, side) = (rng.usize(1..4), rng.i64(2..70));
        let mut shape: Vec<_> =
            (0..rank).map(|_| if rng.u8(..3) > 0 { side } else { rng.i64(1..12) }).collect();
        shape.iter_mut().for_each(|length| *length = if rank == 3 { *length % 20 + 1 } else { *length });
        let target = strides(&shape, element, &mut rng);
        let (mut source, mut start) = (target.clone(), 0);
        let whole = shape.clone();
        if seed.is_multiple_of(3) {
            // The target is part of a larger array, and the source is another part.
            let axis = rng.usize(..rank);
            let shift = rng.i64(0..shape[axis]);
            shape[axis] -= shift;
            start = shift * target[axis];
        } else {
            for _ in 0..2 {
                let [first, second] = [0, 1].map(|_| rng.usize(..rank));
                if shape[first] == shape[second] {
                    source.swap(first, second);
                }
            }
            for axis in (0..rank).filter(|_| rng.u8(..3) == 0) {
                start += (shape[axis] - 1) * source[axis];
                source[axis] = -source[axis];
            }
        }
        let (mut array, starts) = (
            bench(&whole, &target, element, seed),
            if rng.bool() || source != target { [start, 0] } else { [0, start] },
        );
        let strides = [source, target];
        let [read, written] = [0, 1].map(|side| bench(&shape, &strides[side], element, 0).elements);
        let at = |run: &std::ops::Range<i64>, side: usize| run.start + starts[side]..run.end + starts[side];
        array.target.restore(&array.untouched);
        let values: Vec<_> = read.iter().map(|run| array.target.bytes(at(run, 0)).to_vec()).collect();
        for (run, value) in written.iter().zip(&values) {
            array.target.bytes_mut(at(run, 1)).copy_from_slice(value);
        }
        let wanted = array.target.snapshot();
        for settings in settings(seed) {
            array.target.restore(&array.untouched);
            let (origin, case) =
                (array.target.origin(), format!("{shape:?} of {element} by {strides:?} from {starts:?}"));
            let Some(in_place) = InPlace::new(&pair(&shape, &strides, element, settings)) else {
                // Two of a cube's three axes that all move may follow on, which makes a matrix that is not square.
                assert!(
                    rank == 3 && (0..3).all(|axis| strides[0][axis].abs() != strides[1][axis].abs()),
                    "{case}"
                );
                continue;
            };
            let pointers = Pointers { from: origin, to: origin }.offset(starts[0], starts[1]);
            // SAFETY: both views lie in the bench's array.
            assert!(unsafe { in_place.run(pointers) }, "{case}");
            assert!(array.target.snapshot() == wanted, "{case} with {settings:?}");
        }
    }
}

#[test]
fn a_flip_onto_other_elements_is_declined() {
    let (mut array, settings) = ([1_u8, 2, 3, 4, 5], settings(0).next().unwrap());
    let in_place = InPlace::new(&pair(&[4], &[vec![-1], vec![1]], 1, settings)).unwrap();
    let origin = array.as_mut_ptr();
    // SAFETY: both views lie in the array.
    assert!(!unsafe { in_place.run(Pointers { from: origin, to: origin }.offset(4, 0)) });
    assert_eq!(array, [1, 2, 3, 4, 5]);
}

#[test]
fn a_mask_chooses_the_elements_that_are_copied() {
    for seed in seeds(300) {
        let (mut rng, element) = (Rng::with_seed(seed), ELEMENTS[seed as usize % ELEMENTS.len()]);
        let shape = narrow_shape(&mut rng);
        let source = strides(&shape, element, &mut rng);
        let target = if rng.bool() { source.clone() } else { strides(&shape, element, &mut rng) };
        let mut of_mask = if rng.bool() {
            target.iter().map(|it| it / element).collect()
        } else {
            strides(&shape, 1, &mut rng)
        };
        if rng.u8(..3) == 0 {
            of_mask[rng.usize(..shape.len())] = 0;
        }
        let (from, mut to) =
            (bench(&shape, &source, element, seed), bench(&shape, &target, element, seed + 1));
        let (mut mask, percentage) =
            (bench(&shape, &of_mask, 1, seed), rng.choice([0, 1, 50, 50, 99, 100]).unwrap());
        for flag in &mask.elements {
            mask.target.bytes_mut(flag.clone())[0] = if rng.u8(..100) < percentage { rng.u8(1..) } else { 0 };
        }
        let is_chosen = |at: usize| mask.target.bytes(mask.elements[at / element as usize].clone()) != [0];
        let wanted = with_elements(&mut to, &from.stream, is_chosen);
        for isa in settings(seed).map(|it| it.isa).collect::<BTreeSet<_>>() {
            to.target.restore(&to.untouched);
            let axes = (0..shape.len())
                .map(|it| (shape[it] as u64, [source[it], target[it], of_mask[it]]))
                .collect();
            let pointers = Pointers { from: from.memory.origin(), to: to.target.origin() };
            // SAFETY: each bench's memory holds its array.
            unsafe { run_masked(axes, element as usize, pointers, mask.target.origin(), isa) };
            assert!(
                to.target.snapshot() == wanted,
                "{shape:?} of {element} by {source:?}, {target:?}, {of_mask:?} with {isa}"
            );
        }
    }
}

#[test]
fn separate_planes_are_interleaved() {
    let mut interleaved = 0;
    for seed in seeds(150) {
        let mut rng = Rng::with_seed(seed);
        let (element, count) = (1 << rng.u8(..4), rng.choice([2, 3, 3, 4, 5, 8, 13, 16, 17, 40]).unwrap());
        let pixels = rng.choice([3, 32, 700]).unwrap() + rng.i64(0..70);
        let planes: Vec<_> =
            (0..count).map(|plane| bench(&[pixels], &[element], element, seed + plane as u64)).collect();
        let mut to = bench(&[count, pixels], &[element, count * element], element, seed);
        let wanted = with_elements(
            &mut to,
            &planes.iter().flat_map(|it| it.stream.clone()).collect::<Vec<_>>(),
            |_| true,
        );
        let starts: Vec<_> = planes.iter().map(|plane| plane.memory.origin().cast_const()).collect();
        for settings in settings(seed) {
            to.target.restore(&to.untouched);
            // SAFETY: each bench's memory holds its array.
            let is_done = unsafe {
                interleave(&starts, element as usize, pixels as usize, to.target.origin(), settings)
            };
            assert!(
                to.target.snapshot() == *if is_done { &wanted } else { &to.untouched },
                "{count} x {pixels} of {element} with {settings:?}"
            );
            interleaved += usize::from(is_done);
        }
    }
    assert!(interleaved > 0);
}
