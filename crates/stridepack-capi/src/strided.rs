//! Moves data between strided arrays that the caller has built no type for.
//!
//! Each thread keeps the committed types of the layouts that it has seen last, so a warm call costs one lookup.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::ops::Range;

use engine::{Committed, Datatype, Error, Op, Predefined, Signatures, Source, Target};
use foldhash::HashMap;
use smallvec::SmallVec;

use crate::status::{Failure, Outcome, SPK_ERR_SIGNATURE};

const MAX_CACHED_LAYOUTS: usize = 256;

/// The length and the stride in bytes of each axis. The last is the fastest in the packed order.
pub(crate) type Axes = SmallVec<[(i64, i64); 8]>;

#[derive(Clone, Copy)]
pub(crate) enum Element<'a> {
    /// This many of a predefined type.
    Repeated(Predefined, i64),
    Described(&'a Datatype),
}

impl Element<'_> {
    pub fn datatype(self) -> engine::Result<Datatype> {
        match self {
            Self::Repeated(predefined, 1) => Ok(predefined.into()),
            Self::Repeated(predefined, count) => Datatype::contiguous(count, predefined),
            Self::Described(datatype) => Ok(datatype.clone()),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Array<'a> {
    /// Its first element.
    pub data: *mut u8,
    pub element: Element<'a>,
    pub axes: &'a [(i64, i64)],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Job {
    Combine(Op),
    Cast,
}

/// The committed types for one layout, or for a source and a target.
struct Entry {
    sides: SmallVec<[Side; 2]>,
    /// Their elements match, so they need no cast.
    are_alike: bool,
}

struct Side {
    committed: Committed,
    /// Keeps its identity, which is in the key, from being reused.
    element: Datatype,
    reach: Range<i64>,
    /// It is one run, in the order in which it is moved.
    is_packed: bool,
}

thread_local! {
    static CACHE: RefCell<HashMap<Box<[i64]>, Entry>> = RefCell::default();
}

/// Calls `work` with the types of the arrays.
#[inline(always)]
fn with_types<const N: usize>(arrays: [&Array; N], work: impl Fn(&Entry) -> Outcome) -> Outcome {
    let mut key = SmallVec::<[i64; 40]>::new();
    for array in arrays {
        let element = match array.element {
            Element::Repeated(predefined, count) => [predefined as i64, count],
            Element::Described(datatype) => [-1, engine::internal::identity_of(datatype) as i64],
        };
        key.extend_from_slice(&[element[0], element[1], array.axes.len() as i64]);
        array.axes.iter().for_each(|&(length, stride)| key.extend_from_slice(&[length, stride]));
    }
    let cached = CACHE.try_with(|cache| {
        let cache = &mut *cache.borrow_mut();
        if let Some(entry) = cache.get(&key[..]) {
            return work(entry);
        }
        if cache.len() >= MAX_CACHED_LAYOUTS {
            cache.clear();
        }
        work(cache.entry(key[..].into()).or_insert(Entry::new(&arrays)?))
    });
    // A thread that is exiting has no cache.
    cached.unwrap_or_else(|_| work(&Entry::new(&arrays)?))
}

impl Entry {
    #[cold]
    fn new(arrays: &[&Array]) -> Outcome<Self> {
        let lengths = |array: &Array| array.axes.iter().map(|axis| axis.0).collect::<Vec<_>>();
        // Two arrays of one shape may be moved in any order, and the target's own is the quickest.
        let order = match *arrays {
            [from, to] if lengths(from) == lengths(to) => {
                let mut order: Vec<_> = (0..to.axes.len()).collect();
                order.sort_by_key(|&axis| Reverse(to.axes[axis].1.unsigned_abs()));
                Some(order)
            }
            _ => None,
        };
        let side = |array: &&Array| {
            let sorted =
                order.as_ref().map(|order| order.iter().map(|&axis| array.axes[axis]).collect::<Vec<_>>());
            let element = array.element.datatype()?;
            let committed = Datatype::strided(sorted.as_deref().unwrap_or(array.axes), &element)?.commit()?;
            let is_packed = committed.datatype().is_contiguous(1);
            Ok(Side { reach: committed.reach(1)?, committed, element, is_packed })
        };
        let sides = arrays.iter().map(side).collect::<Outcome<SmallVec<[Side; 2]>>>()?;
        let are_alike = sides
            .iter()
            .all(|it| it.element.compare_signatures(1, &sides[0].element, 1) == Ok(Signatures::Same));
        Ok(Self { sides, are_alike })
    }
}

/// Moves each element of one array to the element of the other that has the same place in the packed order. If they
/// share memory, the result is as if the source had been read first.
///
/// # Safety
/// The two have equally many elements, each of which is valid.
#[inline]
pub(crate) unsafe fn transfer(job: Job, from: &Array, to: &Array) -> Outcome {
    with_types([from, to], |Entry { sides, are_alike }| {
        let [reader, writer] = &sides[..] else { unreachable!("there is a side for each array") };
        if job != Job::Cast && !are_alike {
            return Err(unlike(&reader.element, &writer.element));
        }
        let distance = to.data.addr().wrapping_sub(from.data.addr()) as i64;
        let is_apart = distance >= reader.reach.end.saturating_sub(writer.reach.start)
            || distance <= reader.reach.start.saturating_sub(writer.reach.end);
        // SAFETY: the caller vouches for the elements, and only a copy is given two that may overlap.
        unsafe {
            let (source, target) = (Source::from_raw(from.data), Target::from_raw(to.data));
            match job {
                Job::Combine(Op::Replace) if is_apart && writer.is_packed => {
                    reader.committed.pack(1, source, target.with_origin(writer.reach.start))?
                }
                Job::Combine(Op::Replace) if is_apart && reader.is_packed => {
                    writer.committed.unpack(1, source.with_origin(reader.reach.start), target)?
                }
                _ => return between_types(job, [reader, writer], from.data, to.data),
            };
        }
        Ok(())
    })
}

#[cold]
fn unlike(from: &Datatype, to: &Datatype) -> Failure {
    let message =
        format!("the source holds {from:.2} but the target {to:.2}; use one type for both, or a cast");
    Failure::new(SPK_ERR_SIGNATURE, &message)
}

#[inline(never)]
unsafe fn between_types(job: Job, [reader, writer]: [&Side; 2], from: *const u8, to: *mut u8) -> Outcome {
    let run = |committed: &Committed, count, source: Source| {
        // SAFETY: the caller vouches for the elements, and a copy or a cast checks that they are apart.
        let target = unsafe { Target::from_raw(to) };
        match job {
            Job::Combine(op) => committed.accumulate_copy(op, count, source, &writer.committed, 1, target),
            Job::Cast => committed.cast(count, source, &writer.committed, 1, target),
        }
    };
    // SAFETY: as above.
    let source = unsafe { Source::from_raw(from) };
    match run(&reader.committed, 1, source) {
        Err(Error::SourceOverlapsTarget) => {
            let packed = reader.committed.pack_to_vec(1, source)?;
            let element = match job {
                Job::Cast => reader.element.underlying().unwrap_or(Predefined::Packed),
                Job::Combine(_) => Predefined::Packed,
            };
            run(&Datatype::from(element).commit()?, packed.len() / element.size(), Source::new(&packed))?
        }
        outcome => outcome?,
    };
    Ok(())
}

/// Calls `work` with the committed type of one array.
#[inline]
pub(crate) fn with_type(array: &Array, work: impl Fn(&Committed) -> Outcome) -> Outcome {
    with_types([array], |entry| work(&entry.sides[0].committed))
}
