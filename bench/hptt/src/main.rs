//! Permutations of about 200 MB on aligned buffers, beside HPTT and `memcpy`, on one thread. Above 1 is faster.
//!
//! `cases.tsv` has the shapes of the 57 `float32` cases of Springer, Su and Bientinesi, "HPTT: a high-performance tensor
//! transposition C++ library" (2017), in NumPy's order. An argument picks the cases whose line contains it.

use std::time::Instant;

use hptt::{MemoryOrder, transpose_f32};
use stridepack::{Datatype, Predefined, Scaling};

const TURNS: usize = 3;
const COLUMNS: [&str; 4] = ["x memcpy", "x HPTT", "first call", "scaled x HPTT"];

/// Floats that start on a cache line.
fn aligned(room: &mut [f32], len: usize) -> &mut [f32] {
    let start = room.as_ptr().align_offset(64);
    &mut room[start..][..len]
}

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn measure(shape: &[usize], axes: &[usize], rooms: &mut [Vec<f32>; 3]) -> stridepack::Result<[f64; 4]> {
    let len = shape.iter().product();
    let [source, ours, theirs] = rooms.each_mut().map(|room| aligned(room, len));
    let stride = |axis: usize| 4 * shape[axis + 1..].iter().product::<usize>() as i64;
    let view: Vec<_> = axes.iter().map(|&axis| (shape[axis] as i64, stride(axis))).collect();
    let (view, float) = (Datatype::strided(&view, Predefined::Float32)?, Datatype::from(Predefined::Float32));
    let (view, float) = (view.commit()?, float.commit()?);
    let by_hptt = |alpha, beta, target: &mut [f32]| {
        transpose_f32(axes, alpha, source, shape, beta, target, 1, MemoryOrder::RowMajor)
            .expect("the case is valid")
    };
    let copies = [(); TURNS].map(|()| {
        [
            seconds(|| ours.copy_from_slice(source)),
            seconds(|| by_hptt(1.0, 0.0, theirs)),
            seconds(|| _ = view.pack(1, &*source, &mut *ours).expect("the buffers fit")),
        ]
    });
    assert!(ours == theirs, "wrong values for {shape:?} {axes:?}");
    let sums = [(); TURNS].map(|()| {
        let mut add = || view.scale(Scaling::real(2.0, -0.5), 1, &*source, &float, len, &mut *ours);
        [seconds(|| by_hptt(2.0, -0.5, theirs)), seconds(|| _ = add().expect("the buffers fit"))]
    });
    assert!(ours == theirs, "wrong sums for {shape:?} {axes:?}");
    let ([memcpy, hptt, pack], [hptt_sum, sum]) = (least(copies), least(sums));
    Ok([memcpy / pack, hptt / pack, pack / copies[0][2], hptt_sum / sum])
}

fn least<const N: usize>(turns: [[f64; N]; TURNS]) -> [f64; N] {
    std::array::from_fn(|who| turns.iter().map(|turn| turn[who]).fold(f64::INFINITY, f64::min))
}

fn print_row(title: &str, cells: [f64; 4]) {
    println!("{title:36}{}", cells.map(|cell| format!("{cell:14.2}")).concat());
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

    println!("{:36}{}", "", COLUMNS.map(|title| format!("{title:>14}")).concat());
    let mut rows = Vec::new();
    for (shape, axes) in cases {
        rows.push(measure(&numbers(shape), &numbers(axes), &mut rooms)?);
        print_row(&format!("{shape:22}{axes}"), rows[rows.len() - 1]);
    }
    let columns: [Vec<f64>; 4] = std::array::from_fn(|column| {
        let mut ratios: Vec<_> = rows.iter().map(|row| row[column]).collect();
        ratios.sort_by(f64::total_cmp);
        ratios
    });
    let mean = |ratios: &Vec<f64>| (ratios.iter().map(|it| it.ln()).sum::<f64>() / ratios.len() as f64).exp();
    print_row("geometric mean", columns.each_ref().map(mean));
    print_row("median", columns.each_ref().map(|ratios| ratios[ratios.len() / 2]));
    print_row("worst", columns.each_ref().map(|ratios| ratios[0]));
    Ok(())
}
