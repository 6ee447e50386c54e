//! Subarrays and distributed arrays, both reduced to the indices chosen along each axis.

use super::bounds::Bounds;
use super::constructors::{all_not_negative, same_length};
use crate::error::{Error, Result, fit};
use crate::limits::MAX_DIMENSIONS;

/// Which index of an array varies fastest in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The last: row-major.
    C = 0,
    /// The first: column-major.
    Fortran = 1,
}

/// How one dimension of a distributed array is divided among processes, as MPI's `MPI_DISTRIBUTE_` constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Distribution {
    /// One contiguous block for each process.
    Block = 0,
    /// Blocks dealt to the processes round-robin.
    Cyclic = 1,
    /// Not distributed.
    None = 2,
}

impl Distribution {
    /// Asks for the default block size, as `MPI_DISTRIBUTE_DFLT_DARG`: an even share for `Block`, and 1 for `Cyclic`.
    pub const DEFAULT_ARG: i64 = -1;
}

/// The chosen indices of one dimension: `blocks` blocks of `block` indices, one every `period` from
/// `first`, and then a shorter block of `tail`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ChosenIndices {
    pub size: i64,
    pub first: i64,
    pub block: i64,
    pub period: i64,
    pub blocks: i64,
    pub tail: i64,
}

impl ChosenIndices {
    fn range(size: i64, first: i64, len: i64) -> Self {
        Self { size, first, block: len, period: 0, blocks: 1, tail: 0 }
    }

    fn dealt(size: i64, block: i64, coordinate: i64, processes: i64) -> Self {
        let first = block.saturating_mul(coordinate);
        if first >= size {
            return Self::range(size, 0, 0);
        }
        let period = block.saturating_mul(processes).min(size);
        let (rounds, rest) = ((size - first) / period, (size - first) % period);
        let block = block.min(size);
        let (blocks, tail) = if rest >= block { (rounds + 1, 0) } else { (rounds, rest) };
        Self { size, first, block, period, blocks, tail }
    }

    /// The index at which the tail starts, if there is one.
    pub fn tail_start(&self) -> Option<i64> {
        (self.tail > 0).then(|| self.first + self.blocks * self.period)
    }
}

/// The bounds of the selection, given its axes from the fastest to the slowest.
pub(super) fn bounds(axes: &[ChosenIndices], element: &Bounds) -> Result<Bounds> {
    let (mut inner, mut step) = (element.without_markers(), i128::from(element.extent()));
    for axis in axes {
        let bytes = |index: i64| i128::from(index) * step;
        let whole = fit(bytes(axis.size), "extent")?;
        let blocks = inner.repeated(if axis.blocks > 0 { axis.block } else { 0 }, step)?;
        let mut chosen = blocks.repeated(axis.blocks, bytes(axis.period))?.shifted(bytes(axis.first))?;
        if let Some(start) = axis.tail_start() {
            chosen = chosen.then(inner.repeated(axis.tail, step)?.shifted(bytes(start))?)?;
        }
        (inner, step) = (chosen, whole.into());
    }
    inner.resized(0, step as i64)
}

/// The arguments of a subarray.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Subarray {
    pub sizes: Vec<i64>,
    pub subsizes: Vec<i64>,
    pub starts: Vec<i64>,
    pub order: Order,
}

impl Subarray {
    pub(super) fn validate(&self) -> Result<()> {
        check_shape("sizes", &self.sizes)?;
        for (name, list) in [("subsizes", &self.subsizes), ("starts", &self.starts)] {
            same_length(name, list.len(), "sizes", self.sizes.len())?;
            all_not_negative(name, list)?;
        }
        for (i, ((&size, &len), &start)) in
            self.sizes.iter().zip(&self.subsizes).zip(&self.starts).enumerate()
        {
            if start > size - len {
                let reason = format!(
                    "is {len}, which from start {start} runs past the array's size of {size}; \
                     start + subsize must be at most the size"
                );
                return Err(Error::argument("subsizes", Some(i), reason));
            }
        }
        Ok(())
    }

    pub fn axes(&self) -> Vec<ChosenIndices> {
        let axis = |i: usize| ChosenIndices::range(self.sizes[i], self.starts[i], self.subsizes[i]);
        fastest_first((0..self.sizes.len()).map(axis).collect(), self.order)
    }
}

/// The arguments of a distributed array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Darray {
    pub size: i64,
    pub rank: i64,
    pub gsizes: Vec<i64>,
    pub distributions: Vec<Distribution>,
    pub dargs: Vec<i64>,
    pub psizes: Vec<i64>,
    pub order: Order,
}

impl Darray {
    pub(super) fn validate(&self) -> Result<()> {
        let Self { size, rank, .. } = *self;
        check_shape("gsizes", &self.gsizes)?;
        same_length("distributions", self.distributions.len(), "gsizes", self.gsizes.len())?;
        same_length("dargs", self.dargs.len(), "gsizes", self.gsizes.len())?;
        same_length("psizes", self.psizes.len(), "gsizes", self.gsizes.len())?;
        if size < 1 {
            return Err(Error::argument("size", None, format!("is {size}; a grid has at least one process")));
        }
        if !(0..size).contains(&rank) {
            let reason = format!("is {rank}, outside the grid of {size} processes; use 0 to {}", size - 1);
            return Err(Error::argument("rank", None, reason));
        }
        (0..self.gsizes.len()).try_for_each(|i| self.validate_dimension(i))?;
        let grid = self.psizes.iter().fold(1_i128, |product, &each| product.saturating_mul(each.into()));
        if grid != size.into() {
            let reason = format!("makes a grid of {grid} processes but `size` is {size}; they must be equal");
            return Err(Error::argument("psizes", None, reason));
        }
        Ok(())
    }

    fn validate_dimension(&self, i: usize) -> Result<()> {
        let (gsize, darg, processes) = (self.gsizes[i], self.dargs[i], self.psizes[i]);
        let (argument, reason) = match self.distributions[i] {
            _ if processes < 1 => ("psizes", format!("is {processes}; a dimension has at least one process")),
            Distribution::None if processes > 1 => {
                ("psizes", format!("is {processes} but the dimension is not distributed; use 1"))
            }
            Distribution::None => return Ok(()),
            _ if darg == Distribution::DEFAULT_ARG => return Ok(()),
            _ if darg < 1 => {
                ("dargs", format!("is {darg}; use a positive block size, or -1 for the default"))
            }
            Distribution::Block if darg.saturating_mul(processes) < gsize => (
                "dargs",
                format!(
                    "is {darg}, too small for {processes} blocks to cover {gsize} elements; use at least {}",
                    even_block(gsize, processes)
                ),
            ),
            _ => return Ok(()),
        };
        Err(Error::argument(argument, Some(i), reason))
    }

    pub fn axes(&self) -> Vec<ChosenIndices> {
        // The process grid is row-major whatever the array's order.
        let mut later_processes = self.size;
        let axis = |i: usize| {
            let (gsize, processes) = (self.gsizes[i], self.psizes[i]);
            later_processes /= processes;
            let block = match (self.distributions[i], self.dargs[i]) {
                (Distribution::None, _) => gsize,
                (Distribution::Block, Distribution::DEFAULT_ARG) => even_block(gsize, processes),
                (Distribution::Cyclic, Distribution::DEFAULT_ARG) => 1,
                (_, darg) => darg,
            };
            ChosenIndices::dealt(gsize, block, self.rank / later_processes % processes, processes)
        };
        fastest_first((0..self.gsizes.len()).map(axis).collect(), self.order)
    }

    /// How many indices of each dimension this rank has.
    pub(super) fn chosen_lengths(&self) -> Vec<i64> {
        let in_order = fastest_first(self.axes(), self.order);
        in_order.iter().map(|axis| axis.blocks * axis.block + axis.tail).collect()
    }
}

fn even_block(size: i64, processes: i64) -> i64 {
    (size as u64).div_ceil(processes as u64) as i64
}

fn fastest_first(mut axes: Vec<ChosenIndices>, order: Order) -> Vec<ChosenIndices> {
    if order == Order::C {
        axes.reverse();
    }
    axes
}

pub(crate) fn check_shape(name: &'static str, sizes: &[i64]) -> Result<()> {
    if sizes.is_empty() {
        return Err(Error::argument(name, None, "is empty; an array has at least one dimension".into()));
    }
    if sizes.len() > MAX_DIMENSIONS {
        return Err(Error::LimitExceeded { what: "dimensions", limit: MAX_DIMENSIONS });
    }
    all_not_negative(name, sizes)
}
