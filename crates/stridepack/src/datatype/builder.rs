//! Types made a piece at a time, or from a count and a type.

use super::Datatype;
use crate::error::{Result, fit};

/// Builds a struct by appending its members, as an MPI library does with its internal types.
///
/// ```
/// use stridepack::{Builder, Predefined};
///
/// let mut builder = Builder::default();
/// builder.append(Predefined::Int32, 1, 0, 4)?.append(Predefined::Float64, 3, 8, 16)?;
/// assert_eq!(builder.build()?.true_extent(), 48);
/// # Ok::<(), stridepack::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Builder {
    lengths: Vec<i64>,
    displacements: Vec<i64>,
    types: Vec<Datatype>,
}

impl Builder {
    /// Adds `count` items, the first at `displacement` and each `extent` bytes after the last.
    pub fn append(
        &mut self,
        item: impl Into<Datatype>,
        count: i64,
        displacement: i64,
        extent: i64,
    ) -> Result<&mut Self> {
        let item = item.into();
        let (length, item) = match count {
            0.. if count <= 1 || extent == item.extent() => (count, item),
            _ => (1, Datatype::hvector(count, 1, extent, item)?),
        };
        self.lengths.push(length);
        self.displacements.push(displacement);
        self.types.push(item);
        Ok(self)
    }

    /// The struct of everything appended so far.
    pub fn build(&self) -> Result<Datatype> {
        Datatype::structure(&self.lengths[..], &self.displacements[..], &self.types)
    }
}

impl Datatype {
    /// Makes a type whose single item is `count` items of this one. Its extent is `count` times this type's, so the
    /// result can itself be repeated.
    pub fn consolidated(&self, count: usize) -> Result<Self> {
        if count == 1 {
            return Ok(self.clone());
        }
        let all = Self::contiguous(fit(count as i128, "size")?, self)?;
        let extent = fit(count as i128 * i128::from(self.extent()), "extent")?;
        if all.extent() == extent { Ok(all) } else { Self::resized(all.lb(), extent, all) }
    }
}
