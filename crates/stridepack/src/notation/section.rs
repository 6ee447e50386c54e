//! Arrays and sections in Fortran's own spelling: `real8(0:65, 0:65, 0:65)(1, 1:64, 1:64)`.

use super::scan::Scanner;
use super::slice::{ArrayPart, PackedShape, Selection, build};
use crate::datatype::{Datatype, Order, check_shape};
use crate::error::{Result, fit};
use crate::limits::MAX_DIMENSIONS;

/// One entry between parentheses: `first`, or `first:last:stride` with any of the three left out.
struct Entry {
    first: Option<i64>,
    /// What follows the first colon, if there is one.
    range: Option<(Option<i64>, Option<i64>)>,
    span: std::ops::Range<usize>,
}

/// Reads the entries between parentheses, of which the opening one comes next.
fn entries(scanner: &mut Scanner) -> Result<Vec<Entry>> {
    scanner.eat("(");
    let mut entries = Vec::new();
    while !scanner.eat(")") {
        if entries.len() == MAX_DIMENSIONS {
            return Err(scanner.error_here(format!("an array has at most {MAX_DIMENSIONS} dimensions")));
        }
        let (start, first) = (scanner.position(), scanner.integer()?);
        let range = match scanner.eat(":") {
            true => Some((scanner.integer()?, if scanner.eat(":") { scanner.integer()? } else { None })),
            false if first.is_some() => None,
            false => return Err(scanner.expected("a number or a range, as in `real8(0:65, 64)(1, :)`")),
        };
        entries.push(Entry { first, range, span: scanner.since(start) });
        if !scanner.eat(",") && !scanner.sees(")") {
            return Err(scanner.expected("`,` or `)`"));
        }
    }
    Ok(entries)
}

/// Reads an array's bounds, and its subscripts if they follow. `name` is the item's predefined name, if it was written
/// as one; it is used to refuse the ambiguous `real(8)`.
pub(super) fn array(
    scanner: &mut Scanner,
    item: Datatype,
    name: Option<&str>,
) -> Result<(Datatype, PackedShape)> {
    let (start, declared) = (scanner.position(), entries(scanner)?);
    let has_kinds =
        |name: &&str| ["integer", "real", "logical"].iter().any(|it| it.eq_ignore_ascii_case(name));
    if let (Some(name), &[Entry { first: Some(number), range: None, .. }]) =
        (name.filter(has_kinds), &declared[..])
    {
        let message = format!(
            "`{name}({number})` could be a kind or an array; write `{name}{number}` for the kind, or `{name}(1:{number})` \
             for the array"
        );
        return Err(scanner.error(scanner.since(start), message));
    }
    let bounds =
        |entry: &Entry| match (entry.first, entry.range) {
            (Some(upper), None) => Ok((1, upper)),
            (Some(lower), Some((Some(upper), None))) => Ok((lower, upper)),
            _ => Err(scanner
                .error(entry.span.clone(), "a dimension is declared as `upper` or `lower:upper`".into())),
        };
    let bounds = declared.iter().map(bounds).collect::<Result<Vec<_>>>()?;
    let length =
        |&(lower, upper): &(i64, i64)| fit((i128::from(upper) - i128::from(lower) + 1).max(0), "extent");
    let shape = bounds.iter().map(length).collect::<Result<Vec<_>>>();
    let shape = shape.and_then(|shape| check_shape("shape", &shape).map(|()| shape));
    let shape = shape.map_err(|cause| scanner.locate(scanner.since(start), cause))?;

    let mut part = ArrayPart::whole(&shape);
    if scanner.sees("(") {
        let (open, subscripts) = (scanner.position(), entries(scanner)?);
        if subscripts.len() != shape.len() {
            let message =
                format!("{} subscripts for {} dimensions; give one for each", subscripts.len(), shape.len());
            return Err(scanner.error(scanner.since(open), message));
        }
        part.axes.retain(|&dimension| subscripts[dimension].range.is_some());
        for ((selection, subscript), &bounds) in part.selections.iter_mut().zip(&subscripts).zip(&bounds) {
            *selection =
                select(subscript, bounds).map_err(|fault| scanner.error(subscript.span.clone(), fault))?;
        }
    }
    let datatype = build(&shape, &part, Order::Fortran, item)
        .map_err(|cause| scanner.locate(scanner.since(start), cause))?;
    Ok((datatype, (part.shape(), Order::Fortran)))
}

/// Fortran's rules: a range includes both ends, which default to the declared bounds, and every index that it selects
/// must be within those bounds.
fn select(subscript: &Entry, (lower, upper): (i64, i64)) -> Result<Selection, String> {
    let first = subscript.first.unwrap_or(lower);
    let (last, stride) =
        subscript.range.map_or((first, 1), |(last, stride)| (last.unwrap_or(upper), stride.unwrap_or(1)));
    if stride == 0 {
        return Err("a range's stride cannot be zero".into());
    }
    let [wide_first, wide_last, wide_stride] = [first, last, stride].map(i128::from);
    let len = (wide_last - wide_first + wide_stride) / wide_stride;
    if len <= 0 {
        return Ok(Selection { start: 0, len: 0, step: 1 });
    }
    let ends = [wide_first, wide_first + (len - 1) * wide_stride];
    match ends.into_iter().find(|index| !(lower.into()..=upper.into()).contains(index)) {
        Some(index) => Err(format!("index {index} is outside the bounds {lower}:{upper}")),
        None => {
            Ok(Selection { start: first - lower, len: len as i64, step: if len > 1 { stride } else { 1 } })
        }
    }
}
