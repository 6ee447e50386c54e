//! How to copy from some items of one type to some of another. It is worked out once, and kept for the next copy.

use std::num::NonZero;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, RwLock};

use foldhash::fast::FixedState;
use lru::LruCache;
use stridepack_stack::with_room_for;

use super::cast::CastMethod;
use super::problem::{Items, Problem};
use super::run::run;
use super::{staged, threads};
use crate::config::Backend;
use crate::cpu::{self, Conditions, Executor, Task};
use crate::datatype::Signatures;
use crate::element::{Cast, Op, Rule};
use crate::error::{Error, Result};
use crate::machine::WorkingSet;
use crate::nest::Direction;

const MOST_PAIRINGS: NonZero<usize> = NonZero::new(32).unwrap();

/// An empty slot of `apart_at`. Origins that really are this far apart are checked each time.
const UNKNOWN: i64 = i64::MIN;

/// A source type's latest pairings. Other types come and go, so unlike its executors, these must be evicted.
/// Nothing waits for the lock: a thread that finds it busy works the pairing out for itself.
#[derive(Default)]
pub(crate) struct Pairings(RwLock<Option<LruCache<Key, Arc<Pairing>, FixedState>>>);

/// The id of the target's program, both counts, and the cast if there is one.
type Key = (u64, usize, usize, Option<Cast>);

/// Items of two types that can be copied or cast.
pub(crate) struct Pairing {
    method: Method,
    /// Of the deeper plan.
    depth: usize,
    /// The latest distances from the source's origin to the target's at which the two share no byte. There are
    /// several, since the same types copy ghost cells in both directions.
    apart_at: [AtomicI64; 4],
}

enum Method {
    /// Both sides have the same layout, so one plan serves both.
    Alike,
    /// The target is one run, so this is a pack.
    Pack,
    /// The source is one run, so this is an unpack.
    Unpack,
    /// The two plans line up, as one nest.
    Direct(Executor),
    /// Packs a piece at a time into a buffer, and unpacks it from there.
    Buffered,
    Cast(CastMethod),
}

impl Pairings {
    /// `plain` is a copy from this type, with the same rule on both sides and all of the source as its window. Its
    /// signatures are checked here, unless it is a cast.
    pub fn find(&self, plain: &Problem, cast: Option<Cast>) -> Result<Arc<Pairing>> {
        let (from, to) = both_sides(plain);
        let key = (to.program.id(), from.count, to.count, cast);
        if let Some(pairing) = self.0.try_read().ok().and_then(|recent| recent.as_ref()?.peek(&key).cloned())
        {
            return Ok(pairing);
        }
        let depth = from.program.plan.depth().max(to.program.plan.depth());
        let method = with_room_for(depth, || match cast {
            Some(cast) => Ok(Method::Cast(CastMethod::new(from, to, cast))),
            None => check_signatures(from, to).map(|()| Method::of(plain)),
        })?;
        let pairing = Arc::new(Pairing { method, depth, apart_at: [const { AtomicI64::new(UNKNOWN) }; 4] });
        if let Ok(mut recent) = self.0.try_write() {
            let new = || LruCache::with_hasher(MOST_PAIRINGS, FixedState::default());
            recent.get_or_insert_with(new).put(key, pairing.clone());
        }
        Ok(pairing)
    }
}

#[inline]
fn both_sides<'a>(copy: &Problem<'a>) -> (Items<'a>, Items<'a>) {
    copy.from.items().zip(copy.to.items()).expect("a copy has items on both sides")
}

fn check_signatures(from: Items, to: Items) -> Result<()> {
    match from.program.datatype.compare_signatures(from.count, &to.program.datatype, to.count)? {
        Signatures::Differ { element, ours, theirs } => {
            Err(Error::SignatureMismatch { element, from: ours, to: theirs })
        }
        Signatures::Longer => Err(Error::Truncated { size: from.size(), room: to.size() }),
        Signatures::Same | Signatures::Shorter => Ok(()),
    }
}

impl Method {
    fn of(plain: &Problem) -> Self {
        let (from, to) = both_sides(plain);
        let (source, target, settings) = (from.program, to.program, from.program.settings);
        if from.size() == 0 || settings.backend == Backend::Reference {
            Self::Buffered
        } else if target.datatype.is_contiguous(to.count) {
            Self::Pack
        } else if source.datatype.is_contiguous(from.count) {
            Self::Unpack
        } else if (from.count == 1 || source.extent == target.extent)
            && source.plan.is_shaped_like(&target.plan)
        {
            Self::Alike
        } else if let Some(nest) = plain.nest(cpu::reordering(settings.machine)) {
            let footprint = source.footprint(from.count).max(target.footprint(from.size() / target.size));
            let written = target.settings.whole_bytes.max(from.size() as u64);
            let working_set = WorkingSet::of(written, footprint.max(written), settings.machine);
            let conditions = Conditions::new(settings, working_set);
            let purpose = || format!("Copy of {:.8} to {:.8}", source.datatype, target.datatype);
            Self::Direct(cpu::solve(Task::new(nest, conditions), purpose))
        } else {
            Self::Buffered
        }
    }
}

impl Pairing {
    /// Whether the two have been found to share no byte when the target's origin is `distance` past the source's.
    pub fn is_known_apart(&self, distance: i64) -> bool {
        distance != UNKNOWN && self.apart_at.iter().any(|known| known.load(Relaxed) == distance)
    }

    pub fn remember_apart(&self, distance: i64) {
        self.apart_at.iter().fold(distance, |newer, slot| slot.swap(newer, Relaxed));
    }

    /// Whether it passes through a buffer.
    pub fn is_buffered(&self) -> bool {
        matches!(self.method, Method::Buffered)
    }

    /// Runs the copy that this pairing was found for. If that was under [`Rule::Bytes`], the target may now have a rule
    /// that combines. If it was under such a rule, the pairing must not be buffered.
    ///
    /// # Safety
    /// As for [`run`].
    pub unsafe fn run(&self, copy: &Problem) {
        let ((from, to), origins) = (both_sides(copy), copy.pointers);
        let (source, target) = (from.program, to.program);
        let part = |direction, items, pointers| Problem::new(direction, items, pointers, copy.window.clone());
        // SAFETY: each arm moves the caller's bytes, with a side that is one run standing in for the stream.
        unsafe {
            let reduced = match (&self.method, target.rule) {
                (Method::Cast(method), _) => {
                    return with_room_for(self.depth, || method.run(from, to, origins));
                }
                (Method::Pack, rule) if rule == source.rule => {
                    part(Direction::Pack, from, origins.offset(0, target.start))
                }
                (Method::Direct(executor), rule) if rule == source.rule => {
                    let pointers = origins.offset(source.start, target.start);
                    let threads = threads::worth_starting(from, from.size());
                    return with_room_for(self.depth, || {
                        if !(threads > 1 && threads::share_executor(executor, threads, pointers)) {
                            executor.run(pointers);
                        }
                    });
                }
                (Method::Unpack | Method::Pack, _) if source.datatype.is_contiguous(from.count) => {
                    part(Direction::Unpack, to, origins.offset(source.start, 0))
                }
                // The kernels for `minloc` and `maxloc` read a packed pair, without the gap that it may have in memory.
                (Method::Alike, rule) if !matches!(rule, Rule::Combine(Op::Minloc | Op::Maxloc)) => {
                    let shifted = origins.offset(source.start.wrapping_sub(target.start), 0);
                    part(Direction::Copy, Items { count: from.count, ..to }, shifted)
                }
                _ => {
                    let run_part = |part| staged::run(from, to, origins, part, None);
                    let threads = threads::worth_starting(from, from.size());
                    if !(threads > 1 && threads::share_window(to, copy.window.clone(), threads, &run_part)) {
                        run_part(copy.window.clone());
                    }
                    return;
                }
            };
            run(&reduced);
        }
    }
}

impl Drop for Pairing {
    fn drop(&mut self) {
        // An executor is a tree as deep as the plans.
        with_room_for(self.depth, || self.method = Method::Buffered);
    }
}
