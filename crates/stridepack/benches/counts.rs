//! A matrix's columns, by a type that has been used with many other counts against one that has not:
//! `cargo bench --bench counts`. At 1, the other counts have cost nothing.

use stridepack::Datatype;
use stridepack_testing::timing::Race;

const COLUMNS: usize = 1100;

fn main() {
    println!("{:24}{:>8}{:>8}{:>8}", "after many other counts", "count", "pack", "unpack");
    for (element, size, rows) in [("float32", 4, 300), ("complex128", 16, 1000), ("uint8[3]", 3, 300)] {
        let notation = format!("resized(0, {size}, vector({rows}, 1, {COLUMNS}, {element}))");
        let column = || Datatype::parse(&notation).unwrap().commit().unwrap();
        let (mut memory, mut packed) = (vec![1_u8; rows * COLUMNS * size], vec![2_u8; rows * COLUMNS * size]);
        let used = column();
        for count in 1001..COLUMNS {
            used.pack(count, &memory, &mut packed).unwrap();
        }
        for count in [7, 31, 100, 255, 700, 1000] {
            let contenders = [&column(), &used];
            let [pack, unpack] = [true, false].map(|packing| {
                let [fresh, used] = Race { rounds: 25, least_seconds: 2e-3 }.run(|who| {
                    match packing {
                        true => contenders[who].pack(count, &memory, &mut packed),
                        false => contenders[who].unpack(count, &packed, &mut memory),
                    }
                    .unwrap();
                });
                fresh.best / used.best
            });
            println!("{:24}{count:8}{pack:8.2}{unpack:8.2}", format!("{rows} rows of {element}"));
        }
    }
}
