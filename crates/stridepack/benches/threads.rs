//! Every core against one, in turns: `cargo bench --bench threads`. Above 1 is faster.

use stridepack::{Datatype, Options};
use stridepack_testing::timing::Race;

fn main() {
    println!(
        "{:44}{:>12}{:>8}{:>8}",
        format!("{} threads against one", std::thread::available_parallelism().unwrap()),
        "bytes",
        "pack",
        "unpack"
    );
    for (what, notation, count) in [
        ("rows, too few to share", "float64[66, 66, 66][1:-1, 1:-1, 1:-1]", 1),
        ("rows, just enough to share", "float64[106, 106, 106][1:-1, 1:-1, 1:-1]", 1),
        ("rows", "float64[258, 258, 258][1:-1, 1:-1, 1:-1]", 1),
        ("a face", "float64[514, 514, 130][1:-1, 1:-1, 1]", 1),
        ("records", "struct([1, 1, 1], [0, 8, 16], [int32, float64, char])", 2_000_000),
        ("a colour channel", "uint8[4000, 4000, 3][..., 0]", 1),
        ("a transpose, just enough to share", "resized(0, 4, vector(1500, 1, 1500, float32))", 1500),
        ("a transpose", "resized(0, 4, vector(4000, 1, 4000, float32))", 4000),
        ("xyz to three arrays", "resized(0, 4, vector(4000000, 1, 3, float32))", 3),
    ] {
        let contenders = [1, usize::MAX].map(|threads| {
            let mut options = Options::default();
            options.threads = threads;
            Datatype::parse(notation).unwrap().commit_with(options)
        });
        let (size, reach) = (contenders[0].packed_size(count).unwrap(), contenders[0].reach(count).unwrap());
        let (mut memory, mut packed) = (vec![1_u8; reach.end as usize], vec![2_u8; size]);
        let [pack, unpack] = [true, false].map(|packing| {
            let [one, all] = Race { rounds: 25, least_seconds: 5e-3 }.run(|who| {
                match packing {
                    true => contenders[who].pack(count, &memory, &mut packed),
                    false => contenders[who].unpack(count, &packed, &mut memory),
                }
                .unwrap();
            });
            one.best / all.best
        });
        println!("{what:44}{size:12}{pack:8.2}{unpack:8.2}");
    }
}
