//! NumPy-style arrays, slices and transposes: `float64[258, 258, 258][1:-1, ::2, 1].T`.

use super::parse::{ORDERS, keyword};
use super::scan::Scanner;
use crate::datatype::{Datatype, Order, StatedArray, check_shape, state_array};
use crate::error::{Result, fit};
use crate::limits::MAX_DIMENSIONS;

/// The indices chosen along one dimension.
#[derive(Clone, Copy)]
pub(super) struct Selection {
    pub start: i64,
    pub len: i64,
    pub step: i64,
}

impl Selection {
    /// The indices that `inner` chooses from among these.
    fn narrowed(self, inner: Self) -> Self {
        let start = if inner.len > 0 { self.start + inner.start * self.step } else { 0 };
        Self { start, len: inner.len, step: if inner.len > 1 { self.step * inner.step } else { 1 } }
    }
}

/// A part of an array.
pub(super) struct ArrayPart {
    /// One for each dimension of the array.
    pub selections: Vec<Selection>,
    /// The dimension that each of the part's axes runs along. A single index leaves its dimension out.
    pub axes: Vec<usize>,
}

enum Subscript {
    Index(i64),
    Slice { start: Option<i64>, stop: Option<i64>, step: i64 },
    Ellipsis,
}

const EVERYTHING: Subscript = Subscript::Slice { start: None, stop: None, step: 1 };

impl ArrayPart {
    pub fn whole(shape: &[i64]) -> Self {
        let selections = shape.iter().map(|&len| Selection { start: 0, len, step: 1 }).collect();
        Self { selections, axes: (0..shape.len()).collect() }
    }

    pub fn shape(&self) -> Vec<i64> {
        self.axes.iter().map(|&dimension| self.selections[dimension].len).collect()
    }

    /// Reads any subscripts, and any transposes with theirs.
    fn narrow(&mut self, scanner: &mut Scanner) -> Result<()> {
        subscripts(scanner, self)?;
        while scanner.eat(".") {
            self.axes = transpose(scanner, self.axes.len())?.iter().map(|&axis| self.axes[axis]).collect();
            subscripts(scanner, self)?;
        }
        Ok(())
    }
}

/// Whether some text is only a selection, and not a whole type.
pub fn is_selection(text: &str) -> bool {
    ["[", "."].contains(&Scanner::new(text).peek())
}

/// The type of what `selection`, such as `[:, 1].T`, takes from an array, and the shape of that. It is packed in C order,
/// whatever the array's own `order`.
pub fn select_from_array(
    shape: &[i64],
    order: Order,
    item: Datatype,
    selection: &str,
) -> Result<(Datatype, Vec<i64>)> {
    // Treat a Fortran-order array as the transpose of a C-order one, and a 0-dimensional array as having one element.
    let mut stored = if shape.is_empty() { vec![1] } else { shape.to_vec() };
    check_shape("shape", &stored)?;
    let mut axes: Vec<_> = (0..shape.len()).collect();
    if order == Order::Fortran {
        stored.reverse();
        axes.reverse();
    }
    let (mut part, mut scanner) = (ArrayPart { axes, ..ArrayPart::whole(&stored) }, Scanner::new(selection));
    while scanner.sees("[") || scanner.sees(".") {
        part.narrow(&mut scanner)?;
    }
    if !scanner.is_done() {
        return Err(scanner.expected("subscripts in brackets, `.T` or `.transpose(…)`"));
    }
    Ok((build(&stored, &part, Order::C, item)?, part.shape()))
}

/// The lengths of an array's axes, and the order in which its entries are packed.
pub type PackedShape = (Vec<i64>, Order);

/// Reads a shape in brackets and any subscripts and transposes that follow.
pub(super) fn array(scanner: &mut Scanner, item: Datatype) -> Result<(Datatype, PackedShape)> {
    let start = scanner.position();
    let (mut shape, mut order) = (Vec::new(), Order::C);
    bracketed(scanner, |scanner| {
        match (scanner.integer()?, keyword(scanner, &ORDERS)) {
            (Some(size), None) => shape.push(size),
            (None, Some(given)) => order = given,
            _ => return Err(scanner.expected("the array's size, as in `float64[4, 6][1:3, ::2]`")),
        }
        Ok(())
    })?;
    check_shape("shape", &shape).map_err(|cause| scanner.locate(scanner.since(start), cause))?;
    let mut part = ArrayPart::whole(&shape);
    part.narrow(scanner)?;
    let datatype =
        build(&shape, &part, order, item).map_err(|cause| scanner.locate(scanner.since(start), cause))?;
    Ok((datatype, (part.shape(), order)))
}

/// Reads `T` or `transpose(…)`, and gives the old axis for each new one.
fn transpose(scanner: &mut Scanner, rank: usize) -> Result<Vec<usize>> {
    let takes_axes = keyword(scanner, &[("T", false), ("transpose", true)])
        .ok_or_else(|| scanner.expected("`T` or `transpose(…)` after the `.`"))?;
    if takes_axes && !scanner.eat("(") {
        return Err(scanner.expected("`(`, as in `.transpose(2, 0, 1)`"));
    }
    let (open, mut axes) = (scanner.position(), Vec::new());
    while takes_axes && !scanner.eat(")") {
        let start = scanner.position();
        let given = scanner.integer()?.ok_or_else(|| scanner.expected("an axis or `)`"))?;
        let axis = if given < 0 { given + rank as i64 } else { given };
        let fault = match usize::try_from(axis).ok().filter(|&axis| axis < rank) {
            None => format!(
                "there is no axis {given} among {rank}; axes start at 0, and a single index removes one"
            ),
            Some(axis) if axes.contains(&axis) => format!("axis {axis} is given twice; name each once"),
            Some(axis) if scanner.eat(",") || scanner.sees(")") => {
                axes.push(axis);
                continue;
            }
            Some(_) => return Err(scanner.expected("`,` or `)`")),
        };
        return Err(scanner.error(scanner.since(start), fault));
    }
    match axes.len() {
        0 => Ok((0..rank).rev().collect()),
        given if given == rank => Ok(axes),
        given => Err(scanner
            .error(scanner.since(open), format!("{given} of the {rank} axes are given; name each once"))),
    }
}

fn bracketed(scanner: &mut Scanner, mut entry: impl FnMut(&mut Scanner) -> Result<()>) -> Result<()> {
    if !scanner.eat("[") {
        return Ok(());
    }
    for _ in 0..MAX_DIMENSIONS + 2 {
        if scanner.eat("]") {
            return Ok(());
        }
        entry(scanner)?;
        if !scanner.eat(",") && !scanner.sees("]") {
            return Err(scanner.expected("`,` or `]`"));
        }
    }
    Err(scanner.error_here(format!("an array has at most {MAX_DIMENSIONS} dimensions")))
}

/// Narrows the part by subscripts in brackets, if they come next.
fn subscripts(scanner: &mut Scanner, part: &mut ArrayPart) -> Result<()> {
    let (open, mut given) = (scanner.position(), Vec::new());
    bracketed(scanner, |scanner| {
        let start = scanner.position();
        given.push((subscript(scanner)?, scanner.since(start)));
        Ok(())
    })?;
    let is_ellipsis = |(subscript, _): &(Subscript, _)| matches!(subscript, Subscript::Ellipsis);
    let ellipsis = given.iter().position(is_ellipsis);
    if let Some(at) = ellipsis {
        given.remove(at);
    }
    let gap = ellipsis.unwrap_or(given.len());
    let Some(missing) = part.axes.len().checked_sub(given.len()) else {
        let message = format!("{} subscripts for {} dimensions; remove some", given.len(), part.axes.len());
        return Err(scanner.error(scanner.since(open), message));
    };
    given.splice(gap..gap, (0..missing).map(|_| (EVERYTHING, open..open)));
    for ((subscript, span), dimension) in given.into_iter().zip(std::mem::take(&mut part.axes)) {
        if !matches!(subscript, Subscript::Index(_)) {
            part.axes.push(dimension);
        }
        let outer = part.selections[dimension];
        let inner = select(subscript, outer.len).map_err(|message| scanner.error(span, message))?;
        part.selections[dimension] = outer.narrowed(inner);
    }
    Ok(())
}

fn subscript(scanner: &mut Scanner) -> Result<Subscript> {
    if scanner.eat("...") {
        return Ok(Subscript::Ellipsis);
    }
    let start = scanner.integer()?;
    if !scanner.eat(":") {
        return start
            .map(Subscript::Index)
            .ok_or_else(|| scanner.expected("an index, `start:stop:step` or `...`"));
    }
    let stop = scanner.integer()?;
    let step = if scanner.eat(":") { scanner.integer()? } else { None };
    Ok(Subscript::Slice { start, stop, step: step.unwrap_or(1) })
}

/// Python's rules: negative positions count from the end, and a slice's ends are clipped to the array.
fn select(subscript: Subscript, size: i64) -> Result<Selection, String> {
    let from_end = |position: i64| if position < 0 { position + size } else { position };
    match subscript {
        Subscript::Ellipsis => Err("only one `...` is allowed; write `:` for the others".into()),
        Subscript::Index(index) if (0..size).contains(&from_end(index)) => {
            Ok(Selection { start: from_end(index), len: 1, step: 1 })
        }
        Subscript::Index(index) => {
            Err(format!("index {index} is outside a dimension of size {size}; indices start at 0"))
        }
        Subscript::Slice { step: 0, .. } => Err("a slice's step cannot be zero".into()),
        Subscript::Slice { start, stop, step } => {
            let (begin, end) = if step > 0 { (0, size) } else { (size - 1, -1) };
            let clip = |position: i64| from_end(position).clamp(begin.min(end), begin.max(end));
            let (start, stop) = (start.map_or(begin, clip), stop.map_or(end, clip));
            let len = (((stop - start) * step.signum()).max(0) as u64).div_ceil(step.unsigned_abs()) as i64;
            Ok(Selection {
                start: if len > 0 { start } else { 0 },
                len,
                step: if len > 1 { step } else { 1 },
            })
        }
    }
}

pub(super) fn build(
    shape: &[i64],
    ArrayPart { selections, axes }: &ArrayPart,
    order: Order,
    item: Datatype,
) -> Result<Datatype> {
    if axes.is_sorted() && selections.iter().all(|selection| selection.step == 1) {
        let (starts, lens): (Vec<_>, Vec<_>) = selections.iter().map(|each| (each.start, each.len)).unzip();
        return Datatype::subarray(shape, &lens, &starts, order, item);
    }
    // Find the packed order of the dimensions. A transpose permutes only the part's axes; a dimension removed by a
    // single index keeps its place.
    let mut in_memory: Vec<_> = (0..shape.len()).collect();
    let mut in_stream = in_memory.clone();
    for (&place, &axis) in in_memory.iter().filter(|place| axes.contains(place)).zip(axes) {
        in_stream[place] = axis;
    }
    if order == Order::C {
        in_memory.reverse();
        in_stream.reverse();
    }
    let (mut pitches, mut extent) = (vec![0; shape.len()], item.extent());
    for dimension in in_memory {
        pitches[dimension] = i128::from(extent);
        extent = fit(pitches[dimension] * i128::from(shape[dimension]), "extent")?;
    }
    let selected = selections.iter().map(|each| each.len).collect();
    let array = StatedArray { shape: shape.into(), order, entry_extent: item.extent(), selected };
    let (mut offset, mut chosen) = (0, item);
    for dimension in in_stream {
        let (Selection { start, len, step }, pitch) = (selections[dimension], pitches[dimension]);
        chosen = Datatype::hvector(len, 1, (pitch * i128::from(step)) as i64, chosen)?;
        offset += pitch * i128::from(start);
    }
    let placed = Datatype::hindexed_block(1, [fit(offset, "extent")?], chosen)?;
    Ok(state_array(Datatype::resized(0, extent, placed)?, array))
}
