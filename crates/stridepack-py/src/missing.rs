//! Refuses a move that would silently lose a mask, treat NaT as a number, or mix the units of two array subclasses.

use pyo3::prelude::*;
use stridepack::Op;
use stridepack::internal::{Action, Buffer, Move, Operand, Packed, Side};

use crate::buffer::Memory;
use crate::error::{Error, OrRaise};
use crate::ndarray::as_array;

/// `arrays` are the move's source and target, and `origins` the byte offset of each side's origin in its array.
#[inline(always)]
pub fn check(job: Move, arrays: [&Memory; 2], origins: [i64; 2]) -> PyResult<()> {
    // NaT is stored as the smallest `int64`, so `min` propagates it as NumPy does.
    let keeps_times = matches!(job.action, Action::Combine(Op::Replace | Op::NoOp | Op::Min));
    let may_say_more = |array: &Memory| array.is_subclass || (!keeps_times && array.held.has_times());
    match may_say_more(arrays[0]) || may_say_more(arrays[1]) {
        true => check_values(&{ job }, arrays, origins, keeps_times),
        false => Ok(()),
    }
}

#[inline(never)]
fn check_values(job: &Move, arrays: [&Memory; 2], origins: [i64; 2], keeps_times: bool) -> PyResult<()> {
    if let Some(array) =
        arrays.iter().find(|it| !keeps_times && it.held.has_times() && as_array(it.object).is_none())
    {
        return Err(Error::new_err(format!(
            "`{}` has times on a GPU, where NaT would be taken for a number; use its own library",
            array.name
        )));
    }
    let module = arrays[0].object.py().import("stridepack._missing")?;
    if let [Some(read), Some(written)] = arrays.map(unit_of)
        && read.ne(&written)?
    {
        return Err(Error::new_err(format!(
            "the source is in {read} and the target in {written}, but values are not converted; convert one first"
        )));
    }
    for (((side, other), array), origin) in
        [(job.from, job.to), (job.to, job.from)].into_iter().zip(arrays).zip(origins)
    {
        for (is_wanted, finder, fault) in [
            (
                array.is_subclass,
                "masked_bytes",
                "masked values, whose mask cannot be moved; pass its `.filled()` or `.data`",
            ),
            (
                !keeps_times && array.held.has_times(),
                "nat_bytes",
                "NaT, which would be taken for a number; use NumPy",
            ),
        ] {
            let marks = is_wanted.then(|| module.call_method1(finder, (array.object,))).transpose()?;
            if let Some(marks) = marks.filter(|marks| !marks.is_none()) {
                let (view, marks) = (array.view(), Memory::of(&marks, "marks")?);
                let first = (view.first.addr() - view.span().start) as i64;
                if touches(job, side, other, marks.contiguous()?.with_origin(first.saturating_add(origin)))? {
                    return Err(Error::new_err(format!("`{}` has {fault}", array.name)));
                }
            }
        }
    }
    Ok(())
}

/// The unit of an Astropy or unyt array. On a record array the same attribute would give a field.
fn unit_of<'py>(array: &Memory<'_, 'py>) -> Option<Bound<'py, PyAny>> {
    let has_fields = || array.object.getattr("dtype")?.getattr("names").map(|names| !names.is_none());
    if !array.is_subclass || has_fields().unwrap_or(true) {
        return None;
    }
    ["unit", "units"]
        .into_iter()
        .find_map(|name| array.object.getattr(name).ok())
        .filter(|unit| !unit.is_none())
}

/// Whether `side` touches a marked byte. `marks` mirrors that side's memory, with non-zero bytes for masked or NaT
/// values, so this packs `marks` by the same type and looks for one.
fn touches(job: &Move, side: Side, other: Side, marks: Buffer) -> PyResult<bool> {
    // SAFETY: `check` reads at most the source, which the caller's `Memory` keeps alive.
    let moved = unsafe { job.check() }.or_raise()?.bytes;
    let (bytes, range) =
        (stridepack::Datatype::from(stridepack::Predefined::Byte).commit().or_raise()?, None);
    let (items, len, offset) = match (side, other) {
        (Side::Items(items), Side::Packed(Packed { offset, converter: None, .. })) => (items, moved, offset),
        (Side::Items(items), _) => (items, items.committed.packed_size(items.count).or_raise()?, range),
        _ => (Operand::new(&bytes, moved, marks), moved, range),
    };
    let mut found = vec![0_u8; len];
    let to = Packed { offset, ..Packed::whole(Buffer::bytes(found.as_mut_ptr(), len)) };
    // SAFETY: `marks` and `found` are alive, and the move checks the items against the bounds of both.
    unsafe {
        Move::new(Side::Items(Operand { buffer: marks, ..items }), Action::COPY, Side::Packed(to)).run()
    }
    .or_raise()?;
    Ok(found.iter().any(|&byte| byte != 0))
}
