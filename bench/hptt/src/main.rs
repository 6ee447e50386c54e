//! Permutations of about 200 MB on aligned buffers, beside `memcpy`, HPTT and oneDNN, on one thread.
//!
//! `cases.tsv` has the shapes of the 57 `float32` cases of Springer, Su and Bientinesi, "HPTT: a high-performance tensor
//! transposition C++ library" (2017), in NumPy's order. An argument picks the cases whose line contains it.

mod onednn;

use hptt::{MemoryOrder, transpose_f32};
use stridepack::{Datatype, Predefined, Scaling};
use stridepack_testing::timing::Race;

use self::onednn::Reorder;

const RACE: Race = Race { rounds: 3, least_seconds: 0.0 };

/// Floats that start on a cache line.
fn aligned(room: &mut [f32], len: usize) -> &mut [f32] {
    let start = room.as_ptr().align_offset(64);
    &mut room[start..][..len]
}

/// The seconds of `memcpy`, HPTT, oneDNN and stridepack, and then those of a scaled sum by HPTT and by stridepack.
fn measure(shape: &[usize], axes: &[usize], rooms: &mut [Vec<f32>; 3]) -> stridepack::Result<Vec<f64>> {
    let len = shape.iter().product();
    let [source, ours, theirs] = rooms.each_mut().map(|room| aligned(room, len));
    let stride = |axis: usize| 4 * shape[axis + 1..].iter().product::<usize>() as i64;
    let view: Vec<_> = axes.iter().map(|&axis| (shape[axis] as i64, stride(axis))).collect();
    let reorder = Reorder::new(&view);
    let (view, float) = (Datatype::strided(&view, Predefined::Float32)?, Datatype::from(Predefined::Float32));
    let (view, float) = (view.commit()?, float.commit()?);
    let by_hptt = |alpha, beta, target: &mut [f32]| {
        transpose_f32(axes, alpha, source, shape, beta, target, 1, MemoryOrder::RowMajor)
            .expect("the case is valid")
    };
    let copies = RACE.run::<4>(|who| match who {
        0 => ours.copy_from_slice(source),
        1 => by_hptt(1.0, 0.0, theirs),
        2 => reorder.run(source, theirs),
        _ => _ = view.pack(1, &*source, &mut *ours).expect("the buffers fit"),
    });
    assert!(ours == theirs, "wrong values for {shape:?} {axes:?}");
    let sums = RACE.run::<2>(|who| match who {
        0 => by_hptt(2.0, -0.5, theirs),
        _ => {
            _ = view
                .scale(Scaling::real(2.0, -0.5), 1, &*source, &float, len, &mut *ours)
                .expect("the buffers fit")
        }
    });
    assert!(ours == theirs, "wrong sums for {shape:?} {axes:?}");
    Ok(copies.iter().chain(&sums).map(|times| times.best).collect())
}

fn main() -> stridepack::Result<()> {
    let wanted = std::env::args().nth(1).unwrap_or_default();
    let numbers =
        |list: &str| list.split(',').map(|it| it.parse().expect("a number")).collect::<Vec<usize>>();
    let lines = include_str!("../cases.tsv").lines().skip(1).filter(|line| line.contains(&wanted));
    let cases: Vec<_> = lines.filter_map(|line| line.split_once('\t')).collect();
    let longest =
        cases.iter().map(|case| numbers(case.0).iter().product::<usize>()).max().expect("a case matches");
    // Small whole numbers, whose results are exact.
    let mut rooms = [(); 3].map(|()| (0..longest + 16).map(|i| (i % 100_003) as f32).collect());

    for (shape, axes) in cases {
        let seconds = measure(&numbers(shape), &numbers(axes), &mut rooms)?;
        println!(
            "{shape} by {}{}",
            axes.replace(',', ""),
            seconds.iter().map(|it| format!("\t{it}")).collect::<String>()
        );
    }
    Ok(())
}
