//! Chooses the length of a notice, so that a probe can tell it from a message of the program's.
//!
//! A probe sees a message's source, tag and length, but not its bytes. So a sender keeps two rules for each tag:
//!
//! - A notice never has a length that the program has already sent.
//! - Notices that wait for one receiver at the same time have the same length only if their payloads do.
//!
//! The program may still send such a length later, while a notice waits. `convert::probe` settles that case.

use std::ffi::c_int;

use super::allocator::NoticeLengths;
use super::node::Node;
use super::segment::LengthsByTag;
use crate::arguments::{Buffer, Handle};
use crate::host::fast_path;
use crate::types::SHORT_MESSAGE;

/// The bytes at the start of a notice that identify it.
pub(super) const SHORTEST_NOTICE: usize = 24;

/// Whether a send is known, without asking the host, to need no [`note_program_send`].
#[inline(always)]
pub fn needs_no_note(count: impl Into<i64>, datatype: Handle, tag: c_int) -> bool {
    let (Some(node), count) = (Node::get(), count.into() as usize) else { return true };
    let is_noted =
        |len| !(SHORTEST_NOTICE..SHORT_MESSAGE).contains(&len) || node.own.sent_by_program.contains(len, tag);
    count >= SHORT_MESSAGE || fast_path::known_size(datatype).is_some_and(|size| is_noted(size * count))
}

/// Records the length of a message that the program is about to send, if a notice could have that length.
#[inline(always)]
pub fn note_program_send(buffer: Buffer, tag: c_int) {
    if let Some(node) = Node::get().filter(|_| (1..SHORT_MESSAGE as i64).contains(&buffer.count))
        && let Some(len @ SHORTEST_NOTICE..SHORT_MESSAGE) = node.host.packed_len(buffer)
    {
        node.own.sent_by_program.insert(len, tag);
    }
}

/// The shortest of the `candidates` that keeps the rules, for a notice that is otherwise like `wanted`.
///
/// A notice is never longer than its payload. So it fits any receive that the payload fits, and the payload then
/// overwrites all of it.
pub(super) fn choose(
    wanted: NoticeLengths,
    candidates: &[u16],
    sent_by_program: &LengthsByTag,
    waiting: impl Iterator<Item = NoticeLengths>,
) -> Option<NoticeLengths> {
    let mut taken = [0u64; SHORT_MESSAGE / 64];
    waiting
        .filter(|other| {
            (other.recipient, other.tag) == (wanted.recipient, wanted.tag) && other.payload != wanted.payload
        })
        .for_each(|other| taken[other.notice / 64] |= 1 << (other.notice % 64));
    let is_free =
        |&len: &usize| taken[len / 64] >> (len % 64) & 1 == 0 && !sent_by_program.contains(len, wanted.tag);
    let lengths = candidates.iter().map(|&len| usize::from(len));
    let notice = lengths.filter(|len| (SHORTEST_NOTICE..=wanted.payload).contains(len)).find(is_free)?;
    Some(NoticeLengths { notice, ..wanted })
}
