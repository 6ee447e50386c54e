//! Decides whether a blocking collective within one node goes through shared memory.
//!
//! All ranks must go the same way, although their types differ. So they vote, by an allgather in which they add up their
//! estimated gains, and say where they have packed their data. A nonblocking collective must not wait for other ranks,
//! and so cannot vote.

use std::ffi::c_int;

use smallvec::SmallVec;

use super::buffer::{CollectiveBuffer, Form};
use super::exchange::{self, paired_blocks};
use super::group::Pattern;
use super::transfers::{Blocks, Transfers, Unusable};
use crate::arguments::{Buffer, Code, Handle, SUCCESS};
use crate::buffers::{RuntimeSnapshot, TypedBuffer};
use crate::cost::{self, DataAccess, Route};
use crate::host::{Host, fast_path};
use crate::profile::forcing;
use crate::sharing::{self, Communicator, EndingCall, Group, Lease, Node, SlotIndex, VoteSchedule};

/// Where all blocks have one size, every rank knows it. A call with blocks smaller than the first size never votes, and
/// one with blocks of the second size always does, since a vote is then a small part of its time.
const LEAST_BYTES_TO_VOTE: usize = 1 << 10;
const BYTES_TO_VOTE_ALWAYS: usize = 256 << 10;
/// The gain that a forced rank claims, in nanoseconds. It outweighs any loss of the others.
const FORCED_GAIN: f32 = 1e15;

/// Whether a call is known, without asking the host, to have no vote. If so, that counts as one call of its schedule.
///
/// # Safety
/// As for [`run`].
#[inline(always)]
pub unsafe fn skips_vote(pattern: Pattern, buffers: &[CollectiveBuffer; 2], comm: Handle) -> bool {
    let Some(node) = Node::get() else { return true };
    let known_len =
        |Buffer { count, datatype, .. }| fast_path::known_size(datatype)?.checked_mul(count as usize);
    // SAFETY: guaranteed by the caller.
    let Some(comm) = (unsafe { Communicator::find_cached(comm) }) else { return false };
    let block_len = even_block(pattern, buffers, &comm.group).map(known_len);
    // SAFETY: guaranteed by the caller.
    block_len != Some(None) && !unsafe { has_vote(node, comm, pattern, buffers, block_len.flatten()) }
}

/// Runs the call through shared memory if the ranks vote for that. `None` means that all of them go the usual way.
///
/// # Safety
/// The arguments are as MPI requires, and the call has not yet reached the host.
#[inline(always)]
pub unsafe fn run(pattern: Pattern, buffers: &[CollectiveBuffer; 2], comm: Handle) -> Option<Code> {
    // SAFETY: guaranteed by the caller.
    let (node, comm) = (Node::get()?, unsafe { Communicator::find(comm) }?);
    let schedule = schedule_of(pattern, buffers, comm);
    let block_len =
        even_block(pattern, buffers, &comm.group).map(|block| node.host.packed_len(block).unwrap_or(0));
    // SAFETY: guaranteed by the caller.
    unsafe {
        has_vote(node, comm, pattern, buffers, block_len)
            .then(|| SharedCall { node, comm, pattern, schedule }.run(buffers))?
    }
}

#[inline(always)]
fn schedule_of<'a>(
    pattern: Pattern,
    buffers: &[CollectiveBuffer; 2],
    comm: &'a Communicator,
) -> &'a VoteSchedule {
    &comm.votes[pattern.number() * Form::COUNT + form_of(buffers)]
}

/// `block_len` is the length of the [`even_block`].
///
/// # Safety
/// As for [`run`].
#[inline(always)]
unsafe fn has_vote(
    node: &Node,
    comm: &Communicator,
    pattern: Pattern,
    buffers: &[CollectiveBuffer; 2],
    block_len: Option<usize>,
) -> bool {
    // SAFETY: guaranteed by the caller.
    if node.rejects_aliases && unsafe { is_aliased_at_root(pattern, buffers, &comm.group) } {
        return false;
    }
    let is_due = node.is_forced
        || match block_len {
            Some(..LEAST_BYTES_TO_VOTE) => false,
            Some(BYTES_TO_VOTE_ALWAYS..) => true,
            _ => !schedule_of(pattern, buffers, comm).skips(),
        };
    is_due && comm.is_within(node)
}

/// Whether this is the root of a gather or scatter whose own block is also its other buffer, by MPICH's test. MPICH
/// rejects that call without communicating, so the program may not have made it on the other ranks.
///
/// # Safety
/// As for [`run`].
#[inline(always)]
unsafe fn is_aliased_at_root(
    pattern: Pattern,
    [send, receive]: &[CollectiveBuffer; 2],
    group: &Group,
) -> bool {
    let (own, all) = match pattern {
        Pattern::Gather { root } if root == group.rank as c_int => (send, receive),
        Pattern::Scatter { root } if root == group.rank as c_int => (receive, send),
        _ => return false,
    };
    let first_item = match (own.form, all.form) {
        (Form::Even { count: 0 }, _) => return false,
        (Form::Even { count }, Form::Even { count: other }) if count == other => {
            count.wrapping_mul(group.rank as i64)
        }
        // SAFETY: guaranteed by the caller, and neither array is null.
        (_, Form::Varying { counts }) if !counts.is_null() && !all.displacements.is_null() => unsafe {
            if counts.get(group.rank) == 0 {
                return false;
            }
            all.displacements.get(group.rank)
        },
        _ => return false,
    };
    let is_at = |size: usize| own.address == all.address.offset(first_item.wrapping_mul(size as i64));
    group.host.same(own.datatype, all.datatype)
        && group.host.packed_len(Buffer::new(own.address, 1, own.datatype)).is_some_and(is_at)
}

/// Which of the plain, `v` and `w` forms a call has.
#[inline(always)]
fn form_of([send, receive]: &[CollectiveBuffer; 2]) -> usize {
    send.form.number().max(receive.form.number())
}

/// One of the blocks, if MPI requires them to have the same length on every rank.
#[inline(always)]
fn even_block(pattern: Pattern, buffers: &[CollectiveBuffer; 2], group: &Group) -> Option<Buffer> {
    let is_root = |root| root == group.rank as c_int;
    let significant = match pattern {
        _ if form_of(buffers) > 0 || pattern.is_neighbourhood() => return None,
        Pattern::Gather { root } if !is_root(root) => &buffers[0],
        Pattern::Scatter { root } if is_root(root) => &buffers[0],
        _ => &buffers[1],
    };
    let Form::Even { count } = significant.form else { return None };
    Some(Buffer::new(significant.address, count, significant.datatype))
}

/// What one rank says in a vote.
#[derive(Clone, Copy, PartialEq)]
enum Stance {
    Veto,
    /// It will pack if the vote passes, and the ranks then vote again.
    Unprepared,
    /// It has packed its blocks into this slot, or has none for other ranks.
    Ready(Option<SlotIndex>),
}

impl Stance {
    fn ballot(self, gain: f32) -> [u64; 1] {
        let number = match self {
            Self::Veto => 0,
            Self::Unprepared => 1,
            Self::Ready(slot) => slot.map_or(2, |slot| 3 + u64::from(slot)),
        };
        [number << 32 | u64::from(gain.to_bits())]
    }

    fn read([ballot]: [u64; 1]) -> (Self, f32) {
        let stance = match ballot >> 32 {
            0 => Self::Veto,
            1 => Self::Unprepared,
            number => Self::Ready(number.checked_sub(3).map(|slot| slot as SlotIndex)),
        };
        (stance, f32::from_bits(ballot as u32))
    }
}

struct SharedCall<'a> {
    node: &'static Node,
    comm: &'a Communicator,
    pattern: Pattern,
    schedule: &'a VoteSchedule,
}

impl SharedCall<'_> {
    /// # Safety
    /// As for [`run`].
    #[inline(never)]
    unsafe fn run(&self, buffers: &[CollectiveBuffer; 2]) -> Option<Code> {
        let group = &self.comm.group;
        // SAFETY: guaranteed by the caller.
        let described = Host::get().map(|_| unsafe { Transfers::of(self.pattern, buffers, self.comm) });
        let (mut transfers, error) = match described.unwrap_or(Err(Unusable(None))) {
            Ok(transfers) => (Some(transfers), None),
            Err(Unusable(error)) => (None, error),
        };
        let gain = transfers.as_mut().and_then(|transfers| self.estimate(transfers));
        let bytes = transfers
            .iter()
            .flat_map(Transfers::blocks)
            .fold(1usize, |sum, items| sum.saturating_add(items.len));
        let (mut lease, mut stance) = (None, gain.map_or(Stance::Veto, |_| Stance::Unprepared));
        // Other ranks may not release the last call's buffer until they join this vote, so there must be room for both.
        let fits_twice = |transfers| exchange::shared_len(transfers) <= self.node.capacity() / 2;
        let mut is_likely =
            self.schedule.expects_to_pass(bytes) && transfers.as_ref().is_some_and(fits_twice);
        let slots = loop {
            if let Some(transfers) = transfers.as_ref().filter(|_| is_likely && stance == Stance::Unprepared)
            {
                // SAFETY: guaranteed by the caller.
                let packed = unsafe { exchange::pack(self.node, transfers) };
                stance = packed
                    .as_ref()
                    .map_or(Stance::Veto, |lease| Stance::Ready(lease.as_ref().map(|lease| lease.slot)));
                lease = packed.flatten();
            }
            let ballots = match group.gather(stance.ballot(gain.unwrap_or(0.0))) {
                Ok(ballots) => ballots.into_iter().map(Stance::read),
                Err(code) => return Some(code),
            };
            let total: f32 = ballots.clone().map(|(_, gain)| gain).sum();
            if total <= 0.0 || ballots.clone().any(|(stance, _)| stance == Stance::Veto) {
                self.schedule.failed();
                return error;
            }
            let slot = |(stance, _)| if let Stance::Ready(slot) = stance { Some(slot) } else { None };
            if let Some(slots) = ballots.map(slot).collect::<Option<SmallVec<[_; 8]>>>() {
                self.schedule.passed(total / group.size as f32, bytes);
                break slots;
            }
            is_likely = true;
        };
        lease.into_iter().for_each(Lease::hand_over);
        let paired = matches!(self.pattern, Pattern::NeighbourAlltoall)
            .then(|| paired_blocks(self.comm, form_of(buffers)));
        let transfers = transfers.expect("it did not veto");
        let block_of_source = |block: usize| match self.pattern {
            Pattern::Scatter { .. } | Pattern::Alltoall => group.rank,
            _ => paired.map_or(0, |paired: &[c_int]| paired[block] as usize),
        };
        // SAFETY: guaranteed by the caller, and `pack` found every block accessible.
        let is_whole = unsafe { exchange::unpack(self.node, self.comm, &transfers, &slots, block_of_source) };
        Some(if is_whole {
            SUCCESS
        } else {
            sharing::raise_truncation(self.node, self.comm.id, EndingCall::Blocking)
        })
    }

    /// This rank's gain in nanoseconds, or `None` if it cannot share. It also notes each block's saving for the profile.
    fn estimate(&self, transfers: &mut Transfers) -> Option<f32> {
        let memory = RuntimeSnapshot::now();
        let buffer_gain = |blocks: &mut Blocks, route: Route| {
            let all: SmallVec<[TypedBuffer; 8]> = blocks.iter().flatten().copied().collect();
            if all.is_empty() {
                return Some(0.0);
            } else if !all.iter().all(|items| items.is_cpu_memory(memory)) {
                return None;
            }
            let gain = cost::sharing_gain(&all, route);
            blocks.iter_mut().flatten().for_each(|items| items.saving = gain.saving);
            let counts = gain.over_others <= 0.0
                || cost::is_ready_to_share(&all, gain.over_others, DataAccess::Readable);
            Some(if counts { gain.over_others } else { 0.0 })
        };
        let [send_route, receive_route] = self.pattern.routes(self.comm.group.size);
        let gain = buffer_gain(&mut transfers.sent, send_route)?
            + buffer_gain(&mut transfers.received, receive_route)?
            - if self.pattern.has_root() { cost::lockstep(self.node.host) } else { 0.0 };
        (exchange::shared_len(transfers) <= self.node.capacity())
            .then(|| if forcing::is_forced() { FORCED_GAIN } else { gain })
    }
}
