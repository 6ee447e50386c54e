//! This rank's own arrays: what the program says of them, and the checks that need no other rank.

use std::ops::Range;

use stridepack::internal::{Element, Number, View};
use stridepack::{Committed, Datatype};

use crate::error::{Error, ErrorKind, Result};
use crate::geometry::{Axis, HAS, WANTS};

const MAX_AXES: usize = 32;
/// The limit on a global index, low enough that a sum of a few cannot overflow.
const MAX_INDEX: i64 = 1 << 60;
/// Running backwards takes a block for each.
const MAX_IMAGES: i64 = 1 << 16;
const SIDE_NAMES: [&str; 2] = ["has", "wants"];

/// An array, and where it lies in the global one. Each list has an entry for each of the array's own dimensions; all but
/// `starts` may be empty.
#[derive(Clone, Copy, Debug)]
pub struct Placed<'a> {
    /// The array.
    pub view: View<'a>,
    /// The global indices of its first element.
    pub starts: &'a [i64],
    /// The global axis along which each dimension runs, from 0.
    pub axes: &'a [i64],
    /// For a block-cyclic part, the elements in a block.
    pub blocks: &'a [i64],
    /// The number of ranks to which the blocks are dealt.
    pub grid: &'a [i64],
    /// How many elements of its first block are left out, as in a submatrix. Each is less than a block.
    pub skips: &'a [i64],
}

/// One global array of a plan. `periods` is empty, or has each axis's length if it is periodic and 0 if not.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Array<'a> {
    /// The part that this rank has, and the part that it wants.
    Parts { has: Placed<'a>, wants: Placed<'a>, periods: &'a [i64] },
    /// A halo: the rank wants all of `view`, and owns all but `ghosts` elements at each end of each axis. `starts` has
    /// the global indices of the first element that it owns.
    Halo { view: View<'a>, starts: &'a [i64], ghosts: &'a [i64], periods: &'a [i64] },
}

/// One of an array's two parts on this rank.
pub struct Local {
    /// The address of its first element.
    pub first: usize,
    /// The displacements from there of its lowest byte, and just past its highest.
    reach: Range<i64>,
    /// In the order of the global axes.
    pub axes: Vec<Axis>,
    /// The length and the stride of each of its own dimensions.
    dimensions: Vec<(i64, i64)>,
    pub element: Committed,
    pub number: Option<Number>,
    /// Two elements with one name have the same fields in the same places.
    pub element_name: String,
}

pub struct LocalArray {
    pub sides: [Local; 2],
    pub periods: Vec<i64>,
    /// The two parts are boxes of one array, so the elements that they have in common need no copy.
    pub is_in_place: bool,
    /// The program gives one view for both sides.
    is_halo: bool,
}

/// All the arrays of a plan.
pub struct LocalArrays(pub Vec<LocalArray>);

fn wrong(message: String) -> Error {
    ErrorKind::Argument.because(message)
}

fn check_len(name: &str, list: &[i64], len: usize, may_be_empty: bool) -> Result<()> {
    if list.len() == len || (may_be_empty && list.is_empty()) {
        return Ok(());
    }
    Err(wrong(format!(
        "`{name}` has {} entries, but the array has {len} axes; give one for each",
        list.len()
    )))
}

fn number_of(element: Element) -> Option<Number> {
    if let Element::Number(number) = element { Some(number.canonical()) } else { None }
}

fn name_of(element: Element) -> Result<String> {
    if let Some(number) = number_of(element) {
        return Ok(number.to_string());
    }
    let mut name = format!(
        "records of {} bytes with the layout {:016x}",
        element.size(),
        element.datatype()?.layout_fingerprint()
    );
    if let Element::Record(record) = element {
        let labelled = record.fields().iter().filter(|field| field.unit.is_some() || field.number.is_swapped);
        name.extend(labelled.map(|field| format!(", {field} at byte {}", field.bytes.start)));
    }
    Ok(name)
}

impl<'a> Placed<'a> {
    /// A box, whose dimensions are in the order of the global axes.
    pub fn new(view: View<'a>, starts: &'a [i64]) -> Self {
        Self { view, starts, axes: &[], blocks: &[], grid: &[], skips: &[] }
    }

    /// In the order of the global axes.
    fn global_axes(&self) -> Result<Vec<Axis>> {
        let Self { view: View { lengths, strides, .. }, starts, axes, blocks, grid, skips } = *self;
        if lengths.len() > MAX_AXES {
            return Err(ErrorKind::Limit
                .because(format!("it has more than {MAX_AXES} axes, which is the limit; merge some")));
        }
        check_len("starts", starts, lengths.len(), false)?;
        check_len("axes", axes, lengths.len(), true)?;
        check_len("blocks", blocks, lengths.len(), grid.is_empty())?;
        check_len("grid", grid, lengths.len(), blocks.is_empty())?;
        let mut ordered = vec![None; lengths.len()];
        for (dimension, (&start, &len)) in starts.iter().zip(lengths).enumerate() {
            let [block, ranks] = [blocks, grid].map(|list| list.get(dimension).copied().unwrap_or(1));
            if block < 1 || ranks < 1 {
                return Err(wrong("each entry of `blocks` and `grid` must be 1 or more".into()));
            }
            let span = (i128::from(len) + i128::from(block)).saturating_mul(ranks.into());
            if i128::from(start).abs().saturating_add(span) > MAX_INDEX.into() {
                return Err(ErrorKind::Limit.because("its global indices pass 2^60, which is the limit"));
            }
            let place = axes.get(dimension).map_or(Some(dimension), |&axis| usize::try_from(axis).ok());
            let Some(place @ None) = place.and_then(|place| ordered.get_mut(place)) else {
                return Err(wrong("`axes` must name each global axis once".into()));
            };
            // The stride of a single element is arbitrary, and must not decide the order of the axes.
            let stride = if len > 1 { strides[dimension] } else { 0 };
            *place = Some(Axis::whole(start, len, stride).dealt(
                block,
                ranks,
                skips.get(dimension).copied().unwrap_or(0),
            ));
        }
        Ok(ordered.into_iter().flatten().collect())
    }
}

impl Local {
    fn new(placed: &Placed) -> Result<Self> {
        let (view, whole) = (&placed.view, placed.view.datatype()?.commit()?);
        if whole.overlaps(1) == Some(true) {
            return Err(
                ErrorKind::Overlap.because("its elements share memory; give it strides that keep them apart")
            );
        }
        let local = Self {
            first: view.first.expose_provenance(),
            reach: whole.reach(1)?,
            axes: placed.global_axes()?,
            dimensions: view.lengths.iter().copied().zip(view.strides.iter().copied()).collect(),
            element: view.element.datatype()?.commit()?,
            number: number_of(view.element),
            element_name: name_of(view.element)?,
        };
        local.check_memory().map(|()| local)
    }

    fn check_memory(&self) -> Result<()> {
        if self.reach.is_empty() {
            Ok(())
        } else if self.first == 0 {
            Err(wrong("its address is null; allocate it first".into()))
        } else if stridepack::gpu::device_of(self.address(self.reach.start)).is_some() {
            Err(ErrorKind::Gpu
                .because("it is in a GPU's memory, which an exchange cannot move; copy it to the host"))
        } else {
            Ok(())
        }
    }

    #[inline]
    pub fn address(&self, offset: i64) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.first.wrapping_add_signed(offset as isize))
    }

    /// The addresses from its lowest byte to just past its highest.
    pub fn span(&self) -> Range<usize> {
        self.address(self.reach.start).addr()..self.address(self.reach.end).addr()
    }

    /// The bytes that one element packs to.
    pub fn element_size(&self) -> i64 {
        self.element.datatype().size() as i64
    }

    pub fn is_swapped(&self) -> bool {
        self.number.is_some_and(|number| number.is_swapped)
    }

    #[inline]
    fn check_is_like(&self, view: &View) -> Result<()> {
        let is_same = |((&length, &stride), &(own_length, own_stride)): ((&i64, &i64), &(i64, i64))| {
            length == own_length && (length <= 1 || stride == own_stride || self.reach.is_empty())
        };
        if view.lengths.len() != self.dimensions.len()
            || !view.lengths.iter().zip(view.strides).zip(&self.dimensions).all(is_same)
        {
            let (lengths, strides): (Vec<_>, Vec<_>) = self.dimensions.iter().copied().unzip();
            return Err(wrong(format!(
                "an array has the shape {:?} and the byte strides {:?}, but the plan was made for {lengths:?} and \
                 {strides:?}; make another plan for it",
                view.lengths, view.strides
            )));
        }
        if self.number.is_some_and(|own| number_of(view.element) == Some(own)) {
            return Ok(());
        }
        let (held, planned) = (name_of(view.element)?, &self.element_name);
        let other = || {
            format!("an array holds {held}, but the plan was made for {planned}; make another plan for it")
        };
        if held == *planned { Ok(()) } else { Err(ErrorKind::Elements.because(other())) }
    }
}

impl LocalArray {
    fn new(array: &Array) -> Result<Self> {
        match *array {
            Array::Parts { has, wants, periods } => Self::of_parts([has, wants], periods, false),
            Array::Halo { view, starts, ghosts, periods } => {
                check_len("starts", starts, view.lengths.len(), false)?;
                check_len("ghosts", ghosts, view.lengths.len(), false)?;
                if ghosts.iter().zip(view.lengths).any(|(ghosts, length)| !(0..=length / 2).contains(ghosts))
                {
                    let shape = view.lengths;
                    return Err(wrong(format!(
                        "an array of {shape:?} has no room for {ghosts:?} ghost cells at each end"
                    )));
                }
                let with_ghosts = |list: &[i64], times: i64| -> Vec<_> {
                    list.iter()
                        .zip(ghosts)
                        .map(|(entry, ghosts)| entry.saturating_sub(times * ghosts))
                        .collect()
                };
                let (lengths, outer_starts) = (with_ghosts(view.lengths, 2), with_ghosts(starts, 1));
                let step = |first: *mut u8, (ghosts, stride): (&i64, &i64)| {
                    first.wrapping_offset(ghosts.wrapping_mul(*stride) as isize)
                };
                let interior = View {
                    first: ghosts.iter().zip(view.strides).fold(view.first, step),
                    lengths: &lengths,
                    ..view
                };
                Self::of_parts(
                    [Placed::new(interior, starts), Placed::new(view, &outer_starts)],
                    periods,
                    true,
                )
            }
        }
    }

    fn of_parts(parts: [Placed; 2], periods: &[i64], is_halo: bool) -> Result<Self> {
        let local = |side: usize| {
            Local::new(&parts[side])
                .map_err(|error| error.within(format_args!("the part that it {}", SIDE_NAMES[side])))
        };
        let (wants, has) = (local(WANTS)?, local(HAS)?);
        let rank = has.axes.len();
        if wants.axes.len() != rank {
            return Err(wrong(format!(
                "it has {rank} axes but wants {}; give both parts all of them",
                wants.axes.len()
            )));
        }
        check_len("periods", periods, rank, true)?;
        let periods = if periods.is_empty() { vec![0; rank] } else { periods.to_vec() };
        let mut images = 1_i64;
        for (axis, &period) in periods.iter().enumerate().filter(|&(_, &period)| period != 0) {
            let [held, wanted] = [&has, &wants].map(|side| side.axes[axis].end() - side.axes[axis].start);
            if !(held.max(1)..=MAX_INDEX).contains(&period) {
                return Err(wrong(format!(
                    "a period is {period}, where the part that it has spans {held}; give the axis's global length, or 0 if \
                     it is not periodic"
                )));
            }
            images = images.saturating_mul(wanted / period + 1);
        }
        if images > MAX_IMAGES {
            return Err(ErrorKind::Limit
                .because(format!("it wants more than {MAX_IMAGES} periodic images, which is the limit")));
        }
        let (from, to) = (&has.element_name, &wants.element_name);
        if from != to && ![&has, &wants].iter().all(|side| side.number.is_some_and(Number::is_castable)) {
            return Err(ErrorKind::Elements.because(format!(
                "it has {from} but wants {to}, which is not a cast; use one type for both"
            )));
        }
        let mut array = Self { sides: [has, wants], periods, is_in_place: false, is_halo };
        array.is_in_place = array.is_one_array();
        Ok(array)
    }

    #[inline]
    pub fn casts(&self) -> bool {
        self.sides[HAS].number != self.sides[WANTS].number
    }

    /// The stride along an axis, if the two parts are boxes of one array.
    fn common_stride(&self, axis: usize) -> i64 {
        let [has, wants] = self.sides.each_ref().map(|side| side.axes[axis].stride);
        if has == 0 { wants } else { has }
    }

    /// Whether the parts have elements in common, and each of those has one address.
    fn is_one_array(&self) -> bool {
        let [has, wants] = &self.sides;
        let mut distance = 0_i64;
        for (axis, (held, wanted)) in has.axes.iter().zip(&wants.axes).enumerate() {
            let meet = held.is_whole()
                && wanted.is_whole()
                && held.start.max(wanted.start) < held.end().min(wanted.end());
            if !meet || (wanted.stride != 0 && wanted.stride != self.common_stride(axis)) {
                return false;
            }
            distance =
                distance.wrapping_add((held.start - wanted.start).wrapping_mul(self.common_stride(axis)));
        }
        !self.casts() && wants.address(distance).addr() == has.first
    }

    /// The address and the type of the memory that it uses, and whether that is written when running forwards.
    fn footprints(&self) -> Result<Vec<(usize, Datatype, bool)>> {
        let [has, wants] = &self.sides;
        let whole = |side: &Local| Datatype::strided(&side.dimensions, side.element.datatype());
        if !self.is_in_place {
            return Ok(vec![(has.first, whole(has)?, false), (wants.first, whole(wants)?, true)]);
        }
        let (mut first, mut axes) = (wants.first, Vec::new());
        for (axis, (held, wanted)) in has.axes.iter().zip(&wants.axes).enumerate() {
            let (start, stride) = (held.start.min(wanted.start), self.common_stride(axis));
            first = first.wrapping_add_signed(((start - wanted.start) * stride) as isize);
            axes.push((held.end().max(wanted.end()) - start, stride));
        }
        Ok(vec![(first, Datatype::strided(&axes, has.element.datatype())?, true)])
    }
}

impl LocalArrays {
    pub fn new(arrays: &[Array]) -> Result<Self> {
        let local = |(index, array)| match arrays.len() {
            1 => LocalArray::new(array),
            _ => LocalArray::new(array)
                .map_err(|error| error.within(format_args!("array {index}, counting from 0"))),
        };
        let arrays = Self(arrays.iter().enumerate().map(local).collect::<Result<_>>()?);
        arrays.check_apart().map(|()| arrays)
    }

    /// The bytes that a run passes through the caches. A halo is left out, since a run touches little of it.
    pub fn whole_bytes(&self) -> u64 {
        let parts = self.0.iter().filter(|array| !array.is_in_place).flat_map(|array| &array.sides);
        let bytes = |part: &Local| {
            part.axes.iter().fold(part.element_size(), |bytes, axis| bytes.saturating_mul(axis.len))
        };
        parts.map(bytes).fold(0, i64::saturating_add) as u64
    }

    fn check_apart(&self) -> Result<()> {
        let footprints: Vec<_> =
            self.0.iter().map(LocalArray::footprints).collect::<Result<Vec<_>>>()?.concat();
        let overlap = || {
            ErrorKind::Overlap.because(
                "two of its parts share memory, and are not boxes of one array with the same global indices; give the \
                 part that it wants an array of its own",
            )
        };
        for (index, (first, ours, is_written)) in footprints.iter().enumerate() {
            for (other, theirs, _) in footprints[..index].iter().filter(|other| *is_written || other.2) {
                let distance = other.wrapping_sub(*first) as i64;
                let may_meet = ours.true_lb() < theirs.true_ub().saturating_add(distance)
                    && theirs.true_lb().saturating_add(distance) < ours.true_ub();
                if may_meet
                    && Datatype::structure([1, 1], [0, distance], [ours, theirs])?.commit()?.overlaps(1)
                        != Some(false)
                {
                    return Err(overlap());
                }
            }
        }
        // Two boxes of one array share memory only where their indices overlap, unless their bounding box wraps round
        // its rows.
        for array in self.0.iter().filter(|array| array.is_in_place && !array.is_halo) {
            if array.footprints()?[0].1.commit()?.overlaps(1) != Some(false) {
                return Err(overlap());
            }
        }
        Ok(())
    }

    /// Moves to other arrays of the same layout: one view for each halo, and two for each other array. After an error
    /// nothing has changed.
    pub fn rebind(&mut self, views: &[View]) -> Result<()> {
        let given_sides = |array: &LocalArray| if array.is_halo { WANTS..2 } else { HAS..2 };
        let (count, needed) =
            (views.len(), self.0.iter().map(|array| given_sides(array).len()).sum::<usize>());
        if count != needed {
            return Err(wrong(format!(
                "the plan takes {needed} array(s), not {count}; pass those that it was made with, in that order"
            )));
        }
        let mut has_moved = false;
        for (side, view) in self.0.iter().flat_map(|array| &array.sides[given_sides(array)]).zip(views) {
            side.check_is_like(view)?;
            has_moved |= side.first != view.first.addr();
        }
        if !has_moved {
            return Ok(());
        }
        let old: Vec<_> = self.0.iter().map(|array| array.sides.each_ref().map(|side| side.first)).collect();
        let mut firsts = views.iter().map(|view| view.first.expose_provenance());
        for LocalArray { sides: [has, wants], is_halo, .. } in &mut self.0 {
            let mut next = || firsts.next().expect("they were counted");
            let (interior, first) = (has.first.wrapping_sub(wants.first), next());
            (has.first, wants.first) =
                if *is_halo { (first.wrapping_add(interior), first) } else { (first, next()) };
        }
        self.check_after_moving().inspect_err(|_| {
            for (array, firsts) in self.0.iter_mut().zip(old) {
                [array.sides[HAS].first, array.sides[WANTS].first] = firsts;
            }
        })
    }

    fn check_after_moving(&self) -> Result<()> {
        if self.0.iter().any(|array| array.is_in_place && !array.is_one_array()) {
            return Err(wrong(
                "the plan was made for two boxes of one array, but these are not; make another plan".into(),
            ));
        }
        self.0.iter().flat_map(|array| &array.sides).try_for_each(Local::check_memory)?;
        // A program that swaps its arrays at each step gets here each time, so the usual cases build no types.
        let spans =
            || self.0.iter().flat_map(|array| &array.sides[usize::from(array.is_halo)..]).map(Local::span);
        let meets_earlier = |(index, ours): (usize, Range<usize>)| {
            spans().take(index).any(|theirs| ours.start < theirs.end && theirs.start < ours.end)
        };
        if spans().enumerate().any(meets_earlier) { self.check_apart() } else { Ok(()) }
    }
}
