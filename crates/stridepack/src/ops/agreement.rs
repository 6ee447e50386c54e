//! The one rule by which a buffer must agree with the type that is applied to it, and with the other buffer.
//!
//! A buffer that has a type must hold the datatype's numbers, in its byte order, where the datatype has them. One with
//! several axes must have the shape and the order that the datatype states. Plain bytes agree with anything.

use std::sync::atomic::Ordering::Relaxed;

use super::sides::{Action, Operand, Packed};
use crate::committed::Committed;
use crate::datatype::{Datatype, NumberRun, Order, StatedArray, fold};
use crate::element::{ByteOrder, Number, Predefined, Rule};
use crate::error::{Error, Result};
use crate::memory::{Buffer, Element, Field};
use crate::nest::Direction;

pub(super) const SOURCE: &str = "the source";
pub(super) const TARGET: &str = "the target";
const AS_BYTES: &str = "or pass it as plain bytes if its raw memory is meant";

/// Some items, or their stream, laid over the elements of a buffer.
#[derive(Clone, Copy)]
pub(super) struct Overlay<'a> {
    committed: &'a Committed,
    count: usize,
    element: Element<'a>,
    /// Where the items' origin, or the start of their stream, lies in the buffer.
    origin: i64,
    is_packed: bool,
    /// For a strided array, its rank. That many of the type's constructors only step from element to element.
    strided_axes: usize,
    name: &'static str,
}

#[inline(always)]
pub(crate) fn check_stream(
    direction: Direction,
    items: Operand,
    packed: Packed,
    moved_items: usize,
) -> Result<()> {
    let (items_name, packed_name) =
        if direction == Direction::Pack { (SOURCE, TARGET) } else { (TARGET, SOURCE) };
    let placed = check_items(items, items_name)?;
    let stream = Overlay {
        count: moved_items,
        element: packed.buffer.element,
        origin: packed.buffer.region.origin_offset().wrapping_sub(packed.offset.unwrap_or(0) as i64),
        is_packed: true,
        strided_axes: 0,
        name: packed_name,
        ..placed
    };
    if let Some(order) = packed.buffer.order_of_axes() {
        check_packed_order(&{ items }, &{ packed.buffer }, order, packed_name)?;
    }
    match packed.converter {
        _ if stream.element.is_plain_bytes() => Ok(()),
        Some(converter) => check_converted(stream, converter.program.rule, converter.program.size),
        None => {
            stream.check()?;
            let (from, to) = if direction == Direction::Pack { (placed, stream) } else { (stream, placed) };
            check_labels(from, to)
        }
    }
}

#[inline]
pub(super) fn check_copy(from: &Operand, action: Action, to: &Operand) -> Result<()> {
    // A cast honours each buffer's own byte order.
    let [from, to] = [*from, *to].map(|mut side| {
        if let (Action::Cast, Element::Number(number)) = (action, &mut side.buffer.element) {
            number.is_swapped = false;
        }
        side
    });
    check_labels(check_items(from, SOURCE)?, check_items(to, TARGET)?)?;
    match (from.buffer.order_of_axes(), to.buffer.order_of_axes()) {
        (Some(read), Some(written))
            if read != written && takes_memory_order(&from) && takes_memory_order(&to) =>
        {
            Err(other_order(TARGET, written, "the source is", read))
        }
        _ => Ok(()),
    }
}

/// Checks some items against their buffer.
#[inline(always)]
pub(super) fn check_items<'a>(items: Operand<'a>, name: &'static str) -> Result<Overlay<'a>> {
    let Operand { committed, count, buffer, .. } = items;
    let (element, origin) = (buffer.element, buffer.region.origin_offset());
    let strided_axes = if buffer.order.is_none() { buffer.shape.len() } else { 0 };
    let overlay = Overlay { committed, count, element, origin, is_packed: false, strided_axes, name };
    if !element.is_plain_bytes() {
        overlay.check()?;
    }
    if let Some(order) = buffer.order_of_axes() {
        check_shape(committed.datatype(), &{ buffer }, order, name)?;
    }
    Ok(overlay)
}

/// Checks a fragment of a cursor's stream, which may start anywhere.
#[inline(always)]
pub(super) fn check_fragment(
    committed: &Committed,
    count: usize,
    element: Element,
    name: &'static str,
) -> Result<()> {
    let overlay = Overlay { committed, count, element, origin: 0, is_packed: true, strided_axes: 0, name };
    if element.is_plain_bytes() { Ok(()) } else { overlay.check() }
}

impl Overlay<'_> {
    /// The type caches the last element and origin that passed this check. The lowest bit says that any count passes.
    #[inline(always)]
    fn check(self) -> Result<()> {
        let phase =
            if self.origin == 0 { 0 } else { self.origin.rem_euclid(self.element.size().max(1) as i64) };
        let key = (self.element.key() ^ (phase as u64) << 36 ^ (self.strided_axes as u64) << 29) << 1;
        let known = self.committed.0.agreed[usize::from(self.is_packed)].load(Relaxed);
        if known == key | 1 || (known == key && self.count <= 1) { Ok(()) } else { self.check_anew(key) }
    }

    #[cold]
    #[inline(never)]
    fn check_anew(self, key: u64) -> Result<()> {
        let (program, size) = (&self.committed.0.bytes, self.element.size().max(1) as i64);
        let is_aligned = |number: Number| {
            let start =
                if self.is_packed { 0 } else { program.alignment() as i64 | program.start | program.extent };
            (start | self.origin) % number.size() as i64 == 0
        };
        let holds_for_any_count = match self.element {
            Element::Number(held)
                if program
                    .datatype
                    .uses()
                    .iter()
                    .all(|used| Number::native(used).stored() == held.stored())
                    && is_aligned(held.stored()) =>
            {
                true
            }
            _ if self.count == 0 => return Ok(()),
            _ => {
                self.fields_touched()?;
                (if self.is_packed { program.size as i64 } else { program.extent }) % size == 0
            }
        };
        self.committed.0.agreed[usize::from(self.is_packed)]
            .store(key | u64::from(holds_for_any_count), Relaxed);
        Ok(())
    }

    /// The fields that hold its numbers, in ascending order. It fails if one holds anything else.
    fn fields_touched(self) -> Result<Vec<Field>> {
        let (size, only) = (self.element.size() as u64, self.element.only_field());
        let (fields, may_touch_gaps) = match self.element {
            Element::Record(record) => (record.fields(), record.is_partial && !self.is_packed),
            _ => (only.as_slice(), false),
        };
        let mut datatype = self.committed.datatype();
        for _ in 0..self.strided_axes {
            datatype = datatype.derived().map_or(datatype, |axis| &axis.items[0]);
        }
        // Padding shifts every later field, so if there is any, the error names it as the cause.
        let (mut is_touched, mut in_fields) = (vec![false; fields.len()], Ok(()));
        let runs = if size == 0 {
            Vec::new()
        } else {
            fold(datatype, self.count as u64, self.origin, size, self.is_packed)
        };
        for run in runs.iter().filter(|run| run.number.element != Predefined::Packed) {
            // The pattern repeats with each element, so checking two whole ones is enough.
            let (mut at, end) = (run.start, run.start + run.len.min(size.saturating_mul(2)));
            while at < end {
                let place = at % size;
                let index = fields.partition_point(|field| field.bytes.end <= place);
                at += match fields.get(index) {
                    Some(field) if field.bytes.start <= place => {
                        in_fields = in_fields.and_then(|()| {
                            self.check_field(run, at - run.start, field, place - field.bytes.start)
                        });
                        is_touched[index] = true;
                        field.bytes.end - place
                    }
                    next if may_touch_gaps => next.map_or(size, |field| field.bytes.start) - place,
                    _ => return Err(self.mismatch(format_args!("padding"), run.number)),
                };
            }
        }
        in_fields?;
        Ok(fields
            .iter()
            .zip(is_touched)
            .filter(|(_, is_touched)| *is_touched)
            .map(|(field, _)| field.clone())
            .collect())
    }

    /// Checks the place where a run meets a field, which is so many bytes into each.
    fn check_field(self, run: &NumberRun, in_run: u64, field: &Field, in_field: u64) -> Result<()> {
        let (held, width) = (field.number, run.number.size() as u64);
        // A type can describe a number in the other byte order only as bytes.
        if held.is_plain_bytes() || (held.is_swapped && run.number.element == Predefined::Byte) {
            Ok(())
        } else if held != run.number {
            Err(self.mismatch(format_args!("{field}"), run.number))
        } else if !(in_run.is_multiple_of(width) && in_field.is_multiple_of(width)) {
            let (name, fix) = (self.name, "correct its displacements or its origin");
            Err(Error::ElementMismatch {
                reason: format!("the type cuts across the {field} of {name}; {fix}, {AS_BYTES}"),
            })
        } else {
            Ok(())
        }
    }

    fn mismatch(self, held: std::fmt::Arguments, moved: Number) -> Error {
        let held = match self.element {
            Element::Number(number) => number.to_string(),
            _ => held.to_string(),
        };
        let moved = self.committed.datatype().underlying().map_or(moved, Number::native);
        let reason = format!(
            "{} holds {held} where the type has {moved}; make the two agree, use a cast, {AS_BYTES}",
            self.name
        );
        Error::ElementMismatch { reason }
    }
}

/// Checks what both buffers say, but the types cannot: units, and numbers in the other byte order.
#[inline(always)]
fn check_labels(from: Overlay, to: Overlay) -> Result<()> {
    let may_have_labels = |side: Overlay| match side.element {
        Element::Number(number) => number.is_swapped,
        Element::Bytes(_) => false,
        Element::Record(record) => !record.is_partial,
    };
    let may_differ = may_have_labels(from) && may_have_labels(to) && from.element.key() != to.element.key();
    if may_differ { compare_labels(from, to) } else { Ok(()) }
}

#[inline(never)]
fn compare_labels(from: Overlay, to: Overlay) -> Result<()> {
    let is_in_order =
        [from, to].iter().all(|side| side.strided_axes > 0 || side.committed.datatype().is_monotonic());
    let labels = |side: Overlay| -> Result<Vec<String>> {
        let is_labelled = |field: &&Field| field.unit.is_some() || field.number.is_swapped;
        if matches!(side.element, Element::Record(record) if !record.fields().iter().any(|it| is_labelled(&it)))
        {
            return Ok(Vec::new());
        }
        let mut labels: Vec<_> =
            side.fields_touched()?.iter().filter(is_labelled).map(Field::to_string).collect();
        if !is_in_order {
            labels.sort();
        }
        labels.dedup();
        Ok(labels)
    };
    let (read, written) = (labels(from)?, labels(to)?);
    if read.is_empty() || written.is_empty() || read == written {
        return Ok(());
    }
    let (read, written) = (read.join(", "), written.join(", "));
    let reason = format!(
        "the source holds {read} but the target {written}, and nothing is converted; convert one first"
    );
    Err(Error::ElementMismatch { reason })
}

/// Checks a buffer for a stream in another machine's representation, one item of which has `item_size` bytes.
#[inline(never)]
fn check_converted(stream: Overlay, rule: Rule, item_size: usize) -> Result<()> {
    let datatype = stream.committed.datatype();
    let order: Option<ByteOrder> = if let Rule::Convert(peer) = rule { Some(peer.byte_order) } else { None };
    let agrees = |held: Number| {
        let is_like = |used| {
            let used = Number::native(used);
            let size = item_size as u64 / (datatype.elements() * used.parts() as u64);
            (used.stored().element.class(), size) == (held.element.class(), held.size() as u64)
        };
        Some(held.order()) == order && datatype.uses().iter().all(is_like)
    };
    match stream.element {
        Element::Number(held) if agrees(held.stored()) => Ok(()),
        held => Err(Error::ElementMismatch {
            reason: format!(
                "{} holds {held}, but the packed data is in another machine's representation; use a buffer of plain bytes",
                stream.name
            ),
        }),
    }
}

#[cold]
pub(super) fn unlike_views(from: Element, to: Element) -> Error {
    Error::ElementMismatch {
        reason: format!("the source holds {from} but the target {to}; use one type for both, or a cast"),
    }
}

/// Whether the buffer is raw memory for this type. An image of bytes has a shape, for a type of bytes.
fn is_raw_for(datatype: &Datatype, buffer: &Buffer) -> bool {
    buffer.element.is_plain_bytes() && buffer.element.size() == 1 && datatype.size() != datatype.elements()
}

/// Whether the items are the buffer's elements as they lie in memory, whatever its shape.
fn takes_memory_order(items: &Operand) -> bool {
    let datatype = items.committed.datatype();
    datatype.stated_array().is_none() && !is_raw_for(datatype, &items.buffer) && datatype.is_whole()
}

/// The bytes from one index to the next along each axis but the fastest, and then the size of the whole array.
fn pitches(entry: i64, shape: &[i64], order: Order) -> impl Iterator<Item = i64> {
    let fastest_first =
        (0..shape.len()).map(move |i| shape[if order == Order::C { shape.len() - 1 - i } else { i }]);
    fastest_first.filter(|&length| length != 1).scan(entry, |pitch, length| {
        *pitch = pitch.saturating_mul(length);
        Some(*pitch)
    })
}

/// The type's axes must be consecutive axes of the buffer. Its entry may take up the faster ones, and its count the slower.
#[inline(never)]
fn check_shape(datatype: &Datatype, buffer: &Buffer, order: Order, name: &str) -> Result<()> {
    let Some(array) = datatype.stated_array().filter(|_| !is_raw_for(datatype, buffer)) else {
        return Ok(());
    };
    let StatedArray { shape, entry_extent, .. } = array;
    if (order, buffer.element.size() as i64) == (array.order, *entry_extent) && shape.iter().eq(buffer.shape)
    {
        return Ok(());
    }
    let stated = || pitches(*entry_extent, shape, array.order);
    let Some(whole @ 1..) = stated().last() else { return Ok(()) };
    let is_flat = stated().count() == 1;
    if order != array.order && !(is_flat && order == buffer.indexing) {
        return Err(other_order(name, order, "the type describes an array", array.order));
    }
    let element = buffer.element.size() as i64;
    let is_compared = |pitch: &i64| *pitch > element.max(*entry_extent) && *pitch <= whole;
    let held = pitches(element, buffer.shape, order).filter(is_compared);
    let agrees = match is_flat {
        true => held.last() == Some(whole).filter(is_compared),
        false => held.eq(stated().filter(is_compared)),
    };
    if agrees {
        return Ok(());
    }
    let reason = format!(
        "{name} has the shape {:?}, but the type describes an array of {shape:?}; make the type for this shape, or pass a \
         flat buffer if the memory is meant as it lies",
        buffer.shape
    );
    Err(Error::ShapeMismatch { reason })
}

/// A packed buffer is filled as it lies in memory, so its axes must be in the order of the stream.
#[inline(never)]
fn check_packed_order(items: &Operand, packed: &Buffer, order: Order, name: &str) -> Result<()> {
    let (datatype, held) = (items.committed.datatype(), items.buffer.order_of_axes());
    let stream = match (datatype.stated_array(), held) {
        _ if is_raw_for(datatype, packed) => order,
        (Some(array), _) if array.selected.iter().filter(|&&length| length > 1).count() > 1 => array.order,
        (_, Some(held)) if held == order || takes_memory_order(items) => held,
        _ => items.buffer.indexing,
    };
    if stream == order { Ok(()) } else { Err(other_order(name, order, "the packed data is", stream)) }
}

#[cold]
fn other_order(name: &str, held: Order, other: &str, wanted: Order) -> Error {
    let reason = format!(
        "{name} is in {held:?} order, but {other} in {wanted:?} order; use one order for both, or pass its transpose or a \
         flat buffer if the memory is meant as it lies"
    );
    Error::ShapeMismatch { reason }
}
