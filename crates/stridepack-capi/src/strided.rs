//! Moves data between strided arrays that the caller has built no type for.

use std::cmp::Reverse;
use std::ops::Range;

use engine::{Committed, Datatype, Error, Op, Predefined, Signatures, Source, Target};

use crate::status::{Failure, Outcome, SPK_ERR_ARGUMENT, SPK_ERR_SIGNATURE};

#[derive(Clone)]
pub(crate) struct Array {
    pub element: Datatype,
    /// The length and the stride in bytes of each axis. The last is the fastest in the packed order.
    pub axes: Vec<(i64, i64)>,
}

impl Array {
    pub fn shape(&self) -> Vec<i64> {
        self.axes.iter().map(|axis| axis.0).collect()
    }

    /// Its origin is the first element.
    pub fn datatype(&self) -> engine::Result<Datatype> {
        Datatype::strided(&self.axes, &self.element)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Job {
    Combine(Op),
    Cast,
}

/// The committed types of a source and a target. For one array, both are that.
pub(crate) struct Layouts {
    pub reader: Side,
    writer: Side,
    /// Their elements match, so they need no cast.
    are_alike: bool,
}

#[derive(Clone)]
pub(crate) struct Side {
    pub committed: Committed,
    /// Keeps the element's identity, which may be in a key of the cache, from being reused.
    element: Datatype,
    reach: Range<i64>,
    /// It is one run, in the order in which it is moved.
    is_packed: bool,
}

impl Side {
    fn of(array: Array) -> Outcome<Self> {
        let committed = array.datatype()?.commit()?;
        let (reach, is_packed) = (committed.reach(1)?, committed.datatype().is_contiguous(1));
        Ok(Self { committed, element: array.element, reach, is_packed })
    }

    /// Refuses an array that has elements but no address.
    #[inline(always)]
    pub fn check_address(&self, first: *const u8) -> Outcome {
        if first.is_null() && !self.reach.is_empty() { Err(no_memory()) } else { Ok(()) }
    }
}

#[cold]
fn no_memory() -> Failure {
    let message = "an array has a null address; allocate it, or associate it, first";
    Failure::new(SPK_ERR_ARGUMENT, message)
}

impl Layouts {
    pub fn of_one(array: Array) -> Outcome<Self> {
        Side::of(array).map(|side| Self { reader: side.clone(), writer: side, are_alike: true })
    }

    /// The two have equally many elements, which are matched in their packed orders.
    pub fn between(mut from: Array, mut to: Array) -> Outcome<Self> {
        // Two arrays of one shape may be moved in any order, and the target's own is the quickest.
        if from.shape() == to.shape() {
            let mut pairs: Vec<_> = from.axes.into_iter().zip(to.axes).collect();
            pairs.sort_by_key(|(_, (_, stride))| Reverse(stride.unsigned_abs()));
            (from.axes, to.axes) = pairs.into_iter().unzip();
        }
        let are_alike = from.element.compare_signatures(1, &to.element, 1)? == Signatures::Same;
        Ok(Self { reader: Side::of(from)?, writer: Side::of(to)?, are_alike })
    }

    /// If the two share memory, the result is as if the source had been read first.
    ///
    /// # Safety
    /// Each pointer is null, or the first element of a valid array with that side's layout.
    #[inline(always)]
    pub unsafe fn transfer(&self, job: Job, from: *const u8, to: *mut u8) -> Outcome {
        let Self { reader, writer, are_alike } = self;
        reader.check_address(from)?;
        writer.check_address(to)?;
        let distance = to.addr().wrapping_sub(from.addr()) as i64;
        let is_apart = distance >= reader.reach.end.saturating_sub(writer.reach.start)
            || distance <= reader.reach.start.saturating_sub(writer.reach.end);
        // SAFETY: the caller vouches for the elements, and only a copy between types is given two that may overlap.
        unsafe {
            let (source, target) = (Source::from_raw(from), Target::from_raw(to));
            match job == Job::Combine(Op::Replace) && *are_alike && is_apart {
                true if writer.is_packed => {
                    reader.committed.pack(1, source, target.with_origin(writer.reach.start))?
                }
                true if reader.is_packed => {
                    writer.committed.unpack(1, source.with_origin(reader.reach.start), target)?
                }
                _ => return self.between_types(job, from, to),
            };
        }
        Ok(())
    }

    #[inline(never)]
    unsafe fn between_types(&self, job: Job, from: *const u8, to: *mut u8) -> Outcome {
        let Self { reader, writer, are_alike } = self;
        if job != Job::Cast && !are_alike {
            let (from, to) = (&reader.element, &writer.element);
            let message = format!(
                "the source holds {from:.2} but the target {to:.2}; use one type for both, or a cast"
            );
            return Err(Failure::new(SPK_ERR_SIGNATURE, &message));
        }
        let run = |committed: &Committed, count, source: Source| {
            // SAFETY: the caller vouches for the elements, and a copy or a cast checks that they are apart.
            let target = unsafe { Target::from_raw(to) };
            match job {
                Job::Combine(op) => {
                    committed.accumulate_copy(op, count, source, &writer.committed, 1, target)
                }
                Job::Cast => committed.cast(count, source, &writer.committed, 1, target),
            }
        };
        // SAFETY: as above.
        let source = unsafe { Source::from_raw(from) };
        match run(&reader.committed, 1, source) {
            Err(Error::SourceOverlapsTarget) => {
                let packed = reader.committed.pack_to_vec(1, source)?;
                let element =
                    reader.element.underlying().filter(|_| job == Job::Cast).unwrap_or(Predefined::Packed);
                run(&Datatype::from(element).commit()?, packed.len() / element.size(), Source::new(&packed))?
            }
            outcome => outcome?,
        };
        Ok(())
    }
}
