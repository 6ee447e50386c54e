//! The safe interface: its checks, and what a refused call leaves behind.

use stridepack::{Backend, Committed, Datatype, Error, Op, Options, Predefined, Source, Target};

fn commit(text: &str) -> Committed {
    Datatype::parse(text).unwrap().commit().unwrap()
}

#[test]
fn an_origin_lets_a_type_reach_backwards() {
    let (reversed, data, mut packed) = (commit("vector(4, 1, -1, int32)"), [1, 2, 3, 4], [0; 4]);
    assert!(matches!(
        reversed.pack(1, &data, &mut packed),
        Err(Error::OutOfBounds { low: -12, high: 4, .. })
    ));
    assert_eq!(reversed.pack(1, Source::new(&data).with_origin(12), &mut packed), Ok(16));
    assert_eq!(packed, [4, 3, 2, 1]);
    // The second call takes the fast path, and must be checked as well.
    for origin in [8, 16, i64::MIN, i64::MAX] {
        assert!(reversed.pack(1, Source::new(&data).with_origin(origin), &mut packed).is_err());
    }
}

#[test]
fn only_the_bytes_touched_need_lie_in_the_memory() {
    let far = commit("resized(-100, 1000, hindexed_block(1, [500], int16))");
    assert_eq!(far.pack_to_vec(1, Source::new(&[7_i16]).with_origin(-500)), Ok(7_i16.to_ne_bytes().to_vec()));
}

#[test]
fn absolute_addresses_work_through_the_raw_interface() {
    let (first, second) = (Box::new(1.5_f64), 2.5_f64);
    let addresses = [&raw const *first, &raw const second].map(|at| at.expose_provenance() as i64);
    let both = Datatype::hindexed_block(1, addresses, Predefined::Float64).unwrap().commit().unwrap();
    let mut packed = [0.0; 2];
    // SAFETY: the type names two live values.
    both.pack(1, unsafe { Source::from_raw(std::ptr::null()) }, &mut packed).unwrap();
    assert_eq!(packed, [1.5, 2.5]);
}

#[test]
fn a_refused_call_writes_nothing() {
    let (column, mut memory) = (commit("vector(3, 1, 2, uint8)"), [9_u8; 10]);
    column.unpack(1, &[9_u8; 3], &mut memory).unwrap();
    assert!(matches!(
        column.pack(1, &[0_u8; 5], &mut memory[..2]),
        Err(Error::BufferTooSmall { needed: 3, .. })
    ));
    assert!(matches!(
        column.unpack(1, &[0_u8; 2], &mut memory),
        Err(Error::BufferTooSmall { available: 2, .. })
    ));
    assert!(matches!(column.unpack(1, &[0_u8; 3], &mut memory[..4]), Err(Error::OutOfBounds { .. })));
    assert!(matches!(column.unpack(3, &[0_u8; 9], &mut memory), Err(Error::OutOfBounds { .. })));
    assert!(matches!(column.unpack(usize::MAX, &[0_u8; 9], &mut memory), Err(Error::Overflow { .. })));
    assert!(matches!(
        column.unpack_range(1, 2, &[0_u8; 2], &mut memory),
        Err(Error::RangeOutsideStream { .. })
    ));
    assert!(matches!(
        column.unpack_range(1, usize::MAX, &[0_u8; 2], &mut memory),
        Err(Error::RangeOutsideStream { .. })
    ));
    assert!(matches!(
        column.pack(1, &[0_u8; 5], Target::new(&mut memory).with_origin(-1)),
        Err(Error::BufferTooSmall { .. })
    ));
    let crowded = commit("resized(0, 1, vector(2, 1, 2, uint8))");
    assert!(matches!(crowded.unpack(3, &[0_u8; 6], &mut memory), Err(Error::Overlap { count: 3, .. })));
    assert_eq!(memory, [9; 10]);
    assert_eq!(crowded.unpack(2, &[1_u8, 3, 2, 4], &mut memory), Ok(4));
    assert!(crowded.unpack(3, &[0_u8; 6], &mut memory).is_err());
    assert_eq!(memory[..5], [1, 2, 3, 4, 9]);
}

#[test]
fn no_items_and_empty_types_move_nothing() {
    let nothing: &mut [u8] = &mut [];
    assert_eq!(commit("float64").pack(0, &[0_u8; 0], &mut *nothing), Ok(0));
    assert_eq!(commit("resized(0, 8, contiguous(0, byte))").unpack(usize::MAX, &[0_u8; 0], nothing), Ok(0));
}

#[test]
fn overlap_in_huge_regular_types_is_settled_by_arithmetic() {
    let columns = commit("resized(0, 4, vector(1000000, 1, 1000000, float32))");
    assert_eq!([1_000_000, 1_000_001].map(|count| columns.overlaps(count)), [Some(false), Some(true)]);
    let fields = |at| {
        format!(
            "x = vector(1099511627776, 1, 3, int32); struct([1, 1], [0, {at}], [x, vector(99999999999, 1, 6, int16)])"
        )
    };
    assert_eq!([4, 1203].map(|at| commit(&fields(at)).overlaps(1)), [Some(false), Some(true)]);
}

#[test]
fn threads_share_a_type_while_code_is_generated_and_tried() {
    let mut options = Options::default();
    options.backend = Backend::Auto;
    let channel = Datatype::parse("uint8[3000, 3][:, 1]").unwrap().commit_with(options);
    let image: Vec<u8> = (0..9000).map(|i| (i * 7) as u8).collect();
    let wanted: Vec<u8> = image[1..].iter().copied().step_by(3).collect();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                (0..2000).for_each(|_| assert_eq!(channel.pack_to_vec(1, &image).unwrap(), wanted))
            });
        }
    });
}

#[test]
fn cursors_pipe_one_layout_into_another_and_resume_anywhere() {
    let (image, mut flipped): (Vec<u16>, _) = ((0..6000).collect(), vec![0_u16; 2000]);
    let mut reader = commit("uint16[2000, 3][:, 1]").packer(1, &image).unwrap();
    let mut writer = commit("uint16[2000][::-1]").unpacker(1, &mut flipped).unwrap();
    assert!(reader.seek(4001).is_err());
    reader.seek(33).and(writer.seek(33)).unwrap();
    assert_eq!(std::io::copy(&mut reader, &mut writer).unwrap(), 4000 - 33);
    reader.seek(0).and(writer.seek(0)).unwrap();
    let mut fragment = [0_u8; 33];
    assert_eq!(
        (reader.pack(&mut fragment), writer.unpack(&fragment), reader.position(), writer.remaining()),
        (33, 33, 33, 3967)
    );
    drop(writer);
    assert!(flipped.iter().rev().eq(image[1..].iter().step_by(3)));
}

#[test]
fn warm_accumulates_and_conversions_are_checked_like_first_ones() {
    let (column, mut memory) = (commit("vector(2, 1, 2, int32)"), [0; 3]);
    let converter = column.external32().unwrap();
    for sum in 1..4 {
        column.unpack(1, &[sum - 1, 0], &mut memory).unwrap();
        column.accumulate(Op::NoOp, 1, &[9, 9], &mut memory).unwrap();
        column.accumulate(Op::Sum, 1, &[1, 2], &mut memory).unwrap();
        assert!(column.accumulate(Op::Sum, 1, &[1, 2], &mut memory[1..]).is_err());
        let mut packed = [0_u8; 8];
        converter.pack(1, &memory, &mut packed).unwrap();
        assert!(converter.pack(1, &memory, &mut packed[1..]).is_err());
        assert_eq!(packed, [0, 0, 0, sum as u8, 0, 0, 0, 2]);
    }
}

#[test]
fn io_slices_are_the_stream_without_a_copy() {
    let (corner, grid) = (commit("uint8[3, 4][1:, 2:]"), *b"abcdefghijkl");
    let slices: Vec<_> = corner.io_slices(1, &grid, 1).unwrap().map(|slice| slice.to_vec()).collect();
    assert_eq!(slices, [&b"h"[..], b"kl"]);
    assert!(corner.io_slices(1, &grid[1..], 0).is_err());
}

#[test]
fn a_copy_names_the_first_element_that_differs() {
    let (from, to) = (commit("struct([2, 1], [0, 8], [int32, float32])"), commit("integer"));
    let message = from.copy(1, &[0_u8; 12], &to, 3, &mut [0_u8; 12]).unwrap_err().to_string();
    assert!(message.starts_with("element 2 is float32 in the source but integer in the target"), "{message}");
}

#[test]
#[ignore = "needs 12 GiB of memory; run with `cargo test --release -- --ignored`"]
fn a_copy_of_more_than_4_gib_is_exact() {
    let (rows, columns) = (270_000_usize, 2000_usize);
    let grid: Vec<u64> = (0..(rows * (columns + 3)) as u64).collect();
    let from = commit(&format!("uint64[{rows}, {}][:, 1:-2]", columns + 3));
    assert!(from.packed_size(1).unwrap() > 4 << 30);
    // The first lines up with the source, and the second does not and goes through the stage.
    for block in [500, 4099] {
        let blocks = (rows * columns).div_ceil(block);
        let (to, mut copied) = (
            commit(&format!("resized(0, {}, uint64[{block}])", 8 * block + 8)),
            vec![0_u64; blocks * (block + 1)],
        );
        assert_eq!(from.copy(1, &grid, &to, blocks, &mut copied), Ok(8 * rows * columns));
        let wanted = grid.chunks(columns + 3).flat_map(|row| &row[1..=columns]);
        assert!(copied.chunks(block + 1).flat_map(|each| &each[..block]).take(rows * columns).eq(wanted));
        assert!(copied.chunks(block + 1).all(|each| each[block] == 0));
    }
}

#[test]
fn bounds_follow_an_origin_to_the_end_of_64_bits_and_back() {
    let (byte, data) = (commit("uint8"), [1_u8, 2]);
    let moves = [i64::MAX, 1, 1, -1, -i64::MAX];
    let beyond = moves.into_iter().fold(Source::new(&data[..1]), Source::with_origin);
    assert!(matches!(byte.pack_to_vec(1, beyond), Err(Error::OutOfBounds { .. })));
    // SAFETY: the one byte named lies in `data`.
    let unbounded = moves.into_iter().fold(unsafe { Source::from_raw(data.as_ptr()) }, Source::with_origin);
    assert_eq!(byte.pack_to_vec(1, unbounded), Ok(vec![2]));
}

#[test]
fn a_copy_finds_a_shared_byte_however_far_apart_the_origins_are() {
    const FAR: i64 = 3 << 61;
    let evens = |at: i64| commit(&format!("hindexed_block(1, [{at}], vector(3, 1, 2, uint8))"));
    let (from, to, mut data) = (evens(FAR), evens(-FAR), [1_u8, 0, 2, 0, 3, 0, 0]);
    assert_eq!(from.copy_within(1, -FAR, &to, 1, FAR + 2, &mut data), Err(Error::SourceOverlapsTarget));
    assert_eq!(from.copy_within(1, -FAR, &to, 1, FAR + 1, &mut data), Ok(3));
    assert_eq!(data, [1, 1, 2, 2, 3, 3, 0]);
}

#[test]
fn a_type_at_the_nesting_limit_is_copied_between_its_own_gaps() {
    let dups = stridepack::limits::MAX_NESTING - 1;
    let evens = commit(&format!("{}vector(3, 1, 2, uint8){}", "dup(".repeat(dups), ")".repeat(dups)));
    let mut data = [1_u8, 0, 2, 0, 3, 0, 0];
    assert_eq!(evens.copy_within(1, 0, &evens, 1, 2, &mut data), Err(Error::SourceOverlapsTarget));
    assert_eq!(evens.copy_within(1, 0, &evens, 1, 1, &mut data), Ok(3));
    assert_eq!(data, [1, 1, 2, 2, 3, 3, 0]);
}

#[test]
fn no_number_of_empty_items_overlaps() {
    assert_eq!(commit("contiguous(0, int32)").overlaps(usize::MAX), Some(false));
}

#[test]
fn a_cursor_prints_without_its_stage() {
    let transpose = commit("hvector(512, 1, 8, vector(512, 1, 512, float64))");
    assert!(format!("{:?}", transpose.packer(1, &vec![0_f64; 512 * 512]).unwrap()).len() < 1000);
}
