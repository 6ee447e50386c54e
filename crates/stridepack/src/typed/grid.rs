//! The faces, edges and corners of a grid with ghost layers.

use std::array;

use crate::error::{Error, Result};

/// An `N`-dimensional array in row-major order, with ghost layers round its interior.
///
/// ```
/// use stridepack::{Grid, Records};
///
/// let (grid, cells) = (Grid::new([2, 3], 1)?, Records::<u8>::new()?);
/// let mut values = vec![0; grid.cells()];
/// cells.part(grid.interior())?.unpack(&[1u8, 2, 3, 4, 5, 6], &mut values)?;
/// for neighbour in grid.neighbours() {
///     let (edge, ghosts) = (grid.boundary(neighbour), grid.ghosts(neighbour.opposite()));
///     cells.part(edge)?.copy_within(&cells.part(ghosts)?, &mut values)?;
/// }
/// assert_eq!(values[..10], [6, 4, 5, 6, 4, 3, 1, 2, 3, 1]);
/// # Ok::<(), stridepack::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid<const N: usize> {
    interior: [usize; N],
    layers: [usize; N],
}

/// The direction of a neighbour: a negative, zero or positive step along each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Neighbour<const N: usize>(pub [i8; N]);

/// A box of a [`Grid`]'s cells, for [`Records::part`](crate::Records::part).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part<const N: usize> {
    pub(super) sizes: [usize; N],
    pub(super) lengths: [usize; N],
    pub(super) starts: [usize; N],
}

impl<const N: usize> Neighbour<N> {
    /// The opposite direction.
    #[must_use]
    pub fn opposite(self) -> Self {
        Self(self.0.map(|step| -step.signum()))
    }

    /// The number of axes with a non-zero step: 1 for a face, `N` for a corner, and in between for an edge.
    pub fn axes(self) -> usize {
        self.0.iter().filter(|&&step| step != 0).count()
    }
}

impl<const N: usize> Grid<N> {
    /// A grid whose interior has these lengths, with `layers` ghost layers on every side.
    pub fn new(interior: [usize; N], layers: usize) -> Result<Self> {
        Self::with_layers(interior, [layers; N])
    }

    /// As [`new`](Self::new), with each axis's own number of layers.
    pub fn with_layers(interior: [usize; N], layers: [usize; N]) -> Result<Self> {
        let mut cells = Some(1usize);
        for (axis, (&length, &depth)) in interior.iter().zip(&layers).enumerate() {
            if depth > length {
                let reason = format!(
                    "is {depth}, but the interior has only {length} cells along that axis; use fewer layers"
                );
                return Err(Error::argument("layers", Some(axis), reason));
            }
            cells = cells
                .and_then(|cells| cells.checked_mul(length.checked_add(depth)?.checked_add(depth)?.max(1)));
        }
        cells.map(|_| Self { interior, layers }).ok_or_else(|| Error::overflow("size of the grid"))
    }

    /// The length of each axis, including the ghost layers.
    pub fn shape(&self) -> [usize; N] {
        array::from_fn(|axis| self.interior[axis] + 2 * self.layers[axis])
    }

    /// The number of cells including the ghosts. A slice that holds the grid has this length.
    pub fn cells(&self) -> usize {
        self.shape().iter().product()
    }

    /// Every neighbour: 8 in two dimensions, 26 in three.
    pub fn neighbours(&self) -> impl Iterator<Item = Neighbour<N>> + use<N> {
        let next = |steps: &[i8; N]| {
            let (mut steps, axis) = (*steps, steps.iter().rposition(|&step| step < 1)?);
            steps[axis] += 1;
            steps[axis + 1..].fill(-1);
            Some(steps)
        };
        std::iter::successors(Some([-1; N]), next).map(Neighbour).filter(|neighbour| neighbour.axes() > 0)
    }

    /// The neighbours across a face.
    pub fn faces(&self) -> impl Iterator<Item = Neighbour<N>> + use<N> {
        self.neighbours().filter(|neighbour| neighbour.axes() == 1)
    }

    /// The cells that are not ghosts.
    pub fn interior(&self) -> Part<N> {
        self.boundary(Neighbour([0; N]))
    }

    /// The interior cells that a neighbour needs.
    pub fn boundary(&self, neighbour: Neighbour<N>) -> Part<N> {
        self.part(neighbour, |length, depth| [depth, length])
    }

    /// The ghost cells that a neighbour fills.
    pub fn ghosts(&self, neighbour: Neighbour<N>) -> Part<N> {
        self.part(neighbour, |length, depth| [0, length + depth])
    }

    /// The box of cells that faces a neighbour. Given an axis's interior length and number of layers, `ends` returns
    /// where the box starts on the low side and on the high side.
    fn part(&self, Neighbour(steps): Neighbour<N>, ends: fn(usize, usize) -> [usize; 2]) -> Part<N> {
        let along: [_; N] =
            array::from_fn(|axis| match (steps[axis], self.interior[axis], self.layers[axis]) {
                (0, length, depth) => (depth, length),
                (step, length, depth) => (ends(length, depth)[usize::from(step > 0)], depth),
            });
        Part {
            sizes: self.shape(),
            starts: along.map(|(start, _)| start),
            lengths: along.map(|(_, length)| length),
        }
    }
}
