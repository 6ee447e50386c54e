//! Scaled moves against the formula, worked out on the type maps.

use fastrand::Rng;

use super::differential::Bench;
use super::permutations::{STORES, settings, shape, view};
use super::random_types::seeds;
use crate::machine::Settings;
use crate::{Backend, Committed, Datatype, Options, Predefined, Scaling};

/// The factors and the values are small, so every result is exact in either precision.
fn by_formula(Scaling { alpha, beta, conjugates }: Scaling, [a, b]: [f64; 2], to: [f64; 2]) -> [f64; 2] {
    let times = |[c, d]: [f64; 2], [a, b]: [f64; 2]| {
        if [c, d] == [0.0; 2] { [0.0; 2] } else { [a * c - b * d, a * d + b * c] }
    };
    let (new, old) = (times(alpha, [a, if conjugates { -b } else { b }]), times(beta, to));
    [new[0] + old[0], new[1] + old[1]]
}

#[test]
fn every_back_end_scales_each_number_once() {
    use Predefined::{Complex64, Complex128, Float32, Float64};
    for seed in seeds(200) {
        let (mut rng, (number, parts)) = (
            Rng::with_seed(seed),
            [(Float32, 1), (Float64, 1), (Complex64, 2), (Complex128, 2)][seed as usize % 4],
        );
        let shape = shape(rng.choice([20.0, 3000.0, 9000.0]).unwrap(), &mut rng);
        let [from, to] =
            [0, 1].map(|side| Bench::new(view(&shape, &number.into(), &mut rng), 1, seed + side).unwrap());
        let mut factor = || {
            rng.choice(&[[0.0, 0.0], [1.0, 0.0], [-2.5, 0.0], [1.0, 3.0], [0.0, -1.0]][..1 + 2 * parts])
                .copied()
                .unwrap()
        };
        let scaling = Scaling { alpha: factor(), beta: factor(), conjugates: rng.bool() };
        let count = shape.iter().product::<i64>() as usize;
        let [read, old] = [scaling.alpha, scaling.beta].map(|factor| {
            let mut part = |part| {
                if part >= parts {
                    0.0
                } else if factor == [0.0; 2] {
                    f64::NAN
                } else {
                    rng.i8(..).into()
                }
            };
            (0..count).map(|_| [part(0), part(1)]).collect::<Vec<_>>()
        });
        let is_single = number.size() == 4 * parts;
        let stream = |values: &[[f64; 2]]| -> Vec<u8> {
            let bytes = |&part: &f64| {
                if is_single { (part as f32).to_ne_bytes().into() } else { part.to_ne_bytes().to_vec() }
            };
            values.iter().flat_map(|value| &value[..parts]).flat_map(bytes).collect()
        };
        let wanted: Vec<_> =
            read.iter().zip(&old).map(|(&from, &to)| by_formula(scaling, from, to)).collect();
        let reference = Settings::new(Options { backend: Backend::Reference, ..Options::default() });
        for settings in
            [reference, Settings::new(Options::default()), settings(rng.choice(STORES).unwrap(), &mut rng)]
        {
            let [reader, writer] = [&from, &to].map(|it| Committed::new(&it.datatype, settings, false));
            reader.unpack(1, &stream(&read), from.sink()).unwrap();
            writer.unpack(1, &stream(&old), to.sink()).unwrap();
            reader.scale(scaling, 1, from.written(), &writer, 1, to.sink()).unwrap();
            let found = writer.pack_to_vec(1, to.written()).unwrap();
            let value = |bytes: &[u8]| {
                if is_single {
                    f32::from_ne_bytes(bytes.try_into().unwrap()).into()
                } else {
                    f64::from_ne_bytes(bytes.try_into().unwrap())
                }
            };
            let found = found.chunks(number.size() / parts).map(value);
            assert!(
                found.eq(wanted.iter().flat_map(|it| &it[..parts]).copied()),
                "{scaling:?}: {} to {}",
                from.datatype,
                to.datatype
            );
        }
    }
}

#[test]
fn a_factor_of_one_keeps_infinities_and_signed_zeros() {
    let number = Datatype::from(Predefined::Complex128).commit().unwrap();
    let (from, mut to) = ([f64::INFINITY, 0.0, -0.0, -1.0].map(f64::to_ne_bytes), [0_u8; 32]);
    number
        .scale(Scaling { conjugates: true, ..Scaling::COPY }, 2, from.as_flattened(), &number, 2, &mut to)
        .unwrap();
    assert_eq!(to, [f64::INFINITY, -0.0, -0.0, 1.0].map(f64::to_ne_bytes).as_flattened());
}

#[test]
fn what_cannot_be_scaled_is_refused() {
    let complex = Scaling { alpha: [0.0, 1.0], ..Scaling::COPY };
    for (from, to, scaling) in [
        ("int64", "int64", Scaling::COPY),
        ("float64", "float64", complex),
        ("int64", "float64", Scaling::real(2.0, 0.0)),
    ] {
        let ([from, to], mut bytes) =
            ([from, to].map(|it| Datatype::parse(it).unwrap().commit().unwrap()), [7_u8; 8]);
        assert!(from.scale(scaling, 1, &[1_u8; 8], &to, 1, &mut bytes).is_err() && bytes == [7; 8]);
    }
}
