//! Decides whether a blocking collective within one node goes through shared memory.

use std::sync::atomic::Ordering::Acquire;

use smallvec::SmallVec;
use stridepack_host::Handle;

use super::allocator::Lease;
use super::ballots::{Ballot, BallotBox, Stance};
use super::communicators::{self, Voters};
use super::exchange::Exchange;
use super::node::{NODE, Node};
use super::schedule::Schedule;
use crate::buffers::{RuntimeSnapshot, TypedBuffer};
use crate::cost::{self, Route, SharingGain};
use crate::described::{Blocks, Collective, Form};
use crate::profile::Reason;
use crate::settings::SETTINGS;
use crate::state::forcing;

/// Where all blocks have one size, a rank abstains if they are smaller than this.
const LEAST_BYTES_TO_VOTE: usize = 1 << 10;
/// A rank with this much data never backs off, since a vote is then a small part of the call's time.
const BYTES_TO_VOTE_ALWAYS: usize = 256 << 10;
/// The gain that a forced rank claims, in nanoseconds. It outweighs any loss of the others.
const FORCED_GAIN: f32 = 1e15;
/// A trial must confirm a gain of less than this share of the call's time.
const CLOSE_GAIN: f32 = 0.6;

/// This rank's part in the vote on one call. If it is dropped unused, the rank abstains.
pub struct Turn {
    comm: Handle,
    own: &'static BallotBox,
    has_voted: bool,
}

/// Every rank is to call the host.
#[derive(Clone, Copy, Default)]
pub struct NotShared {
    /// This rank abstains from calls like this one before this round.
    pub until: u64,
    /// Set where sharing would have helped this rank.
    pub reason: Option<Reason>,
}

impl Drop for Turn {
    fn drop(&mut self) {
        if !self.has_voted {
            self.own.abstain();
        }
    }
}

impl Turn {
    /// `None` if the communicator cannot share.
    #[inline]
    pub fn on(comm: Handle) -> Option<Self> {
        communicators::ballot_box(comm).filter(|own| own.may_vote()).map(|own| Self {
            comm,
            own,
            has_voted: false,
        })
    }

    pub fn round(&self) -> u64 {
        self.own.next_round()
    }

    /// Runs the call through shared memory, if the ranks vote for that.
    pub fn share<'a>(
        mut self,
        collective: &Collective<'a>,
        [sent, received]: [&Blocks<'a>; 2],
        is_baseline: bool,
    ) -> Result<(), NotShared> {
        let never = NotShared { until: u64::MAX, reason: None };
        let (node, voters) = NODE.get().zip(communicators::voters(self.comm)).ok_or(never)?;
        let (pattern, is_forced) = (collective.pattern, forcing::is_forced());
        let form =
            [&collective.sent, &collective.received].map(|side| side.buffer.form as usize).into_iter().max();
        let bytes =
            sent.items.iter().chain(&received.items).fold(1usize, |sum, items| sum.saturating_add(items.len));
        let is_small = |blocks: &Blocks| {
            blocks.indices.iter().all(|first| blocks.len_of(first.start) < LEAST_BYTES_TO_VOTE)
        };
        if form == Some(Form::Even as usize) && is_small(sent) && is_small(received) && !is_forced {
            return Err(never);
        }
        let schedule = voters.schedules.of(pattern.number() << 2 | form.unwrap_or(0), bytes);
        let backs_off = |round| round < schedule.resumes_at() && bytes < BYTES_TO_VOTE_ALWAYS && !is_forced;
        if backs_off(self.round()) {
            return Err(NotShared { until: schedule.resumes_at(), reason: None });
        } else if is_baseline && schedule.expects_to_pass(bytes) {
            return Err(NotShared { until: 0, reason: Some(Reason::Baseline) });
        }
        if schedule.is_close() && SETTINGS.measures_time() && !is_forced {
            let verdict = schedule.trial.next(true);
            if !verdict.converts {
                let until = if verdict.is_final { u64::MAX } else { 0 };
                return Err(NotShared { until, reason: Some(Reason::Timed) });
            }
        }
        let refused = NotShared { until: 0, reason: Some(Reason::NotShared) };
        let mut exchange =
            Exchange::new(collective, sent, received).ok_or(NotShared { until: u64::MAX, ..refused })?;
        let ballot = estimate(collective, &mut exchange, node).ok_or(refused)?;
        self.has_voted = true;
        let vote = Vote { node, voters: &voters, own: self.own, schedule, bytes };
        if vote.run(exchange, ballot) {
            return Ok(());
        }
        let until = if backs_off(self.round()) { schedule.resumes_at() } else { 0 };
        Err(NotShared { until, reason: refused.reason.filter(|_| ballot.gain > 0.0) })
    }
}

/// This rank's ballot, or `None` if it cannot share. It also notes each block's saving for the profile.
fn estimate(collective: &Collective, exchange: &mut Exchange, node: &Node) -> Option<Ballot> {
    let memory = RuntimeSnapshot::now();
    let gain_of = |blocks: &mut [TypedBuffer], route: Route| {
        if blocks.is_empty() {
            return Some(SharingGain::default());
        } else if !blocks.iter().all(|items| items.is_cpu_memory(memory)) {
            return None;
        }
        let gain = cost::sharing_gain(blocks, route);
        blocks.iter_mut().for_each(|items| items.saving = gain.saving);
        let counts = gain.over_others <= 0.0 || cost::is_ready_to_share(blocks, gain.over_others);
        Some(SharingGain { over_others: if counts { gain.over_others } else { 0.0 }, ..gain })
    };
    let [send_route, receive_route] = collective.routes();
    let (sent, received) = (
        gain_of(&mut exchange.sent.items, send_route)?,
        gain_of(&mut exchange.received.items, receive_route)?,
    );
    let lockstep = collective.pattern.root().map_or(0.0, |_| cost::lockstep(collective.group.host));
    // A call in which no rank has data may have a wrong root or buffer, which only the host reports.
    let has_data = !(exchange.sent.items.is_empty() && exchange.received.items.is_empty());
    exchange.fits(node.capacity).then(|| Ballot {
        stance: Stance::Unprepared,
        balance: exchange.balance(),
        gain: if forcing::is_forced() && has_data {
            FORCED_GAIN
        } else {
            sent.over_others + received.over_others - lockstep
        },
        time: sent.others_time + received.others_time,
    })
}

struct Vote<'a> {
    node: &'static Node,
    voters: &'a Voters,
    own: &'a BallotBox,
    schedule: &'a Schedule,
    bytes: usize,
}

impl Vote<'_> {
    /// Votes, and moves the data if the vote passes. Returns whether it did.
    fn run(&self, mut exchange: Exchange, mut ballot: Ballot) -> bool {
        // Other ranks may not release the last call's buffer until they join this vote, so there must be room for both.
        let packs_first = self.schedule.expects_to_pass(self.bytes) && exchange.fits(self.node.capacity / 2);
        let (first, mut lease) = (self.own.next_round(), None);
        for round in [first, first + 1] {
            if ballot.stance == Stance::Unprepared && (packs_first || round > first) {
                let packed = exchange.pack(self.node);
                let number = |lease: &Option<Lease>| lease.as_ref().map(|lease| lease.number);
                ballot.stance = packed.as_ref().map_or(Stance::Veto, |lease| Stance::Ready(number(lease)));
                lease = packed.flatten();
            }
            let Some(ballots) = self.gather(round, ballot) else { break };
            let (gain, time) =
                ballots.iter().fold((0.0, 0.0), |(gain, time), each| (gain + each.gain, time + each.time));
            let is_balanced = ballots.iter().fold(0, |sum, each| each.balance.wrapping_add(sum)) == 0;
            if gain <= 0.0 || !is_balanced || ballots.iter().any(|each| each.stance == Stance::Veto) {
                break;
            }
            let buffer =
                |each: &Ballot| if let Stance::Ready(buffer) = each.stance { Some(buffer) } else { None };
            if let Some(buffers) = ballots.iter().map(buffer).collect::<Option<SmallVec<[_; 8]>>>() {
                self.schedule.passed(self.bytes, gain < CLOSE_GAIN * time);
                lease.into_iter().for_each(Lease::hand_over);
                let buffer_of = |rank| (self.voters.indices[rank as usize], buffers[rank as usize]);
                // SAFETY: every rank has seen these same ballots, and so hands its buffer over too.
                unsafe { exchange.unpack(self.node, buffer_of) };
                return true;
            }
        }
        self.schedule.failed(first);
        false
    }

    /// Casts a ballot, and waits for every member. `None` if any has abstained.
    fn gather(&self, round: u64, ballot: Ballot) -> Option<SmallVec<[Ballot; 8]>> {
        self.own.cast(round, ballot);
        let headers = self.voters.indices.iter().map(|&index| self.node.header(index));
        for header in headers.clone() {
            let ballots = &header.ballots[self.voters.number];
            self.node.ranks.wait_until(|| ballots.has_reached(round) || header.has_left.load(Acquire));
        }
        headers.map(|header| header.ballots[self.voters.number].read(round)).collect()
    }
}
