//! Converts records from one build's layout to another's.

mod matching;
mod number;

use stridepack::internal::{FieldPair, RecordCast};
use stridepack::{AlignedBuffer, Architecture, ByteOrder, Committed, Converter, Datatype, Predefined};

use self::matching::{Action, Step};
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::leave_out::LeaveOut;
use crate::stack::{with_large_stack, with_stack_for_depth};

/// Records are converted in batches of about this many bytes.
const BATCH_BYTES: usize = 64 << 10;

/// Turns records of one layout into records of another, with members matched by name.
///
/// No value is ever changed. [`new`](Self::new) fails if either layout lacks a member of the other, or if the target's
/// is narrower.
pub struct Conversion {
    sizes: [usize; 2],
    /// Datatypes, in the source and in the target, of the numbers whose format does not change. The engine moves these.
    types: [Committed; 2],
    /// Swaps bytes, if the two builds differ in byte order.
    swapper: Option<Converter>,
    /// Widens the integers and floats that are whole bytes.
    widening: Option<RecordCast>,
    /// The steps for bit-fields and other widened numbers, which are converted one at a time.
    rewrites: Vec<Step>,
    /// How deeply the source type, and so `rewrites`, may nest.
    depth: u32,
}

impl Conversion {
    /// Matches the members of the two layouts. Neither needs to be for this machine.
    pub fn new(from: &Layout, to: &Layout, leave_out: &LeaveOut) -> Result<Self> {
        with_large_stack(|| Self::build(from, to, leave_out))
    }

    fn build(from: &Layout, to: &Layout, leave_out: &LeaveOut) -> Result<Self> {
        let (steps, swaps) = matching::steps([from, to], leave_out)?;
        let sizes = [from.size(), to.size()];
        if steps.is_empty() {
            return Err(Error::Refused(format!("`{}` has no member to convert", from.name())));
        }
        let commit = |side: usize| datatype(&steps, side, sizes[side])?.commit();
        let types = [commit(0)?, commit(1)?];
        let mut opposite = Architecture::NATIVE;
        opposite.byte_order =
            if opposite.byte_order == ByteOrder::Big { ByteOrder::Little } else { ByteOrder::Big };
        let swapper = swaps.then(|| types[0].converter(opposite));
        let (mut widened, mut rewrites) = (Vec::new(), rewrites(steps));
        let is_inside = |field: &FieldPair| {
            (0..2).all(|side| {
                field.offsets[side] as u64 + (field.count * field.numbers[side].size()) as u64 <= sizes[side]
            })
        };
        rewrites.retain(|step| {
            field_pair(step, [0, 0]).filter(is_inside).map(|field| widened.push(field)).is_none()
        });
        let widening =
            (!widened.is_empty()).then(|| RecordCast::new(&widened, sizes.map(|size| size as i64)));
        Ok(Self {
            widening: widening.transpose()?,
            sizes: sizes.map(|size| size as usize),
            swapper: swapper.transpose()?,
            types,
            rewrites,
            depth: from.ty.complexity.depth,
        })
    }

    /// Converts every record in `from`, and returns their number. `to` must have room for as many. Padding, and members
    /// that are left out, are set to zero.
    pub fn convert(&self, from: &[u8], to: &mut [u8]) -> Result<usize> {
        let ([from_size, to_size], [reader, writer]) = (self.sizes, &self.types);
        let count = from.len() / from_size;
        if !from.len().is_multiple_of(from_size) {
            return Err(Error::Argument(format!(
                "{} bytes are not a whole number of {from_size}-byte records; check which build wrote them",
                from.len()
            )));
        }
        if to.len() / to_size < count {
            let available = to.len();
            return Err(Error::Argument(format!(
                "{count} records of {to_size} bytes do not fit in {available}; pass a larger buffer"
            )));
        }
        // A batch stays in the cache from one step to the next.
        let batch = BATCH_BYTES.div_ceil(to_size);
        let swapped_len =
            self.swapper.as_ref().map_or(Ok(0), |swapper| swapper.packed_size(batch.min(count)))?;
        let mut swapped = AlignedBuffer::<u8, 1>::zeroed(swapped_len)?;
        for (from, to) in
            from.chunks(batch * from_size).zip(to[..count * to_size].chunks_mut(batch * to_size))
        {
            let count = from.len() / from_size;
            to.fill(0);
            match &self.swapper {
                None => reader.copy(count, from, writer, count, &mut *to)?,
                Some(swapper) => {
                    swapper.pack(count, from, &mut swapped)?;
                    writer.unpack(count, &swapped, &mut *to)?
                }
            };
            if let Some(widening) = &self.widening {
                // SAFETY: `build` checked that each widened field lies within its record, and both slices hold `count`
                // records.
                unsafe { widening.run(from.as_ptr(), to.as_mut_ptr(), count) }?;
            }
            if !self.rewrites.is_empty() {
                let records = from.chunks(from_size).zip(to.chunks_mut(to_size));
                with_stack_for_depth(self.depth, || {
                    records.for_each(|(from, to)| rewrite(&self.rewrites, from, to))
                });
            }
        }
        Ok(count)
    }
}

/// The datatype of the numbers that `steps` copy, in the source (`side` 0) or the target (`side` 1).
fn datatype(steps: &[Step], side: usize, size: u64) -> stridepack::Result<Datatype> {
    let (mut lengths, mut offsets, mut types) = (Vec::new(), Vec::new(), Vec::<Datatype>::new());
    for step in steps {
        let (length, ty) = match &step.action {
            Action::Copy { unit, count } => {
                let unit = Predefined::matching(stridepack::Class::Signed, *unit as usize);
                (*count, unit.expect("a unit is a power of two up to 16").into())
            }
            Action::Each { count, strides, steps } => (*count, datatype(steps, side, strides[side])?),
            Action::Rewrite(_) => continue,
        };
        lengths.push(length as i64);
        offsets.push(step.offsets[side] as i64);
        types.push(ty);
    }
    Datatype::resized(0, size as i64, Datatype::structure(lengths, offsets, types)?)
}

/// Keeps only the steps that convert a number, dropping the plain copies.
fn rewrites(steps: Vec<Step>) -> Vec<Step> {
    let keep = |step: Step| match step.action {
        Action::Copy { .. } => None,
        Action::Rewrite(_) => Some(step),
        Action::Each { count, strides, steps } => {
            let steps = rewrites(steps);
            (!steps.is_empty()).then_some(Step { action: Action::Each { count, strides, steps }, ..step })
        }
    };
    steps.into_iter().filter_map(keep).collect()
}

/// The step as a cast of consecutive numbers that the engine can run, or `None` if it is anything else.
fn field_pair(step: &Step, start: [u64; 2]) -> Option<FieldPair> {
    let offsets = [0, 1].map(|side| start[side] + step.offsets[side]);
    match &step.action {
        Action::Rewrite([from, to]) => {
            Some(FieldPair { offsets: offsets.map(|at| at as i64), numbers: from.as_cast_to(to)?, count: 1 })
        }
        Action::Each { count, strides, steps } => {
            let [only] = &steps[..] else { return None };
            let inner = field_pair(only, offsets)?;
            let is_dense = inner.numbers.map(|number| (number.size() * inner.count) as u64) == *strides;
            is_dense.then_some(FieldPair { count: inner.count * *count as usize, ..inner })
        }
        Action::Copy { .. } => None,
    }
}

fn rewrite(steps: &[Step], from: &[u8], to: &mut [u8]) {
    for step in steps {
        let (from, to) = (&from[step.offsets[0] as usize..], &mut to[step.offsets[1] as usize..]);
        match &step.action {
            Action::Rewrite([source, target]) => {
                target.write(source.converted(source.read(from), target), to)
            }
            Action::Each { count, strides, steps } => {
                let elements = from.chunks(strides[0] as usize).zip(to.chunks_mut(strides[1] as usize));
                elements.take(*count as usize).for_each(|(from, to)| rewrite(steps, from, to));
            }
            Action::Copy { .. } => {}
        }
    }
}

impl Drop for Conversion {
    fn drop(&mut self) {
        with_stack_for_depth(self.depth, || self.rewrites.clear());
    }
}

impl std::fmt::Debug for Conversion {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Conversion({} to {} bytes)", self.sizes[0], self.sizes[1])
    }
}
