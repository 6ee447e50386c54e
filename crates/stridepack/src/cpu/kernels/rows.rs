//! Moves rows between the packed stream and a list of places, one after another, so a place may come twice.

use std::marker::PhantomData;

use super::arch::{for_isa, prefetch};
use super::arithmetic::Number;
use super::copiers::{ByLength, Copier, Exact, Pair, Streamed};
use super::vector::Vector;
use crate::config::Isa;
use crate::element::{Action, Class, Op};
use crate::nest::{Direction, Pointers};
use crate::sys::hardware::CACHE_LINE;

const LINE: usize = CACHE_LINE as usize;

pub(crate) struct Rows<'a> {
    /// Where each row lies in memory, and then `ahead` more places, which are only prefetched.
    pub offsets: &'a [i64],
    pub ahead: usize,
    /// How many bytes of each row are prefetched, from `prefetch_start` on. It may be none, and `ahead` is then 0.
    pub prefetch_len: usize,
    pub prefetch_start: i64,
    /// The bytes that one row packs to, and from one packed row to the next.
    pub len: usize,
    pub packed_stride: usize,
}

impl Rows<'_> {
    /// Calls `move_row` for each in turn.
    #[inline(always)]
    pub fn each(&self, direction: Direction, pointers: Pointers, mut move_row: impl FnMut(Pointers)) {
        let Self { offsets, ahead, prefetch_len, prefetch_start, packed_stride, .. } = *self;
        let memory = if direction == Direction::Pack { pointers.from } else { pointers.to.cast_const() };
        let place =
            |row: usize, offset: i64| direction.advance(pointers, offset, (row * packed_stride) as u64);
        if prefetch_len == 0 {
            const UNROLL: usize = 4;
            let (groups, rest) = offsets.as_chunks::<UNROLL>();
            for (first, group) in (0..).step_by(UNROLL).zip(groups) {
                for (row, offset) in (first..).zip(*group) {
                    move_row(place(row, offset));
                }
            }
            for (row, &offset) in (groups.len() * UNROLL..).zip(rest) {
                move_row(place(row, offset));
            }
            return;
        }
        for (row, (&offset, &later)) in offsets.iter().zip(&offsets[ahead..]).enumerate() {
            let later = memory.wrapping_offset(later.wrapping_add(prefetch_start) as isize);
            prefetch(later);
            if prefetch_len > LINE {
                (LINE..prefetch_len).step_by(LINE).for_each(|at| prefetch(later.wrapping_add(at)));
            }
            // A single word seldom straddles two lines.
            if prefetch_len > size_of::<u64>() {
                prefetch(later.wrapping_add(prefetch_len - 1));
            }
            move_row(place(row, offset));
        }
    }
}

/// # Safety
/// The function was made for the rows' length. Each row is valid on both sides, and the two sides are apart.
pub(crate) type RowFunction = unsafe fn(Pointers, &Rows);

/// The function for rows that are one run of `len` bytes, if they are copied, or are sums of common numbers.
pub(crate) fn row_function(
    action: Action,
    len: usize,
    direction: Direction,
    streams: bool,
    isa: Isa,
) -> Option<RowFunction> {
    let with_method = match action {
        Action::Copy => match len {
            _ if streams => either_way::<Streamed>,
            1 => either_way::<Exact<1>>,
            2 => either_way::<Exact<2>>,
            3 => either_way::<Pair<2>>,
            4 => either_way::<Exact<4>>,
            5..8 => either_way::<Pair<4>>,
            8 => either_way::<Exact<8>>,
            9..16 => either_way::<Pair<8>>,
            16 => either_way::<Exact<16>>,
            17..=32 => either_way::<Pair<16>>,
            _ => either_way::<AnyLength>,
        },
        Action::Combine { op: Op::Sum, value } => match (value.class(), value.size()) {
            (Class::Signed | Class::Unsigned, 4) => summing::<i32>(len),
            (Class::Signed | Class::Unsigned, 8) => summing::<i64>(len),
            (Class::Float, 4) | (Class::Complex, 8) => summing::<f32>(len),
            (Class::Float, 8) | (Class::Complex, 16) => summing::<f64>(len),
            _ => return None,
        },
        _ => return None,
    };
    Some(with_method(direction, isa))
}

fn summing<T: Number>(len: usize) -> fn(Direction, Isa) -> RowFunction {
    match len / size_of::<T>() {
        1 => |_, isa| compile::<Scatter<Sum<T, 1>>>(isa),
        2 => |_, isa| compile::<Scatter<Sum<T, 2>>>(isa),
        3 => |_, isa| compile::<Scatter<Sum<T, 3>>>(isa),
        4 => |_, isa| compile::<Scatter<Sum<T, 4>>>(isa),
        _ => |_, isa| compile::<Scatter<LongSum<T>>>(isa),
    }
}

fn either_way<M: RowMethod>(direction: Direction, isa: Isa) -> RowFunction {
    if direction == Direction::Pack { compile::<Gather<M>>(isa) } else { compile::<Scatter<M>>(isa) }
}

/// How one row is moved.
trait RowMethod {
    /// False where wider registers would change nothing.
    const USES_VECTORS: bool;

    /// # Safety
    /// The CPU has `V`, `len` is one that this method is for, and both ends are valid and apart for that long.
    unsafe fn row<V: Vector>(pointers: Pointers, len: usize);

    /// # Safety
    /// The CPU has `V`. Must follow the last `row`.
    unsafe fn finish<V: Vector>() {}
}

impl<C: Copier + Default> RowMethod for C {
    const USES_VECTORS: bool = <C as Copier>::USES_VECTORS;

    #[inline(always)]
    unsafe fn row<V: Vector>(pointers: Pointers, len: usize) {
        // SAFETY: the caller guarantees that the CPU has `V`, that `len` suits this copier, and that both ends are
        // valid and apart.
        unsafe { C::default().copy::<V>(pointers, len) }
    }

    #[inline(always)]
    unsafe fn finish<V: Vector>() {
        // SAFETY: the caller guarantees that the CPU has `V`, and that the last row has been copied.
        unsafe { <C as Copier>::finish::<V>() }
    }
}

struct AnyLength;

impl RowMethod for AnyLength {
    const USES_VECTORS: bool = true;

    #[inline(always)]
    unsafe fn row<V: Vector>(pointers: Pointers, len: usize) {
        // SAFETY: the caller guarantees that the CPU has `V`, that `len` suits this copier, and that both ends are
        // valid and apart.
        unsafe { ByLength::SHORT.copy::<V>(pointers, len) }
    }
}

/// Adds exactly `N` numbers.
struct Sum<T, const N: usize>(PhantomData<T>);

impl<T: Number, const N: usize> RowMethod for Sum<T, N> {
    const USES_VECTORS: bool = false;

    #[inline(always)]
    unsafe fn row<V: Vector>(pointers: Pointers, _: usize) {
        let (from, to) = (pointers.from.cast::<[T; N]>(), pointers.to.cast::<[T; N]>());
        // SAFETY: the caller vouches for `N` values on each side, and any bits are a number.
        unsafe {
            let (incoming, mut sums) = (from.read_unaligned(), to.read_unaligned());
            for (sum, incoming) in sums.iter_mut().zip(incoming) {
                *sum = incoming.add(*sum);
            }
            to.write_unaligned(sums);
        }
    }
}

/// Adds any count of numbers: most in a loop that the compiler vectorises, and the rest in blocks of halving size.
struct LongSum<T>(PhantomData<T>);

impl<T: Number> RowMethod for LongSum<T> {
    const USES_VECTORS: bool = true;

    #[inline(always)]
    unsafe fn row<V: Vector>(pointers: Pointers, len: usize) {
        let count = len / size_of::<T>();
        let at =
            |index: usize| pointers.offset((index * size_of::<T>()) as i64, (index * size_of::<T>()) as i64);
        // SAFETY: the loop and the blocks divide the caller's row.
        unsafe {
            for index in 0..count / 32 * 32 {
                Sum::<T, 1>::row::<V>(at(index), 0);
            }
            macro_rules! blocks {
                ($($numbers:literal)*) => {$(
                    if count & $numbers != 0 {
                        Sum::<T, $numbers>::row::<V>(at(count & !(2 * $numbers - 1)), 0);
                    }
                )*};
            }
            blocks!(16 8 4 2 1);
        }
    }
}

/// A method with its direction, so that a loop can be compiled for both.
trait Directed {
    type Method: RowMethod;
    const DIRECTION: Direction;
}

struct Gather<M>(PhantomData<M>);
struct Scatter<M>(PhantomData<M>);

impl<M: RowMethod> Directed for Gather<M> {
    type Method = M;
    const DIRECTION: Direction = Direction::Pack;
}

impl<M: RowMethod> Directed for Scatter<M> {
    type Method = M;
    const DIRECTION: Direction = Direction::Unpack;
}

fn compile<D: Directed>(isa: Isa) -> RowFunction {
    for_isa!(isa if <D::Method as RowMethod>::USES_VECTORS, "Rust" fn<V, D: Directed>(pointers: Pointers, rows: &Rows) {
        let len = rows.len;
        rows.each(D::DIRECTION, pointers, #[inline(always)] |row| D::Method::row::<V>(row, len));
        D::Method::finish::<V>();
    })
}
