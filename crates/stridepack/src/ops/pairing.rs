//! What has been found out about copying from one type to another, kept so that it is found out once.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Arc, RwLock};

use crate::backend::Direct;
use crate::committed::Committed;
use crate::config::Backend;
use crate::datatype::{Datatype, Signatures};
use crate::element::Rule;
use crate::error::{Error, Result, fit};
use crate::plan::{Effort, Plan};

const MOST_PAIRINGS: usize = 32;

/// An empty slot of `apart_at`. Origins that really are this far apart are checked each time.
const UNKNOWN: i64 = i64::MIN;

/// A source type's latest pairings. A lock that is busy is passed by.
pub(crate) struct Pairings {
    /// Never reused, unlike an address.
    id: u64,
    recent: RwLock<Vec<(Key, Arc<Pairing>)>>,
}

/// The target's id, and both counts.
type Key = (u64, usize, usize);

impl Default for Pairings {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { id: NEXT.fetch_add(1, Relaxed), recent: RwLock::default() }
    }
}

/// Items of two types whose signatures allow a copy.
pub(super) struct Pairing {
    pub method: Method,
    /// The latest distances from the source's origin to the target's at which they share no byte. Ghost cells are
    /// copied both ways, so one would not do.
    apart_at: [AtomicI64; 4],
}

pub(super) enum Method {
    /// Both lie alike, so one plan serves both sides.
    Alike,
    /// The target is one run.
    Pack,
    /// The source is.
    Unpack,
    Direct(Box<Direct>),
    Staged,
}

/// Some items of a type.
pub(super) type Side<'a> = (&'a Committed, usize);

impl Pairing {
    /// Both sides have been admitted.
    pub fn of((from, from_count): Side, (to, to_count): Side) -> Result<Arc<Self>> {
        let (recent, key) = (&from.later().pairings.recent, (to.later().pairings.id, from_count, to_count));
        if let Some(known) = recent
            .try_read()
            .ok()
            .and_then(|recent| Some(recent.iter().rfind(|entry| entry.0 == key)?.1.clone()))
        {
            return Ok(known);
        }
        let pairing = Arc::new(Self {
            method: method((from, from_count), (to, to_count))?,
            apart_at: [const { AtomicI64::new(UNKNOWN) }; 4],
        });
        if let Ok(mut recent) = recent.try_write() {
            if recent.len() == MOST_PAIRINGS {
                recent.remove(0);
            }
            recent.push((key, pairing.clone()));
        }
        Ok(pairing)
    }

    /// Refuses a source and a target, whose origin is `distance` further on, that share a byte.
    pub fn check_apart(&self, from: Side, to: Side, distance: i64) -> Result<()> {
        if are_far_apart(from, to, distance)?
            || (distance != UNKNOWN && self.apart_at.iter().any(|known| known.load(Relaxed) == distance))
        {
            return Ok(());
        }
        if share_a_byte(from, to, distance)? {
            return Err(Error::SourceOverlapsTarget);
        }
        self.apart_at.iter().fold(distance, |newer, slot| slot.swap(newer, Relaxed));
        Ok(())
    }
}

/// Whether the target, whose origin is `distance` further on, lies wholly before or after the source.
#[inline]
pub(super) fn are_far_apart(from: Side, to: Side, distance: i64) -> Result<bool> {
    let (ours, theirs) = (from.0.reach(from.1)?, to.0.reach(to.1)?);
    let lead = lead(ours.start, theirs.start, distance);
    Ok(lead >= ours.end - ours.start || lead <= theirs.start - theirs.end)
}

/// The bytes from the source's lowest byte to the target's, given their displacements. Origins may lie anywhere, so
/// their `distance` may have wrapped; the two bytes are in memory, so this has not.
#[inline]
fn lead(ours: i64, theirs: i64, distance: i64) -> i64 {
    theirs.wrapping_add(distance).wrapping_sub(ours)
}

fn method((from, from_count): Side, (to, to_count): Side) -> Result<Method> {
    let (source, target, size) = (&from.0.bytes, &to.0.bytes, from.packed_size(from_count)?);
    match from.datatype().compare_signatures(from_count, to.datatype(), to_count)? {
        Signatures::Differ { element, ours, theirs } => {
            return Err(Error::SignatureMismatch { element, from: ours, to: theirs });
        }
        Signatures::Longer => return Err(Error::Truncated { size, room: to.packed_size(to_count)? }),
        Signatures::Same | Signatures::Shorter => {}
    }
    Ok(if size == 0 || source.tuning.backend == Backend::Reference {
        Method::Staged
    } else if to.datatype().is_contiguous(to_count) {
        Method::Pack
    } else if from.datatype().is_contiguous(from_count) {
        Method::Unpack
    } else if (from_count == 1 || source.extent == target.extent) && source.plan.is_shaped_like(&target.plan)
    {
        Method::Alike
    } else {
        let whole_items = size
            .is_multiple_of(target.size)
            .then(|| Direct::new(source, from_count, target, size / target.size));
        whole_items.flatten().map_or(Method::Staged, |direct| Method::Direct(Box::new(direct)))
    })
}

/// The target is known not to overlap itself.
#[cold]
fn share_a_byte((from, from_count): Side, (to, to_count): Side, distance: i64) -> Result<bool> {
    let (ours, theirs) = (from.reach(from_count)?.start, to.reach(to_count)?.start);
    let lead = lead(ours, theirs, distance);
    // One type of both is the quick way, unless it is past a limit, or the source alone names a byte twice.
    let both = fit(i128::from(ours) + i128::from(lead) - i128::from(theirs), "extent").and_then(|at| {
        Datatype::structure([from_count as i64, to_count as i64], [0, at], [from.datatype(), to.datatype()])
    });
    if let Ok(both) = both
        && from.0.settle_overlap(from_count, Effort::Exact)? == Some(false)
    {
        return Ok(Plan::of(&both, Rule::Bytes).overlaps(1, 0, Effort::Exact)? != Some(false));
    }

    // Places count from the source's lowest byte.
    let (mut written, len) = (Vec::new(), to.segment_count(to_count)? as usize);
    written.try_reserve_exact(len).map_err(|_| Error::OutOfMemory {
        bytes: len.saturating_mul(size_of::<(i64, i64)>()),
        purpose: "check for overlap",
    })?;
    written.extend(to.segments(to_count, 0)?.map(|run| (run.displacement - theirs + lead, run.len as i64)));
    written.sort_unstable();
    Ok(from.segments(from_count, 0)?.any(|run| {
        let at = run.displacement - ours;
        let next = written.partition_point(|&(start, len)| start + len <= at);
        written.get(next).is_some_and(|&(start, _)| start < at + run.len as i64)
    }))
}
