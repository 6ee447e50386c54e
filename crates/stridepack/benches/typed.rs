//! A derived struct beside its notation and a hand-written loop, and the cost of a pool's packet.

use std::hint::black_box;

use stridepack::vector::{spk_double3, spk_double4, spk_int3};
use stridepack::{Datatype, Pack, Pool, Records, Source, Target, Unpack};
use stridepack_testing::timing::Race;

/// The best nanoseconds of each contender.
fn best<const N: usize>(run: impl FnMut(usize)) -> [f64; N] {
    Race { rounds: 25, least_seconds: 1e-3 }.run(run).map(|times| 1e9 * times.best)
}

macro_rules! compare {
    ($name:ident { $($field:ident: $type:ty),* } $len:literal) => {{
        #[derive(Pack, Unpack, Clone, Copy, Default)]
        #[repr(C)]
        struct $name { $($field: $type),* }
        #[repr(C, packed)]
        struct Wire { $($field: [u8; size_of::<$type>()]),* }

        let (mut values, mut packed) = (vec![$name::default(); $len], vec![0u8; $len * size_of::<Wire>()]);
        let derived = Records::<$name>::new().unwrap();
        let notation = Datatype::parse(&derived.datatype().to_string()).unwrap().commit().unwrap();
        let [pack, unpack] = [true, false].map(|packs| best::<3>(|contender| {
            let (values, packed) = (black_box(&mut values[..]), black_box(&mut packed[..]));
            let (start, bytes) = (values.as_mut_ptr().cast::<u8>(), size_of_val(values));
            // SAFETY: the notation is the struct's own, and `Wire` is plain bytes, as many as `packed` holds.
            unsafe {
                match (contender, packs) {
                    (0, true) => _ = derived.pack(values, packed).unwrap(),
                    (0, false) => _ = derived.unpack(&*packed, values).unwrap(),
                    (1, true) => _ = notation.pack($len, Source::from_raw_parts(start, bytes), packed).unwrap(),
                    (1, false) => _ = notation.unpack($len, &*packed, Target::from_raw_parts(start, bytes)).unwrap(),
                    _ => {
                        let wires = std::slice::from_raw_parts_mut(packed.as_mut_ptr().cast::<Wire>(), $len).iter_mut();
                        match packs {
                            true => wires.zip(values).for_each(|(wire, value)| { $(wire.$field = bytemuck::cast(value.$field);)* }),
                            false => wires.zip(values).for_each(|(wire, value)| { $(value.$field = bytemuck::cast(wire.$field);)* }),
                        }
                    }
                }
            }
        }));
        println!("{:10} x notation {:.2} / {:.2}   x hand loop {:.2} / {:.2}", stringify!($name),
            pack[1] / pack[0], unpack[1] / unpack[0], pack[2] / pack[0], unpack[2] / unpack[0]);
    }};
}

fn main() {
    println!("derived structs, pack / unpack");
    compare!(Record { id: i32, weight: f64, kind: u8 } 8000);
    compare!(Atom { position: spk_double3, tag: u32, velocity: spk_double3, kind: u16 } 3000);
    compare!(Particle {
        position: spk_double4, velocity: spk_double4, acceleration: spk_double3, charge: f64, diameter: f64,
        image: spk_int3, body: u32, orientation: spk_double4, angular_momentum: spk_double4, inertia: spk_double3,
        tag: u32, force: spk_double4, torque: spk_double4, virial: [f64; 6]
    } 1000);

    // With a second thread alive, no library can skip its atomics.
    std::thread::spawn(std::thread::park);
    let pool = Pool::<u64, 128>::new(1 << 20);
    let [cycle] = best(|_| _ = black_box(pool.get(1, black_box(4000)).unwrap().raw_payload()));
    println!("a pool's get and put: {cycle:.1} ns");
}
