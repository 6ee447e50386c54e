//! The generic kernels at every vector width, whatever this CPU has.

use super::arch::portable::Portable;
use super::copiers::{Copier, Streamed, VectorLoop};
use super::tile::{InRegisters, Tile, TileMethod};
use super::transpose::{Batch, BatchOperation, Turned};
use super::vector::Vector;
use crate::element::Action;
use crate::nest::{Pointers, Transpose};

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

    unsafe fn unzip_lanes(self, other: Self) -> (Self, Self) {
        let (first, second) = (self.0.unzip_lanes(self.1), other.0.unzip_lanes(other.1));
        (Self(first.0, second.0), Self(first.1, second.1))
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
        steps: [E as i64; 2],
        action: Action::Swap { unit: E as u8 },
    };
    // SAFETY: both buffers hold the whole matrix.
    unsafe {
        Turned::<E, N, true>::run::<V>(
            Pointers { from: from.as_ptr(), to: to.as_mut_ptr() },
            &Batch::one(matrix),
        )
    };
    for (i, element) in to.chunks(E).enumerate() {
        assert!(element.iter().rev().eq(&from[(i % rows * columns + i / rows) * E..][..E]));
    }
}

/// The rows and the columns are both listed last first.
fn check_tile<V: Vector, const E: usize, const N: usize>() {
    for (height, width) in [(3, 70), (21, 17), (19, 37), (33, 67)] {
        let (from, mut to) = (noise(height * width * E), vec![0; height * width * E]);
        let backwards =
            |count: usize, len: usize| (0..count).rev().map(|i| (i * len * E) as i64).collect::<Vec<_>>();
        let (rows, columns) = (&backwards(height, width), &backwards(width, height));
        let tile = Tile { rows, columns, element: E, steps: [E as i64; 2] };
        let pointers = Pointers { from: from.as_ptr(), to: to.as_mut_ptr() };
        // SAFETY: both buffers hold the whole tile.
        unsafe { InRegisters::<E, N>::turn::<V>(pointers, &tile) };
        for (i, element) in to.chunks(E).enumerate() {
            let (row, column) = (i % height, width - 1 - i / height);
            assert_eq!(element, &from[rows[row] as usize + column * E..][..E]);
        }
    }
}

fn check_copier<V: Vector, C: Copier + Default>() {
    for (len, at) in (129..700).flat_map(|len| [0, 1, 17, 63].map(|at| (len, at))) {
        let (from, mut to) = (noise(len), vec![0; len + 128]);
        // SAFETY: both buffers hold the run.
        unsafe { C::default().copy::<V>(Pointers { from: from.as_ptr(), to: to[at..].as_mut_ptr() }, len) };
        assert_eq!(to, [&vec![0; at], &from[..], &vec![0; 128 - at]].concat());
    }
}

fn check<V: Vector>() {
    check_transpose::<V, 1, 16>();
    check_transpose::<V, 2, 8>();
    check_transpose::<V, 4, 4>();
    check_transpose::<V, 8, 2>();
    check_transpose::<V, 16, 1>();
    check_tile::<V, 1, 16>();
    check_tile::<V, 2, 8>();
    check_tile::<V, 4, 4>();
    check_tile::<V, 8, 2>();
    check_tile::<V, 16, 1>();
    check_copier::<V, VectorLoop>();
    check_copier::<V, Streamed>();
}

#[test]
fn kernels_are_right_with_portable_vectors_of_16_32_and_64_bytes() {
    check::<Portable>();
    check::<Double<Portable>>();
    check::<Double<Double<Portable>>>();
}
