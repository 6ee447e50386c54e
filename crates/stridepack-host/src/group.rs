//! The ranks of a communicator, and the calls that we make among them for ourselves.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use crate::arguments::{Address, Code, Handle, address_of, ask, check};
use crate::instance::Host;

/// After this long, a waiting rank sleeps between its tests.
const BUSY_WAIT: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
pub struct Group {
    pub host: &'static Host,
    pub comm: Handle,
    pub rank: c_int,
    /// For an intercommunicator, the size of the remote group.
    pub size: c_int,
    pub is_inter: bool,
}

/// An error from these methods means that the host has rejected the communicator, and has called the error handler.
impl Group {
    #[inline]
    pub fn of(host: &'static Host, comm: Handle) -> Result<Self, Code> {
        let mpi = &host.mpi;
        let is_inter = ask(|answer| (mpi.comm_is_inter)(comm, answer))? != 0;
        let size = ask(|answer| if is_inter { mpi.comm_remote_size } else { mpi.comm_size }(comm, answer))?;
        Ok(Self { host, comm, rank: ask(|answer| (mpi.comm_rank)(comm, answer))?, size, is_inter })
    }

    /// How many destinations and sources a neighbourhood collective has. Without a topology there are none.
    pub fn degrees(&self) -> Result<[c_int; 2], Code> {
        let (mpi, [cartesian, graph, distributed]) = (&self.host.mpi, self.host.abi.topologies);
        let topology = ask(|answer| (mpi.topology)(self.comm, answer))?;
        let (mut destinations, mut sources) = (0, 0);
        if topology == cartesian {
            return Ok([2 * ask(|answer| (mpi.cart_dimensions)(self.comm, answer))?; 2]);
        } else if topology == graph {
            return Ok([ask(|answer| (mpi.graph_degree)(self.comm, self.rank, answer))?; 2]);
        } else if topology == distributed {
            check((mpi.dist_graph_degrees)(self.comm, &mut sources, &mut destinations, &mut 0))?;
        }
        Ok([destinations, sources])
    }

    /// The destinations and the sources of a neighbourhood collective.
    pub fn neighbours(&self) -> Result<[Vec<c_int>; 2], Code> {
        let (Self { comm, rank, .. }, mpi) = (*self, &self.host.mpi);
        let ([cartesian, graph, distributed], [outs, ins]) = (self.host.abi.topologies, self.degrees()?);
        let topology = ask(|answer| (mpi.topology)(comm, answer))?;
        // The extra entry gives each list a real allocation to pass to MPI, even for a degree of zero.
        let mut lists = [outs, ins, outs, ins].map(|degree| vec![0 as c_int; degree as usize + 1]);
        if topology == cartesian {
            for (dimension, [before, after]) in (0..).zip(lists[0].as_chunks_mut().0) {
                check((mpi.cart_shift)(comm, dimension, 1, before, after))?;
            }
        }
        let [to, from, to_weights, from_weights] = lists.each_mut().map(|list| address_of(&mut list[..]));
        if topology == graph {
            // SAFETY: `to` was allocated above with more than `outs` entries.
            check(unsafe { (mpi.graph_neighbours)(comm, rank, outs, to) })?;
        } else if topology == distributed {
            // SAFETY: the source lists were allocated above with more than `ins` entries, and the others with more than
            // `outs`.
            check(unsafe {
                (mpi.dist_graph_neighbours)(comm, ins, from, from_weights, outs, to, to_weights)
            })?;
        }
        let from = if topology == distributed { &lists[1] } else { &lists[0] };
        Ok([lists[0][..outs as usize].to_vec(), from[..ins as usize].to_vec()])
    }

    /// Translates `ranks` of this communicator to ranks of `other`. A process that is not in `other` gets a negative
    /// number.
    pub fn translate(&self, ranks: impl IntoIterator<Item = c_int>, other: Handle) -> Vec<c_int> {
        let (mpi, mut ranks) = (&self.host.mpi, Vec::from_iter(ranks));
        let mut translated = vec![-1; ranks.len()];
        let [from, to] = [self.comm, other].map(|comm| {
            let mut group = Handle::default();
            (mpi.comm_group)(comm, &mut group);
            group
        });
        let (count, output) = (ranks.len() as c_int, address_of(&mut translated[..]));
        // SAFETY: both lists have `count` entries.
        unsafe { (mpi.group_translate)(from, count, address_of(&mut ranks[..]), to, output) };
        [from, to].iter_mut().for_each(|group| _ = (mpi.group_free)(group));
        translated
    }

    /// Duplicates the communicator, with `MPI_ERRORS_RETURN`. `None` if that fails, or if some rank has not joined the
    /// call within `patience`.
    pub fn duplicate_within(&self, patience: Duration) -> Option<Self> {
        let (host, start, mut request) = (self.host, Instant::now(), Handle::default());
        // The new handle is leaked, since `MPI_Comm_idup` may still write it after we have timed out.
        let copy = Box::leak(Box::new(Handle::default()));
        // SAFETY: `copy` is never freed, so the host may write it at any time.
        check(unsafe { (host.mpi.comm_idup)(self.comm, address_of(copy), &mut request) }).ok()?;
        while host.final_status(request).is_none() {
            if start.elapsed() > patience {
                return None;
            } else if start.elapsed() > BUSY_WAIT {
                std::thread::sleep(Duration::from_micros(100));
            }
        }
        check(host.wait(&mut request).0).ok()?;
        (host.mpi.set_handler)(*copy, host.errors_return);
        Some(Self { comm: *copy, ..*self })
    }

    /// Copies the communicator, with `MPI_ERRORS_RETURN`. It uses `MPI_Comm_split`, since `MPI_Comm_dup` would copy the
    /// program's attributes.
    pub fn private_copy(&self) -> Result<Self, Code> {
        let mut copy = Handle::default();
        check((self.host.mpi.comm_split)(self.comm, 0, 0, &mut copy))?;
        (self.host.mpi.set_handler)(copy, self.host.errors_return);
        Ok(Self { comm: copy, ..*self })
    }

    /// Splits off the ranks that are on this node and pass the same `number`, keeping their order. A rank whose MPI has
    /// shared memory turned off gets a communicator to itself.
    pub fn split_by_node(&self, number: u16) -> Result<Self, Code> {
        let alone = c_int::from(u16::MAX) + 1 + self.rank;
        let colour = if self.host.quirks.uses_shared_memory { number.into() } else { alone };
        let (host, [mut node, mut part]) = (self.host, [Handle::default(); 2]);
        check((host.mpi.comm_split_type)(
            self.comm,
            host.abi.comm_type_shared,
            0,
            host.info_null,
            &mut node,
        ))?;
        let code = (host.mpi.comm_split)(node, colour, 0, &mut part);
        (host.mpi.comm_free)(&mut node);
        check(code).and_then(|()| Self::of(host, part))
    }

    pub fn free(mut self) {
        (self.host.mpi.comm_free)(&mut self.comm);
    }

    /// Every member's `words`, in the order of their ranks.
    pub fn gather<const N: usize>(&self, words: [u64; N]) -> Result<Vec<[u64; N]>, Code> {
        self.gather_lists(&words).map(|all| all.as_chunks().0.to_vec())
    }

    /// Gathers every rank's list on all ranks, concatenated in rank order. The lists must be equally long.
    pub fn gather_lists<T: bytemuck::Pod>(&self, own: &[T]) -> Result<Vec<T>, Code> {
        let mut all = vec![T::zeroed(); own.len() * self.size as usize];
        let (len, bytes) = (size_of_val(own) as c_int, self.host.packed);
        let (own, output) = (Address(own.as_ptr().cast_mut().cast()), address_of(&mut all[..]));
        if len > 0 {
            // SAFETY: the output has `len` bytes for each rank, and the input is only read.
            check(unsafe { (self.host.mpi.allgather)(own, len, bytes, output, len, bytes, self.comm) })?;
        }
        Ok(all)
    }

    /// Whether every rank passes true. It is collective.
    pub fn all_agree(&self, yes: bool) -> bool {
        self.gather([yes.into()]).is_ok_and(|answers| answers.iter().all(|&[answer]| answer == 1))
    }

    /// Spins until `is_ready`, which another process makes true. That process may be waiting for one of our messages,
    /// so `MPI_Iprobe` is called meanwhile to drive MPI's progress.
    #[inline]
    pub fn wait_until(&self, mut is_ready: impl FnMut() -> bool) {
        const SPINS_PER_TURN: u64 = 32;
        const SPINS_BEFORE_YIELDING: u64 = 2048;
        for spins in (1u64..).take_while(|_| !is_ready()) {
            if !spins.is_multiple_of(SPINS_PER_TURN) {
                std::hint::spin_loop();
                continue;
            }
            let (host, mut status) = (self.host, crate::status::StatusStorage::default());
            // SAFETY: `status` is a local with room for a status of any ABI.
            unsafe { (host.mpi.iprobe)(host.abi.any_source, 0, self.comm, &mut 0, address_of(&mut status)) };
            if spins >= SPINS_BEFORE_YIELDING {
                std::thread::yield_now();
            }
        }
    }
}
