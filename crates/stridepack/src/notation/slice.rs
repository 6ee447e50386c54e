//! NumPy-style arrays and slices: `float64[258, 258, 258][1:-1, ::2, 1]`.

use super::parse::{ORDERS, keyword};
use super::scan::Scanner;
use crate::datatype::{Datatype, Order, check_shape};
use crate::error::{Result, fit};
use crate::limits::MAX_DIMENSIONS;

/// The indices chosen along one dimension.
#[derive(Clone, Copy)]
struct Selection {
    start: i64,
    len: i64,
    step: i64,
}

enum Subscript {
    Index(i64),
    Slice { start: Option<i64>, stop: Option<i64>, step: i64 },
    Ellipsis,
}

const EVERYTHING: Subscript = Subscript::Slice { start: None, stop: None, step: 1 };

/// Reads a shape in brackets and, if they follow, its subscripts.
pub(super) fn array(scanner: &mut Scanner, item: Datatype) -> Result<Datatype> {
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
    let selections = subscripts(scanner, &shape)?;
    build(&shape, &selections, order, item).map_err(|cause| scanner.locate(scanner.since(start), cause))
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

fn subscripts(scanner: &mut Scanner, shape: &[i64]) -> Result<Vec<Selection>> {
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
    let Some(missing) = shape.len().checked_sub(given.len()) else {
        let message = format!("{} subscripts for {} dimensions; remove some", given.len(), shape.len());
        return Err(scanner.error(scanner.since(open), message));
    };
    given.splice(gap..gap, (0..missing).map(|_| (EVERYTHING, open..open)));
    let select =
        |((subscript, span), &size)| select(subscript, size).map_err(|message| scanner.error(span, message));
    given.into_iter().zip(shape).map(select).collect()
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

fn build(shape: &[i64], selections: &[Selection], order: Order, item: Datatype) -> Result<Datatype> {
    if selections.iter().all(|selection| selection.step == 1) {
        let (starts, lens): (Vec<_>, Vec<_>) = selections.iter().map(|each| (each.start, each.len)).unzip();
        return Datatype::subarray(shape, &lens, &starts, order, item);
    }
    let mut dimensions: Vec<_> = shape.iter().zip(selections).collect();
    if order == Order::C {
        dimensions.reverse();
    }
    let (mut pitch, mut offset, mut chosen) = (i128::from(item.extent()), 0, item);
    for (&size, selection) in dimensions {
        let whole = fit(pitch * i128::from(size), "extent")?;
        chosen = Datatype::hvector(selection.len, 1, (pitch * i128::from(selection.step)) as i64, chosen)?;
        offset += pitch * i128::from(selection.start);
        pitch = whole.into();
    }
    Datatype::resized(0, pitch as i64, Datatype::hindexed_block(1, [fit(offset, "extent")?], chosen)?)
}
