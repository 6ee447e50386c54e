//! A plan, and its runs. Every language calls this.

use std::fmt;
use std::time::{Duration, Instant};

use stridepack::internal::View;
use stridepack::{Op, Scaling};

use crate::arrays::{Array, LocalArrays};
use crate::error::{Error, ErrorKind, Result};
use crate::geometry::{Flow, HAS, Share};
use crate::link::{IN, Link, OUT, Run};
use crate::negotiation::{Agreement, negotiate};
use crate::pieces::{Cutter, Piece, Update};
use crate::routes::Trial;
use crate::team::{Communicator, Team};

/// A rank's local copy is cut into pieces, and its links make progress between them. Beside rings the pieces are small,
/// to reuse the cache lines that the rings have just touched. Messages need only occasional progress.
const OWN_PIECE_BESIDE_RINGS: usize = 128 << 10;
const OWN_PIECE_BESIDE_MESSAGES: usize = 32 << 20;
/// The size of a piece that is cast into a buffer and combined from there.
const SCRATCH_BYTES: usize = 64 << 10;

enum State {
    Idle,
    /// The time is that spent in this run so far, if a trial wants it.
    Running {
        flow: Flow,
        update: Update,
        time: Option<Duration>,
    },
    /// A run has failed, so the ranks are out of step.
    Broken(Error),
}

/// The exchange of some arrays among the ranks of a communicator.
pub struct Plan {
    arrays: LocalArrays,
    links: Vec<Link>,
    own: Vec<(usize, Share)>,
    /// By flow, once it has been prepared.
    own_copies: [Option<Vec<[Piece; 2]>>; 2],
    scratch: Vec<u8>,
    own_piece_bytes: usize,
    trials: [Trial; 2],
    state: State,
    /// It is dropped after the links, whose requests are on its communicator.
    team: Team,
}

impl Plan {
    /// All the ranks of the communicator call this. One that could not describe its arrays passes the error, and all of
    /// them then get it. If the arrays `may_move`, they can be given again between `start` and `wait`.
    ///
    /// # Safety
    /// The communicator is null or valid.
    pub unsafe fn new(comm: Communicator, arrays: Result<&[Array]>, may_move: bool) -> Result<Self> {
        // SAFETY: the caller passes a null or valid communicator.
        let team = unsafe { Team::new(comm) }?;
        let Agreement { arrays, links, own, trials } = negotiate(&team, arrays, may_move)?;
        let own_piece_bytes = match links.iter().any(Link::uses_messages) {
            true => OWN_PIECE_BESIDE_MESSAGES,
            false if links.is_empty() => usize::MAX,
            false => OWN_PIECE_BESIDE_RINGS,
        };
        let (own_copies, scratch) = Default::default();
        let mut plan = Self {
            arrays,
            links,
            own,
            own_copies,
            scratch,
            own_piece_bytes,
            trials,
            state: State::Idle,
            team,
        };
        let prepared = plan.prepare(Flow::Forwards);
        plan.team.agree(prepared).map(|()| plan)
    }

    /// Whether its own copies pass through the scratch buffer.
    fn is_staged(&self, flow: Flow) -> bool {
        flow == Flow::Backwards && self.arrays.0.iter().any(|array| array.casts())
    }

    fn prepare(&mut self, flow: Flow) -> Result<()> {
        let mut cutter = Cutter::new(flow);
        self.links.iter_mut().try_for_each(|link| link.prepare(&mut cutter, &self.arrays, flow))?;
        let most = if self.is_staged(flow) { SCRATCH_BYTES } else { self.own_piece_bytes };
        let copies = cutter.copies(&self.arrays, &self.own, most, true)?;
        if self.is_staged(flow) {
            self.scratch.resize(copies.iter().map(|[from, _]| from.packed_bytes).fold(0, usize::max), 0);
        }
        self.own_copies[flow as usize] = Some(copies);
        Ok(())
    }

    /// From now on it moves these arrays, which have the layouts of those that it was made with: one view for each halo,
    /// and two for each other array. Other ranks need not do the same.
    pub fn set_arrays(&mut self, views: &[View]) -> Result<()> {
        self.check_idle().and_then(|()| self.arrays.rebind(views))
    }

    /// Says where the arrays of the run that has started now are, in a plan whose arrays may move.
    pub fn follow_arrays(&mut self, views: &[View]) -> Result<()> {
        self.arrays.rebind(views)
    }

    fn check_idle(&self) -> Result<()> {
        match &self.state {
            State::Idle => Ok(()),
            State::Running { .. } => {
                Err(ErrorKind::Argument.because("the plan is running; wait for it first"))
            }
            State::Broken(error) => {
                Err(error.clone().within("an earlier run failed, so the plan must be made again"))
            }
        }
    }

    fn check_mpi(&self) -> Result<()> {
        let finalised = || ErrorKind::Mpi.because("MPI has been finalised; run the plan before that");
        self.team.0.host.is_running().then_some(()).ok_or_else(finalised)
    }

    fn check_op(&self, op: Op) -> Result<()> {
        for has in self.arrays.0.iter().map(|array| &array.sides[HAS]) {
            has.element.accumulate(op, 0, &[0_u8; 0], &mut [0_u8; 0])?;
            if has.is_swapped() {
                return Err(ErrorKind::Op.because(format!(
                    "{} cannot be combined; use this machine's byte order",
                    has.element_name
                )));
            }
        }
        Ok(())
    }

    /// Starts a run, and returns without waiting for another rank. Forwards, `op` only replaces. If the call is refused,
    /// nothing has started.
    ///
    /// # Safety
    /// Until `wait` has returned, the arrays are valid; the program writes none of the source, and uses none of the
    /// elements that are written.
    pub unsafe fn start(&mut self, flow: Flow, op: Op) -> Result<()> {
        let op = if flow == Flow::Forwards { Op::Replace } else { op };
        if op != Op::Replace {
            self.check_op(op)?;
        }
        // SAFETY: the caller keeps the arrays valid, and leaves them alone, until `wait` has returned.
        unsafe { self.begin(flow, Update::Combine(op)) }
    }

    /// # Safety
    /// As for `start`.
    unsafe fn begin(&mut self, flow: Flow, update: Update) -> Result<()> {
        self.check_idle()?;
        self.check_mpi()?;
        if self.own_copies[flow as usize].is_none() {
            self.prepare(flow)?;
        }
        let began = self.trials[flow as usize].is_open().then(Instant::now);
        // SAFETY: the caller keeps the arrays valid, and leaves them alone, until `wait` has returned.
        let outcome = unsafe { self.send_and_copy(flow, update) };
        self.state = State::Running { flow, update, time: began.map(|began| began.elapsed()) };
        outcome.inspect_err(|error| self.state = State::Broken(error.clone()))
    }

    /// # Safety
    /// As for `start`.
    unsafe fn send_and_copy(&mut self, flow: Flow, update: Update) -> Result<()> {
        let (arrays, is_staged, choice) =
            (&self.arrays, self.is_staged(flow), self.trials[flow as usize].choice());
        let run = Run { group: &self.team.0, arrays, flow, update };
        // SAFETY: the caller vouches for the arrays, and the scratch buffer holds any of the pieces.
        unsafe {
            self.links.iter_mut().try_for_each(|link| link.begin(run, choice))?;
            self.links.iter_mut().try_for_each(|link| link.fill_buffers(run))?;
            let copies = self.own_copies[flow as usize].as_deref().unwrap_or_default();
            for (index, [from, to]) in copies.iter().enumerate() {
                if is_staged {
                    from.pack(arrays, self.scratch.as_mut_ptr())?;
                    to.unpack(arrays, update, self.scratch.as_mut_ptr())?;
                } else {
                    to.copy_from(arrays, update, from, from.origin(arrays))?;
                }
                if index + 1 < copies.len() && from.packed_bytes >= self.own_piece_bytes / 4 {
                    match flow {
                        Flow::Forwards => step(&mut self.links, run).map(drop)?,
                        // Its own elements come first in each sum.
                        Flow::Backwards => {
                            self.links.iter_mut().try_for_each(|link| link.send(run).map(drop))?
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Ends the run that has started, if there is one. It may wait for other ranks to call it too.
    ///
    /// # Safety
    /// As for `start`.
    pub unsafe fn wait(&mut self) -> Result<()> {
        let State::Running { flow, update, time } = self.state else { return self.check_idle() };
        self.check_mpi()?;
        let began = time.map(|_| Instant::now());
        let run = Run { group: &self.team.0, arrays: &self.arrays, flow, update };
        let mut outcome = Ok(());
        while outcome.is_ok() && !self.links.iter().all(|link| link.has_ended(OUT) && link.has_ended(IN)) {
            run.group.wait_until(|| {
                // SAFETY: the state is `Running`, so the run has begun; the caller of `start` keeps the arrays valid
                // until now.
                unsafe { step(&mut self.links, run) }.unwrap_or_else(|error| {
                    outcome = Err(error);
                    true
                })
            });
        }
        if let (Ok(()), Some((time, began))) = (&outcome, time.zip(began)) {
            outcome = self.trials[flow as usize].record(time + began.elapsed(), |own| self.team.gather(own));
        }
        self.state = outcome.clone().map_or_else(State::Broken, |()| State::Idle);
        outcome
    }

    /// Starts a run and ends it.
    ///
    /// # Safety
    /// As for `start`.
    pub unsafe fn run(&mut self, flow: Flow, op: Op) -> Result<()> {
        // SAFETY: the caller keeps the arrays valid during this call, and the run ends within it.
        unsafe { self.start(flow, op).and_then(|()| self.wait()) }
    }

    /// Runs forwards, scaling what is had into what is wanted. Every rank gives the same factors.
    ///
    /// # Safety
    /// As for `start`.
    pub unsafe fn run_scaled(&mut self, scaling: Scaling) -> Result<()> {
        assert!(
            !self.arrays.0.iter().any(|array| array.casts() || array.is_in_place),
            "a scaled run has two arrays of one type"
        );
        // SAFETY: the caller keeps the arrays valid during this call, and the run ends within it.
        unsafe { self.begin(Flow::Forwards, Update::Scale(scaling)).and_then(|()| self.wait()) }
    }

    /// The memory that its buffers take on this rank.
    pub fn buffer_bytes(&self) -> usize {
        self.links.iter().map(Link::buffer_bytes).sum()
    }

    /// Whether a run has started and not ended.
    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Running { .. })
    }
}

/// Takes each link's next steps. Returns whether any could be taken.
///
/// # Safety
/// The run has begun, and the arrays are valid.
#[inline]
unsafe fn step(links: &mut [Link], run: Run) -> Result<bool> {
    let (mut has_moved, mut may_receive) = (false, true);
    for link in links {
        // SAFETY: the run has begun, and the caller keeps its arrays valid.
        has_moved |= unsafe { link.send(run)? | (may_receive && link.receive(run)?) };
        // Several peers may add to one element, so they take turns, and the sum does not depend on their timing.
        may_receive &= run.flow == Flow::Forwards || link.has_ended(IN);
    }
    Ok(has_moved)
}

/// This rank's peers, with the bytes and the route of a run forwards.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (flow, trial) = (Flow::Forwards, &self.trials[Flow::Forwards as usize]);
        let own: usize =
            self.own_copies[flow as usize].iter().flatten().map(|[from, _]| from.packed_bytes).sum();
        write!(f, "rank {} of {} copies {own} bytes for itself", self.team.0.rank, self.team.0.size)?;
        for link in &self.links {
            for (direction, way) in [(OUT, "to"), (IN, "from")] {
                if let bytes @ 1.. = link.bytes(&self.arrays, flow, direction) {
                    let route = link.route(&self.arrays, flow, direction, trial.choice());
                    write!(f, "\n  {way} rank {}: {bytes} bytes by {route}", link.peer)?;
                }
            }
        }
        if trial.is_open() { write!(f, "\n  the routes are still being timed") } else { Ok(()) }
    }
}
