//! The receiver's side of a shared message: recognises a notice, and unpacks its payload.

use std::ffi::c_int;

use super::communicators::CommunicatorId;
use super::destination::Destination;
use super::lengths::SHORTEST_NOTICE;
use super::node::Node;
use super::notice::{NoticeStart, PAYLOAD_OFFSET};
use super::segment::PostedNotice;
use crate::arguments::{Address, Code, SUCCESS};
use crate::host::{Family, Host};

/// A receive that is too short even for a notice is an error of the program's, and keeps at most the notice's first
/// bytes. With fewer than this many, we cannot be sure which notice it was, so that notice's buffer is never released.
const BYTES_TO_BE_SURE: usize = 4;

/// A payload that has been unpacked.
#[derive(Clone, Copy)]
pub struct Delivered {
    /// The byte count that the host gives for the notice, and the one that the program must see instead.
    counts: [usize; 2],
    /// The communicator, if the payload was too long for the receive. The host cannot know that, so we must raise the
    /// error.
    pub truncated_on: Option<CommunicatorId>,
}

impl Delivered {
    /// # Safety
    /// The status can be written, and is that of the receive.
    pub unsafe fn correct(&self, host: &Host, status: Address) {
        let [of_notice, of_payload] = self.counts;
        // SAFETY: guaranteed by the caller. A status that the host has left empty, or has truncated, stays as it is.
        unsafe {
            if host.bytes_counted(status) == of_notice {
                host.set_bytes(status, of_payload);
            }
        }
    }
}

/// A notice that is waiting for this rank.
#[derive(Clone, Copy)]
struct Found {
    start: NoticeStart,
    notice: PostedNotice,
}

impl Found {
    fn bytes(&self) -> Vec<u8> {
        self.start.to_bytes().into_iter().cycle().take(self.notice.len).collect()
    }
}

/// What a receive's status says of its message.
#[derive(Clone, Copy)]
struct Received {
    source_and_tag: [c_int; 2],
    len: usize,
    /// False for `MPI_Isendrecv`, whose status MPICH leaves empty. Only the buffer can then be looked at.
    is_reliable: bool,
}

impl Received {
    fn has_envelope_of(&self, notice: &PostedNotice) -> bool {
        !self.is_reliable || self.source_and_tag == [notice.source, notice.tag]
    }

    fn matches(&self, notice: &PostedNotice) -> bool {
        self.has_envelope_of(notice) && (!self.is_reliable || self.len == notice.len)
    }
}

/// If a receive got a notice, replaces it with the payload. The caller then corrects the status.
///
/// # Safety
/// The receive has ended with `code`, which is success or truncation, and the program does not know yet. Its status can
/// be read.
#[inline(always)]
pub unsafe fn deliver_if_notice(
    destination: Destination,
    status: Address,
    is_status_reliable: bool,
    code: Code,
) -> Option<Delivered> {
    // SAFETY: guaranteed by the caller.
    unsafe {
        let node = Node::get().filter(|node| !is_status_reliable || node.may_be_notice(status, code))?;
        look_and_deliver(node, destination, status, is_status_reliable, code)
    }
}

/// # Safety
/// As for [`deliver_if_notice`].
#[inline(never)]
unsafe fn look_and_deliver(
    node: &Node,
    destination: Destination,
    status: Address,
    is_status_reliable: bool,
    code: Code,
) -> Option<Delivered> {
    let (host, capacity) = (node.host, destination.capacity(node.host));
    // SAFETY: guaranteed by the caller. Each search stays within the capacity.
    let Found { start, notice } = unsafe {
        let (source_and_tag, len) = (host.source_and_tag(status), host.bytes_counted(status));
        let received = Received { source_and_tag, len, is_reliable: is_status_reliable };
        let found = if code != SUCCESS {
            find_truncated(node, destination, received)
        } else if is_status_reliable
            && (!(SHORTEST_NOTICE..=capacity).contains(&len) || host.was_cancelled(status))
        {
            None
        } else {
            find_by_key(node, destination)
                .filter(|found| received.matches(&found.notice))
                .or_else(|| find_overwritten(node, destination, received))
        };
        found?
    };
    let (segment, is_sure) = (node.segment(start.sender), capacity >= BYTES_TO_BE_SURE);
    if is_sure && !segment.slot(start.slot).take(notice.key) {
        return None;
    }
    let (payload, len) =
        (segment.buffer(start.slot).offset(PAYLOAD_OFFSET as i64), notice.payload_len.min(capacity));
    // SAFETY: guaranteed by the caller, and the sender leaves the payload alone until it is released.
    let is_whole =
        unsafe { destination.unpack(node, payload, len, notice.saving) } && len == notice.payload_len;
    if is_sure {
        segment.slot(start.slot).release();
    }
    let count = if counts_whole_message(host) { notice.payload_len } else { len };
    Some(Delivered {
        counts: [notice.len, count],
        truncated_on: (code == SUCCESS && !is_whole).then_some(notice.comm),
    })
}

/// After truncation, Open MPI's status counts the whole message. Other hosts count what they kept.
fn counts_whole_message(host: &Host) -> bool {
    host.family == Family::OpenMpi
}

/// The notice that the host has put in a pending receive's buffer, if any.
///
/// # Safety
/// The start of the buffer may be read.
pub unsafe fn notice_in(node: &Node, destination: Destination) -> Option<PostedNotice> {
    // SAFETY: guaranteed by the caller.
    unsafe { find_by_key(node, destination) }.map(|found| found.notice)
}

/// # Safety
/// The start of the buffer may be read.
unsafe fn find_by_key(node: &Node, destination: Destination) -> Option<Found> {
    let mut bytes = (destination.capacity(node.host) >= SHORTEST_NOTICE).then_some([0; SHORTEST_NOTICE])?;
    // SAFETY: guaranteed by the caller.
    unsafe { destination.read_start(node, &mut bytes) };
    let start = NoticeStart::from_bytes(&bytes);
    let notice = node.segments.get(start.sender)?.slot(start.slot).posted()?;
    (notice.key == start.key && notice.recipient == node.index()).then_some(Found { start, notice })
}

fn waiting(node: &Node) -> impl Iterator<Item = Found> {
    node.segments.iter().enumerate().flat_map(|(sender, segment)| {
        let found = move |(slot, notice): (_, PostedNotice)| Found {
            start: NoticeStart { key: notice.key, sender, slot },
            notice,
        };
        segment.notices_to(node.index()).map(found)
    })
}

/// Finds the notice, if any, that the host has truncated.
///
/// # Safety
/// The whole buffer may be read.
#[cold]
unsafe fn find_truncated(node: &Node, destination: Destination, received: Received) -> Option<Found> {
    let capacity = destination.capacity(node.host);
    let is_possible = |Found { notice, .. }: &Found| match counts_whole_message(node.host) {
        true => notice.len > capacity && received.matches(notice),
        false => notice.len > capacity && received.has_envelope_of(notice),
    };
    let possible: Vec<_> = waiting(node).filter(is_possible).collect();
    let mut kept = possible.first().map(|_| vec![0; capacity])?;
    // SAFETY: guaranteed by the caller.
    unsafe { destination.read_start(node, &mut kept) };
    // Of several that fit, prefer one that no earlier truncation may have matched.
    let fitting = possible.iter().filter(|found| found.bytes().starts_with(&kept));
    let found = fitting.min_by_key(|found| found.notice.may_be_spent).copied();
    if found.is_none() || capacity < BYTES_TO_BE_SURE {
        possible.iter().for_each(|Found { start, .. }| {
            node.segment(start.sender).slot(start.slot).mark_as_maybe_spent()
        });
    }
    found
}

/// Finds the notice, if any, in a receive whose items overlap. MPI forbids those, but hosts accept them. The end of the
/// notice may have overwritten its start, so this looks for the one whose last bytes agree best.
///
/// # Safety
/// The bytes that were received may be read.
#[cold]
unsafe fn find_overwritten(node: &Node, destination: Destination, received: Received) -> Option<Found> {
    let mut kept = (received.is_reliable && destination.overlaps(node.host, received.len))
        .then(|| vec![0; received.len])?;
    // SAFETY: guaranteed by the caller.
    unsafe { destination.read_start(node, &mut kept) };
    let agreeing = |found: &Found| found.bytes().iter().zip(&kept).rev().take_while(|(a, b)| a == b).count();
    let possible = waiting(node).filter(|found| received.matches(&found.notice));
    possible.max_by_key(agreeing).filter(|found| agreeing(found) > 0)
}
