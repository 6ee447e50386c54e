//! Cuts the items into pieces that each touch a bounded part of their file.
//!
//! A piece is usually a range of the packed stream. For a transpose every such range would touch the whole file, so it
//! is cut into blocks (tiles) instead, which have long contiguous runs both in the file and in the stream.

use std::ops::Range;

use anyhow::Result;
use foldhash::HashMap;
use stridepack::internal::{Strides, strides_of};
use stridepack::{Committed, Converter, Datatype, Predefined, Source, Target};

use crate::items::Items;

/// Roughly the most bytes of the file that one piece should make resident.
const MAX_RESIDENT_BYTES: u128 = 64 << 20;
/// The limits on a piece's packed size: for a range of the stream, and for a block.
const RANGE_BYTES: Range<usize> = 256..12 << 20;
const MAX_BLOCK_BYTES: usize = 32 << 20;

/// Ranges are cut at multiples of this, so that no cut splits a number that is to be cast.
const WIDEST_NUMBER: usize = 16;

/// Linux's fault-around: touching one byte can map this many bytes round it.
pub const FAULT_AROUND: u128 = 64 << 10;

/// A scattered write to a new file costs much more than a scattered read. So once a block's runs in the file are a page
/// long, its runs in the stream are made this many times longer than those.
const STREAM_RUN_WEIGHT: u64 = 16;
const PAGE: u64 = 4 << 10;

/// A block whose runs in the file are at least this long uses `pread` or `pwrite`. That is faster than a mapping, which
/// may fault in a huge page for each run.
const MIN_UNMAPPED_RUN: u64 = 1 << 10;

pub struct Piece<'a> {
    committed: &'a Committed,
    converter: Option<&'a Converter>,
    count: usize,
    /// The displacement of `committed`'s origin: from the items' origin or, if there are `file_runs`, from the start of
    /// the buffer that holds those runs.
    shift: i64,
    /// For a piece that goes through a buffer, the runs of the file that it covers, as displacements. `committed` then
    /// describes the buffer, in which they lie end to end.
    pub file_runs: Option<Vec<Range<i64>>>,
    /// The range of `committed`'s packed stream that this piece moves.
    window: Range<usize>,
    /// Where the piece's packed bytes belong in the packed stream of all the items, in order.
    pub runs: Vec<Range<usize>>,
}

impl Piece<'_> {
    pub fn len(&self) -> usize {
        self.window.len()
    }

    pub fn pack(&self, memory: Source, packed: &mut [u8]) -> stridepack::Result<()> {
        let (memory, offset) = (memory.with_origin(self.shift), self.window.start);
        match self.converter {
            Some(converter) => converter.pack_range(self.count, memory, offset, packed),
            None => self.committed.pack_range(self.count, memory, offset, packed),
        }
    }

    pub fn unpack(&self, packed: &[u8], memory: Target) -> stridepack::Result<()> {
        let (memory, offset) = (memory.with_origin(self.shift), self.window.start);
        match self.converter {
            Some(converter) => converter.unpack_range(self.count, offset, packed, memory),
            None => self.committed.unpack_range(self.count, offset, packed, memory),
        }
    }
}

/// Calls `visit` for each piece of the items, which must not be empty. Unless `may_seek`, the pieces come in the order
/// of the packed stream.
pub fn each_piece(items: &Items, may_seek: bool, visit: &mut dyn FnMut(&Piece) -> Result<()>) -> Result<()> {
    let Items { committed, converter, count, size, reach, segments, .. } = items;
    let span = reach.end.abs_diff(reach.start);
    let touched = u128::from(span).min(*size as u128 + u128::from(*segments) * FAULT_AROUND);
    let fitting = (MAX_RESIDENT_BYTES * *size as u128 / touched).min(*size as u128) as usize;
    // A widening cast multiplies a piece's size, so the limits shrink by the same factor.
    let growth = items.cast_offset(WIDEST_NUMBER).div_ceil(WIDEST_NUMBER as u64) as usize;
    let limit =
        |most: usize| fitting.min(most / growth).max(RANGE_BYTES.start) / WIDEST_NUMBER * WIDEST_NUMBER;

    let block_len = limit(MAX_BLOCK_BYTES);
    if let Some((start, strides)) = strides_of(committed, *count)
        && may_seek
        && converter.is_none()
        && block_len < *size
        && strides.run as usize <= block_len / 2
        && !strides.loops.is_sorted_by_key(|&(_, stride)| std::cmp::Reverse(stride.unsigned_abs()))
    {
        return each_block(items, start, &strides, block_len as u64, visit);
    }
    let (len, mut start) = (limit(RANGE_BYTES.end), 0);
    while start < *size {
        let end = (start + len).min(*size);
        let window = start..converter.as_ref().map_or(end, |converter| converter.boundary_before(end));
        start = window.end;
        let runs = vec![window.clone()];
        visit(&Piece {
            committed,
            converter: converter.as_ref(),
            count: *count,
            shift: 0,
            file_runs: None,
            window,
            runs,
        })?;
    }
    Ok(())
}

/// Chooses a block's length along each loop, by doubling it on the side (file or stream) with the shorter runs until it
/// has `limit` bytes. `in_file` lists the loops by increasing stride in the file.
fn block_shape(strides: &Strides, in_file: &[usize], limit: u64) -> Vec<u64> {
    let (counts, mut block) = (&strides.loops, vec![1_u64; strides.loops.len()]);
    let in_stream: Vec<_> = (0..counts.len()).rev().collect();
    loop {
        // For one side's loop order: the elements in each contiguous run, and the loop that would lengthen the run.
        let run = |order: &[usize]| {
            let last = order.iter().position(|&axis| block[axis] < counts[axis].0)?;
            Some((order[..=last].iter().map(|&axis| block[axis]).product::<u64>(), order[last]))
        };
        let Some((file, stream)) = run(in_file).zip(run(&in_stream)) else { return block };
        let weight = if file.0 * strides.run < PAGE { 1 } else { STREAM_RUN_WEIGHT };
        let axis = if stream.0 <= weight * file.0 { stream.1 } else { file.1 };
        let fitting = limit / (strides.run * block.iter().product::<u64>() / block[axis]);
        let longer = (2 * block[axis]).min(counts[axis].0).min(fitting);
        if longer <= block[axis] {
            // Even out the lengths, so that the last block of a loop is not tiny.
            return counts
                .iter()
                .zip(block)
                .map(|(&(count, _), most)| count.div_ceil(count.div_ceil(most)))
                .collect();
        }
        block[axis] = longer;
    }
}

/// The offset of every iteration of a nest of `(count, stride)` loops that starts at `first`. The last loop varies
/// fastest.
fn offsets(first: i64, loops: impl Iterator<Item = (u64, i64)>) -> Vec<i64> {
    loops.fold(vec![first], |outer, (count, stride)| {
        outer.iter().flat_map(|start| (0..count as i64).map(move |trip| start + trip * stride)).collect()
    })
}

/// A block's loops as `(trips, stride)`, outermost in the stream first, over a run of `run` bytes.
struct Block {
    loops: Vec<(u64, i64)>,
    run: u64,
}

impl Block {
    /// The offset of the block's lowest byte from its first packed byte. It is negative if a stride is.
    fn low(&self) -> i64 {
        self.loops.iter().map(|&(trips, stride)| (trips as i64 - 1) * stride.min(0)).sum()
    }

    /// The block's contiguous runs in the file, or `None` if they are so short that mapping is faster. `first` is the
    /// displacement of its first packed byte.
    fn file_runs(&self, first: i64, in_file: &[usize]) -> Option<Vec<Range<i64>>> {
        let mut loops = in_file.iter().map(|&axis| (self.loops[axis].0, self.loops[axis].1.abs())).peekable();
        let mut len = self.run;
        while let Some((trips, _)) = loops.next_if(|&(_, stride)| stride as u64 == len) {
            len *= trips;
        }
        let starts = (len >= MIN_UNMAPPED_RUN).then(|| offsets(first + self.low(), loops.rev()))?;
        Some(starts.into_iter().map(|start| start..start + len as i64).collect())
    }

    /// The same block, once its runs in the file are laid end to end.
    fn compacted(mut self, in_file: &[usize]) -> Self {
        let mut pitch = self.run as i64;
        for &axis in in_file {
            let (trips, stride) = &mut self.loops[axis];
            *stride = if *stride < 0 { -pitch } else { pitch };
            pitch *= *trips as i64;
        }
        self
    }

    fn datatype(&self) -> stridepack::Result<Datatype> {
        let axes: Vec<_> = self.loops.iter().map(|&(trips, stride)| (trips as i64, stride)).collect();
        Datatype::strided(&axes, Datatype::contiguous(self.run as i64, Predefined::Byte)?)
    }
}

/// Calls `visit` for each block of at most `limit` bytes. `start` is the displacement of the items' first packed byte.
fn each_block(
    items: &Items,
    start: i64,
    strides: &Strides,
    limit: u64,
    visit: &mut dyn FnMut(&Piece) -> Result<()>,
) -> Result<()> {
    let (Strides { loops, run }, axes) = (strides, 0..strides.loops.len());
    let mut in_file: Vec<_> = axes.clone().collect();
    in_file.sort_by_key(|&axis| loops[axis].1.unsigned_abs());
    let shape = block_shape(strides, &in_file, limit);
    let pitch = |axis: usize| loops[axis + 1..].iter().fold(*run, |pitch, (count, _)| pitch * count) as i64;
    let (mut corner, mut types) = (vec![0; loops.len()], HashMap::default());
    loop {
        let trips = |axis: usize| shape[axis].min(loops[axis].0 - corner[axis]);
        let corner_at = |stride: &dyn Fn(usize) -> i64| {
            axes.clone().map(|it| corner[it] as i64 * stride(it)).sum::<i64>()
        };
        let mut block =
            Block { loops: axes.clone().map(|axis| (trips(axis), loops[axis].1)).collect(), run: *run };
        let mut shift = start + corner_at(&|axis| loops[axis].1);
        let file_runs = block.file_runs(shift, &in_file);
        if file_runs.is_some() {
            block = block.compacted(&in_file);
            shift = -block.low();
        }
        if !types.contains_key(&block.loops) {
            types.insert(block.loops.clone(), block.datatype()?.commit_with(items.options));
        }
        // In the stream, the block is contiguous over the innermost loop that it covers only in part, and all loops
        // inside that.
        let cut = axes.clone().rfind(|&axis| trips(axis) < loops[axis].0).unwrap_or(0);
        let firsts = offsets(corner_at(&pitch), (0..cut).map(|axis| (trips(axis), pitch(axis))));
        let run_len = trips(cut) as usize * pitch(cut) as usize;
        visit(&Piece {
            committed: &types[&block.loops],
            converter: None,
            count: 1,
            shift,
            file_runs,
            window: 0..firsts.len() * run_len,
            runs: firsts.into_iter().map(|first| first as usize..first as usize + run_len).collect(),
        })?;
        // Blocks come in the file's order, which suits its read-ahead.
        let Some(next) = in_file.iter().position(|&axis| corner[axis] + shape[axis] < loops[axis].0) else {
            return Ok(());
        };
        in_file[..next].iter().for_each(|&axis| corner[axis] = 0);
        corner[in_file[next]] += shape[in_file[next]];
    }
}
