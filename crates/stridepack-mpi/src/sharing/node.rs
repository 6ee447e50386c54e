//! The ranks that this one shares memory with.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use smallvec::{SmallVec, smallvec};

use super::segment::{Header, Segment};
use crate::arguments::{Address, Buffer, Code, Handle, Numbers, SUCCESS, address_of, check};
use crate::host::{Host, SharingFunctions};

/// A communicator on which we make collective calls of our own.
#[derive(Clone, Copy)]
pub struct Group {
    pub host: &'static Host,
    pub mpi: &'static SharingFunctions,
    pub comm: Handle,
    pub rank: usize,
    pub size: usize,
}

impl Group {
    pub fn new(host: &'static Host, mpi: &'static SharingFunctions, comm: Handle) -> Self {
        let (mut rank, mut size) = (0, 0);
        (host.mpi.comm_rank)(comm, &mut rank);
        (host.mpi.comm_size)(comm, &mut size);
        Self { host, mpi, comm, rank: rank as usize, size: size as usize }
    }

    /// Every rank's `words`, in the order of their ranks.
    pub fn gather<const N: usize>(&self, mut words: [u64; N]) -> Result<SmallVec<[[u64; N]; 8]>, Code> {
        let (mut all, len, bytes) =
            (smallvec![[0; N]; self.size], size_of_val(&words) as c_int, self.host.packed);
        let (own, output) = (address_of(&mut words), address_of::<[_]>(&mut all));
        // SAFETY: the output has `len` bytes for each rank.
        check(unsafe { (self.mpi.allgather)(own, len, bytes, output, len, bytes, self.comm) }).map(|()| all)
    }

    /// Whether every rank says yes.
    pub fn all_agree(&self, yes: bool) -> bool {
        self.gather([yes.into()]).is_ok_and(|answers| answers.iter().all(|&[answer]| answer == 1))
    }
}

pub struct Node {
    pub host: &'static Host,
    pub mpi: &'static SharingFunctions,
    /// The node's ranks. A rank's *index* is its rank in this group.
    pub(super) ranks: Group,
    /// By index.
    pub(super) segments: Vec<Segment>,
    pub(super) own: &'static Header,
    /// A communicator of this rank alone, on which errors are returned.
    pub(super) private: Handle,
    /// See [`Host::count_index_in_status`].
    pub(super) count_index: usize,
    /// Some rank of the job has `STRIDEPACK_MPI=force`.
    pub is_forced: bool,
    /// The host reports an error if a collective's two buffers are the same.
    pub rejects_aliases: bool,
}

static NODE: AtomicPtr<Node> = AtomicPtr::new(ptr::null_mut());

/// Whether this rank shares memory with others, so that any receive may get a notice.
#[inline(always)]
pub fn is_on() -> bool {
    !NODE.load(Relaxed).is_null()
}

impl Node {
    #[inline(always)]
    pub fn get() -> Option<&'static Self> {
        // SAFETY: the pointer is null, or is that of a node which is never freed.
        unsafe { NODE.load(Acquire).as_ref() }
    }

    pub(super) fn set(node: Option<&'static Self>) {
        NODE.store(node.map_or(ptr::null(), ptr::from_ref).cast_mut(), Release);
    }

    pub fn index(&self) -> usize {
        self.ranks.rank
    }

    pub fn segment(&self, index: usize) -> &Segment {
        &self.segments[index]
    }

    /// The room for buffers in each rank's segment, in bytes.
    pub fn capacity(&self) -> usize {
        self.segments[0].capacity
    }

    /// Whether a receive or probe that ended with `code` may have found a notice. This is the only test that most
    /// receives pay for.
    ///
    /// # Safety
    /// The status can be read.
    #[inline(always)]
    pub unsafe fn may_be_notice(&self, status: Address, code: Code) -> bool {
        // SAFETY: guaranteed by the caller.
        code != SUCCESS
            || unsafe {
                let len = Numbers::of::<c_int>(status).get(self.count_index) as usize;
                self.own.announced.contains(len, self.host.source_and_tag(status)[1])
            }
    }

    /// Asks the node's ranks to send no more notices to this one, for `reasons` more reasons.
    pub fn refuse_notices(&self, reasons: usize) {
        self.own.refusals.fetch_add(reasons, Relaxed);
    }

    pub fn withdraw_refusals(&self, reasons: usize) {
        self.own.refusals.fetch_sub(reasons, Relaxed);
    }

    /// Whether any notice to this rank has yet to be received.
    pub fn has_waiting_notices(&self) -> bool {
        self.segments
            .iter()
            .flat_map(|segment| segment.notices_to(self.index()))
            .any(|(_, notice)| !notice.may_be_spent)
    }

    /// Has the host copy one buffer into another, by a message to this rank. The counts must fit an `int`.
    ///
    /// # Safety
    /// The two buffers are as `MPI_Sendrecv` requires.
    pub(super) unsafe fn copy_by_host(&self, from: Buffer, to: Buffer) -> Code {
        // Each copy has its own tag, so that those of two threads cannot cross.
        static COPIES: AtomicU32 = AtomicU32::new(0);
        let tag = (COPIES.fetch_add(1, Relaxed) % (1 << 15)) as c_int;
        let (sent, received, status) = (from.count as c_int, to.count as c_int, self.host.status_ignore());
        // SAFETY: guaranteed by the caller.
        unsafe {
            (self.mpi.sendrecv)(
                from.address,
                sent,
                from.datatype,
                0,
                tag,
                to.address,
                received,
                to.datatype,
                0,
                tag,
                self.private,
                status,
            )
        }
    }
}
