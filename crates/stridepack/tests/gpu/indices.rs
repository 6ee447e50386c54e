//! Calls with indices, on the host and on the GPU, give the CPU's results and its errors.

use fastrand::Rng;
use stridepack::gpu::IndexList;
use stridepack::{Committed, Device, Error, Indices, Op};

use crate::driver::{Gpu, MirroredBuffer, READ, STREAM, WRITE};
use crate::shapes::parsed;

pub const ITEMS: [&str; 6] = [
    "uint8",
    "float16[3]",
    "float32[8]",
    "resized(0, -24, float64[2])",
    "resized(0, 40, vector(3, 1, 3, float32))",
    "resized(0, 21, struct([1, 2, 1], [0, 3, 19], [int16, float64, uint8]))",
];

/// The integers that a list may have.
pub trait Integer: Copy + TryFrom<i64, Error: std::fmt::Debug> {
    fn indices(list: &[Self]) -> Indices<'_>;
    fn on_gpu(start: *const Self, len: usize) -> IndexList<'static>;
    fn bytes(self) -> Vec<u8>;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Integer for $integer {
            fn indices(list: &[Self]) -> Indices<'_> {
                list.into()
            }

            fn on_gpu(start: *const Self, len: usize) -> IndexList<'static> {
                IndexList::from_raw_parts(start, len)
            }

            fn bytes(self) -> Vec<u8> {
                self.to_ne_bytes().into()
            }
        }
    )*};
}

integers!(i8, u8, i16, u16, i32, u32, i64, u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Strict,
    CountsBack,
    Clips,
}

/// Packs, if there is no `op`. Both sides must give one outcome, which is returned.
pub fn compare<I: Integer>(
    gpu: &Gpu,
    (item, count): (&Committed, usize),
    op: Option<Op>,
    (list, rule, is_on_gpu): (&[i64], Rule, bool),
) -> stridepack::Result<()> {
    let (mut rng, size) = (Rng::with_seed(list.len() as u64), item.packed_size(list.len()).unwrap());
    let list: Vec<I> = list.iter().map(|&index| index.try_into().unwrap()).collect();
    let bytes: Vec<u8> = list.iter().flat_map(|index| index.bytes()).collect();
    let [mut items, mut packed, mut uploaded] =
        [item.reach(count).unwrap(), 0..size as i64, 0..bytes.len() as i64]
            .map(|reach| MirroredBuffer::<Device>::new(reach, 0, &mut rng));
    // With this bit clear in each byte, no number is a NaN.
    [&mut items, &mut packed].iter_mut().for_each(|it| it.host.iter_mut().for_each(|byte| *byte &= !0x10));
    uploaded.host[..bytes.len()].copy_from_slice(&bytes);
    [&items, &packed, &uploaded].iter().for_each(|it| it.upload());
    items.permit_items(
        gpu,
        item,
        count,
        0..item.packed_size(count).unwrap(),
        if op.is_some() { READ | WRITE } else { READ },
    );
    packed.permit(gpu, 0..size as i64, if op.is_some() { READ } else { WRITE });
    uploaded.permit(gpu, 0..bytes.len() as i64, READ);

    let (indices, there) = (I::indices(&list), I::on_gpu(uploaded.buffer.as_ptr().cast(), list.len()));
    let (indices, there) = match rule {
        Rule::Strict => (indices, there),
        Rule::CountsBack => (indices.allowing_negative(), there.allowing_negative()),
        Rule::Clips => (indices.clipping(), there.clipping()),
    };
    let given = if is_on_gpu { there } else { indices.into() };
    // SAFETY: every buffer outlives the wait.
    let (on_gpu, on_cpu) = unsafe {
        match op {
            None => (
                STREAM.pack_at(item, count, items.source(), given, packed.target()),
                item.pack_at(count, items.host_source(), indices, packed.host_target()),
            ),
            Some(op) => (
                STREAM.accumulate_at(item, op, count, packed.source(), given, items.target()),
                item.accumulate_at(op, count, packed.host_source(), indices, items.host_target()),
            ),
        }
    };
    let context =
        format!("{op:?} of {} by {} {rule:?}, {is_on_gpu}", item.datatype(), std::any::type_name::<I>());
    assert_eq!(
        (&on_gpu, items.agrees(), packed.agrees()),
        (&on_cpu.map(drop), Ok(true), Ok(true)),
        "{context}"
    );
    on_gpu
}

const OPS: [Option<Op>; 3] = [None, Some(Op::Replace), Some(Op::Sum)];

#[test]
fn any_item_is_moved_with_or_without_repeats() {
    let (gpu, mut rng) = (Gpu::take(), Rng::with_seed(1));
    let mut distinct: Vec<i64> = (0..500).collect();
    rng.shuffle(&mut distinct);
    let lists = [
        distinct[..301].to_vec(),
        (0..700).map(|_| rng.i64(0..40).pow(2) / 4).collect(),
        vec![7; 90],
        vec![],
    ];
    for (item, list) in ITEMS.map(parsed).iter().flat_map(|item| lists.iter().map(move |list| (item, list))) {
        for (op, is_on_gpu) in OPS.into_iter().flat_map(|op| [(op, false), (op, true)]) {
            compare::<i32>(&gpu, (item, 500), op, (list, Rule::Strict, is_on_gpu)).unwrap();
        }
    }
}

#[test]
fn each_integer_follows_each_rule() {
    fn check<I: Integer>(gpu: &Gpu) {
        let item = parsed("int32[3]");
        let lists: [&[i64]; 6] =
            [&[99, 0, 5], &[3, 100, 127], &[1, 255, 2], &[-1, -100, 4], &[4, -101], &[-1, 99]];
        for list in lists.into_iter().filter(|list| list.iter().all(|&index| I::try_from(index).is_ok())) {
            for (rule, least) in [(Rule::Strict, 0), (Rule::CountsBack, -100), (Rule::Clips, 0)] {
                let is_valid = rule == Rule::Clips || list.iter().all(|index| (least..100).contains(index));
                for (op, is_on_gpu) in OPS.into_iter().flat_map(|op| [(op, false), (op, true)]) {
                    assert_eq!(
                        compare::<I>(gpu, (&item, 100), op, (list, rule, is_on_gpu)).is_ok(),
                        is_valid
                    );
                }
            }
        }
        for rule in [Rule::Strict, Rule::Clips] {
            let outcome = compare::<I>(gpu, (&item, 0), None, (&[0], rule, true));
            assert!(matches!(outcome, Err(Error::IndexOutOfRange { .. })));
        }
    }
    let gpu = Gpu::take();
    [
        check::<i8>,
        check::<u8>,
        check::<i16>,
        check::<u16>,
        check::<i32>,
        check::<u32>,
        check::<i64>,
        check::<u64>,
    ]
    .iter()
    .for_each(|check| check(&gpu));
}

#[test]
fn a_few_indices_among_many_items_need_no_bit_for_each() {
    let gpu = Gpu::take();
    compare::<u32>(
        &gpu,
        (&parsed("uint8"), 100_000),
        Some(Op::Sum),
        (&[99_999, 3, 99_999], Rule::Strict, true),
    )
    .unwrap();
}

#[test]
fn every_index_may_share_one_packed_item() {
    let (_gpu, mut rng, item) = (Gpu::take(), Rng::with_seed(1), parsed("int32[2]"));
    let [mut counts, one] = [0..80, 0..8].map(|reach| MirroredBuffer::<Device>::new(reach, 0, &mut rng));
    let indices = Indices::from(&[3_u8, 9, 3, 0, 3]).sharing_one_item();
    // SAFETY: both outlive the wait.
    unsafe { STREAM.accumulate_at(&item, Op::Sum, 10, one.source(), indices, counts.target()) }.unwrap();
    item.accumulate_at(Op::Sum, 10, one.host_source(), indices, counts.host_target()).unwrap();
    assert!(counts.agrees().unwrap());
}

#[test]
fn a_good_list_on_the_gpu_stays_there_and_no_scratch_is_left() {
    let Some(gpu) = Gpu::mock() else { return };
    let (item, list) = (parsed("float32[4]"), [5, 1, 8]);
    let run = |op, rule| {
        let before = gpu.counts();
        compare::<i64>(&gpu, (&item, 9), op, (&list, rule, true)).unwrap();
        let after = gpu.counts();
        assert_eq!(after.allocations, before.allocations);
        (after.launches - before.launches, after.uploads - before.uploads)
    };
    let (_, own_uploads) = run(None, Rule::Clips);
    assert_eq!(
        [run(None, Rule::Clips), run(None, Rule::Strict), run(Some(Op::Sum), Rule::Strict)],
        [1, 2, 2].map(|it| (it, own_uploads))
    );
}

#[test]
fn a_list_that_is_misplaced_or_cannot_be_checked_is_refused() {
    let (gpu, mut rng, item) = (Gpu::take(), Rng::with_seed(1), parsed("int32"));
    let [items, mut packed, mut list] = [(); 3].map(|()| MirroredBuffer::<Device>::new(0..16, 0, &mut rng));
    list.host.fill(0);
    list.upload();
    let at = |buffer: &MirroredBuffer, skew| {
        IndexList::from_raw_parts(buffer.buffer.as_ptr().wrapping_add(skew).cast::<i32>(), 4)
    };
    // SAFETY: the buffers outlive the wait.
    let pack = |stream: stridepack::gpu::Stream, list: IndexList| unsafe {
        stream.pack_at(&item, 4, items.source(), list, packed.target())
    };
    for misplaced in [at(&packed, 0), at(&list, 1), IndexList::from_raw_parts(std::ptr::null::<i32>(), 4)] {
        assert!(pack(STREAM, misplaced).is_err());
    }
    assert!(packed.agrees().unwrap());
    pack(STREAM, at(&list, 0).clipping()).unwrap();
    let graph = gpu.capture(|stream| {
        for unchecked in [at(&list, 0), (&[0_i32; 4]).into()] {
            assert!(matches!(pack(stream, unchecked), Err(Error::NotOnGpu { .. })));
        }
        pack(stream, at(&list, 0).clipping()).unwrap();
    });
    packed.upload();
    gpu.replay(graph.unwrap());
    item.pack_at(4, items.host_source(), &[0; 4], packed.host_target()).unwrap();
    assert!(packed.agrees().unwrap());
}
