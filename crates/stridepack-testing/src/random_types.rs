//! Seeded random types: any nesting of the constructors, and the families that each fast path serves.

/// Defines `case(seed)`, which makes a random type of the crate `$engine`. The caller must depend on `fastrand`.
///
/// This is a macro because the engine's unit tests are compiled into their own copy of the engine, whose `Datatype`
/// no function in another crate can return.
#[macro_export]
macro_rules! define_random_types {
    ($engine:ident) => {
        use fastrand::Rng;

        use $engine::Predefined::{self, *};
        use $engine::{Datatype, Distribution, Order};

        /// AArch64 is tested under qemu, which keeps a record of every page that was ever reserved.
        const WIDEST: i64 = if cfg!(target_arch = "aarch64") { 1 << 26 } else { 1 << 36 };

        /// A type and a count, small enough to check element by element.
        pub fn case(seed: u64) -> (Datatype, usize) {
            let mut rng = Rng::with_seed(seed);
            loop {
                let rng = &mut rng;
                let (datatype, count) = match seed % 10 {
                    0 => (blocks(rng), rng.usize(1..4)),
                    1 => (narrow_stride(rng), rng.usize(1..3)),
                    2 => transpose(rng),
                    3 => (record(rng), rng.usize(1..200)),
                    4 => (long_list(rng), rng.usize(1..3)),
                    5 => (same_records(rng), rng.usize(1..3)),
                    _ => (nested(rng, 3), *rng.choice(&[1, 1, 2, 3, 7, 40]).unwrap()),
                };
                if datatype.elements() * count as u64 <= 30_000
                    && datatype.true_extent().max(datatype.extent().abs()) < WIDEST
                {
                    return (datatype, count);
                }
            }
        }

        fn element(rng: &mut Rng) -> Datatype {
            let common = [Uint8, Int16, Float32, Float64, Complex128];
            let choices = if rng.u8(..4) == 0 { Predefined::ALL } else { &common };
            (*rng.choice(choices).unwrap()).into()
        }

        /// Mostly short, but sometimes past a page or past 32 bits.
        fn gap(rng: &mut Rng) -> i64 {
            match rng.u8(..20) {
                0..4 => 0,
                4..14 => rng.i64(1..24),
                14..18 => rng.i64(24..400),
                18 => rng.i64(4000..13_000),
                _ => rng.i64(4000..13_000) << rng.choice([0, 0, 12, 19]).unwrap(),
            }
        }

        fn sign(rng: &mut Rng) -> i64 {
            if rng.u8(..6) == 0 { -1 } else { 1 }
        }

        fn blocks(rng: &mut Rng) -> Datatype {
            let longest = rng.choice([20, 70, 300, 1500, 9000]).unwrap();
            let len = rng.i64(1..=longest);
            Datatype::hvector(rng.i64(1..100), len, (len + gap(rng)) * sign(rng), Byte).unwrap()
        }

        fn narrow_stride(rng: &mut Rng) -> Datatype {
            let stride = rng.i64(1..=8);
            Datatype::vector(rng.i64(1..400), rng.i64(1..=stride), stride * sign(rng), element(rng)).unwrap()
        }

        fn transpose(rng: &mut Rng) -> (Datatype, usize) {
            let item = match rng.u8(..8) {
                0 => record(rng),
                1 => Datatype::contiguous(3, element(rng)).unwrap(),
                _ => element(rng),
            };
            let mut side = || if rng.bool() { rng.i64(1..9) } else { rng.i64(1..150) };
            let (rows, columns) = (side(), side());
            let step = item.extent() * rng.choice([1, 1, 1, 1, 2, -1]).unwrap();
            let pitch = (columns * step.abs() + gap(rng) % 5000) * sign(rng);
            let mut column = Datatype::hvector(rows, 1, pitch, item).unwrap();
            if rng.u8(..4) == 0 {
                column = Datatype::hvector(rng.i64(2..4), 1, rows * pitch + gap(rng), column).unwrap();
            }
            let column = Datatype::resized(0, step, column).unwrap();
            if rng.bool() {
                return (column, columns as usize);
            }
            let matrix = Datatype::contiguous(columns, column).unwrap();
            (Datatype::resized(0, matrix.true_extent() + gap(rng), matrix).unwrap(), rng.usize(1..5))
        }

        fn record(rng: &mut Rng) -> Datatype {
            let (mut end, mut fields) = (0, Vec::new());
            for _ in 0..rng.choice([2, 3, 4, 9, 30]).unwrap() {
                let (length, item, at) =
                    (rng.choice([1, 1, 1, 2, 3, 11]).unwrap(), element(rng), end + gap(rng) % 40);
                end = at + length * item.extent();
                fields.push((length, at, item));
            }
            if rng.u8(..4) == 0 {
                rng.shuffle(&mut fields);
            }
            Datatype::resized(0, end + gap(rng), structure(fields)).unwrap()
        }

        fn structure(fields: Vec<(i64, i64, Datatype)>) -> Datatype {
            let (lengths, displacements, types): (Vec<_>, Vec<_>, Vec<_>) = fields.into_iter().collect();
            Datatype::structure(lengths, displacements, types).unwrap()
        }

        /// Sorted or shuffled, even or ragged, irregular or periodic with a few faults.
        fn long_list(rng: &mut Rng) -> Datatype {
            let item = if rng.u8(..4) == 0 { record(rng) } else { element(rng) };
            let (len, longest, period) = (
                rng.usize(10..400),
                rng.choice([1, 1, 2, 6, 60]).unwrap(),
                rng.choice([1, 2, 7, 1000]).unwrap(),
            );
            let shortest = rng.choice([0, 1, longest]).unwrap();
            let mut pattern: Vec<_> =
                (0..period.min(len)).map(|_| (rng.i64(shortest..=longest), gap(rng))).collect();
            pattern = pattern.into_iter().cycle().take(len).collect();
            for _ in 0..rng.u8(..3) {
                pattern[rng.usize(..len)].1 += 5;
            }
            let (mut end, mut blocks) = (rng.i64(-100..100), Vec::new());
            for (length, gap) in pattern {
                blocks.push((length, end + gap));
                end += gap + length * item.extent();
            }
            if rng.u8(..3) == 0 {
                rng.shuffle(&mut blocks);
            }
            if rng.u8(..5) == 0 {
                return structure(
                    blocks.into_iter().map(|(length, at)| (length, at, item.clone())).collect(),
                );
            }
            let (lengths, displacements): (Vec<_>, Vec<_>) = blocks.into_iter().unzip();
            Datatype::hindexed(lengths, displacements, item).unwrap()
        }

        /// Several fields of an array of records, each as its own stream.
        fn same_records(rng: &mut Rng) -> Datatype {
            let (count, items): (_, Vec<_>) =
                (rng.i64(2..200), (0..rng.u8(2..6)).map(|_| element(rng)).collect());
            let pitch = items.iter().map(Datatype::extent).sum::<i64>() + gap(rng) % 300;
            let chosen: Option<Vec<i64>> =
                rng.bool().then(|| (0..3 * count).filter(|_| rng.u8(..3) == 0).map(|i| i * pitch).collect());
            let mut end = 0;
            let field = |item: Datatype| {
                let at = end;
                end += item.extent();
                match &chosen {
                    Some(chosen) => (1, at, Datatype::hindexed_block(1, chosen.clone(), item).unwrap()),
                    None => (1, at, Datatype::hvector(count, 1, pitch, item).unwrap()),
                }
            };
            structure(items.into_iter().map(field).collect())
        }

        fn nested(rng: &mut Rng, depth: u32) -> Datatype {
            if depth == 0 || rng.u8(..8) == 0 {
                return element(rng);
            }
            let item = nested(rng, depth - 1);
            let small = |rng: &mut Rng| rng.choice([0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 9, 23]).unwrap();
            let (count, length, len) = (small(rng), small(rng), small(rng) as usize);
            let list =
                |rng: &mut Rng, scale: i64| (0..len).map(|_| rng.i64(-20..200) * scale).collect::<Vec<_>>();
            let lengths = |rng: &mut Rng| (0..len).map(|_| small(rng) % 4).collect::<Vec<_>>();
            let (order, room) = (rng.choice([Order::C, Order::Fortran]).unwrap(), item.true_extent().max(1));
            let sizes: Vec<i64> = (0..rng.u8(1..4)).map(|_| rng.i64(1..12)).collect();
            match rng.u8(..12) {
                0 => Datatype::contiguous(count, item),
                1 => Datatype::vector(count, length, (length + rng.i64(-1..4)) * sign(rng), item),
                2 => Datatype::hvector(count, length, (length * room + gap(rng) - 1) * sign(rng), item),
                3 => Datatype::indexed(lengths(rng), list(rng, 3), item),
                4 => Datatype::hindexed(lengths(rng), list(rng, 3 * room + 1), item),
                5 => Datatype::indexed_block(length % 4, list(rng, 2), item),
                6 => Datatype::hindexed_block(length % 4, list(rng, room), item),
                7 => {
                    let types: Vec<_> = (0..len)
                        .map(|_| if rng.bool() { item.clone() } else { nested(rng, depth / 2) })
                        .collect();
                    Datatype::structure(lengths(rng), list(rng, room + 7), types)
                }
                8 => {
                    let subsizes: Vec<_> = sizes.iter().map(|&size| rng.i64(1..=size)).collect();
                    let starts: Vec<_> =
                        sizes.iter().zip(&subsizes).map(|(size, len)| rng.i64(0..=size - len)).collect();
                    Datatype::subarray(&sizes, &subsizes, &starts, order, item)
                }
                9 => {
                    let deal = |&size: &i64| match (rng.u8(..5), rng.i64(1..4)) {
                        (0, _) => (Distribution::None, -1, 1),
                        (1, processes) => (Distribution::Block, -1, processes),
                        (2, processes) => (Distribution::Block, size / processes + 1, processes),
                        (_, processes) => {
                            (Distribution::Cyclic, rng.choice([-1, 1, 2, 3]).unwrap(), processes)
                        }
                    };
                    let (kinds, dargs, psizes): (Vec<_>, Vec<_>, Vec<i64>) = sizes.iter().map(deal).collect();
                    let size = psizes.iter().product();
                    Datatype::darray(size, rng.i64(0..size), &sizes, &kinds, &dargs, &psizes, order, item)
                }
                10 => Datatype::resized(
                    rng.i64(-16..16),
                    sign(rng) * if rng.bool() { rng.i64(0..40) } else { room + gap(rng) },
                    item,
                ),
                _ => Datatype::dup(item),
            }
            .unwrap_or_else(|_| element(rng))
        }
    };
}
