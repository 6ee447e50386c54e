//! Rust's part of `scripts/bench interfaces`: `Strided`, made anew at each call, beside `ndarray`'s own calls.
//!
//! It reads a job from each line of its input. `Strided` has no sums, so it skips those.

use ndarray::{Array3, ArrayViewMut3, Axis, ShapeBuilder};
use stridepack::{Datatype, Pack, Strided, Unpack};
use stridepack_testing::timing::{Race, settle};

/// The view that a job's numbers describe: its first element, three lengths and three strides.
fn view_of<'a, T>(array: &'a mut [T], numbers: &[isize]) -> ArrayViewMut3<'a, T> {
    let (lengths, strides) = (&numbers[1..4], &numbers[4..]);
    let lowest = (0..3).fold(numbers[0], |at, axis| at + (lengths[axis] - 1) * strides[axis].min(0));
    let [shape, steps] = [lengths, strides].map(|it| [0, 1, 2].map(|axis| it[axis].unsigned_abs()));
    let mut view = ArrayViewMut3::from_shape(shape.strides(steps), &mut array[lowest as usize..]).unwrap();
    (0..3).filter(|&axis| strides[axis] < 0).for_each(|axis| view.invert_axis(Axis(axis)));
    view
}

trait Element: Pack + Unpack + bytemuck::Pod + From<u8> + PartialEq {}

impl<T: Pack + Unpack + bytemuck::Pod + From<u8> + PartialEq> Element for T {}

/// Checks that our call and the peer's leave the same arrays, and times them.
fn measure<A: Element, B: Element>(
    numbers: &[isize],
    mut run: impl FnMut(bool, &mut ArrayViewMut3<A>, &mut Array3<B>),
) {
    let [(mut array, mut packed), by_peer] = [true, false].map(|is_ours| {
        let mut array: Vec<A> = (0..59).cycle().take(numbers[1] as usize).map(A::from).collect();
        let mut view = view_of(&mut array, &numbers[2..]);
        let values = (0..61).cycle().take(view.len()).map(B::from).collect();
        let mut packed = Array3::from_shape_vec(view.dim(), values).unwrap();
        run(is_ours, &mut view, &mut packed);
        (array, packed)
    });
    assert!(array == by_peer.0 && packed == by_peer.1, "wrong values in job {}", numbers[0]);
    let mut view = view_of(&mut array, &numbers[2..]);
    settle(|| run(true, &mut view, &mut packed));
    let [ours, peers] =
        Race { rounds: 3, least_seconds: 1e-3 }.run(|who| run(who == 0, &mut view, &mut packed));
    println!("{} {} {}", numbers[0], ours.best, peers.best);
}

fn run_job<A: Element, B: Element>(operation: &str, numbers: &[isize], cast: impl Fn(A) -> B) {
    match operation {
        "pack" => measure::<A, A>(numbers, |is_ours, view, packed| match is_ours {
            true => _ = Strided::of(view).unwrap().pack(view, packed.as_slice_mut().unwrap()).unwrap(),
            false => packed.assign(view),
        }),
        "unpack" => measure::<A, A>(numbers, |is_ours, view, packed| match is_ours {
            true => _ = Strided::of(view).unwrap().unpack(packed.as_slice().unwrap(), view).unwrap(),
            false => view.assign(packed),
        }),
        "cast" => measure::<A, B>(numbers, |is_ours, view, packed| match is_ours {
            true => Strided::of(view).unwrap().cast(view, &Strided::of(packed).unwrap(), packed).unwrap(),
            false => packed.zip_mut_with(view, |to, &from| *to = cast(from)),
        }),
        "take" => {
            let (rows, mut random) = (numbers[3] as usize, fastrand::Rng::with_seed(0));
            let indices: Vec<_> = (0..rows).map(|_| random.u32(..rows as u32)).collect();
            let row =
                Datatype::contiguous(numbers[5] as i64, A::datatype().unwrap()).unwrap().commit().unwrap();
            measure::<A, A>(numbers, |is_ours, view, packed| {
                let (table, packed) = (view.as_slice().unwrap(), packed.as_slice_mut().unwrap());
                match table.len() / rows {
                    _ if is_ours => _ = row.pack_at(rows, table, &indices, packed).unwrap(),
                    1 => take::<A, 1>(table, &indices, packed),
                    2 => take::<A, 2>(table, &indices, packed),
                    3 => take::<A, 3>(table, &indices, packed),
                    _ => take::<A, 4>(table, &indices, packed),
                }
            });
        }
        _ => {}
    }
}

fn take<T: Copy, const N: usize>(table: &[T], indices: &[u32], packed: &mut [T]) {
    for (row, &index) in packed.as_chunks_mut::<N>().0.iter_mut().zip(indices) {
        *row = table.as_chunks().0[index as usize];
    }
}

fn main() {
    for line in std::io::stdin().lines().map(Result::unwrap) {
        let words: Vec<_> = line.split(' ').collect();
        let numbers: Vec<isize> = words[2..].iter().map(|word| word.parse().unwrap()).collect();
        match words[1] {
            "u1" => run_job::<u8, f32>(words[0], &numbers, f32::from),
            "i2" => run_job::<i16, f32>(words[0], &numbers, f32::from),
            "f4" => run_job::<f32, f64>(words[0], &numbers, f64::from),
            _ => run_job::<f64, f32>(words[0], &numbers, |value| value as f32),
        }
    }
}
