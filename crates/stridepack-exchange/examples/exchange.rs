//! A halo exchange and a transpose, each checked against the global array.
//!
//! `cargo build --example exchange --features mpi && mpiexec -n 2 target/debug/examples/exchange`

#![allow(clippy::reversed_empty_ranges, reason = "`s!` counts a negative index from the end")]

use mpi::traits::Communicator;
use ndarray::{Array2, ArrayViewMut2, s};
use stridepack::Op;
use stridepack_exchange::{Exchange, Halo, Part, Result, SharedVec};

const ROWS: usize = 40;

fn main() -> Result<()> {
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    let (first, side) = (ROWS * world.rank() as usize, ROWS * world.size() as usize);
    let value = |row: usize, column: usize| (row % side * side + column % side) as f64;

    // Each rank has some rows of a periodic square, inside one layer of ghost cells.
    let mut grid = Array2::zeros((ROWS + 2, side + 2));
    grid.slice_mut(s![1..-1, 1..-1])
        .assign(&Array2::from_shape_fn((ROWS, side), |(i, j)| value(first + i, j)));
    let mut halo = Halo::new(&world, &[&grid], &[first as i64, 0], &[1, 1], &[side as i64; 2])?;
    let total = halo.run_during(&mut [&mut grid], |interiors| interiors[0].sum())?;
    assert!(grid.indexed_iter().all(|((i, j), &cell)| cell == value(first + side + i - 1, side + j - 1)));
    assert_eq!(total, grid.slice(s![1..-1, 1..-1]).sum());

    // It wants some columns, stored column by column in single precision, in memory that its node can read.
    let mut memory = SharedVec::<f32>::zeroed(&world, ROWS * side)?;
    let mut columns =
        ArrayViewMut2::from_shape((ROWS, side), &mut memory).expect("it has that length").reversed_axes();
    let (mut rows, starts) = (grid.slice_mut(s![1..-1, 1..-1]), [[first as i64, 0], [0, first as i64]]);
    let mut transpose =
        Exchange::new(&world, Part::new(&rows, &starts[0]), Part::new(&columns, &starts[1]), &[])?;
    transpose.run(&rows, &mut columns)?;
    assert!(columns.indexed_iter().all(|((i, j), &cell)| f64::from(cell) == value(i, first + j)));
    transpose.run_backwards(Op::Sum, &mut [&mut rows], &[&columns])?;
    assert!(rows.indexed_iter().all(|((i, j), &cell)| cell == 2.0 * value(first + i, j)));

    println!("rank {}: the results agree\n{transpose}", world.rank());
    Ok(())
}
