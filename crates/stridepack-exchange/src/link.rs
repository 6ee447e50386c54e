//! All that passes between this rank and one peer.

use std::sync::atomic::{Ordering, fence};

use stridepack_host::Group;

use crate::arrays::LocalArrays;
use crate::error::{ErrorKind, Result};
use crate::geometry::{Flow, Share};
use crate::pieces::{Cutter, Parcel, Piece, Update, packed_side};
use crate::routes::{Choice, Estimate};
use crate::shared::{Place, Region, place_of};
use crate::transport::{Answer, Buffers, Label, Messages, Ring, TypedMessages};

/// The two directions of a link, as indices.
pub const OUT: usize = 0;
pub const IN: usize = 1;

/// What is the same for all the links in one run.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub group: &'a Group,
    pub arrays: &'a LocalArrays,
    pub flow: Flow,
    pub update: Update,
}

pub enum Channel {
    Ring(Ring),
    Messages(Messages),
}

/// The moves of one flow. Those for a straight route are made when that route is first used.
#[derive(Default)]
struct Moves {
    /// By direction.
    parcels: [Vec<Parcel>; 2],
    typed: [Option<TypedMessages>; 2],
    direct: Option<Vec<[Piece; 2]>>,
}

/// How far one direction has got in a run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// This parcel is the next.
    Parcel(usize),
    /// The peer is yet to be told where our arrays are.
    Offering,
    Offered,
    /// The MPI is moving it.
    Typed,
    Ended,
}

pub struct Link {
    pub peer: usize,
    /// By this rank's side: what it has that the peer wants, and what it wants that the peer has.
    dealings: [Vec<(usize, Share)>; 2],
    buffers: Buffers,
    channel: Channel,
    /// The estimates, by flow and direction. On a ring only the sender's estimate is used.
    pub estimates: [[Estimate; 2]; 2],
    moves: [Option<Moves>; 2],
    stages: [Stage; 2],
    /// The places of the arrays that were last offered, and whether the peer could not read them.
    offer: (Vec<Place>, bool),
    /// Whether the peer's last data was read straight from its arrays.
    was_direct: bool,
}

/// The packed bytes of some dealings.
pub fn bytes_of(arrays: &LocalArrays, dealings: &[(usize, Share)], flow: Flow) -> u64 {
    let bytes = |(array, share): &(usize, Share)| {
        let array = &arrays.0[*array];
        (share.elements() * array.sides[packed_side(array, flow)].element_size()) as u64
    };
    dealings.iter().map(bytes).sum()
}

impl Link {
    /// `estimate` is for one direction's dealings in one flow.
    pub fn new(
        peer: usize,
        dealings: [Vec<(usize, Share)>; 2],
        (channel, buffers): (Channel, Buffers),
        estimate: impl Fn(&[(usize, Share)], Flow) -> Estimate,
    ) -> Self {
        let estimates = [Flow::Forwards, Flow::Backwards]
            .map(|flow| flow.sides().map(|side| estimate(&dealings[side], flow)));
        let (moves, stages, offer) = (Default::default(), [Stage::Ended; 2], Default::default());
        Self { peer, dealings, buffers, channel, estimates, moves, stages, offer, was_direct: false }
    }

    pub fn uses_messages(&self) -> bool {
        matches!(self.channel, Channel::Messages(_))
    }

    /// The memory that its buffers take on this rank.
    pub fn buffer_bytes(&self) -> usize {
        self.buffers.count * self.buffers.capacity * if self.uses_messages() { 2 } else { 1 }
    }

    pub fn bytes(&self, arrays: &LocalArrays, flow: Flow, direction: usize) -> u64 {
        bytes_of(arrays, &self.dealings[flow.sides()[direction]], flow)
    }

    pub fn prepare(&mut self, cutter: &mut Cutter, arrays: &LocalArrays, flow: Flow) -> Result<()> {
        let [sent, received] = flow
            .sides()
            .map(|side| cutter.parcels(arrays, &self.dealings[side], side, self.buffers.capacity));
        self.moves[flow as usize] = Some(Moves { parcels: [sent?, received?], ..Moves::default() });
        Ok(())
    }

    /// The estimates that a trial could overturn, with the arrays where they are now.
    pub fn open_estimates(&mut self, arrays: &LocalArrays, flow: Flow) -> Vec<Estimate> {
        let [out, incoming] = self.estimates[flow as usize];
        match self.channel {
            Channel::Ring(_) => self.find_places(arrays, flow).then_some(out).into_iter().collect(),
            Channel::Messages(_) => vec![out, incoming],
        }
    }

    /// The route that a run would take. On a ring the sender chooses, so for what comes in this is the last run's.
    pub fn route(&self, arrays: &LocalArrays, flow: Flow, direction: usize, choice: Choice) -> &'static str {
        let is_straight = self.estimates[flow as usize][direction].is_straight_under(choice);
        let is_direct = || match direction {
            OUT => is_straight && !self.offer.1 && self.places(arrays, flow).all(|place| place.is_some()),
            _ => self.was_direct,
        };
        match self.channel {
            Channel::Ring(_) if is_direct() => "a direct copy",
            Channel::Ring(_) => "a shared buffer",
            Channel::Messages(_) if is_straight => "messages of the MPI's datatypes",
            Channel::Messages(_) => "packed messages",
        }
    }

    /// Those of the arrays that are sent, each `None` unless it is in shared memory.
    fn places(&self, arrays: &LocalArrays, flow: Flow) -> impl Iterator<Item = Option<Place>> {
        let side = flow.sides()[OUT];
        self.dealings[side]
            .iter()
            .map(move |(array, _)| &arrays.0[*array].sides[side])
            .map(|it| place_of(it.first, it.span()))
    }

    /// Notes where the arrays that are sent now lie. Returns whether the peer may be able to read them there.
    fn find_places(&mut self, arrays: &LocalArrays, flow: Flow) -> bool {
        if !self.places(arrays, flow).eq(self.offer.0.iter().copied().map(Some)) {
            let Some(places) = self.places(arrays, flow).collect() else { return false };
            self.offer = (places, false);
        }
        !self.offer.1
    }

    /// Starts a run, whose flow has been prepared.
    ///
    /// # Safety
    /// The arrays stay valid until the run has ended.
    pub unsafe fn begin(&mut self, Run { group, arrays, flow, update }: Run, choice: Choice) -> Result<()> {
        for direction in [IN, OUT] {
            let is_straight = self.estimates[flow as usize][direction].is_straight_under(choice);
            let is_offered =
                is_straight && direction == OUT && !self.uses_messages() && self.find_places(arrays, flow);
            let moves = self.moves[flow as usize].as_mut().expect("the flow was prepared");
            self.stages[direction] = match &mut self.channel {
                _ if moves.parcels[direction].is_empty() => Stage::Ended,
                Channel::Ring(_) if is_offered => Stage::Offering,
                Channel::Messages(_) if is_straight && update == Update::REPLACE => {
                    let typed = match &mut moves.typed[direction] {
                        Some(typed) => typed,
                        unmade => {
                            let side = flow.sides()[direction];
                            let parcels = Cutter::new(flow).parcels(
                                arrays,
                                &self.dealings[side],
                                side,
                                TypedMessages::CAPACITY,
                            )?;
                            unmade.insert(TypedMessages::new(group.host, parcels.into_iter().flatten())?)
                        }
                    };
                    // SAFETY: the messages end before the run does, and the caller keeps the arrays valid until then.
                    unsafe { typed.post(group, self.peer, arrays, direction == OUT) }?;
                    Stage::Typed
                }
                Channel::Messages(messages) if direction == IN => {
                    messages.expect(moves.parcels[IN].len())?;
                    Stage::Parcel(0)
                }
                _ => Stage::Parcel(0),
            };
        }
        Ok(())
    }

    #[inline]
    pub fn has_ended(&self, direction: usize) -> bool {
        self.stages[direction] == Stage::Ended
    }

    /// Takes the next step in sending, if it can be taken now. Returns whether it could.
    ///
    /// # Safety
    /// The run has begun, and the arrays are valid.
    #[inline]
    pub unsafe fn send(&mut self, Run { group, arrays, flow, .. }: Run) -> Result<bool> {
        let moves = self.moves[flow as usize].as_mut().expect("the flow was prepared");
        let parcels = &moves.parcels[OUT];
        let pack = |index: usize, room: *mut u8| {
            let pack = |len, piece: &Piece| {
                // SAFETY: a parcel fits the room of its channel.
                unsafe { piece.pack(arrays, room.add(len)) }.map(|()| len + piece.packed_bytes)
            };
            parcels[index].iter().try_fold(0, pack)
        };
        self.stages[OUT] = match (self.stages[OUT], &mut self.channel) {
            (Stage::Parcel(index), Channel::Ring(ring)) => {
                let Some(room) = ring.room() else { return Ok(false) };
                pack(index, room)?;
                ring.send(Label { flow, is_offer: false });
                if index + 1 == parcels.len() { Stage::Ended } else { Stage::Parcel(index + 1) }
            }
            (Stage::Offering, Channel::Ring(ring)) => {
                let Some(room) = ring.room() else { return Ok(false) };
                // SAFETY: a slot is aligned, and has room for a place for each array.
                unsafe {
                    room.cast::<Place>().copy_from_nonoverlapping(self.offer.0.as_ptr(), self.offer.0.len())
                };
                // The program may have filled its arrays with streaming stores, which only a full fence orders.
                fence(Ordering::SeqCst);
                ring.send(Label { flow, is_offer: true });
                Stage::Offered
            }
            (Stage::Offered, Channel::Ring(ring)) => {
                let Some(answer) = ring.answer() else { return Ok(false) };
                self.offer.1 = answer == Answer::Declined;
                if self.offer.1 { Stage::Parcel(0) } else { Stage::Ended }
            }
            (Stage::Parcel(index), Channel::Messages(messages)) if index < parcels.len() => {
                let Some(room) = messages.room()? else { return Ok(false) };
                messages.send(pack(index, room)?)?;
                Stage::Parcel(index + 1)
            }
            (Stage::Parcel(_), Channel::Messages(messages)) => match messages.has_sent_all()? {
                true => Stage::Ended,
                false => return Ok(false),
            },
            (Stage::Typed, _)
                if let Some(typed) = &mut moves.typed[OUT]
                    && typed.have_ended(group.host)? =>
            {
                Stage::Ended
            }
            _ => return Ok(false),
        };
        Ok(true)
    }

    /// Fills each free buffer once. Going on while the peer empties them would keep it from sending. Nor does it test
    /// the last message, since Open MPI would then move one direction before the other.
    ///
    /// # Safety
    /// As for [`send`](Self::send).
    #[inline]
    pub unsafe fn fill_buffers(&mut self, run: Run) -> Result<()> {
        let parcels = self.moves[run.flow as usize].as_ref().map_or(0, |moves| moves.parcels[OUT].len());
        let left = match self.stages[OUT] {
            Stage::Parcel(index) => (parcels - index).min(self.buffers.count),
            stage => usize::from(stage == Stage::Offering),
        };
        for _ in 0..left {
            // SAFETY: the run has begun, and the caller keeps its arrays valid.
            if !unsafe { self.send(run) }? {
                break;
            }
        }
        Ok(())
    }

    /// Takes the next step in receiving, if it can be taken now. Returns whether it could.
    ///
    /// # Safety
    /// As for [`send`](Self::send).
    #[inline]
    pub unsafe fn receive(&mut self, run @ Run { group, arrays, flow, update }: Run) -> Result<bool> {
        let moves = self.moves[flow as usize].as_mut().expect("the flow was prepared");
        let parcels = &moves.parcels[IN];
        let unpack = |index: usize, data: *mut u8| {
            let unpack = |len, piece: &Piece| {
                // SAFETY: the peer has packed the same pieces there.
                unsafe { piece.unpack(arrays, update, data.add(len)) }.map(|()| len + piece.packed_bytes)
            };
            let next = if index + 1 == parcels.len() { Stage::Ended } else { Stage::Parcel(index + 1) };
            parcels[index].iter().try_fold(0, unpack).map(|_| next)
        };
        self.stages[IN] = match (self.stages[IN], &mut self.channel) {
            (Stage::Parcel(index), Channel::Ring(ring)) => {
                let Some((label, data)) = ring.arrival() else { return Ok(false) };
                if label.flow != flow {
                    let reason = format!(
                        "rank {} is running the plan the other way; make the same calls on every rank",
                        self.peer
                    );
                    return Err(ErrorKind::Argument.because(reason));
                }
                let (stage, answer) = if label.is_offer {
                    let dealings = &self.dealings[flow.sides()[IN]];
                    // SAFETY: the peer has written a place for each of the same dealings, and waits for our answer.
                    let answer = unsafe { read_direct(run, dealings, &mut moves.direct, data.cast()) }?;
                    (if answer == Answer::Read { Stage::Ended } else { Stage::Parcel(0) }, answer)
                } else {
                    (unpack(index, data)?, Answer::Read)
                };
                ring.release(answer);
                self.was_direct = label.is_offer;
                stage
            }
            (Stage::Parcel(index), Channel::Messages(messages)) => {
                let Some(data) = messages.arrival()? else { return Ok(false) };
                let stage = unpack(index, data)?;
                messages.release()?;
                stage
            }
            (Stage::Typed, _)
                if let Some(typed) = &mut moves.typed[IN]
                    && typed.have_ended(group.host)? =>
            {
                Stage::Ended
            }
            _ => return Ok(false),
        };
        Ok(true)
    }
}

/// Copies from the peer's arrays, unless one lies in memory that this rank does not map.
///
/// # Safety
/// `places` has the place of the peer's array for each of the dealings. It and this rank's arrays are valid.
unsafe fn read_direct(
    Run { arrays, flow, update, .. }: Run,
    dealings: &[(usize, Share)],
    copies: &mut Option<Vec<[Piece; 2]>>,
    places: *const Place,
) -> Result<Answer> {
    // SAFETY: the caller passes one place for each of the dealings.
    let places = unsafe { std::slice::from_raw_parts(places, dealings.len()) };
    let Some(regions) = places.iter().map(|&[id, _]| Region::named(id)).collect::<Option<Vec<_>>>() else {
        return Ok(Answer::Declined);
    };
    let copies = match copies {
        Some(copies) => copies,
        unmade => unmade.insert(Cutter::new(flow).copies(arrays, dealings, usize::MAX, false)?),
    };
    for [from, to] in copies {
        let index = dealings.partition_point(|&(array, _)| array < from.array);
        // SAFETY: the source was made from the peer's own strides, and its region stays mapped while we hold it.
        unsafe { to.copy_from(arrays, update, from, from.origin_from(regions[index].at(places[index][1]))) }?;
    }
    Ok(Answer::Read)
}
