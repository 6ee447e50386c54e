//! The generic kernels at every vector width, whatever this CPU has, and the choices that only a trial would make.

use super::arch::portable::Portable;
use super::run::{Copier, Long, Streamed};
use super::tiling::{TILINGS, Tiles};
use super::transpose::{Batch, Operation, Turned};
use super::vector::Vector;
use crate::backend::context::Ends;
use crate::backend::nest::Transpose;
use crate::backend::tuning::{Scale, Tuning};
use crate::element::Leaf;
use crate::{Isa, Options};

/// Two vectors side by side.
#[derive(Clone, Copy)]
struct Double<V>(V, V);

#[allow(unsafe_op_in_unsafe_fn, reason = "each method's duties pass straight to its halves")]
impl<V: Vector> Vector for Double<V> {
    const BYTES: usize = 2 * V::BYTES;
    type Half = V;

    unsafe fn load(from: *const u8) -> Self {
        Self(V::load(from), V::load(from.add(V::BYTES)))
    }

    unsafe fn load_lanes(from: *const u8, pitch: isize) -> Self {
        Self(V::load_lanes(from, pitch), V::load_lanes(from.offset(pitch * V::LANES as isize), pitch))
    }

    unsafe fn store(self, to: *mut u8) {
        self.0.store(to);
        self.1.store(to.add(V::BYTES));
    }

    unsafe fn stream(self, to: *mut u8) {
        assert!(to.addr().is_multiple_of(Self::BYTES));
        self.store(to);
    }

    unsafe fn fence() {}

    unsafe fn swap(self, unit: u8) -> Self {
        Self(self.0.swap(unit), self.1.swap(unit))
    }

    unsafe fn zip<const E: usize>(self, other: Self) -> (Self, Self) {
        let (first, second) = (self.0.zip::<E>(other.0), self.1.zip::<E>(other.1));
        (Self(first.0, second.0), Self(first.1, second.1))
    }
}

fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
    bytes
}

fn check_transpose<V: Vector, const E: usize, const N: usize>() {
    let (rows, columns) = (67, 21);
    let (from, mut to) = (noise(rows * columns * E), vec![0; rows * columns * E]);
    let (from_pitch, to_pitch) = ((columns * E) as i64, (rows * E) as i64);
    let matrix = Transpose {
        rows: rows as u64,
        columns: columns as u64,
        element: E as u64,
        from_pitch,
        to_pitch,
        leaf: Leaf::Swap { unit: E as u8 },
    };
    // SAFETY: both buffers hold the whole matrix.
    unsafe {
        Turned::<E, N, true>::run::<V>(Ends { from: from.as_ptr(), to: to.as_mut_ptr() }, &Batch::one(matrix))
    };
    for (i, element) in to.chunks(E).enumerate() {
        assert!(element.iter().rev().eq(&from[(i % rows * columns + i / rows) * E..][..E]));
    }
}

fn check_copier<V: Vector, C: Copier>() {
    for (len, at) in (129..700).flat_map(|len| [0, 1, 17, 63].map(|at| (len, at))) {
        let (from, mut to) = (noise(len), vec![0; len + 128]);
        // SAFETY: both buffers hold the run.
        unsafe { C::copy::<V>(Ends { from: from.as_ptr(), to: to[at..].as_mut_ptr() }, len) };
        assert_eq!(to, [&vec![0; at], &from[..], &vec![0; 128 - at]].concat());
    }
}

fn check<V: Vector>() {
    check_transpose::<V, 1, 16>();
    check_transpose::<V, 2, 8>();
    check_transpose::<V, 4, 4>();
    check_transpose::<V, 8, 2>();
    check_transpose::<V, 16, 1>();
    check_copier::<V, Long>();
    check_copier::<V, Streamed>();
}

#[test]
fn kernels_are_right_with_portable_vectors_of_16_32_and_64_bytes() {
    check::<Portable>();
    check::<Double<Portable>>();
    check::<Double<Double<Portable>>>();
}

#[test]
fn every_tiling_turns_a_matrix_and_leaves_its_gaps() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (case, tiling) in (0..60).flat_map(|case| TILINGS.map(|tiling| (case, tiling))) {
        let element = 1 << (case % 5);
        let least = Transpose::least_side_for(element);
        let mut side =
            || rng.choice([least, least + 1, 2 * least + 3, 700 / element]).unwrap() + rng.u64(..2) * 64;
        let (rows, columns) = (side(), side());
        let mut pitch =
            |side: u64| (side * element + rng.u64(..3)).next_multiple_of(1 << (6 * rng.u8(..2))) as i64;
        let (from_pitch, to_pitch) = (pitch(columns), pitch(rows));
        let matrix = Transpose { rows, columns, element, from_pitch, to_pitch, leaf: Leaf::Copy };
        let (strides, start) = ([from_pitch * rows as i64, to_pitch * columns as i64], rng.usize(..64));
        let (from, mut to) = (noise(2 * strides[0] as usize), noise(2 * strides[1] as usize + 64));
        let mut expected = to.clone();
        for (copy, run) in (0..2).flat_map(|copy| matrix.segments().map(move |run| (copy, run))) {
            let source = &from[(copy * strides[0] + run.from) as usize..][..element as usize];
            expected[start + (copy * strides[1] + run.to) as usize..][..source.len()].copy_from_slice(source);
        }
        let isa = rng.choice([Isa::Baseline, Isa::Avx2, Isa::Avx512]).unwrap();
        let tiles =
            Tiles::new(&matrix, Tuning::new(Options { isa, ..Options::default() }).isa, Scale::Cached);
        let ends = Ends { from: from.as_ptr(), to: to[start..].as_mut_ptr() };
        // SAFETY: both buffers hold two matrices, and a streamed store is seen by its own thread at once.
        unsafe { tiles.run_as(tiling, ends, &Batch { matrix, count: 2, strides }) };
        assert!(to == expected, "{matrix:?} by {tiling:?} from {start}");
    }
}
