//! Compares every operation with the reference, at odd alignments, with random bytes in the gaps.

use fastrand::Rng;
use stridepack::gpu::{Buffer, Region, Source, Target};
use stridepack::{Class, Committed, Datatype, Device, Error, Managed, Op, Pinned, Predefined};

use crate::driver::{Gpu, MirroredBuffer, READ, STREAM, WRITE};
use crate::random_types::{case, seeds};
use crate::shapes::{self, commit, parsed};

/// Larger cases take the interpreter too long.
const MAX_BYTES: usize = 160 << 10;

pub struct Comparison<'a> {
    gpu: &'a Gpu,
    committed: Committed,
    count: usize,
    size: usize,
    rng: Rng,
    is_aligned: bool,
}

impl<'a> Comparison<'a> {
    pub fn new(gpu: &'a Gpu, (datatype, count): &(Datatype, usize), seed: u64) -> Option<Self> {
        let committed = commit(datatype);
        let (size, reach) = (committed.packed_size(*count).unwrap(), committed.reach(*count).unwrap());
        let is_small = size <= MAX_BYTES || !gpu.is_mock;
        let comparison = Self {
            gpu,
            committed,
            count: *count,
            size,
            rng: Rng::with_seed(seed),
            is_aligned: seed.is_multiple_of(2),
        };
        (size > 0 && is_small && reach.end - reach.start < 8 << 20).then_some(comparison)
    }

    fn mirrored(&mut self, reach: std::ops::Range<i64>) -> MirroredBuffer {
        let skew = if self.is_aligned { 0 } else { self.rng.choice([1, 2, 4, 4, 8, 8, 11]).unwrap() };
        MirroredBuffer::new(reach, skew, &mut self.rng)
    }

    /// Buffers for the items and for `window` of their packed bytes. A kernel may touch only the bytes in that window.
    fn both(&mut self, window: std::ops::Range<usize>, [items, packed]: [u8; 2]) -> [MirroredBuffer; 2] {
        let both =
            [self.mirrored(self.committed.reach(self.count).unwrap()), self.mirrored(0..window.len() as i64)];
        both[1].permit(self.gpu, 0..window.len() as i64, packed);
        both[0].permit_items(self.gpu, &self.committed, self.count, window, items);
        both
    }

    fn window(&mut self, is_whole: bool) -> std::ops::Range<usize> {
        let unit = if self.is_aligned { 8 } else { 1 };
        let start = self.rng.usize(..self.size) / unit * unit;
        if is_whole {
            0..self.size
        } else {
            start..(self.rng.usize(start..self.size) + 1).next_multiple_of(unit).min(self.size)
        }
    }

    #[track_caller]
    fn assert_same(
        &self,
        on_gpu: stridepack::Result<()>,
        on_cpu: stridepack::Result<()>,
        written: &MirroredBuffer,
    ) {
        let context = format!("{} of {:.40}", self.count, self.committed.datatype());
        assert_eq!((on_gpu, written.agrees()), (on_cpu, Ok(true)), "{context}");
    }

    pub fn pack(&mut self, is_whole: bool) {
        let window = self.window(is_whole);
        let [items, mut packed] = self.both(window.clone(), [READ, WRITE]);
        if is_whole {
            items.permit_short_gaps(self.gpu, &self.committed, self.count);
        }
        let region = Region::pack(&self.committed, self.count, items.source(), packed.target());
        // SAFETY: both buffers outlive the wait in `assert_same`.
        let on_gpu = unsafe { STREAM.run(if is_whole { region } else { region.range_from(window.start) }) };
        self.assert_same(
            on_gpu,
            self.committed.pack_range(self.count, items.host_source(), window.start, packed.host_target()),
            &packed,
        );
    }

    pub fn unpack(&mut self, op: Op, is_whole: bool) {
        let window = self.window(is_whole);
        let [mut items, mut packed] =
            self.both(window.clone(), [if op == Op::Sum { READ | WRITE } else { WRITE }, READ]);
        if op == Op::Sum {
            // With this bit clear in each byte, no number is a NaN, whose payload may differ.
            for mirrored in [&mut items, &mut packed] {
                mirrored.host.iter_mut().for_each(|byte| *byte &= !0x10);
                mirrored.upload();
            }
        }
        let region = Region::accumulate(&self.committed, op, self.count, packed.source(), items.target());
        // SAFETY: as in `pack`.
        match unsafe { STREAM.run(region.range_from(window.start)) } {
            Err(Error::NotOnGpu { what, .. }) => {
                let element = Predefined::from_name(what.trim_start_matches("a sum of ")).unwrap();
                assert!(element.size() >= 16 && element != Predefined::Complex128);
            }
            on_gpu => {
                let on_cpu = self.committed.accumulate_range(
                    op,
                    self.count,
                    window.start,
                    packed.host_source(),
                    items.host_target(),
                );
                self.assert_same(on_gpu, on_cpu, &items);
            }
        }
    }

    /// Into the same type, and both ways between it and strided bytes.
    pub fn copy(&mut self) {
        let block = (1..=self.size.min(48))
            .rev()
            .filter(|block| self.size.is_multiple_of(*block))
            .nth(self.rng.usize(..2))
            .unwrap_or(1) as i64;
        let strided = commit(
            &Datatype::vector(self.size as i64 / block, block, 2 * block, Predefined::Packed).unwrap(),
        );
        let (own, other) = ((self.committed.clone(), self.count), (strided, 1));
        let ((from, from_count), (to, to_count)) =
            [(&own, &own), (&own, &other), (&other, &own)][self.rng.usize(..3)];
        let (source, mut target) =
            (self.mirrored(from.reach(*from_count).unwrap()), self.mirrored(to.reach(*to_count).unwrap()));
        source.permit_items(self.gpu, from, *from_count, 0..self.size, READ);
        target.permit_items(self.gpu, to, *to_count, 0..self.size, WRITE);
        // SAFETY: as in `pack`.
        let on_gpu =
            unsafe { STREAM.copy(from, *from_count, source.source(), to, *to_count, target.target()) };
        self.assert_same(
            on_gpu,
            from.copy(*from_count, source.host_source(), to, *to_count, target.host_target()).map(drop),
            &target,
        );
    }

    fn all(&mut self) {
        for is_whole in [true, false] {
            self.pack(is_whole);
            self.unpack(Op::Replace, is_whole);
            self.unpack(Op::Sum, is_whole);
        }
        self.copy();
    }
}

#[test]
fn each_shape() {
    let gpu = Gpu::take();
    for (shape, seed) in shapes::all().iter().flat_map(|shape| [(shape, 0), (shape, 1)]) {
        Comparison::new(&gpu, shape, seed).unwrap().all();
    }
}

#[test]
fn random_types() {
    let gpu = Gpu::take();
    let comparisons = seeds(if gpu.is_mock { 150 } else { 1000 })
        .filter_map(|seed| Comparison::new(&gpu, &case(seed), seed));
    assert!(comparisons.map(|mut comparison| comparison.all()).count() > 0);
}

#[test]
fn random_permutations() {
    let gpu = Gpu::take();
    let mut tiled = 0;
    for seed in seeds(if gpu.is_mock { 40 } else { 1000 }) {
        let mut rng = Rng::with_seed(seed);
        let (element, rank) =
            (rng.choice(["uint8", "int16", "float32", "float64"]).unwrap(), rng.usize(2..6));
        let (side, multiple) = (6000_f64.powf(1.0 / rank as f64) as usize, rng.choice([1, 1, 4]).unwrap());
        let shape: Vec<_> =
            (0..rank).map(|_| rng.usize(side / 2..=3 * side / 2).next_multiple_of(multiple)).collect();
        let slices: Vec<_> =
            (0..rank).map(|_| rng.choice([":", ":", ":", ":", "1:", "::-1"]).unwrap()).collect();
        let mut order: Vec<_> = (0..rank).map(|axis| axis.to_string()).collect();
        rng.shuffle(&mut order);
        let notation = format!("{element}{shape:?}[{}].transpose({})", slices.join(", "), order.join(", "));
        let Some(mut comparison) = Comparison::new(&gpu, &(Datatype::parse(&notation).unwrap(), 1), seed)
        else {
            continue;
        };
        tiled += usize::from(comparison.committed.ptx(1).unwrap().contains("bar.sync"));
        comparison.pack(true);
        comparison.unpack(Op::Replace, true);
        comparison.unpack(Op::Sum, true);
    }
    assert!(tiled > 0);
}

/// Only a move that fills the GPU gives each thread several units.
#[test]
fn long_moves() {
    let gpu = Gpu::take();
    for (notation, op) in
        [("vector(541002, 1, 2, int16)", Op::Replace), ("vector(90100, 3, 4, float32)", Op::Sum)]
    {
        let committed = parsed(notation);
        let size = committed.packed_size(1).unwrap();
        let mut comparison =
            Comparison { gpu: &gpu, committed, count: 1, size, rng: Rng::with_seed(1), is_aligned: true };
        comparison.pack(true);
        comparison.unpack(op, true);
    }
}

#[test]
fn narrow_records_and_misaligned_runs_are_packed_as_words() {
    let gpu = Gpu::take();
    for (notation, count) in [
        ("resized(0, 16, struct([1, 1, 1], [0, 8, 12], [float64, int32, uint8]))", 3001),
        ("resized(-3, 24, struct([1, 1, 1], [9, -2, 14], [int16, float64, int16]))", 2003),
        ("uint8[50001, 3][:, 1]", 1),
        ("int16[9001, 4][:, 2::-1]", 1),
        ("hvector(700, 31, 57, uint8)", 1),
        ("uint8", 40003),
    ] {
        let (committed, mut rng) = (parsed(notation), Rng::with_seed(1));
        let size = committed.packed_size(count).unwrap() as i64;
        for skew in [0, 1, 2, 15] {
            let items = MirroredBuffer::<Device>::new(committed.reach(count).unwrap(), skew, &mut rng);
            let mut packed = MirroredBuffer::<Device>::new(0..size, 4, &mut rng);
            items.permit(&gpu, committed.reach(count).unwrap(), READ);
            packed.permit(&gpu, 0..size, WRITE);
            // SAFETY: both outlive the wait.
            unsafe { STREAM.pack(&committed, count, items.source(), packed.target()) }.unwrap();
            committed.pack(count, items.host_source(), packed.host_target()).unwrap();
            assert_eq!(packed.agrees(), Ok(true), "{notation} at {skew}");
            assert!(!gpu.is_mock || gpu.last_module().contains("ld.global.nc.v4"), "{notation} at {skew}");
        }
    }
}

#[test]
fn sums_round_as_the_cpu_does() {
    let gpu = Gpu::take();
    let numbers = [Class::Signed, Class::Unsigned, Class::Float, Class::BFloat, Class::Complex];
    for &element in Predefined::ALL.iter().filter(|element| numbers.contains(&element.class())) {
        let shape = (Datatype::vector(300, 3, 4, element).unwrap(), 1);
        (0..2).for_each(|seed| Comparison::new(&gpu, &shape, seed).unwrap().unpack(Op::Sum, true));
    }
}

#[test]
fn one_transposed_layout_is_copied_into_another() {
    let (gpu, mut rng) = (Gpu::take(), Rng::with_seed(1));
    let (from, to) =
        (parsed("hvector(60, 1, 4, vector(50, 1, 64, float32))"), parsed("float32[70, 56][3:63, 2:52]"));
    let [source, mut target] =
        [&from, &to].map(|it| MirroredBuffer::<Device>::new(it.reach(1).unwrap(), 0, &mut rng));
    // SAFETY: both outlive the wait.
    unsafe { STREAM.copy(&from, 1, source.source(), &to, 1, target.target()) }.unwrap();
    from.copy(1, source.host_source(), &to, 1, target.host_target()).unwrap();
    assert!(target.agrees().unwrap() && (!gpu.is_mock || gpu.last_module().contains("bar.sync")));
}

#[test]
fn a_halo_is_packed_and_unpacked_in_one_launch_each() {
    halo(&Gpu::take());
}

pub fn halo(gpu: &Gpu) {
    let mut rng = Rng::with_seed(1);
    let halo = |slices: [&str; 3]| -> Vec<_> {
        let region = |at: usize| {
            parsed(&format!(
                "float64[20, 14, 12][{}, {}, {}]",
                slices[at / 9],
                slices[at / 3 % 3],
                slices[at % 3]
            ))
        };
        (0..27).filter(|&at| at != 13).map(region).collect()
    };
    let (inner, ghosts) = (halo(["1", "1:-1", "-2"]), halo(["-1", "1:-1", "0"]));
    let mut grid = MirroredBuffer::<Managed>::new(0..20 * 14 * 12 * 8, 0, &mut rng);
    let mut packed: Vec<_> = inner
        .iter()
        .map(|it| MirroredBuffer::<Pinned>::new(0..it.packed_size(1).unwrap() as i64, 0, &mut rng))
        .collect();
    let packs: Vec<_> = inner
        .iter()
        .zip(&packed)
        .map(|(it, packed)| Region::pack(it, 1, grid.source(), packed.target()))
        .collect();
    let unpacks: Vec<_> = ghosts
        .iter()
        .zip(&packed)
        .map(|(it, packed)| Region::unpack(it, 1, packed.source(), grid.target()))
        .collect();
    let before = gpu.is_mock.then(|| gpu.counts().launches);
    // SAFETY: the regions are apart, and every buffer outlives the wait.
    unsafe { STREAM.run_batch(&packs).and_then(|()| STREAM.run_batch(&unpacks)) }.unwrap();
    assert!(before.is_none_or(|before| gpu.counts().launches == before + 2));
    for ((inner, ghost), packed) in inner.iter().zip(&ghosts).zip(&mut packed) {
        inner.pack(1, grid.host_source(), packed.host_target()).unwrap();
        ghost.unpack(1, packed.host_source(), grid.host_target()).unwrap();
    }
    assert!(grid.agrees().unwrap() && packed.iter().all(|packed| packed.agrees().unwrap()));
}

#[test]
fn a_batch_takes_any_mix_and_any_number() {
    let (_gpu, mut rng) = (Gpu::take(), Rng::with_seed(1));
    let small = (0..120).map(|rows| (Datatype::vector(rows, 3, 5, Predefined::Int16).unwrap(), 1));
    let types: Vec<_> = shapes::all()
        .into_iter()
        .step_by(3)
        .chain(small)
        .map(|(datatype, count)| (commit(&datatype), count))
        .collect();
    let mut buffers: Vec<[MirroredBuffer; 2]> = types
        .iter()
        .map(|(it, count)| {
            [it.reach(*count).unwrap(), 0..it.packed_size(*count).unwrap() as i64]
                .map(|reach| MirroredBuffer::new(reach, 0, &mut rng))
        })
        .collect();
    let region = |((it, count), [items, packed]): (&'_ (Committed, usize), &[MirroredBuffer; 2])| {
        (it.clone(), *count, items.source(), packed.target())
    };
    let parts: Vec<_> = types.iter().zip(&buffers).map(region).collect();
    let regions: Vec<_> =
        parts.iter().map(|(it, count, items, packed)| Region::pack(it, *count, *items, *packed)).collect();
    // SAFETY: each has buffers of its own, which outlive the wait.
    unsafe { STREAM.run_batch(&regions) }.unwrap();
    for ((committed, count), [items, packed]) in types.iter().zip(&mut buffers) {
        committed.pack(*count, items.host_source(), packed.host_target()).unwrap();
        assert!(packed.agrees().unwrap(), "{}", committed.datatype());
    }
}

/// Only the bytes near each window are touched, so the buffers cost the mock nothing.
#[test]
fn streams_and_strides_past_4_gib() {
    let (_gpu, mut rng) = (Gpu::take(), Rng::with_seed(1));
    let rows = "vector(1500000001, 3, 4, uint8)";
    for (notation, count) in [
        (rows.to_string(), 1),
        ("resized(0, 4, uint8[3])".into(), 1_500_000_001),
        ("indexed([2200000001, 3, 2300000007], [0, 2200000004, 2300000000], uint8)".into(), 1),
        (format!("struct([5, 1], [0, 9], [uint8, {rows}])"), 1),
        ("hvector(2, 1, 5000000016, hindexed_block(1, [0, 40, 104], complex128[2]))".into(), 1),
    ] {
        let committed = parsed(&notation);
        let size = committed.packed_size(count).unwrap();
        let items = Buffer::<Device>::new(STREAM, committed.reach(count).unwrap().end as usize).unwrap();
        for start in [0, 2_200_000_000 - 1000, (1 << 32) - 1001, size.saturating_sub(3000)]
            .into_iter()
            .filter(|&start| start < size)
        {
            let len = 3000.min(size - start);
            let (wanted, mut packed) = (
                MirroredBuffer::<Device>::new(0..len as i64, 0, &mut rng),
                MirroredBuffer::<Device>::new(0..len as i64, 0, &mut rng),
            );
            let mut rest = &wanted.host[..len];
            for run in committed.segments(count, start).unwrap().take(len) {
                let bytes = rest.split_off(..run.len.min(rest.len())).unwrap();
                // SAFETY: the run lies in the buffer, and the bytes outlive the wait.
                unsafe {
                    STREAM.copy_bytes(
                        bytes.as_ptr(),
                        items.as_ptr().wrapping_offset(run.displacement as isize),
                        bytes.len(),
                    )
                }
                .unwrap();
                if rest.is_empty() {
                    break;
                }
            }
            packed.host[..len].copy_from_slice(&wanted.host[..len]);
            // SAFETY: both outlive the wait.
            unsafe { STREAM.run(Region::pack(&committed, count, &items, packed.target()).range_from(start)) }
                .unwrap();
            assert!(packed.agrees().unwrap(), "{notation} from {start}");
        }
    }
}

#[test]
fn absolute_addresses_may_name_several_allocations() {
    let (_gpu, mut rng) = (Gpu::take(), Rng::with_seed(1));
    let [first, second, mut packed] =
        [0..8, 0..4, 0..12].map(|reach| MirroredBuffer::<Device>::new(reach, 0, &mut rng));
    let addresses = [&first, &second].map(|mirrored| mirrored.buffer.as_ptr().addr() as i64);
    let committed = commit(&Datatype::hindexed([8, 4], addresses, Predefined::Byte).unwrap());
    packed.host[..12].copy_from_slice(&[&first.host[..8], &second.host[..4]].concat());
    let (nowhere, target) = (Source::from_raw(std::ptr::null()), Target::from_raw(packed.buffer.as_ptr()));
    // SAFETY: all three outlive the wait.
    unsafe { STREAM.pack(&committed, 1, nowhere, target) }.unwrap();
    assert!(packed.agrees().unwrap());
}
