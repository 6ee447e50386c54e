//! Every call works at every legal depth in a thread with a small stack.

use stridepack::limits::{MAX_DIMENSIONS, MAX_NESTING};
use stridepack::{Backend, Committed, Datatype, Op, Options, Order, Predefined, Signatures};

/// The figure that the docs state is for a release build. An unoptimised one has much larger frames.
const STACK: usize = if cfg!(debug_assertions) { 256 << 10 } else { 64 << 10 };

/// Ways to put one more level round a type. `level` counts from 0, and keeps the data small.
const LEVELS: [fn(Datatype, usize) -> stridepack::Result<Datatype>; 4] = [
    |inner, _| Datatype::structure([1, 1], [0, 8], [Predefined::Int32.into(), inner]),
    // Loops, tables and ragged lists among the structs.
    |inner, level| match level {
        1 | 40 | 200 => Datatype::vector(2, 1, 2, inner),
        3 => Datatype::indexed_block(1, (0..20).map(|i| i * i).collect::<Vec<_>>(), inner),
        _ => Datatype::structure([1, 1], [0, inner.ub() + 4], [inner, Predefined::Long.into()]),
    },
    // Each level is as many levels again to a walk over its dimensions.
    |inner, _| {
        Datatype::subarray(&[1; MAX_DIMENSIONS], &[1; MAX_DIMENSIONS], &[0; MAX_DIMENSIONS], Order::C, inner)
    },
    // The parts interleave, so overlap takes the long way to settle.
    |inner, level| {
        let around = [Predefined::Int32.into(), inner, Predefined::Int32.into()];
        Datatype::structure([1, 1, 1], [16 * level as i64 + 24, 8, 0], around)
    },
];

fn nested(
    innermost: &str,
    level: fn(Datatype, usize) -> stridepack::Result<Datatype>,
    depth: usize,
) -> Datatype {
    (0..depth).try_fold(Datatype::parse(innermost).unwrap(), level).unwrap()
}

fn describe(datatype: &Datatype) {
    let reread = Datatype::parse(&format!("{datatype:#}")).unwrap();
    assert!(reread == *datatype && !datatype.dump().is_empty());
    let received = Datatype::from_description(datatype.description()).unwrap().0;
    assert_eq!(received.layout_fingerprint(), datatype.layout_fingerprint());
    assert_eq!(received.signature_hash(1 << 40).unwrap(), datatype.signature_hash(1 << 40).unwrap());
    assert_eq!(reread.compare_signatures(1, datatype, 2).unwrap(), Signatures::Shorter);
    let bytes = datatype.bytes_in(datatype.elements() - 1).unwrap();
    assert_eq!(datatype.elements_in(bytes), Some(datatype.elements() - 1));
}

/// Runs every operation on two items. Gives their stream, and its external32 form.
fn transfer(datatype: &Datatype, committed: &Committed) -> [Vec<u8>; 2] {
    // Every `long` here is -1, which fits in the 32 bits of external32.
    let memory = vec![u8::MAX; committed.reach(2).unwrap().end as usize];
    let numbered: Vec<u8> = (0..memory.len()).map(|i| (i % 251) as u8).collect();
    let (stream, mut target) = (committed.pack_to_vec(2, &numbered).unwrap(), vec![0_u8; memory.len()]);
    let (mut piece, half) = (vec![0_u8; stream.len() / 2], stream.len() / 2);
    for _ in 0..2 {
        committed.pack(1, &numbered, &mut piece).unwrap();
        assert!(piece == stream[..half]);
    }
    committed.pack_range(2, &numbered, half - 1, &mut piece).unwrap();
    assert!(piece == stream[half - 1..][..half]);
    assert_eq!(committed.overlaps(2), Some(false));
    committed.unpack_range(2, 1, &stream[1..], &mut target).unwrap();
    committed.unpacker(2, &mut target).unwrap().unpack(&stream[..1]);
    assert!(committed.pack_to_vec(2, &target).unwrap() == stream);

    target.fill(0);
    committed.accumulate(Op::BitOr, 2, &stream, &mut target).unwrap();
    assert!(committed.pack_to_vec(2, &target).unwrap() == stream);
    // Copies: to the same type built again, within one type, and to one that cannot be lined up with it.
    let twin = Datatype::parse(&datatype.to_string()).unwrap().commit().unwrap();
    let inner = datatype.contents().types.iter().max_by_key(|it| it.size()).unwrap().commit().unwrap();
    for (from, to) in [(committed, &twin), (&inner, &inner)] {
        target.fill(0);
        from.copy(1, &numbered, to, 1, &mut target).unwrap();
        assert!(to.pack_to_vec(1, &target).unwrap() == from.pack_to_vec(1, &numbered).unwrap());
    }
    let gaps = Datatype::vector(stream.len() as i64, 1, 2, Predefined::Packed).unwrap().commit().unwrap();
    let mut spread = vec![0_u8; 2 * stream.len()];
    committed.copy(2, &numbered, &gaps, 1, &mut spread).unwrap();
    assert!(spread.iter().step_by(2).eq(&stream));

    assert_eq!(committed.segments(2, 0).unwrap().count() as u64, committed.segment_count(2).unwrap());
    let texts = [committed.explain(1), committed.explain_unpack(3), committed.ptx(2)];
    assert!(texts.iter().all(Result::is_ok) && !committed.plan().to_string().is_empty());
    let converter = committed.external32().unwrap();
    let mut external = vec![0_u8; converter.packed_size(2).unwrap()];
    converter.pack(2, &memory, &mut external).unwrap();
    [stream, external]
}

fn on_a_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(STACK).spawn(work).unwrap().join().unwrap();
}

/// Every back end against the reference.
fn check(datatype: &Datatype) {
    describe(datatype);
    let results = [Backend::Reference, Backend::Kernels, Backend::Jit].map(|backend| {
        let mut options = Options::default();
        options.backend = backend;
        transfer(datatype, &datatype.commit_with(options))
    });
    assert!(results[1] == results[0] && results[2] == results[0]);
}

#[test]
fn every_call_works_at_every_depth() {
    // Up to some depth a recursion stays on the thread's own stack, so the shallow types are the hard ones.
    for depth in (1..=16).chain([100, MAX_NESTING]) {
        for level in LEVELS {
            on_a_small_stack(move || check(&nested("int32", level, depth)));
        }
    }
}

#[test]
fn a_large_permutation_fits() {
    let columns = "resized(0, 4400008, contiguous(1100, resized(0, 4, vector(1000, 1, 1100, int32))))";
    on_a_small_stack(move || check(&nested(columns, LEVELS[0], 1)));
}

#[test]
fn a_buffered_copy_of_a_buffered_transpose_fits_too() {
    // Both keep a buffer on the stack, which makes this the call that needs the most.
    let columns = "resized(0, 8388608, contiguous(40, resized(0, 4, vector(256, 1, 8192, int32))))";
    for depth in [1, 7, 8, 9, 10] {
        on_a_small_stack(move || check(&nested(columns, LEVELS[0], depth)));
    }
}

#[test]
fn casts_and_calls_with_indices_fit() {
    on_a_small_stack(|| {
        let commit = |text: &str| Datatype::parse(text).unwrap().commit().unwrap();
        let memory: Vec<i32> = (0..1100 * 1000).collect();
        let transposed = || (0..memory.len()).map(|i| (i % 1000 * 1100 + i / 1000) as f64);
        // As one nest, and through a buffer.
        let orders = [stridepack::ByteOrder::Little, stridepack::ByteOrder::Big];
        for (target, step) in [("float64[1100000]", 1), ("float64[2200000][::2]", 2)] {
            let (matrix, mut result) = (commit("int32[1000, 1100].T"), vec![0_u8; 8 * step * memory.len()]);
            matrix.cast_in_orders(orders, 1, &memory, &commit(target), 1, &mut result).unwrap();
            assert!(
                result.as_chunks().0.iter().step_by(step).map(|&it| f64::from_be_bytes(it)).eq(transposed())
            );
        }
        for depth in [1, 10, MAX_NESTING] {
            let (deep, mut packed) =
                (nested("int32", LEVELS[0], depth).commit().unwrap(), vec![0_i32; depth + 1]);
            deep.pack_at(2, &memory, &[0], &mut packed).unwrap();
            let mut wide = vec![0_i64; depth + 1];
            deep.cast(1, &memory, &commit("int64"), wide.len(), &mut wide).unwrap();
            assert!(packed.iter().zip(wide).zip(0..).all(|((&a, b), i)| (i64::from(a), b) == (2 * i, 2 * i)));
        }
    });
}
