//! Moves short items by a list of indices, in one pass over the list.
//!
//! It prefetches nothing and clips nothing: it stops at an index that is outside the table.

use std::marker::PhantomData;

use super::arch::vectors::Baseline;
use super::arithmetic::Number;
use super::copiers::{Copier, Exact, Pair};
use super::index_scan::Index;
use crate::element::{Action, Class, Op};
use crate::memory::indices::{Indices, with_slice};
use crate::nest::{Direction, Pointers};

type Function = unsafe fn(Indices, &Lookup, Pointers) -> usize;

pub(crate) struct Lookup {
    function: Function,
    /// The items in the table, which lie end to end, and the bytes in each.
    items: u64,
    len: usize,
    /// From one packed item to the next, in items.
    packed_step: usize,
}

impl Lookup {
    /// `None` unless an item of `len` bytes is short and is copied, or is one common number that is summed.
    pub fn new(
        action: Action,
        len: usize,
        direction: Direction,
        items: u64,
        packed_step: usize,
    ) -> Option<Self> {
        fn copying<C: Copier + Default, const LEN: usize>(direction: Direction) -> Function {
            if direction == Direction::Pack { run::<Gather<C, LEN>> } else { run::<Scatter<C, LEN>> }
        }
        let function: Function = match (action, len) {
            (Action::Copy, 1) => copying::<Exact<1>, 1>(direction),
            (Action::Copy, 2) => copying::<Exact<2>, 2>(direction),
            (Action::Copy, 3) => copying::<Pair<2>, 3>(direction),
            (Action::Copy, 4) => copying::<Exact<4>, 4>(direction),
            (Action::Copy, 5..8) => copying::<Pair<4>, 0>(direction),
            (Action::Copy, 8) => copying::<Exact<8>, 8>(direction),
            (Action::Copy, 9..16) => copying::<Pair<8>, 0>(direction),
            (Action::Copy, 16) => copying::<Exact<16>, 16>(direction),
            (Action::Copy, 17..=32) => copying::<Pair<16>, 0>(direction),
            (Action::Combine { op: Op::Sum, value }, _) if value.size() == len => {
                match (value.class(), len) {
                    (Class::Signed | Class::Unsigned, 4) => run::<Sum<i32>>,
                    (Class::Signed | Class::Unsigned, 8) => run::<Sum<i64>>,
                    (Class::Float, 4) => run::<Sum<f32>>,
                    (Class::Float, 8) => run::<Sum<f64>>,
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some(Self { function, items, len, packed_step })
    }

    /// Returns how many of the indices it has moved.
    ///
    /// # Safety
    /// The table is valid, and so is a packed item for each index. The two are apart.
    #[inline]
    pub unsafe fn run(&self, indices: Indices, pointers: Pointers) -> usize {
        // SAFETY: the method was chosen for this lookup, and the caller passes a valid table and a packed item for each
        // index.
        unsafe { (self.function)(indices, self, pointers) }
    }
}

trait Method {
    /// # Safety
    /// As for [`Lookup::run`].
    unsafe fn run<I: Index>(list: &[I], lookup: &Lookup, pointers: Pointers) -> usize;
}

unsafe fn run<M: Method>(indices: Indices, lookup: &Lookup, pointers: Pointers) -> usize {
    // SAFETY: the method was chosen for this lookup, and the caller passes a valid table and a packed item for each
    // index.
    with_slice!(indices.list, |list| unsafe { M::run(list, lookup, pointers) })
}

/// Calls `visit` with each position and its index, up to the first that is not below `items`.
#[inline(always)]
fn each<I: Index>(list: &[I], items: u64, visit: impl Fn(usize, usize)) -> usize {
    const UNROLL: usize = 4;
    if size_of::<I>() < 4 && !I::IS_SIGNED && items > I::GREATEST {
        list.iter().enumerate().for_each(|(position, index)| visit(position, index.widened() as usize));
        return list.len();
    }
    let (groups, rest) = list.as_chunks::<UNROLL>();
    macro_rules! visit_all {
        ($first:expr, $indices:expr) => {
            for (position, index) in ($first..).zip($indices) {
                let index = index.widened() as u64;
                if index >= items {
                    return position;
                }
                visit(position, index as usize);
            }
        };
    }
    // Copy each group of indices first, so that no load of an index waits on a store.
    for (number, &group) in groups.iter().enumerate() {
        visit_all!(number * UNROLL, group);
    }
    visit_all!(groups.len() * UNROLL, rest);
    list.len()
}

/// Both are for items of `LEN` bytes, or if that is 0, of any length that the copier is for.
struct Gather<C, const LEN: usize>(PhantomData<C>);
struct Scatter<C, const LEN: usize>(PhantomData<C>);

impl<C: Copier + Default, const LEN: usize> Method for Gather<C, LEN> {
    unsafe fn run<I: Index>(list: &[I], lookup: &Lookup, pointers: Pointers) -> usize {
        let len = if LEN == 0 { lookup.len } else { LEN };
        // SAFETY: `each` stops at an index outside the table, and the caller passes a packed item for each position.
        each(list, lookup.items, |position, index| unsafe {
            C::default().copy::<Baseline>(pointers.offset((index * len) as i64, (position * len) as i64), len)
        })
    }
}

impl<C: Copier + Default, const LEN: usize> Method for Scatter<C, LEN> {
    unsafe fn run<I: Index>(list: &[I], lookup: &Lookup, pointers: Pointers) -> usize {
        let len = if LEN == 0 { lookup.len } else { LEN };
        let packed_stride = lookup.packed_step * len;
        // SAFETY: as in `Gather`.
        each(list, lookup.items, |position, index| unsafe {
            C::default().copy::<Baseline>(
                pointers.offset((position * packed_stride) as i64, (index * len) as i64),
                len,
            )
        })
    }
}

struct Sum<T>(PhantomData<T>);

impl<T: Number> Method for Sum<T> {
    unsafe fn run<I: Index>(list: &[I], lookup: &Lookup, pointers: Pointers) -> usize {
        let (packed, table, step) = (pointers.from.cast::<T>(), pointers.to.cast::<T>(), lookup.packed_step);
        // SAFETY: as in `Gather`, and any bits are a number.
        unsafe {
            let added = |position: usize, sum: T| packed.add(position * step).read_unaligned().add(sum);
            if !has_segments(list) {
                return each(list, lookup.items, |position, index| {
                    table.add(index).write_unaligned(added(position, table.add(index).read_unaligned()))
                });
            }
            // Sum each run of equal indices in a register; in memory, each addition would wait for the previous store.
            let mut position = 0;
            while let Some(&index) =
                list.get(position).filter(|index| (index.widened() as u64) < lookup.items)
            {
                let place = table.add(index.widened() as usize);
                let mut sum = place.read_unaligned();
                while list.get(position..position + 4).is_some_and(|next| next.iter().all(|&it| it == index))
                {
                    sum = (position..position + 4).fold(sum, |sum, position| added(position, sum));
                    position += 4;
                }
                while list.get(position) == Some(&index) {
                    (sum, position) = (added(position, sum), position + 1);
                }
                place.write_unaligned(sum);
            }
            position
        }
    }
}

/// Samples the list, and tells whether most indices are equal to the next one.
fn has_segments<I: Index>(list: &[I]) -> bool {
    const SAMPLES: usize = 16;
    let pairs = list.windows(2).step_by((list.len() / SAMPLES) | 1).take(SAMPLES);
    4 * pairs.filter(|pair| pair[0] == pair[1]).count() > 3 * SAMPLES
}
