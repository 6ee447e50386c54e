//! What it costs to make a type, commit it and generate its code: `cargo bench --bench costs`.

use std::hint::black_box;

use stridepack::Predefined::Float64;
use stridepack::{Backend, Datatype, Options};
use stridepack_testing::timing::median_of;

fn row(what: &str, measured: f64, target: f64, unit: &str) {
    println!(
        "{what:52}{measured:9.2} {unit:12} target {target:<5}{}",
        if measured < target { "" } else { " MISSED" }
    );
}

fn strided() {
    const REPEATS: usize = 1000;
    let once = || {
        let row = Datatype::vector(black_box(100), 2, 7, Float64)?;
        Datatype::hvector(30, 1, 1 << 20, Datatype::hvector(50, 1, 6000, row)?)?.commit()
    };
    let time = 1e9 * median_of(0..101, |_| (0..REPEATS).for_each(|_| drop(black_box(once().unwrap()))));
    row("build, commit and free three strided levels", time / REPEATS as f64 / 1e3, 2.0, "us");
}

fn lists() {
    for len in [1000, 100_000, 10_000_000] {
        let mut rng = fastrand::Rng::with_seed(1);
        let sorted: Vec<i64> = (0..len).map(|i| 20 * i + rng.i64(0..10)).collect();
        let lengths: Vec<i64> = (0..len).map(|_| rng.i64(1..10)).collect();
        let regular: Vec<i64> = (0..len).map(|i| i / 100 * 1000 + i % 100 * 3).collect();
        let mut shuffled = sorted.clone();
        rng.shuffle(&mut shuffled);
        let kinds = [
            ("sorted", &sorted, None),
            ("shuffled", &shuffled, None),
            ("regular", &regular, None),
            ("ragged", &sorted, Some(&lengths)),
        ];
        for (kind, displacements, lengths) in kinds {
            // The constructors take their lists by value; both are made before the clock starts.
            let inputs =
                (0..if len > 100_000 { 5 } else { 51 }).map(|_| (displacements.clone(), lengths.cloned()));
            let time = 1e9
                * median_of(inputs, |(displacements, lengths)| {
                    let datatype = match lengths {
                        Some(lengths) => Datatype::indexed(lengths, displacements, Float64),
                        None => Datatype::indexed_block(1, displacements, Float64),
                    };
                    datatype.unwrap().commit().unwrap()
                });
            row(&format!("build and commit a {kind} list of {len}"), time / len as f64, 10.0, "ns an entry");
        }
    }
}

/// Each sample has a stride of its own, so that none finds its code in the cache.
fn code_generation() {
    type Notation = fn(usize) -> String;
    let families: [(&str, Notation, usize); 6] = [
        ("a face", |i| format!("hvector(20, 1, {}, vector(128, 1, 130, float64))", 140_000 + 8 * i), 1),
        ("a colour channel", |i| format!("vector({}, 1, 3, uint8)", 1000 + 64 * i), 1),
        ("records", |i| format!("resized(0, {}, struct([1, 9], [0, 8], [int32, char]))", 17 + i), 100),
        (
            "particles",
            |i| format!("resized(0, {}, hindexed([120, 92, 112], [0, 128, 224], byte))", 352 + 8 * i),
            10,
        ),
        (
            "an index list",
            |i| {
                format!(
                    "indexed_block(3, {:?}, float32)",
                    (0..100 + i).map(|k| k * k * 3).collect::<Vec<_>>()
                )
            },
            1,
        ),
        ("three arrays from xyz", |i| format!("resized(0, 4, vector({}, 1, 3, float32))", 500 + 16 * i), 3),
    ];
    let (memory, mut packed, mut options) = (vec![1_u8; 4 << 20], vec![1_u8; 1 << 20], Options::default());
    options.backend = Backend::Jit;
    for (what, notation, count) in families {
        let commit = |sample| Datatype::parse(&notation(sample)).unwrap().commit_with(options);
        let time = 1e9
            * median_of((0..21).map(commit), |committed| {
                _ = committed.pack(count, &memory, &mut packed).unwrap()
            });
        row(&format!("generate code for {what}, and pack once"), time / 1e3, 200.0, "us");
    }
}

fn main() {
    strided();
    lists();
    code_generation();
}
