//! Two ranks swap the faces of a grid through the `mpi` crate, both in place and packed.
//!
//! `cargo build --example halo --features mpi && mpiexec -n 2 target/debug/examples/halo`

use mpi::point_to_point::send_receive_into;
use mpi::traits::Communicator;
use stridepack::{Grid, Pack, Records, Result, Unpack, fields};

#[derive(Pack, Unpack, Clone, Debug, Default, PartialEq)]
struct Cell {
    owner: i32,
    velocity: [f64; 3],
    #[stridepack(skip)]
    notes: String,
}

fn main() -> Result<()> {
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    let (rank, ranks) = (world.rank(), world.size());
    let (left, right) =
        (world.process_at_rank((rank + ranks - 1) % ranks), world.process_at_rank((rank + 1) % ranks));

    let (grid, whole) = (Grid::new([6, 5, 4], 1)?, Records::<Cell>::new()?);
    let cell = |i| Cell { owner: rank, velocity: [i as f64, rank.into(), 0.5], notes: "mine".into() };
    let mut cells: Vec<Cell> = (0..grid.cells()).map(cell).collect();
    let (before, mut in_place) = (cells.clone(), cells.clone());

    for neighbour in grid.neighbours() {
        let (boundary, ghosts) =
            (whole.part(grid.boundary(neighbour))?, whole.part(grid.ghosts(neighbour.opposite()))?);

        // stridepack packs, and MPI moves bytes: usually the faster way.
        let (out, mut back) = (boundary.pack_to_vec(&cells)?, vec![0u8; ghosts.packed_size()?]);
        send_receive_into(&out[..], &right, &mut back[..], &left);
        ghosts.unpack(&back, &mut cells)?;

        // Or MPI gets the selection as a datatype of its own.
        let (boundary, ghosts) = (boundary.to_mpi()?, ghosts.to_mpi()?);
        send_receive_into(&boundary.of(&before)?, &right, &mut ghosts.of_mut(&mut in_place)?, &left);
    }
    assert_eq!(cells, in_place);

    let velocities = fields!(Cell: velocity, owner)?;
    for selection in [velocities.at([7, 0, 3])?, velocities.columns(9)?, velocities.first(4)] {
        let mut back = vec![0u8; selection.packed_size()?];
        let own = world.this_process();
        send_receive_into(&selection.to_mpi()?.of(&cells)?, &own, &mut back[..], &own);
        assert_eq!(back, selection.pack_to_vec(&cells)?);
    }
    let ghosts = cells.iter().filter(|cell| cell.owner != rank).count();
    println!("rank {rank} has {ghosts} cells from rank {}", left.rank());
    Ok(())
}
