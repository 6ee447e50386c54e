//! Rewrites records that one build laid out as another does.

mod matching;
mod number;

use stridepack::{Architecture, ByteOrder, Committed, Converter, Datatype, Predefined};

use self::matching::{Action, Step};
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::leave_out::LeaveOut;

/// Bytes that are swapped on their way wait in a buffer of about this size.
const STAGE: usize = 64 << 10;

/// Turns records of one layout into records of another, with members matched by name.
///
/// No value changes: a member that one side lacks, or that the second holds in fewer bits, is an error from
/// [`new`](Self::new).
pub struct Conversion {
    sizes: [usize; 2],
    /// The numbers that keep their format, on each side. The engine moves them.
    types: [Committed; 2],
    swapper: Option<Converter>,
    /// Bit-fields, and numbers that are widened.
    rewrites: Vec<Step>,
}

impl Conversion {
    /// Matches the members. The two layouts need not be for this machine.
    pub fn new(from: &Layout, to: &Layout, leave_out: &LeaveOut) -> Result<Self> {
        let steps = matching::steps([from, to], leave_out)?;
        let sizes = [from.size(), to.size()];
        if steps.is_empty() {
            return Err(Error::Refused(format!("`{}` has no member to convert", from.name())));
        }
        let commit = |side: usize| datatype(&steps, side, sizes[side])?.commit();
        let types = [commit(0)?, commit(1)?];
        let mut opposite = Architecture::NATIVE;
        opposite.byte_order =
            if opposite.byte_order == ByteOrder::Big { ByteOrder::Little } else { ByteOrder::Big };
        let swapper = (from.target.big_endian != to.target.big_endian).then(|| types[0].converter(opposite));
        Ok(Self {
            sizes: sizes.map(|size| size as usize),
            swapper: swapper.transpose()?,
            types,
            rewrites: rewrites(steps),
        })
    }

    /// Converts every record in `from`, and returns how many that is. `to` must hold as many; the padding of each, and
    /// the members that are left out, become zero.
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
                "{count} records of {to_size} bytes do not fit in {available}; make more room"
            )));
        }
        // A batch stays in the cache from one step to the next.
        let (batch, mut stage) = (STAGE.div_ceil(to_size), Vec::<u8>::new());
        for (from, to) in
            from.chunks(batch * from_size).zip(to[..count * to_size].chunks_mut(batch * to_size))
        {
            let count = from.len() / from_size;
            to.fill(0);
            match &self.swapper {
                None => reader.copy(count, from, writer, count, &mut *to)?,
                Some(swapper) => {
                    stage.resize(swapper.packed_size(count)?, 0);
                    swapper.pack(count, from, &mut stage)?;
                    writer.unpack(count, &stage, &mut *to)?
                }
            };
            if !self.rewrites.is_empty() {
                from.chunks(from_size)
                    .zip(to.chunks_mut(to_size))
                    .for_each(|(from, to)| rewrite(&self.rewrites, from, to));
            }
        }
        Ok(count)
    }
}

/// One side of the steps that copy.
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

/// The steps that do more than copy.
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

impl std::fmt::Debug for Conversion {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Conversion({} to {} bytes)", self.sizes[0], self.sizes[1])
    }
}
