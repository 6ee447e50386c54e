//! Moves between two types that cannot be lined up, a piece at a time: pack into a buffer, cast there if that is wanted,
//! and unpack. The buffer stays in the caches, so this is still one pass over memory.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::problem::{Items, Problem};
use super::staging::StagingBuffer;
use crate::nest::{Direction, Pointers};
use crate::sys::hardware::CACHE_LINE;

const LINE: usize = CACHE_LINE as usize;

/// The size of the stack buffer for moves that do not transpose. It fits the first cache.
const STACK_BUFFER: usize = 16 << 10;

#[derive(Clone, Copy)]
pub(super) struct Conversion<'a> {
    /// The bytes in an element of the source and of the target.
    pub sizes: [usize; 2],
    /// Whether each side is one run, and so needs no buffer.
    pub is_run: [bool; 2],
    /// Converts so many packed elements.
    pub convert: &'a dyn Fn(Pointers, usize),
}

/// Moves a range of the stream's `elements`, which are bytes unless there is a conversion. It is out of line so that only
/// these moves pay for the stack.
///
/// # Safety
/// The range lies in both streams, between the target's elements. The items are valid from their `origins`, and no byte
/// written is named twice or also read.
#[inline(never)]
pub(super) unsafe fn run(
    from: Items,
    to: Items,
    origins: Pointers,
    elements: Range<usize>,
    conversion: Option<Conversion>,
) {
    let (sizes, is_run) = conversion.map_or(([1; 2], [false; 2]), |it| (it.sizes, it.is_run));
    // The bytes of buffer that an element takes on each side. A copy unpacks from where it has packed.
    let buffered = [0, 1].map(|side| if is_run[side] { 0 } else { sizes[side] });
    let (before_target, per_element) = match conversion {
        Some(_) => (buffered[0], (buffered[0] + buffered[1]).max(1)),
        None => (0, 1),
    };
    // A transposing type needs enough columns to work on, even if they only fit the second cache.
    let columns = (from.column_buffer_len() / sizes[0]).max(to.column_buffer_len() / sizes[1]);
    let mut on_stack = [MaybeUninit::<u8>::uninit(); STACK_BUFFER + LINE];
    let mut for_columns = StagingBuffer::new(columns * per_element);
    let aligned = on_stack.as_ptr().addr().wrapping_neg() % LINE;
    let (room, piece): (&mut [_], _) = match for_columns.len() > STACK_BUFFER {
        true => (&mut for_columns, columns),
        false => (&mut on_stack[aligned..], STACK_BUFFER / per_element / LINE * LINE),
    };
    let source_buffer = room.as_mut_ptr().cast::<u8>();
    let target_buffer = source_buffer.wrapping_add(piece * before_target);
    let mut start = elements.start;
    while start < elements.end {
        // An operation that combines needs whole numbers. A cast's programs move bytes, so this leaves its end alone.
        let end = to.program.element_start(elements.end.min(start + piece));
        let [read, written] = sizes.map(|size| start * size..end * size);
        let mut packed = origins
            .offset(from.program.start, to.program.start)
            .offset(read.start as i64, written.start as i64);
        // SAFETY: the piece fits the buffers, and is whole elements of both streams. The caller guarantees that the
        // items are valid.
        unsafe {
            if !is_run[0] {
                packed.from = source_buffer;
                super::run::run(&Problem::new(
                    Direction::Pack,
                    from,
                    Pointers { to: source_buffer, ..origins },
                    read,
                ));
            }
            if !is_run[1] {
                packed.to = target_buffer;
            }
            conversion.inspect(|it| (it.convert)(packed, end - start));
            if !is_run[1] {
                let pointers = Pointers { from: target_buffer, ..origins };
                super::run::run(&Problem::new(Direction::Unpack, to, pointers, written));
            }
        }
        start = end;
    }
}
