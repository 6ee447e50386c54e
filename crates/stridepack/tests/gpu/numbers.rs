//! Casts and scalings give the CPU's bits.

use fastrand::Rng;
use stridepack::internal::{Action, Buffer, Move, Operand, Side};
use stridepack::{ByteOrder, Committed, Device, Error, Op, Scaling};

use crate::driver::{Gpu, MirroredBuffer, READ, STREAM, WRITE};
use crate::shapes::parsed;

pub const NUMBERS: [&str; 15] = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "bfloat16",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
];

/// One item of a type on each side. A kernel may touch only their bytes.
pub struct Pair {
    types: [Committed; 2],
    source: MirroredBuffer,
    target: MirroredBuffer,
}

impl Pair {
    pub fn new(gpu: &Gpu, notations: [&str; 2], skew: i64, rng: &mut Rng) -> Self {
        let types = notations.map(parsed);
        let [source, target] = [(&types[0], READ), (&types[1], READ | WRITE)].map(|(committed, flags)| {
            let buffer = MirroredBuffer::<Device>::new(committed.reach(1).unwrap(), skew, rng);
            buffer.permit_items(gpu, committed, 1, 0..committed.packed_size(1).unwrap(), flags);
            buffer
        });
        Self { types, source, target }
    }

    #[track_caller]
    fn assert_same(&self) {
        let [from, to] = self.types.each_ref().map(Committed::datatype);
        assert_eq!(self.target.agrees(), Ok(true), "{from} to {to}");
    }

    pub fn cast(&mut self) {
        let Self { types: [from, to], source, target } = self;
        // SAFETY: both outlive the wait.
        unsafe { STREAM.cast(from, 1, source.source(), to, 1, target.target()) }.unwrap();
        from.cast(1, source.host_source(), to, 1, target.host_target()).unwrap();
        self.assert_same();
    }

    pub fn scale(&mut self, scaling: Scaling) {
        self.clear_nans();
        let Self { types: [from, to], source, target } = self;
        // SAFETY: both outlive the wait.
        unsafe { STREAM.scale(scaling, from, 1, source.source(), to, 1, target.target()) }.unwrap();
        from.scale(scaling, 1, source.host_source(), to, 1, target.host_target()).unwrap();
        self.assert_same();
    }

    /// Makes each number moderate, so that no result is a NaN, whose payload may differ.
    fn clear_nans(&mut self) {
        for buffer in [&mut self.source, &mut self.target] {
            buffer.host.iter_mut().for_each(|byte| *byte = *byte & 0x83 | 0x40);
            buffer.upload();
        }
    }

    /// The move as a language binding states it.
    fn on_gpu(&self, action: Action, swapped: [bool; 2]) -> stridepack::Result<()> {
        let [from, to] = [(0, &self.source), (1, &self.target)].map(|(side, it)| {
            let buffer = Buffer::unbounded(it.buffer.as_ptr()).with_origin(it.origin);
            Side::Items(Operand { is_swapped: swapped[side], ..Operand::new(&self.types[side], 1, buffer) })
        });
        // SAFETY: both outlive the next wait.
        unsafe { STREAM.run_move(Move::new(from, action, to), None) }
    }
}

/// Values at which some cast rounds, saturates or overflows, and their neighbours.
fn edge_cases() -> Vec<f64> {
    let powers =
        [-1074, -150, -149, -134, -126, -25, -24, -14, -1, 0, 7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64, 128];
    let powers = powers.map(|power| f64::from(power).exp2()).into_iter();
    let ties =
        [8, 11, 24].into_iter().flat_map(|bits| [1.0, 3.0].map(|odd| 1.0 + odd * f64::from(-bits).exp2()));
    let centres = powers.chain(ties).chain([0.0, 127.5, 255.5, 65519.0, 65520.0, f64::INFINITY]);
    centres
        .flat_map(|it| [it.next_down(), it, it.next_up()])
        .chain([f64::NAN])
        .flat_map(|it| [it, -it])
        .collect()
}

#[test]
fn every_number_is_cast_to_every_other() {
    let (gpu, mut rng, edges) = (Gpu::take(), Rng::with_seed(1), edge_cases());
    for (from, to) in NUMBERS.into_iter().flat_map(|from| NUMBERS.map(|to| (from, to))) {
        let (step, skew) = (rng.choice([1, 1, 2]).unwrap(), rng.choice([0, 0, 0, 1, 4]).unwrap());
        let mut pair = Pair::new(
            &gpu,
            [&format!("{from}[{}][::{step}]", 512 * step), &format!("{to}[512]")],
            skew,
            &mut rng,
        );
        // The rest stay random bits, among which are NaNs with payloads.
        parsed("float64").cast(edges.len(), &edges, &pair.types[0], 1, pair.source.host_target()).unwrap();
        pair.source.upload();
        pair.cast();
    }
}

#[test]
fn a_cast_keeps_the_payload_of_a_nan() {
    let (gpu, mut rng) = (Gpu::take(), Rng::with_seed(2));
    for (from, to) in NUMBERS[9..13].iter().flat_map(|from| NUMBERS[9..13].iter().map(move |to| (from, to))) {
        let mut pair = Pair::new(&gpu, [&format!("{from}[256]"), &format!("{to}[256]")], 0, &mut rng);
        let size = pair.types[0].packed_size(1).unwrap() / 256;
        for number in pair.source.host.chunks_exact_mut(size) {
            number[size - 1] |= if size == 2 && *from == "float16" { 0x7c } else { 0x7f };
            number[size - 2] |= if size == 8 { 0xf0 } else { 0x80 };
        }
        pair.source.upload();
        pair.cast();
    }
}

#[test]
fn a_cast_honours_each_byte_order() {
    let (gpu, mut rng) = (Gpu::take(), Rng::with_seed(3));
    for _ in 0..60 {
        let [from, to] = [(); 2].map(|()| format!("{}[96]", rng.choice(NUMBERS).unwrap()));
        let (mut pair, swapped) = (Pair::new(&gpu, [&from, &to], 0, &mut rng), [rng.bool(), rng.bool()]);
        pair.on_gpu(Action::Cast, swapped).unwrap();
        let orders = swapped.map(|is_swapped| if is_swapped { ByteOrder::Big } else { ByteOrder::Little });
        let Pair { types: [from, to], source, target } = &mut pair;
        from.cast_in_orders(orders, 1, source.host_source(), to, 1, target.host_target()).unwrap();
        pair.assert_same();
    }
}

#[test]
fn a_transposing_cast_goes_by_tiles() {
    let (gpu, mut rng) = (Gpu::take(), Rng::with_seed(4));
    for _ in 0..40 {
        let [from, to] = [(); 2].map(|()| rng.choice(NUMBERS).unwrap());
        let [a, b, c] = rng.choice([[1, 68, 40], [1, 67, 39], [24, 20, 3], [4, 8, 100]]).unwrap();
        let notations = [format!("{from}[{a}, {b}, {c}].transpose(2, 0, 1)"), format!("{to}[{c}, {a}, {b}]")];
        Pair::new(&gpu, [&notations[0], &notations[1]], rng.choice([0, 0, 2]).unwrap(), &mut rng).cast();
        assert!(!gpu.is_mock || gpu.last_module().contains("bar.sync"), "{notations:?}");
    }
}

#[test]
fn a_cast_may_have_any_layouts_and_a_larger_target() {
    let (gpu, mut rng) = (Gpu::take(), Rng::with_seed(5));
    for notations in [
        ["indexed([5, 1, 30], [40, 0, 3], float64)", "vector(20, 2, 3, float16)"],
        ["hvector(9, 4, 19, float32)", "hindexed([7, 29], [300, 1], int64)"],
    ] {
        Pair::new(&gpu, notations, 0, &mut rng).cast();
    }
}

#[test]
fn every_kind_of_factor_scales_as_on_the_cpu() {
    let (gpu, mut rng) = (Gpu::take(), Rng::with_seed(6));
    for number in &NUMBERS[11..] {
        let imaginary = if number.starts_with("complex") { -0.7 } else { 0.0 };
        let factors = [[0.0, 0.0], [1.0, 0.0], [1.0 + 1e-12, 0.0], [0.3, imaginary]];
        for (alpha, beta) in factors.into_iter().flat_map(|alpha| factors.map(|beta| (alpha, beta))) {
            let source = rng.choice(["[36, 40].T", "[40, 36]", "[40, 72][:, ::2]"]).unwrap();
            let notations = [format!("{number}{source}"), format!("{number}[40, 36]")];
            let mut pair =
                Pair::new(&gpu, [&notations[0], &notations[1]], rng.choice([0, 0, 4]).unwrap(), &mut rng);
            pair.scale(Scaling { alpha, beta, conjugates: rng.bool() });
            assert!(!gpu.is_mock || gpu.last_module().contains("bar.sync") == source.ends_with('T'));
        }
    }
}

#[test]
fn new_factors_need_no_new_kernel() {
    let Some(gpu) = Gpu::mock() else { return };
    let mut pair = Pair::new(&gpu, ["float32[90][::3]", "float32[30]"], 0, &mut Rng::with_seed(7));
    pair.scale(Scaling::real(2.5, 0.5));
    let before = gpu.counts().compilations;
    pair.scale(Scaling::real(-7.0, 3.0));
    assert_eq!(gpu.counts().compilations, before);
}

#[test]
fn one_layout_is_summed_into_another() {
    let (gpu, mut rng) = (Gpu::take(), Rng::with_seed(8));
    let record = |at: &str| format!("contiguous(50, struct([1, 2], {at}, [int16, float64]))");
    for notations in
        [["float32[50, 60].T".into(), "float32[60, 50]".into()], [record("[0, 8]"), record("[17, 0]")]]
    {
        let mut pair = Pair::new(&gpu, [&notations[0], &notations[1]], 0, &mut rng);
        pair.clear_nans();
        pair.on_gpu(Action::Combine(Op::Sum), [false; 2]).unwrap();
        let Pair { types: [from, to], source, target } = &mut pair;
        let mut packed = vec![0_u8; from.packed_size(1).unwrap()];
        from.pack(1, source.host_source(), &mut packed).unwrap();
        to.accumulate(Op::Sum, 1, &packed, target.host_target()).unwrap();
        pair.assert_same();
    }
}

#[test]
fn what_a_kernel_cannot_do_is_refused_with_nothing_written() {
    let (gpu, mut rng) = (Gpu::take(), Rng::with_seed(9));
    let mixed = "struct([1, 1], [0, 8], [float32, float64])";
    let pair = Pair::new(&gpu, [mixed, mixed], 0, &mut rng);
    let (Pair { types: [from, to], source, target }, doubling) = (&pair, Scaling::real(2.0, 0.0));
    let (singles, halves) = (parsed("float32[2]"), parsed("float16[2]"));
    // SAFETY: nothing is queued.
    unsafe {
        let scaled = STREAM.scale(doubling, from, 1, source.source(), to, 1, target.target());
        assert!(matches!(scaled, Err(Error::NotOnGpu { .. })), "{scaled:?}");
        assert!(matches!(
            STREAM.cast(from, 1, source.source(), to, 1, target.target()),
            Err(Error::MixedCast { .. })
        ));
        assert!(STREAM.scale(doubling, &halves, 1, source.source(), &halves, 1, target.target()).is_err());
        let in_place = STREAM.cast(&singles, 1, target.source(), &halves, 1, target.target());
        assert_eq!(in_place, Err(Error::SourceOverlapsTarget));
    }
    pair.assert_same();
}
