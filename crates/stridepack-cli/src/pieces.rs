//! Cuts the items into pieces that each touch a bounded part of their file.
//!
//! A piece is usually a range of the packed stream. But each range of a transpose touches the whole file, so that is cut
//! into blocks instead, which have long runs both in the file and in the stream.

use std::ops::Range;

use anyhow::Result;
use foldhash::HashMap;
use stridepack::internal::{Strides, strides_of};
use stridepack::{Committed, Converter, Datatype, Predefined, Source, Target};

use crate::items::Items;

/// Roughly the most bytes of the file that one piece should make resident.
const MAX_RESIDENT_BYTES: u128 = 64 << 20;
/// The bounds on the size of a range, and the most in a block.
const RANGE_BYTES: Range<usize> = 256..12 << 20;
const MAX_BLOCK_BYTES: usize = 24 << 20;

/// A range is cut at a multiple of this, and so between the numbers of any cast.
const WIDEST_NUMBER: usize = 16;

/// Linux's fault-around: touching one byte can map this many bytes round it.
pub const FAULT_AROUND: u128 = 64 << 10;

/// A run of the stream takes a system call, so it is made this many times as long as a run of the mapped file.
const STREAM_RUN_WEIGHT: u64 = 4;

pub struct Piece<'a> {
    committed: &'a Committed,
    converter: Option<&'a Converter>,
    count: usize,
    /// From the items' origin to that of `committed`.
    shift: i64,
    /// The part of its stream that is moved.
    window: Range<usize>,
    /// Where those bytes lie in the items' stream, in order.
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

/// Calls `visit` for each piece of some items that have data. Unless `may_seek`, their runs come in the stream's order.
pub fn each_piece(items: &Items, may_seek: bool, visit: &mut dyn FnMut(&Piece) -> Result<()>) -> Result<()> {
    let Items { committed, converter, count, size, reach, .. } = items;
    let (span, segments) = (reach.end.abs_diff(reach.start), committed.segment_count(*count)?);
    let touched = u128::from(span).min(*size as u128 + u128::from(segments) * FAULT_AROUND);
    let fitting = (MAX_RESIDENT_BYTES * *size as u128 / touched).min(*size as u128) as usize;
    // A cast may make a piece many times longer.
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
        visit(&Piece { committed, converter: converter.as_ref(), count: *count, shift: 0, window, runs })?;
    }
    Ok(())
}

/// The length of a block along each loop. It grows on whichever side has the shorter runs, until it has `limit` bytes.
/// `in_file` lists the loops from the densest in the file on.
fn block_shape(strides: &Strides, in_file: &[usize], limit: u64) -> Vec<u64> {
    let (counts, mut block) = (&strides.loops, vec![1_u64; strides.loops.len()]);
    let in_stream: Vec<_> = (0..counts.len()).rev().collect();
    loop {
        // The elements in a side's runs, and the loop that would lengthen them.
        let run = |order: &[usize]| {
            let last = order.iter().position(|&axis| block[axis] < counts[axis].0)?;
            Some((order[..=last].iter().map(|&axis| block[axis]).product::<u64>(), order[last]))
        };
        let Some((file, stream)) = run(in_file).zip(run(&in_stream)) else { return block };
        let axis = if stream.0 <= STREAM_RUN_WEIGHT * file.0 { stream.1 } else { file.1 };
        let fitting = limit / (strides.run * block.iter().product::<u64>() / block[axis]);
        let longer = (2 * block[axis]).min(counts[axis].0).min(fitting);
        if longer <= block[axis] {
            return block;
        }
        block[axis] = longer;
    }
}

/// `start` is the displacement of the first byte packed.
fn each_block(
    items: &Items,
    start: i64,
    strides: &Strides,
    limit: u64,
    visit: &mut dyn FnMut(&Piece) -> Result<()>,
) -> Result<()> {
    let Strides { loops, run } = strides;
    let mut in_file: Vec<_> = (0..loops.len()).collect();
    in_file.sort_by_key(|&axis| loops[axis].1.unsigned_abs());
    let block = block_shape(strides, &in_file, limit);
    let pitch = |axis: usize| loops[axis + 1..].iter().fold(*run, |pitch, (count, _)| pitch * count) as usize;
    let (mut corner, mut types) = (vec![0; loops.len()], HashMap::default());
    loop {
        let lengths: Vec<_> =
            (0..loops.len()).map(|axis| block[axis].min(loops[axis].0 - corner[axis])).collect();
        if !types.contains_key(&lengths) {
            let axes: Vec<_> =
                lengths.iter().zip(loops).map(|(&length, &(_, stride))| (length as i64, stride)).collect();
            let datatype = Datatype::strided(&axes, Datatype::contiguous(*run as i64, Predefined::Byte)?)?;
            types.insert(lengths.clone(), datatype.commit_with(items.options));
        }
        // The block is one run of the stream from its innermost partial loop inwards.
        let cut = (0..loops.len()).rfind(|&axis| lengths[axis] < loops[axis].0).unwrap_or(0);
        let mut firsts = vec![corner[cut] as usize * pitch(cut)];
        for axis in 0..cut {
            let (trips, pitch) =
                (corner[axis] as usize..(corner[axis] + lengths[axis]) as usize, pitch(axis));
            firsts =
                firsts.iter().flat_map(|first| trips.clone().map(move |trip| first + trip * pitch)).collect();
        }
        let run_len = lengths[cut] as usize * pitch(cut);
        visit(&Piece {
            committed: &types[&lengths],
            converter: None,
            count: 1,
            shift: corner
                .iter()
                .zip(loops)
                .fold(start, |shift, (&trip, (_, stride))| shift + trip as i64 * stride),
            window: 0..firsts.len() * run_len,
            runs: firsts.into_iter().map(|first| first..first + run_len).collect(),
        })?;
        // Blocks come in the file's order, which suits its read-ahead.
        let Some(next) = in_file.iter().position(|&axis| corner[axis] + block[axis] < loops[axis].0) else {
            return Ok(());
        };
        in_file[..next].iter().for_each(|&axis| corner[axis] = 0);
        corner[in_file[next]] += block[in_file[next]];
    }
}
