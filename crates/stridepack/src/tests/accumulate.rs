//! Accumulation: every back end against the reference, and the reference against plain arithmetic.

use half::{bf16, f16};

use super::differential::{Bench, all_settings};
use super::random_types::{case, seeds};
use super::type_map::{overlaps, type_map};
use crate::{Architecture, Backend, Class, Committed, Datatype, Error, LongDouble, Op, Options, Predefined};

/// A small whole number in the bytes of a type that is neither complex nor a pair.
fn number(scalar: Predefined, size: usize, value: i8) -> Vec<u8> {
    let wide = |format| {
        let peer =
            Architecture { long_double: format, ..Architecture::NATIVE }.format(Predefined::LongDouble);
        let double = Architecture { long_double: LongDouble::Binary64, ..Architecture::NATIVE }
            .format(Predefined::LongDouble);
        let mut bytes = vec![0; size];
        double.convert(&f64::from(value).to_ne_bytes(), peer, &mut bytes);
        bytes
    };
    match (scalar.class(), size) {
        (Class::BFloat, _) => bf16::from(value).to_ne_bytes().into(),
        (Class::LongDouble | Class::LongDoubleComplex, _) => wide(Architecture::NATIVE.long_double),
        (Class::Float | Class::Complex, 2) => f16::from(value).to_ne_bytes().into(),
        (Class::Float | Class::Complex, 4) => f32::from(value).to_ne_bytes().into(),
        (Class::Float | Class::Complex, 8) => f64::from(value).to_ne_bytes().into(),
        (Class::Float | Class::Complex, _) => wide(LongDouble::Binary128),
        _ => i128::from(value).to_le_bytes()[..size].into(),
    }
}

/// One value, packed. A type with two parts takes both numbers.
fn value(predefined: Predefined, [first, second]: [i8; 2]) -> Vec<u8> {
    match (predefined.members(), predefined.class(), predefined.size()) {
        (Some([(a, _), (b, _)]), ..) => [value(a, [first, 0]), value(b, [second, 0])].concat(),
        (_, Class::Complex | Class::LongDoubleComplex, size) => {
            [first, second].map(|part| number(predefined, size / 2, part)).concat()
        }
        (_, _, size) => number(predefined, size, first),
    }
}

fn plainly(op: Op, predefined: Predefined, [a, b]: [i8; 2], [c, d]: [i8; 2]) -> [i8; 2] {
    let less = |x: i8, y: i8| if predefined.class() == Class::Unsigned { (x as u8) < y as u8 } else { x < y };
    match op {
        Op::Sum => [a + c, b + d],
        Op::Product if matches!(predefined.class(), Class::Complex | Class::LongDoubleComplex) => {
            [a * c - b * d, a * d + b * c]
        }
        Op::Product => [a * c, 0],
        Op::Min => [if less(a, c) { a } else { c }, 0],
        Op::Max => [if less(a, c) { c } else { a }, 0],
        Op::LogicalAnd => [(a != 0 && c != 0).into(), 0],
        Op::LogicalOr => [(a != 0 || c != 0).into(), 0],
        Op::LogicalXor => [((a != 0) != (c != 0)).into(), 0],
        Op::BitAnd => [a & c, 0],
        Op::BitOr => [a | c, 0],
        Op::BitXor => [a ^ c, 0],
        Op::Minloc => [a, b].min([c, d]),
        Op::Maxloc => {
            if (a, -b) > (c, -d) {
                [a, b]
            } else {
                [c, d]
            }
        }
        Op::Replace => [a, b],
        Op::NoOp => [c, d],
    }
}

#[test]
fn every_operation_on_every_type_gives_plain_arithmetic_or_is_refused() {
    let mut defined = 0;
    for (&op, &predefined) in Op::ALL.iter().flat_map(|op| Predefined::ALL.iter().map(move |each| (op, each)))
    {
        // A product of zero would have a sign, which the small integers cannot say.
        let inputs: &[[i8; 2]] = if op == Op::Product {
            &[[-3, 1], [2, 5], [7, -2]]
        } else {
            &[[-3, 1], [0, 4], [6, 2], [6, 9], [5, -2]]
        };
        let cases: Vec<_> = inputs.iter().flat_map(|&a| inputs.iter().map(move |&b| (a, b))).collect();
        let stream = |pick: &dyn Fn([i8; 2], [i8; 2]) -> [i8; 2]| {
            cases.iter().flat_map(|&(a, b)| value(predefined, pick(a, b))).collect::<Vec<_>>()
        };
        let (incoming, present, wanted) =
            (stream(&|a, _| a), stream(&|_, b| b), stream(&|a, b| plainly(op, predefined, a, b)));
        for backend in [Backend::Reference, Backend::Kernels, Backend::Jit] {
            let all = Datatype::contiguous(cases.len() as i64, predefined)
                .unwrap()
                .commit_with(Options { backend, ..Options::default() });
            let mut memory = vec![0_u8; all.datatype().extent() as usize];
            all.unpack(1, &present, &mut memory).unwrap();
            let result = all.accumulate(op, 1, &incoming, &mut memory);
            let (status, bytes) = match op.is_defined_for(predefined) {
                true => (Ok(incoming.len()), &wanted),
                false => (Err(Error::UndefinedOp { op, element: predefined }), &present),
            };
            assert_eq!(
                (result, &all.pack_to_vec(1, &memory).unwrap()),
                (status, bytes),
                "{op} of {predefined:?} on {backend}"
            );
        }
        defined += usize::from(op.is_defined_for(predefined));
    }
    assert!(defined > 400);
}

#[test]
fn mpi_s_table_of_operations_is_followed() {
    let ops = |predefined| {
        Op::ALL.iter().map(|op| if op.is_defined_for(predefined) { 'x' } else { '.' }).collect::<String>()
    };
    for (predefined, wanted) in [
        (Predefined::Int, "xxxxxxxxxx..xx"),
        (Predefined::Integer, "xxxx...xxx..xx"),
        (Predefined::Aint, "xxxx...xxx..xx"),
        (Predefined::Float64, "xxxx........xx"),
        (Predefined::Complex64, "xx..........xx"),
        (Predefined::Logical, "....xxx.....xx"),
        (Predefined::Byte, ".......xxx..xx"),
        (Predefined::Char, "............xx"),
        (Predefined::DoubleInt, "..........xxxx"),
    ] {
        assert_eq!(ops(predefined), wanted, "{predefined:?}");
    }
}

#[test]
fn a_nan_neither_replaces_nor_is_replaced_in_min_and_max() {
    for (settings, op) in
        all_settings(0).into_iter().flat_map(|settings| [(settings, Op::Min), (settings, Op::Max)])
    {
        let (five, mut memory) =
            (Committed::new(&"float64[5]".parse().unwrap(), settings, false), [f64::NAN, 1.0, 1.0, 1.0, 1.0]);
        five.accumulate(op, 1, &[1.0, f64::NAN, 1.0, 1.0, f64::NAN], &mut memory).unwrap();
        assert!(memory[0].is_nan() && memory[1..] == [1.0; 4]);
        let spaced = Committed::new(&"float64[64, 2][:, 0]".parse().unwrap(), settings, false);
        let mut memory = [f64::NAN, 5.0, 1.0, 5.0].repeat(32);
        spaced.accumulate(op, 1, &[1.0, f64::NAN].repeat(32), &mut memory).unwrap();
        assert!(memory.chunks(4).all(|four| four[0].is_nan() && four[1..] == [5.0, 1.0, 5.0]));
    }
}

/// Accumulates in each way under all settings, of which the reference comes first.
fn check_against_reference(mut bench: Bench, op: Op, seed: u64) {
    let (datatype, count) = (bench.datatype.clone(), bench.count);
    // Numbers rather than noise, since which NaN a sum of two gives is not defined.
    let (map, mut incoming) = (type_map(&datatype, count), Vec::new());
    for (&(element, _), place) in map.iter().zip(&bench.elements) {
        let mut random = || value(element, [bench.rng.i8(-9..9), bench.rng.i8(-9..9)]);
        bench.target.bytes_mut(place.clone()).copy_from_slice(&random());
        incoming.extend(random());
    }
    let (before, mut wanted) = (bench.target.snapshot(), None);
    let source = datatype.commit_with(Options::default());
    let spread = super::guarded::Guarded::new(
        bench.elements.iter().cloned(),
        super::guarded::Fit::End,
        &mut bench.rng,
    );
    // SAFETY: the pages of the type map are open, and nothing else uses them.
    let (into_spread, from_spread) =
        unsafe { (crate::Target::from_raw(spread.origin()), crate::Source::from_raw(spread.origin())) };
    source.unpack(count, &incoming, into_spread).unwrap();
    for settings in all_settings(seed) {
        let committed = Committed::new(&datatype, settings, false);
        for way in ["whole", "ranges", "copy"] {
            bench.target.restore(&before);
            match way {
                "whole" => _ = committed.accumulate(op, count, &incoming, bench.sink()).unwrap(),
                "copy" => {
                    _ = committed
                        .accumulate_copy(op, count, from_spread, &committed, count, bench.sink())
                        .unwrap()
                }
                _ => {
                    let program = committed.combining(op).unwrap();
                    for piece in bench
                        .pieces()
                        .into_iter()
                        .map(|piece| program.element_start(piece.start)..program.element_start(piece.end))
                    {
                        committed
                            .accumulate_range(op, count, piece.start, &incoming[piece], bench.sink())
                            .unwrap();
                    }
                }
            }
            let after = bench.target.snapshot();
            assert!(
                after == *wanted.get_or_insert(after.clone()),
                "{op} {way} of {count} of {datatype} with {settings:?}"
            );
        }
    }
}

#[test]
fn random_types_accumulate_as_the_reference_does() {
    let mut checked = 0;
    for seed in seeds(2000) {
        let (datatype, count) = case(seed);
        let Some(mut bench) =
            Bench::new(datatype.clone(), count, seed).filter(|bench| !overlaps(&bench.elements))
        else {
            continue;
        };
        let defined: Vec<_> = Op::ALL[..12]
            .iter()
            .filter(|op| datatype.uses().iter().all(|each| op.is_defined_for(each)))
            .collect();
        let Some(&op) = bench.rng.choice(defined) else { continue };
        check_against_reference(bench, op, seed);
        checked += 1;
    }
    assert!(checked > seeds(2000).end / 4);
}

#[test]
fn narrow_strides_accumulate_as_the_reference_does() {
    let names = ["int8", "uint16", "int32", "int64", "float32", "float64", "complex64", "complex128"];
    let mut rng = fastrand::Rng::with_seed(0);
    for (name, &op) in names.iter().flat_map(|name| Op::ALL[..12].iter().map(move |op| (name, op))) {
        let (blocks, len, gap) = (rng.u32(70..200), rng.u32(1..4), rng.u32(1..3));
        let datatype: Datatype = format!("vector({blocks}, {len}, {}, {name})", len + gap).parse().unwrap();
        if datatype.uses().iter().all(|each| op.is_defined_for(each)) {
            let seed = rng.u64(..);
            check_against_reference(Bench::new(datatype, 1, seed).unwrap(), op, seed);
        }
    }
}

#[test]
fn records_whose_fields_share_a_vector_are_each_summed_by_their_own_type() {
    for notation in [
        "resized(0, 24, struct([1, 1], [0, 8], [int32, float64]))",
        "resized(0, 24, struct([1, 1], [0, 12], [float64, float64]))",
        "resized(0, 7, int32)",
    ] {
        check_against_reference(Bench::new(notation.parse().unwrap(), 99, 0).unwrap(), Op::Sum, 0);
    }
}

/// Fortran programs often trap an invalid operation, which a NaN outside the elements would be if it were combined.
#[test]
#[cfg(target_arch = "x86_64")]
fn gaps_raise_no_floating_point_exception() {
    const FE_INVALID: i32 = 1;
    unsafe extern "C" {
        safe fn feclearexcept(which: i32) -> i32;
        safe fn fetestexcept(which: i32) -> i32;
    }
    const SIGNALLING: u64 = 0x7ff4_0000_0000_0000;
    // A vector's unused lanes may repeat a byte of the source, and this one's first makes a NaN of them.
    let two = f64::from_bits(2.0_f64.to_bits() | 0xff);
    let spaced = |number: f64| [number, f64::from_bits(SIGNALLING)].repeat(200);
    let (reals, dense) = ("float64[200, 2][:, 0]".parse().unwrap(), "float64[200]".parse().unwrap());
    for settings in all_settings(0) {
        let [reals, dense] = [&reals, &dense].map(|datatype| Committed::new(datatype, settings, false));
        let (source, mut target, mut sums) = (spaced(two), spaced(1.0), [1.0_f64; 200]);
        feclearexcept(FE_INVALID);
        reals.accumulate_copy(Op::Max, 1, &source, &reals, 1, &mut target).unwrap();
        reals.accumulate_copy(Op::Sum, 1, &source, &dense, 1, &mut sums).unwrap();
        reals.accumulate(Op::Product, 1, &sums, &mut target).unwrap();
        assert_eq!(fetestexcept(FE_INVALID), 0, "{settings:?}");
        assert!(
            target.iter().map(|it| it.to_bits()).eq(spaced(two * (two + 1.0)).into_iter().map(f64::to_bits))
        );
    }
}
