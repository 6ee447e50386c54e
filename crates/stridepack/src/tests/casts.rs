//! Casts on every back end against the rule for one element, and that rule against known values.

use fastrand::Rng;

use super::differential::{Bench, all_settings};
use super::permutations::{STORES, settings, shape, view};
use super::random_types::seeds;
use crate::ByteOrder::{self, Big, Little};
use crate::Predefined::{self, *};
use crate::element::{Cast, Number};
use crate::machine::Settings;
use crate::memory::{Source, Target};
use crate::ops::{Action, Move, Operand, Side};
use crate::{Committed, Datatype, Error, Options};

const NUMBERS: [Predefined; 16] = [
    Bool,
    Int8,
    Int16,
    Int32,
    Int64,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Bfloat16,
    Float16,
    Float32,
    Float64,
    ShortFloatComplex,
    Complex64,
    Complex128,
];

/// What a stream becomes, and whether some value was out of range.
fn by_the_rule(elements: [Predefined; 2], orders: [ByteOrder; 2], stream: &[u8]) -> (Vec<u8>, bool) {
    let [from, to] = [0, 1].map(|side| Number::new(elements[side], orders[side]));
    let mut result = vec![0; stream.len() / from.size() * to.size()];
    let pairs = stream.chunks(from.size()).zip(result.chunks_mut(to.size()));
    let is_out_of_range = pairs.fold(false, |found, (bytes, out)| Cast { from, to }.one(bytes, out) || found);
    (result, is_out_of_range)
}

/// Casts, and says whether some value was out of range.
fn cast(types: [&Committed; 2], orders: [ByteOrder; 2], count: usize, from: Source, to: Target) -> bool {
    let [from, to] = [(0, from.buffer()), (1, to.buffer())].map(|(side, buffer)| {
        let is_swapped = Number::new(Float32, orders[side]).is_swapped;
        Side::Items(Operand { is_swapped, ..Operand::new(types[side], count, buffer) })
    });
    // SAFETY: the `Source` and the `Target` borrow their buffers for the whole call.
    unsafe { Move::new(from, Action::Cast, to).run() }.unwrap().was_out_of_range
}

fn check_dense(elements: [Predefined; 2], orders: [ByteOrder; 2], stream: &[u8], all: &[Settings]) {
    let (wanted, count) = (by_the_rule(elements, orders, stream), stream.len() / elements[0].size());
    for &settings in all {
        let [from, to] = elements.map(|element| Committed::new(&element.into(), settings, false));
        let mut result = vec![0_u8; wanted.0.len()];
        let was_out_of_range = cast([&from, &to], orders, count, stream.into(), (&mut result).into());
        let wrong = result.iter().zip(&wanted.0).position(|(a, b)| a != b).map(|at| at / elements[1].size());
        let value = wrong.map(|at| &stream[at * elements[0].size()..][..elements[0].size()]);
        assert_eq!((value, was_out_of_range), (None, wanted.1), "{elements:?} {orders:?} {settings:?}");
    }
}

/// Little-endian values on and beside every limit of every type, and every tie in rounding.
fn edges(element: Predefined) -> Vec<u8> {
    let scalar = Number::native(element).scalar().size();
    let ties = [0, 8, 11, 24].map(|digits| if digits == 0 { 0.0 } else { 0.5_f64.powi(digits) });
    let powers =
        [-149, -133, -126, -25, -24, -15, -14, -1, 0, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64, 127, 128];
    let sizes = powers.iter().flat_map(|&power| ties.map(|tie| 2_f64.powi(power) * (1.0 + tie)));
    let sizes = sizes.chain([
        0.0,
        129.0,
        32769.0,
        2147483649.0,
        65504.0,
        65520.0,
        3.3961775e38,
        f64::INFINITY,
        f64::NAN,
    ]);
    let doubles: Vec<u8> = sizes.flat_map(|size| [size, -size]).flat_map(f64::to_le_bytes).collect();
    let real = Predefined::matching(crate::Class::Float, scalar).filter(|_| scalar < element.size());
    let (values, _) = by_the_rule([Float64, real.unwrap_or(element)], [Little; 2], &doubles);
    let neighbours = |value: &[u8]| {
        let bits = value.iter().rfold(0_u64, |bits, &byte| bits << 8 | u64::from(byte));
        [u64::MAX, 0, 1].map(|step| bits.wrapping_add(step).to_le_bytes()[..scalar].to_vec()).concat()
    };
    values.chunks(scalar).flat_map(neighbours).collect()
}

#[test]
fn every_pair_of_numbers_is_cast_by_the_rule_at_its_edges() {
    for (seed, from) in (0..).zip(NUMBERS) {
        let (stream, all) = (edges(from), all_settings(seed));
        for to in NUMBERS {
            check_dense([from, to], [Little; 2], &stream, &all);
            // By itself, each value shows whether it is the one that counts as out of range.
            let mut rng = Rng::with_seed(seed);
            for value in stream.chunks(from.size()).filter(|_| rng.u8(..16) == 0) {
                check_dense([from, to], [Little; 2], value, &all[all.len() - 2..][..1]);
            }
        }
    }
}

#[test]
fn every_half_and_bfloat_is_widened_and_narrowed_by_the_rule() {
    let every: Vec<u8> = (0..=u16::MAX).flat_map(u16::to_le_bytes).collect();
    for narrow in [Float16, Bfloat16] {
        for wide in [Float32, Float64] {
            check_dense([narrow, wide], [Little; 2], &every, &all_settings(0)[1..]);
            let (widened, _) = by_the_rule([narrow, wide], [Little; 2], &every);
            check_dense([wide, narrow], [Little; 2], &widened, &all_settings(0)[1..]);
        }
    }
}

#[test]
fn the_rule_gives_known_values() {
    let cast = |from, bits: u64, to: Predefined| {
        let stream = &bits.to_le_bytes()[..Predefined::size(from)];
        let (bytes, is_out_of_range) = by_the_rule([from, to], [Little, Big], stream);
        (bytes.iter().fold(0_u64, |bits, &byte| bits << 8 | u64::from(byte)), is_out_of_range)
    };
    assert_eq!(cast(Int16, 0xff80, Uint32), (0xffff_ff80, false));
    assert_eq!(cast(Float64, (-1.9_f64).to_bits(), Int8), (0xff, false));
    assert_eq!(cast(Float64, (-0.9_f64).to_bits(), Uint8), (0, false));
    assert_eq!(cast(Float64, 300_f64.to_bits(), Uint8), (255, true));
    assert_eq!(cast(Float64, f64::NAN.to_bits(), Int32), (0, true));
    assert_eq!(cast(Float64, 1e39_f64.to_bits(), Float32), (0x7f80_0000, true));
    assert_eq!(cast(Uint64, u64::MAX, Float32), (0x5f80_0000, false));
    // Just past a tie, by less than a `float32` can hold: a half is rounded once, and a `bfloat16` twice.
    assert_eq!(cast(Float64, (1.0 + 0.5_f64.powi(11)).to_bits() + 1, Float16), (0x3c01, false));
    assert_eq!(cast(Float64, (1.0 + 0.5_f64.powi(8)).to_bits() + 1, Bfloat16), (0x3f80, false));
    assert_eq!(cast(Float16, 0xfc01, Float64), (0xfff0_0400_0000_0000, false));
    assert_eq!(cast(Complex64, u64::from(2_f32.to_bits()) << 32, Bool), (1, false));
    assert_eq!(cast(Bool, 7, Complex64), (u64::from(1_f32.to_bits()) << 32, false));
}

/// Any two numbers, in any byte orders.
fn any_pair(rng: &mut Rng) -> ([Predefined; 2], [ByteOrder; 2]) {
    (
        [0; 2].map(|_| rng.choice(NUMBERS).unwrap()),
        [0; 2].map(|_| if rng.u8(..4) == 0 { Big } else { Little }),
    )
}

/// Casts in guarded memory, and compares every byte of the target, gaps and all.
fn check(types: [Datatype; 2], orders: [ByteOrder; 2], seed: u64, all: &[Settings]) {
    let elements = types.each_ref().map(|each| each.underlying().unwrap());
    let [from, mut to] = types.map(|each| Bench::new(each, 1, seed).unwrap());
    let (stream, is_out_of_range) = by_the_rule(elements, orders, &from.stream);
    to.target.restore(&to.untouched);
    for (at, &byte) in to.elements.iter().cloned().flatten().zip(&stream) {
        to.target.bytes_mut(at..at + 1)[0] = byte;
    }
    let wanted = (is_out_of_range, to.target.snapshot());
    for &settings in all {
        let [reader, writer] = [&from, &to].map(|it| Committed::new(&it.datatype, settings, false));
        to.target.restore(&to.untouched);
        let was_out_of_range = cast([&reader, &writer], orders, 1, from.source(), to.sink());
        assert!(
            (was_out_of_range, to.target.snapshot()) == wanted,
            "{} to {} in {orders:?} with {settings:?}",
            from.datatype,
            to.datatype
        );
    }
}

/// `rows × block` elements, or some more if `is_longer`.
fn layout(element: Predefined, rows: i64, block: i64, is_longer: bool, rng: &mut Rng) -> Datatype {
    let (rows, size) = (rows + i64::from(is_longer), element.size() as i64);
    let starts: Vec<_> = (0..rows).map(|row| row * (block + 3) + rng.i64(0..3)).collect();
    match rng.u8(..6) {
        0 => Datatype::contiguous(rows * block, element),
        1 => Datatype::hvector(rows, block, block * size + rng.i64(1..40), element),
        2 => Datatype::vector(block, rows, -rows - rng.i64(0..3), element),
        3 => Datatype::vector(rows * block, 1, rng.choice([-1, 2, 3, 8]).unwrap(), element),
        4 => Datatype::strided(&[(rows, size), (block, rows * size)], element),
        _ => Datatype::indexed_block(block, starts, element),
    }
    .unwrap()
}

#[test]
fn casts_between_layouts_follow_both_type_maps() {
    for seed in seeds(500) {
        let mut rng = Rng::with_seed(seed);
        let ([from, to], orders) = any_pair(&mut rng);
        let (longest, is_longer) = (rng.choice([4, 40, 40, 700]).unwrap(), rng.u8(..5) == 0);
        let (rows, block) = (rng.i64(1..=4000 / longest), rng.i64(1..=longest));
        let types =
            [layout(from, rows, block, false, &mut rng), layout(to, rows, block, is_longer, &mut rng)];
        check(types, orders, seed, &all_settings(seed));
    }
}

#[test]
fn casts_through_permutations_follow_both_type_maps() {
    for seed in seeds(300) {
        let mut rng = Rng::with_seed(seed);
        let ((elements, orders), run) = (any_pair(&mut rng), rng.choice([1, 1, 1, 2, 3, 16, 20]).unwrap());
        let shape = shape(20_000.0 / run as f64, &mut rng);
        let types =
            elements.map(|element| view(&shape, &Datatype::contiguous(run, element).unwrap(), &mut rng));
        check(types, orders, seed, &STORES.map(|store| settings(store, &mut rng)));
    }
}

#[test]
fn a_cast_that_is_refused_names_the_cause_and_writes_nothing() {
    let commit = |text| Datatype::parse(text).unwrap().commit_with(Options::default());
    let (source, mut target) = ([1_u8; 64], [0_u8; 64]);
    for (from, to, cause) in [
        ("long_double", "float64", "the source holds long_double, which cannot be cast"),
        ("int8", "char", "the target holds char, which cannot be cast"),
        ("struct([1, 1], [0, 8], [float64, int32])", "float32[2]", "holds both int32 and float64"),
        ("int16[5]", "float64[4]", "the source has 5 numbers but the target takes 4"),
        ("int16[9]", "float64[9]", "touch bytes 0..72"),
        ("int16[2]", "hvector(2, 1, 2, float32)", "overlap"),
    ] {
        let error = commit(from).cast(1, &source, &commit(to), 1, &mut target).unwrap_err();
        assert!(error.to_string().contains(cause) && target == [0; 64], "{error}");
    }
    let origin = target.as_mut_ptr().cast::<u8>();
    // SAFETY: both lie in the array, and a cast checks for itself that they are apart.
    let (from, to) = unsafe { (crate::Source::from_raw(origin), crate::Target::from_raw(origin)) };
    assert_eq!(commit("int16").cast(4, from, &commit("float32"), 4, to), Err(Error::SourceOverlapsTarget));
    assert!(matches!(
        commit("int32").copy(1, &source, &commit("float32"), 1, &mut target),
        Err(Error::SignatureMismatch { .. })
    ));
}
