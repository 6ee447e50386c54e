//! Warns where an array says more than its bytes do, and a transfer would ignore it.
//!
//! A transfer moves bytes, which may be what the caller wants, so these are warnings. Each comes before anything is
//! written. The rarer checks, of masks, units and missing times, are in `stridepack._meaning`.

use std::ffi::CString;

use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;
use stridepack::Op;

use crate::buffer::Memory;
use crate::number::Number;
use crate::transfer::{Layout, Operation, Transfer};

const AS_BYTES: &str = "pass a `uint8` view if its raw bytes are meant";

impl Transfer<'_> {
    /// Whether a call is of the usual kind, which needs neither of the checks below.
    #[inline]
    pub fn is_plain(&self, source: &Memory, target: &Memory) -> bool {
        let is_plain = |memory: &Memory| {
            (memory.number.is_none() || memory.number == self.layout.datatype.number)
                && !(memory.is_fortran_ordered | memory.is_subclass | memory.has_fields)
        };
        is_plain(source)
            && is_plain(target)
            && !matches!(self.operation, Operation::Copy(..) | Operation::Cast(_))
    }

    /// Checks the order and the number type of both buffers.
    #[inline(never)]
    pub fn warn_of_dtypes(&self, py: Python<'_>, source: &Memory, target: &Memory) -> PyResult<()> {
        let (items, packed) = match self.operation {
            Operation::Pack => (source, target),
            Operation::Unpack(_) => (target, source),
            // A cast honours each array's byte order.
            Operation::Cast(to) => {
                return [(self.layout, source), (to, target)].iter().try_for_each(|(layout, memory)| {
                    check_number(
                        py,
                        memory.name,
                        memory.number.map(Number::in_native_order),
                        layout.datatype.number,
                    )
                });
            }
            Operation::Copy(_, to) => {
                let (read, _) = (number_of_items(py, self.layout, source)?, number_of_items(py, to, target)?);
                // Where the types have numbers, the engine compares those.
                return check_number(
                    py,
                    target.name,
                    target.number,
                    read.filter(|_| to.datatype.number.is_none()),
                );
            }
        };
        let number = number_of_items(py, self.layout, items)?;
        if packed.is_fortran_ordered {
            let name = packed.name;
            let advice = "pass a C-ordered array, or its `.T` if the order in memory is meant";
            warn(
                py,
                format_args!(
                    "`{name}` is in Fortran order, but packed data is taken in memory order; {advice}"
                ),
            )?;
        }
        // external32 has its own sizes and byte order.
        check_number(py, packed.name, packed.number, number.filter(|_| !self.external32))
    }

    /// Has `stridepack._meaning` look at subclasses of `ndarray`, and at arrays that may hold times. `bytes` will move.
    #[inline(never)]
    pub fn check_arrays(
        &self,
        objects: [&Bound<PyAny>; 2],
        memories: [&Memory; 2],
        bytes: usize,
    ) -> PyResult<()> {
        let ([source, target], module) = (objects, || objects[0].py().import("stridepack._meaning"));
        let are_times = memories.map(|memory| memory.number.is_some_and(Number::is_time));
        if memories.iter().any(|memory| memory.is_subclass) || are_times == [true; 2] {
            module()?.call_method1("warn_of_masks_and_units", (source, target))?;
        }
        // NaT is the least integer, so `min` treats it as NumPy does.
        let combines = |op| !matches!(op, Op::Replace | Op::NoOp | Op::Min);
        if matches!(self.operation, Operation::Unpack(op) | Operation::Copy(op, _) if combines(op))
            && (are_times.contains(&true) || memories.iter().any(|memory| memory.has_fields))
        {
            let [is_source_whole, is_target_whole] = memories.map(|memory| memory.data_len() == bytes);
            module()?
                .call_method1("refuse_missing_times", (source, target, is_source_whole, is_target_whole))?;
        }
        Ok(())
    }
}

/// The number that some items hold: the array's, which is checked against the type's, or else the type's.
#[inline]
fn number_of_items(py: Python<'_>, layout: Layout, memory: &Memory) -> PyResult<Option<Number>> {
    let of_type = layout.datatype.number;
    // A type of single bytes may describe any array.
    let required = of_type.filter(|number| number.size() > 1);
    check_number(py, memory.name, memory.number, required)?;
    Ok(memory.number.filter(|held| required.is_none_or(|number| held.agrees_with(number))).or(of_type))
}

#[inline]
fn check_number(py: Python<'_>, name: &str, held: Option<Number>, moved: Option<Number>) -> PyResult<()> {
    match (held, moved) {
        (Some(held), Some(moved)) if !held.agrees_with(moved) => warn(
            py,
            format_args!("`{name}` holds {held}, but {moved} is moved, with no cast; cast it, or {AS_BYTES}"),
        ),
        _ => Ok(()),
    }
}

#[cold]
fn warn(py: Python<'_>, message: std::fmt::Arguments) -> PyResult<()> {
    PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), &CString::new(message.to_string())?, 1)
}
