//! Sees strided loops as pixels that are split into planes, or as planes that are merged into pixels.
//!
//! That is a transpose with one side too short for a square tile. The words are those of images, but the channels of
//! audio, and the bytes of numbers that are shuffled for compression, lie alike.

use std::sync::Arc;

use super::strided::{Axes, Offsets, SOURCE, TARGET};
use super::tree::{Axis, Nest};
use crate::element::Action;

/// A row's pixels lie end to end on one side, and each plane's elements on the other.
#[derive(Clone, Debug)]
pub(crate) struct Interleaving {
    /// The side that has the pixels.
    pub pixel_side: usize,
    /// The bytes in one.
    pub element: usize,
    /// Where each plane starts, in the order of a pixel's elements.
    pub planes: Vec<i64>,
    /// How many are in a row.
    pub pixels: usize,
    /// Where each row starts in the source and in the target.
    pub rows: [Offsets; 2],
}

impl Interleaving {
    /// One row, from planes that lie anywhere.
    pub fn of_planes(planes: Vec<i64>, element: usize, pixels: usize) -> Self {
        let rows = [SOURCE, TARGET].map(|side| Offsets::new(0, &[], side));
        Self { pixel_side: TARGET, element, planes, pixels, rows }
    }

    /// `None` unless the nest is only strided loops over one plain run, and a pixel has at most `widest` bytes.
    pub fn of(nest: &Arc<Nest>, widest: u64) -> Option<Self> {
        let (axes, run) = nest.axes();
        if run.run_action()? != Action::Copy || axes.len() <= 1 {
            return None;
        }
        let axes = Axes::new(axes);
        [SOURCE, TARGET]
            .into_iter()
            .find_map(|side| Self::with_pixels_on(side, &axes, run.size as i64, widest))
    }

    fn with_pixels_on(side: usize, axes: &Axes, element: i64, widest: u64) -> Option<Self> {
        let is_along_row = |axis: &Axis| {
            axis.stride(1 - side) == element && (2 * element..=widest as i64).contains(&axis.stride(side))
        };
        let at = axes.list.iter().position(is_along_row)?;
        let Axes { list: mut free, mut start } = axes.clone();
        let (along_row, mut channels, mut covered) = (free.remove(at), Vec::new(), element);
        while covered < along_row.stride(side) {
            let mut axis = free.remove(free.iter().position(|axis| axis.stride(side).abs() == covered)?);
            if axis.stride(side) < 0 {
                axis.reverse(&mut start);
            }
            covered = axis.end(side)?;
            channels.push(axis);
        }
        let planes = Offsets::new(0, &channels, 1 - side);
        (covered == along_row.stride(side)).then(|| Self {
            pixel_side: side,
            element: element as usize,
            planes: (0..planes.len()).map(|plane| planes.get(plane)).collect(),
            pixels: along_row.count as usize,
            rows: [SOURCE, TARGET].map(|side| Offsets::new(start[side], &free, side)),
        })
    }

    /// The bytes in a pixel.
    pub fn pixel(&self) -> usize {
        self.planes.len() * self.element
    }
}
