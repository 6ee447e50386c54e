//! Annotated pointers and slices, and the aligned buffer.

use stridepack::{
    AlignedBuffer, AnnotatedPtr, AnnotatedSlice, AnnotatedSliceMut, Datatype, Device, Error, Pinned,
};

#[test]
fn the_facts_take_no_room() {
    assert_eq!(size_of::<AnnotatedPtr<f32, 64, Device>>(), size_of::<*mut f32>());
    assert_eq!(size_of::<AnnotatedSliceMut<f32, 64, Pinned>>(), size_of::<&[f32]>());
}

#[test]
fn construction_refuses_a_misaligned_address() {
    let buffer = AlignedBuffer::<u32, 4096>::filled(7, 100).unwrap();
    assert_eq!((buffer.as_ptr().addr() % 4096, buffer[99]), (0, 7));
    assert!(AnnotatedSlice::<_, 64>::new(&buffer[16..]).is_ok());
    assert!(matches!(
        AnnotatedSlice::<_, 64>::new(&buffer[8..]),
        Err(Error::Misaligned { alignment: 64, .. })
    ));
    assert!(AnnotatedSlice::<_, 64>::new(&buffer[1..1]).unwrap().is_empty());
    assert!(AnnotatedPtr::<u32, 1>::new(std::ptr::without_provenance_mut(2)).is_err());
    assert!(matches!(AlignedBuffer::<u32, 64>::zeroed(usize::MAX / 2), Err(Error::OutOfMemory { .. })));
    assert!(AlignedBuffer::<u32, 64>::zeroed(0).unwrap().is_empty());
}

#[test]
fn indexing_iteration_and_offsets() {
    let mut buffer = AlignedBuffer::<u32, 64>::from_slice(&(0..40).collect::<Vec<_>>()).unwrap();
    let mut all = buffer.annotated_mut();
    all[1] = 100;
    all.reborrow().offset(39)[0] = 200;
    all.reborrow().offset_by::<8, 32>().into_iter().take(1).for_each(|value| *value = 300);
    let firsts: Vec<_> = all.shared().pieces::<16, 64>().map(|piece| (piece[0], piece.len())).collect();
    assert_eq!(firsts, [(0, 16), (16, 16), (32, 8)]);
    all.start().prefetch(1 << 40);
    // SAFETY: the buffer has 40 elements.
    assert_eq!(unsafe { all.start().weaken::<16>().offset(2).read(6) }, 300);
    assert_eq!([buffer[1], buffer[8], buffer[39]], [100, 300, 200]);
}

#[test]
fn directives_change_no_byte() {
    let source =
        AlignedBuffer::<u8, 64>::from_slice(&(0..90_000).map(|i| (i % 251) as u8).collect::<Vec<_>>())
            .unwrap();
    for (run, count) in [1, 24, 64, 128, 130, 192, 640, 1000].into_iter().flat_map(|run| [(run, 1), (run, 3)])
    {
        for notation in [
            format!("vector(20, {run}, 1031, byte)"),
            format!("struct([{run}, 64], [0, 2000], [byte, byte])"),
        ] {
            let committed = Datatype::parse(&notation).unwrap().commit().unwrap();
            let expected = committed.pack_to_vec(count, &source).unwrap();
            let mut packed = AlignedBuffer::<u8, 64>::filled(9, expected.len() + 1).unwrap();
            committed
                .pack(count, source.annotated().prefetched(), packed.annotated_mut().streaming())
                .unwrap();
            assert_eq!(packed.split_last(), Some((&9, &expected[..])), "{notation}");

            let (mut plain, mut streamed) =
                (vec![9u8; 90_000], AlignedBuffer::<u8, 64>::filled(9, 90_000).unwrap());
            committed.unpack(count, &expected, &mut plain).unwrap();
            committed
                .unpack(count, packed.annotated().prefetched(), streamed.annotated_mut().streaming())
                .unwrap();
            assert!(plain == streamed[..], "{notation}");
        }
    }
}
