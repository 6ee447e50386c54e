//! Parcels as MPI's messages, through a window of buffers in each direction.

use std::collections::VecDeque;
use std::ffi::c_int;

use stridepack_host::{Address, Group, Handle};

use super::buffers::Buffers;
use crate::error::{ErrorKind, Result, mpi_call, mpi_failure};

const TAG: c_int = 1;
const CACHE_LINE: usize = 64;

/// Buffers that are used in turn.
struct Window {
    /// Only its capacity is used, so it takes pages only as they are written.
    memory: Vec<u8>,
    buffer_size: usize,
    buffers: usize,
    /// The index of the first buffer that is in use, and the requests from that one on.
    oldest: usize,
    requests: VecDeque<Handle>,
}

pub struct Messages {
    group: Group,
    peer: c_int,
    capacity: usize,
    outgoing: Window,
    incoming: Window,
    /// How many receives of this run have yet to be posted.
    unposted: usize,
}

impl Window {
    fn new(Buffers { count: buffers, capacity }: Buffers) -> Result<Self> {
        let (buffer_size, mut memory) = (capacity.next_multiple_of(CACHE_LINE), Vec::new());
        let bytes = buffers * buffer_size + CACHE_LINE;
        let no_memory =
            |_| ErrorKind::Memory.because(format!("could not allocate {bytes} bytes for messages"));
        memory.try_reserve_exact(bytes).map_err(no_memory)?;
        Ok(Self { memory, buffer_size, buffers, oldest: 0, requests: VecDeque::new() })
    }

    /// The buffer that is so many after the oldest.
    fn buffer(&mut self, later: usize) -> *mut u8 {
        let start = self.memory.as_mut_ptr();
        start.wrapping_add(
            start.align_offset(CACHE_LINE) + (self.oldest + later) % self.buffers * self.buffer_size,
        )
    }

    fn unused(&mut self) -> Option<*mut u8> {
        (self.requests.len() < self.buffers).then(|| self.buffer(self.requests.len()))
    }

    fn has_oldest_ended(&mut self, group: &Group) -> Result<bool> {
        self.requests.front_mut().map_or(Ok(false), |request| group.host.test(request).map_err(mpi_failure))
    }

    fn retire_oldest(&mut self) {
        self.requests.pop_front();
        // When the queue is empty, restart from the first buffer, to reuse those that are still in the cache.
        self.oldest = if self.requests.is_empty() { 0 } else { (self.oldest + 1) % self.buffers };
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        // After a failure the MPI may still be using the buffers.
        if !self.requests.is_empty() {
            std::mem::forget(std::mem::take(&mut self.memory));
        }
    }
}

impl Messages {
    pub fn new(group: Group, peer: usize, buffers: Buffers) -> Result<Self> {
        let (outgoing, incoming) = (Window::new(buffers)?, Window::new(buffers)?);
        Ok(Self { group, peer: peer as c_int, capacity: buffers.capacity, outgoing, incoming, unposted: 0 })
    }

    /// Starts to receive so many parcels.
    pub fn expect(&mut self, parcels: usize) -> Result<()> {
        self.unposted += parcels;
        let Group { host, comm, .. } = self.group;
        while self.unposted > 0
            && let Some(buffer) = self.incoming.unused()
        {
            let (len, mut request) = (self.capacity as c_int, Handle::default());
            // SAFETY: the buffer has that capacity, and is kept until its request has ended.
            mpi_call(unsafe {
                (host.mpi.irecv)(Address(buffer), len, host.packed, self.peer, TAG, comm, &mut request)
            })?;
            self.incoming.requests.push_back(request);
            self.unposted -= 1;
        }
        Ok(())
    }

    /// Whether all that was sent has gone.
    pub fn has_sent_all(&mut self) -> Result<bool> {
        while self.outgoing.has_oldest_ended(&self.group)? {
            self.outgoing.retire_oldest();
        }
        Ok(self.outgoing.requests.is_empty())
    }

    /// The next buffer to fill, if one is free.
    pub fn room(&mut self) -> Result<Option<*mut u8>> {
        self.has_sent_all().map(|_| self.outgoing.unused())
    }

    /// Sends the first `len` bytes of the buffer that `room` gave.
    pub fn send(&mut self, len: usize) -> Result<()> {
        let (Group { host, comm, .. }, mut request) = (self.group, Handle::default());
        let buffer = Address(self.outgoing.buffer(self.outgoing.requests.len()));
        // SAFETY: a parcel fits its buffer, which is kept until its request has ended.
        mpi_call(unsafe {
            (host.mpi.isend)(buffer, len as c_int, host.packed, self.peer, TAG, comm, &mut request)
        })?;
        self.outgoing.requests.push_back(request);
        Ok(())
    }

    /// The next parcel, if it has come.
    pub fn arrival(&mut self) -> Result<Option<*mut u8>> {
        Ok(self.incoming.has_oldest_ended(&self.group)?.then(|| self.incoming.buffer(0)))
    }

    /// Gives back the buffer of the last `arrival`.
    pub fn release(&mut self) -> Result<()> {
        self.incoming.retire_oldest();
        self.expect(0)
    }
}
