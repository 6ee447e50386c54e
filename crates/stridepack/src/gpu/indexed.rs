//! Gathers and scatters by indices that are given with the call.
//!
//! A list on the GPU is checked there, and used in place. One that fails that check, or is on the host, is looked at by the
//! CPU, which finds the error or groups the repeats, and uploads the result.

use std::ptr::with_exposed_provenance;

use super::cache::{Cache, lock};
use super::checks::PackOrUnpack;
use super::context::Current;
use super::launch::CheckedMove;
use super::pointers::Checker;
use super::ptx::{IndexCheck, IndexKind, List, Operation, THREADS};
use super::scratch::Scratch;
use super::stream::Stream;
use crate::error::allocation::reserve;
use crate::error::{Error, Result};
use crate::memory::indices::{Indices, Outside};
use crate::nest::Direction;
use crate::ops::{self, Move};
use crate::planner::{Items, Problem};

/// The GPU looks for repeats with a bit for each item, unless there are more items than this for each index.
const MOST_ITEMS_PER_INDEX: usize = 4096;

/// Which items a call on a GPU moves: [`Indices`] on the host, by [`Into`], or a list in the GPU's memory.
///
/// A list on the host has been read when the call returns. For one on the GPU, the call waits for the stream in order to
/// check it, unless it is a pack that is [`clipping`](Self::clipping). Only such a pack can be captured in a graph.
#[derive(Clone, Copy, Debug)]
pub struct IndexList<'a> {
    /// For a list on the GPU this is empty, and gives only the integer type and the rules for indices.
    indices: Indices<'a>,
    /// The address and the length of a list on the GPU.
    on_gpu: Option<(usize, usize)>,
}

impl<'a, T: Into<Indices<'a>>> From<T> for IndexList<'a> {
    fn from(indices: T) -> Self {
        Self { indices: indices.into(), on_gpu: None }
    }
}

impl<'a> IndexList<'a> {
    /// `len` integers in device, managed or pinned memory.
    pub fn from_raw_parts<T: 'a>(start: *const T, len: usize) -> Self
    where
        &'a [T]: Into<Indices<'a>>,
    {
        Self::like(<&[T]>::default().into(), start.addr(), len)
    }

    /// A list on the GPU, with the integer type and the rules of `model`.
    #[doc(hidden)]
    pub fn like(model: Indices<'a>, address: usize, len: usize) -> Self {
        Self { indices: model.part(0..0), on_gpu: Some((address, len)) }
    }

    /// As [`Indices::allowing_negative`].
    #[must_use]
    pub fn allowing_negative(self) -> Self {
        Self { indices: self.indices.allowing_negative(), ..self }
    }

    /// As [`Indices::clipping`].
    #[must_use]
    pub fn clipping(self) -> Self {
        Self { indices: self.indices.clipping(), ..self }
    }
}

/// One call, whose buffers have been checked.
struct Call<'a> {
    stream: Stream,
    current: &'a Current,
    job: &'a PackOrUnpack<'a>,
    packed_len: usize,
}

impl Stream {
    /// Queues a pack or an unpack of the items that `list` names.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    #[doc(hidden)]
    pub unsafe fn run_at(self, job: Move, list: IndexList) -> Result<()> {
        let (job, IndexList { indices, on_gpu }) = (PackOrUnpack::of(&job)?, list);
        let (request, (index_size, _)) = (job.request, indices.integer());
        let (start, len) = on_gpu.unwrap_or((indices.bytes().as_ptr().addr(), indices.len()));
        let end = len.checked_mul(index_size).and_then(|bytes| start.checked_add(bytes));
        let end = end.filter(|_| start.is_multiple_of(index_size)).ok_or_else(|| {
            Error::argument(
                "indices",
                None,
                "are not aligned integers in memory; check their address and number".into(),
            )
        })?;
        ops::check_stream(request.direction, job.items, job.packed, len)?;
        let packed_items = indices.packed_items(len, request.direction == Direction::Unpack);
        let packed_len = request.check_listed(packed_items, Some(start..end))?;
        if len == 0 {
            return Ok(());
        }
        let current =
            self.enter(&[request.memory.origin, request.packed.origin].map(|it| it.addr() as u64))?;
        let call = Call { stream: self, current: &current, job: &job, packed_len };
        // SAFETY: the stream is valid, a list on the GPU has these bytes, and the caller keeps the buffers valid until
        // the stream has finished.
        unsafe {
            if on_gpu.is_none() {
                call.refuse_capture()?;
                return call.with_list_on_host(indices);
            }
            let shift = Checker::new(&current)?.shift(0, start as u64..end as u64)?;
            let list = List {
                kind: IndexKind::of(indices),
                address: shift.wrapping_add(start as u64),
                segments: None,
            };
            if call.is_fit_for_kernel(list, len, indices.outside)? {
                return call.launch(list, len);
            }
            let mut copy = zeros::<u64>((end - start).div_ceil(8))?;
            let bytes = &mut bytemuck::cast_slice_mut(&mut copy)[..end - start];
            call.download(start as u64, bytes)?;
            call.with_list_on_host(indices.with_bytes(bytes))
        }
    }
}

fn zeros<T: Clone + Default>(len: usize) -> Result<Vec<T>> {
    let mut list = reserve(len, "hold indices")?;
    list.resize(len, T::default());
    Ok(list)
}

/// # Safety
/// For each: the stream is valid, and the move's memory is as [`Stream::run`] requires.
impl Call<'_> {
    fn refuse_capture(&self) -> Result<()> {
        match self.stream.is_captured(self.current)? {
            true => Err(Error::NotOnGpu { what: "a check of indices while a graph is captured".into() }),
            false => Ok(()),
        }
    }

    /// Whether a list on the GPU is known to be in range, with no repeat that matters.
    unsafe fn is_fit_for_kernel(&self, list: List, len: usize, outside: Outside) -> Result<bool> {
        let (count, finds_repeats) =
            (self.job.request.count, self.job.request.direction == Direction::Unpack);
        if outside == Outside::Clipped && !finds_repeats && count > 0 {
            return Ok(true);
        }
        self.refuse_capture()?;
        let blocks = i32::try_from(len.div_ceil(THREADS as usize)).ok();
        let Some(blocks) = blocks.filter(|_| !finds_repeats || count / MOST_ITEMS_PER_INDEX <= len) else {
            return Ok(false);
        };
        let check = IndexCheck { kind: list.kind, finds_repeats };
        let module = lock(&Cache::of(self.current)).index_check(self.current, check)?;
        let (words, mut flag) = (1 + if finds_repeats { count.div_ceil(32) } else { 0 }, [0; 4]);
        // SAFETY: the kernel reads the list, and writes only the scratch, which has a bit for each item.
        unsafe {
            let scratch = Scratch::zeroed(self.current, self.stream.handle, 4 * words)?;
            let arguments = IndexCheck::arguments(list.address, len, count, scratch.address);
            module.launch(self.stream.handle, blocks as u32, &[arguments.as_ptr()])?;
            self.download(scratch.address, &mut flag)?;
        }
        Ok(flag == [0; 4])
    }

    /// The address has as many bytes as `into`.
    unsafe fn download(&self, address: u64, into: &mut [u8]) -> Result<()> {
        // SAFETY: the copy is waited for.
        unsafe {
            self.stream.copy_bytes(with_exposed_provenance(address as usize), into.as_mut_ptr(), into.len())
        }?;
        self.stream.synchronize()
    }

    unsafe fn with_list_on_host(&self, indices: Indices) -> Result<()> {
        let request = &self.job.request;
        request.check_range_of(indices)?;
        let (words, len, kind) = match request.direction {
            Direction::Unpack => {
                let (words, len) = self.segments(indices)?;
                (words, len, IndexKind::I64)
            }
            // The caller's list may be pinned, and the driver would then read it after the call had returned.
            _ => {
                let mut words = zeros(indices.bytes().len().div_ceil(8))?;
                bytemuck::cast_slice_mut(&mut words)[..indices.bytes().len()]
                    .copy_from_slice(indices.bytes());
                (words, indices.len(), IndexKind::of(indices))
            }
        };
        // SAFETY: the words are pageable, and the scratch is freed after the launch, in the same stream.
        unsafe {
            let scratch = Scratch::copy_of(self.current, self.stream.handle, bytemuck::cast_slice(&words))?;
            let at = |word: usize| scratch.address + 8 * word as u64;
            let segments = (request.direction == Direction::Unpack).then(|| [at(len), at(2 * len + 1)]);
            self.launch(List { kind, address: scratch.address, segments }, len)
        }
    }

    /// The distinct items, then where each one's positions start, and then those positions. Also how many items there are.
    fn segments(&self, indices: Indices) -> Result<(Vec<u64>, usize)> {
        let mut pairs = zeros::<(u64, u64)>(indices.len())?;
        let count = i64::try_from(self.job.request.count).unwrap_or(i64::MAX);
        for (position, pair) in pairs.iter_mut().enumerate() {
            *pair = (indices.item(position, count).expect("the range was checked") as u64, position as u64);
        }
        pairs.sort_unstable();
        let only_last = self.job.operation == Some(Operation::Replace);
        let groups = || {
            pairs.chunk_by(|a, b| a.0 == b.0).map(|all| if only_last { &all[all.len() - 1..] } else { all })
        };
        let len = groups().count();
        let (mut words, mut end) = (zeros(2 * len + 1 + if only_last { len } else { pairs.len() })?, 0);
        for (number, group) in groups().enumerate() {
            for &(_, position) in group {
                words[2 * len + 1 + end] = if indices.shares_one_item { 0 } else { position };
                end += 1;
            }
            (words[number], words[len + number + 1]) = (group[0].0, end as u64);
        }
        Ok((words, len))
    }

    /// The list has `len` indices.
    unsafe fn launch(&self, list: List, len: usize) -> Result<()> {
        let request = &self.job.request;
        let items = Items { program: request.program, count: request.count };
        let pointers = request.direction.pointers(request.memory.origin, request.packed.origin);
        let problem = Problem::new(request.direction, items, pointers, 0..request.program.packed_size(len)?);
        let CheckedMove { mut job, reaches } = self.job.checked(problem, self.packed_len)?;
        job.list = Some(list);
        // SAFETY: the kernel keeps each index within the items, and no item is written twice.
        unsafe { self.stream.launch([CheckedMove { job, reaches }]) }
    }
}
