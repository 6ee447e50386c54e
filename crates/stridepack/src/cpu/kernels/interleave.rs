//! Splits pixels into planes, and merges planes into pixels.
//!
//! The planes are rounded up to a power of two, `P`. A lane then holds as many pixels as would fill it if they had `P`
//! elements. One shuffle sorts its bytes by plane, into `P` units, and `P` lanes of those are a square to transpose.

use super::arch::for_isa;
use super::vector::{LANE, Vector, transpose_lanes};
use crate::config::Isa;
use crate::nest::Pointers;

/// Moves some pixels to or from the planes at these offsets.
type Function = unsafe fn(&Interleaver, Pointers, &[i64], usize);

#[derive(Clone, Copy)]
pub(in crate::cpu) struct Interleaver {
    function: Function,
    /// The planes that it moves at once.
    pub planes: usize,
    /// The bytes in an element, and from one pixel to the next.
    element: usize,
    pixel: usize,
    /// The bytes of a lane that hold pixels.
    used: usize,
    control: [u8; LANE],
}

impl Interleaver {
    /// The bytes of each plane that a call must move.
    pub const LEAST_PLANE: usize = 2 * LANE;

    /// `element` is a power of two below a lane, and there are at least two planes. Of a pixel that is wider than a lane,
    /// a call moves one lane.
    pub fn new(splits: bool, element: usize, planes: usize, isa: Isa) -> Self {
        let (pixel, planes) = (planes * element, planes.min(LANE / element));
        let unit = LANE / planes.next_power_of_two();
        let mut control = [0; LANE];
        for sorted in 0..planes * unit {
            let (plane, byte) = (sorted / unit, sorted % unit);
            let among_pixels = (byte / element * planes + plane) * element + byte % element;
            let (to, from) = if splits { (sorted, among_pixels) } else { (among_pixels, sorted) };
            control[to] = from as u8;
        }
        let compiled = match unit {
            1 => compile::<Square<1, 16>>,
            2 => compile::<Square<2, 8>>,
            4 => compile::<Square<4, 4>>,
            _ => compile::<Square<8, 2>>,
        };
        Self { function: compiled(splits, isa), planes, element, pixel, used: planes * unit, control }
    }

    /// # Safety
    /// There are [`planes`](Self::planes) offsets. The pixels and the planes are valid and apart, and each plane has at
    /// least [`LEAST_PLANE`](Self::LEAST_PLANE) bytes.
    #[inline(always)]
    pub unsafe fn run(&self, pointers: Pointers, planes: &[i64], pixels: usize) {
        // SAFETY: the function was compiled for `self`, and the caller passes valid pixels and planes that are long
        // enough.
        unsafe { (self.function)(self, pointers, planes, pixels) }
    }
}

/// Both have the conditions of [`Interleaver::run`]. The CPU has `V`, which has one lane or two.
pub(super) trait Method {
    unsafe fn split<V: Vector>(how: &Interleaver, pointers: Pointers, planes: &[i64], pixels: usize);
    unsafe fn merge<V: Vector>(how: &Interleaver, pointers: Pointers, planes: &[i64], pixels: usize);
}

fn compile<M: Method>(splits: bool, isa: Isa) -> Function {
    macro_rules! compiled {
        ($method:ident) => {
            for_isa!(isa if true, "Rust" fn<V, M: Method>(how: &Interleaver, at: Pointers, planes: &[i64], pixels: usize) {
                match V::LANES {
                    ..=2 => M::$method::<V>(how, at, planes, pixels),
                    _ => M::$method::<<V as Vector>::Half>(how, at, planes, pixels),
                }
            })
        };
    }
    if splits { compiled!(split) } else { compiled!(merge) }
}

/// `P` units of `U` bytes to a lane.
struct Square<const U: usize, const P: usize>;

impl<const U: usize, const P: usize> Square<U, P> {
    /// Pads the list to `P` planes by repeating the last.
    #[inline(always)]
    fn padded(planes: &[i64]) -> [i64; P] {
        std::array::from_fn(|plane| planes[plane.min(planes.len() - 1)])
    }
}

/// Where each vector of a plane starts, and its first pixel. The last moves back to fit.
#[inline(always)]
fn each_vector<V: Vector>(how: &Interleaver, pixels: usize, mut visit: impl FnMut(usize, usize)) {
    let (step, last) = (V::BYTES / how.element, pixels - V::BYTES / how.element);
    let (element, pixel, mut first) = (how.element, how.pixel, 0);
    loop {
        visit(first * element, first * pixel);
        if first == last {
            return;
        }
        first = last.min(first + step);
    }
}

impl<const U: usize, const P: usize> Method for Square<U, P> {
    #[inline(always)]
    unsafe fn split<V: Vector>(how: &Interleaver, pointers: Pointers, planes: &[i64], pixels: usize) {
        let (offsets, count) = (Self::padded(planes), planes.len());
        let (pitch, spare) = (U / how.element * how.pixel, LANE - how.used);
        // A square's last lane is loaded from further back, so that it ends with the square.
        let from_behind = how.control.map(|place| place + spare as u8);
        // SAFETY: every load lies among the square's own pixels, and the caller vouches for those and for the planes.
        unsafe {
            let controls = [V::load_lanes(how.control.as_ptr(), 0), V::load_lanes(from_behind.as_ptr(), 0)];
            each_vector::<V>(
                how,
                pixels,
                #[inline(always)]
                |in_plane, in_pixels| {
                    let mut vectors = [controls[0]; P];
                    for (index, vector) in vectors.iter_mut().enumerate() {
                        let (back, control) =
                            if index + 1 == P { (spare, controls[1]) } else { (0, controls[0]) };
                        let from = pointers.from.wrapping_add(in_pixels + index * pitch - back);
                        *vector = V::load_lanes(from, (P * pitch) as isize).shuffle(control);
                    }
                    for (plane, vector) in transpose_lanes::<V, U, P>(vectors).iter().enumerate() {
                        if plane <= P / 2 || plane < count {
                            vector.store(pointers.offset(0, offsets[plane] + in_plane as i64).to);
                        }
                    }
                },
            );
        }
    }

    #[inline(always)]
    unsafe fn merge<V: Vector>(how: &Interleaver, pointers: Pointers, planes: &[i64], pixels: usize) {
        let (offsets, used) = (Self::padded(planes), how.used);
        let (pitch, end) = (U / how.element * how.pixel, pixels * how.pixel);
        if P == 4 && planes.len() == 3 {
            // SAFETY: there are three planes, and the caller guarantees the CPU's `V`, the planes and the pixels.
            return unsafe {
                merge_three::<V>(how, pointers, [offsets[0], offsets[1], offsets[P - 1]], pixels)
            };
        }
        // SAFETY: the caller vouches for the planes and the pixels. A lane's spare bytes fall on the next pixels, which
        // are written later, except at the end, where they are left out.
        unsafe {
            let control = V::load_lanes(how.control.as_ptr(), 0);
            each_vector::<V>(
                how,
                pixels,
                #[inline(always)]
                |in_plane, in_pixels| {
                    let mut vectors = [control; P];
                    for (vector, offset) in vectors.iter_mut().zip(offsets) {
                        *vector = V::load(pointers.offset(offset + in_plane as i64, 0).from);
                    }
                    vectors = transpose_lanes::<V, U, P>(vectors);
                    for vector in &mut vectors {
                        *vector = vector.shuffle(control);
                    }
                    let at = |lane: usize| pointers.to.wrapping_add(in_pixels + lane * pitch);
                    if V::LANES == 2 && pitch == LANE && used == LANE {
                        for pair in 0..P / 2 {
                            let (first, second) = vectors[2 * pair].unzip_lanes(vectors[2 * pair + 1]);
                            first.store(at(2 * pair));
                            second.store(at(P + 2 * pair));
                        }
                        return;
                    }
                    let last = V::LANES * P - 1;
                    for lane in 0..V::LANES {
                        for (index, vector) in vectors.iter().enumerate() {
                            if lane * P + index < last || in_pixels + last * pitch + LANE <= end {
                                vector.store_lane(lane, at(lane * P + index), LANE);
                            } else {
                                // More than half of the lane is used, so two 8-byte words cover it.
                                let mut bytes = [0; LANE];
                                vector.store_lane(lane, bytes.as_mut_ptr(), LANE);
                                for start in [0, used - LANE / 2] {
                                    std::ptr::copy_nonoverlapping(
                                        bytes.as_ptr().add(start),
                                        at(last).add(start),
                                        LANE / 2,
                                    );
                                }
                            }
                        }
                    }
                },
            );
        }
    }
}

/// Three planes are so common that they take whole stores: each lane of pixels is a shuffle of all three, joined.
#[inline(always)]
unsafe fn merge_three<V: Vector>(how: &Interleaver, pointers: Pointers, planes: [i64; 3], pixels: usize) {
    /// A shuffle makes a zero of this.
    const NONE: u8 = 0x80;
    const fn controls(element: usize) -> [[[u8; LANE]; 3]; 3] {
        let (mut controls, mut byte) = ([[[NONE; LANE]; 3]; 3], 0);
        while byte < 3 * LANE {
            let index = byte / element;
            controls[byte / LANE][index % 3][byte % LANE] = (index / 3 * element + byte % element) as u8;
            byte += 1;
        }
        controls
    }
    let tables = &const { [controls(1), controls(2), controls(4)] }[how.element / 2];
    // SAFETY: the caller vouches for the planes and the pixels.
    unsafe {
        let mut controls = [[V::load_lanes(tables[0][0].as_ptr(), 0); 3]; 3];
        for (control, table) in controls.as_flattened_mut().iter_mut().zip(tables.as_flattened()) {
            *control = V::load_lanes(table.as_ptr(), 0);
        }
        each_vector::<V>(
            how,
            pixels,
            #[inline(always)]
            |in_plane, in_pixels| {
                let from = pointers.from.wrapping_add(in_plane);
                let [first, second, third] = [
                    V::load(from.wrapping_offset(planes[0] as isize)),
                    V::load(from.wrapping_offset(planes[1] as isize)),
                    V::load(from.wrapping_offset(planes[2] as isize)),
                ];
                let (mut joined, to) = (controls[0], pointers.to.wrapping_add(in_pixels));
                for (vector, [a, b, c]) in joined.iter_mut().zip(controls) {
                    *vector = first.shuffle(a).or(second.shuffle(b)).or(third.shuffle(c));
                }
                if V::LANES == 2 {
                    let (low, high) = joined[0].unzip_lanes(joined[1]);
                    low.store(to);
                    joined[2].store_lane(0, to.add(2 * LANE), LANE);
                    high.store(to.add(3 * LANE));
                    joined[2].store_lane(1, to.add(5 * LANE), LANE);
                } else {
                    for (index, vector) in joined.into_iter().enumerate() {
                        vector.store(to.add(index * LANE));
                    }
                }
            },
        );
    }
}
