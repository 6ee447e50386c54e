//! What one rank has of what another wants.

use std::cmp::Reverse;

use super::axis::Axis;
use super::block::Block;
use super::matches::Matches;

/// The two sides of an exchange, as indices.
pub const HAS: usize = 0;
pub const WANTS: usize = 1;

/// Which way the data moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To the parts that want it.
    Forwards,
    /// From those to the parts that have it.
    Backwards,
}

impl Flow {
    /// The side that is read, and the side that is written.
    pub(crate) fn sides(self) -> [usize; 2] {
        if self == Self::Forwards { [HAS, WANTS] } else { [WANTS, HAS] }
    }
}

/// The common elements along one axis, in one periodic image of the part that has them.
#[derive(Clone, Debug)]
struct Image {
    is_shifted: bool,
    matches: Matches,
}

/// The ranks on both ends work out the same share, and so the same blocks. Its axes run from the slowest to the fastest
/// in the part that wants it.
#[derive(Clone, Debug)]
pub struct Share {
    images: Vec<Vec<Image>>,
    /// Each side's stride along each axis.
    pub strides: [Vec<i64>; 2],
}

impl Share {
    /// `None` if the two have nothing in common.
    #[inline]
    pub(super) fn between(has: &[Axis], wants: &[Axis], periods: &[i64]) -> Option<Self> {
        let may_meet = |((has, wants), &period): ((&Axis, &Axis), &i64)| {
            has.len > 0 && wants.len > 0 && has.shifts_towards(wants, period).next().is_some()
        };
        has.iter().zip(wants).zip(periods).all(may_meet).then(|| Self::of_neighbours(has, wants, periods))?
    }

    fn of_neighbours(has: &[Axis], wants: &[Axis], periods: &[i64]) -> Option<Self> {
        let mut order: Vec<_> = (0..periods.len()).collect();
        order.sort_by_key(|&axis| Reverse(wants[axis].stride.unsigned_abs()));
        let images_along = |&axis: &usize| {
            let (has, wants) = (&has[axis], &wants[axis]);
            let image =
                |shift| Image { is_shifted: shift != 0, matches: Matches::between(has, shift, wants) };
            let images =
                has.shifts_towards(wants, periods[axis]).map(image).filter(|it| it.matches.count() > 0);
            Some(images.collect::<Vec<_>>()).filter(|images| !images.is_empty())
        };
        let images = order.iter().map(images_along).collect::<Option<_>>()?;
        Some(Self {
            images,
            strides: [has, wants].map(|side| order.iter().map(|&axis| side[axis].stride).collect()),
        })
    }

    pub fn elements(&self) -> i64 {
        self.images.iter().map(|images| images.iter().map(|it| it.matches.count()).sum::<i64>()).product()
    }

    /// Blocks that hold each pair of elements once, and in which no element is written twice. If it `is_in_place`, those
    /// in no periodic image are left out, since each is its own source.
    pub fn blocks(&self, flow: Flow, is_in_place: bool) -> Vec<Block> {
        let lists = |axis: usize, is_taken: &dyn Fn(bool) -> bool| -> Vec<Matches> {
            let taken =
                self.images[axis].iter().filter(|image| is_taken(image.is_shifted)).map(|it| &it.matches);
            match flow {
                // Images share their source, so joining them reads each of its cache lines once.
                Flow::Forwards => {
                    Some(Matches::joined(taken)).into_iter().filter(|it| it.count() > 0).collect()
                }
                Flow::Backwards => taken.cloned().collect(),
            }
        };
        let blocks = |is_taken: &dyn Fn(usize, bool) -> bool| -> Vec<Block> {
            let choices =
                (0..self.images.len()).map(|axis| lists(axis, &|is_shifted| is_taken(axis, is_shifted)));
            Block::combinations(&choices.collect::<Vec<_>>()).collect()
        };
        if !is_in_place {
            return blocks(&|_, _| true);
        }
        let first_shifted_along =
            |first| blocks(&|axis, is_shifted| axis > first || is_shifted == (axis == first));
        (0..self.images.len()).flat_map(first_shifted_along).collect()
    }

    /// The bytes in its longest run of memory on one side, whose elements have this size.
    pub fn run_bytes(&self, side: usize, element_size: i64) -> i64 {
        let longest =
            |images: &Vec<Image>| images.iter().map(|it| it.matches.longest_run()).max().unwrap_or(1);
        let mut axes: Vec<_> =
            self.strides[side].iter().map(|it| it.abs()).zip(self.images.iter().map(longest)).collect();
        axes.sort_unstable();
        axes.into_iter().fold(element_size, |run, (stride, len)| if stride == run { run * len } else { run })
    }

    /// Whether its axes lie in one order on both sides.
    pub fn keeps_order(&self) -> bool {
        let is_long = |(images, _): &(&Vec<Image>, &i64)| images.len() > 1 || images[0].matches.count() > 1;
        self.images
            .iter()
            .zip(&self.strides[HAS])
            .filter(is_long)
            .is_sorted_by_key(|(_, it)| Reverse(it.abs()))
    }
}
