//! The packet pool: alignment, reuse and its bound.

use std::rc::Rc;

use stridepack::{Align, Alignment, Error, Pool};

/// Fills its 128 bytes with the pool's own fields in a release build, and spills over in a debug build.
#[derive(Default)]
#[allow(dead_code, reason = "only its size matters")]
struct Header {
    route: [u64; 12],
    #[cfg(debug_assertions)]
    sequence: u64,
}

fn check_alignment<H: Default, const ALIGN: usize>()
where
    Align<ALIGN>: Alignment,
{
    let pool = Pool::<H, ALIGN>::new(usize::MAX);
    assert_eq!(Pool::<H, ALIGN>::PAYLOAD_OFFSET % ALIGN, 0);
    for len in (0..700).chain([4095, 4097, 100_000]) {
        let mut packet = pool.get(H::default(), len).unwrap();
        packet.payload_mut().fill(1);
        assert_eq!((packet.payload().as_ptr().addr() % ALIGN, packet.payload().len()), (0, len));
        let slot = Pool::<H, ALIGN>::slot_size(len).unwrap();
        assert!(slot.is_multiple_of(ALIGN) && slot >= Pool::<H, ALIGN>::PAYLOAD_OFFSET + len);
    }
}

#[test]
fn payloads_are_aligned_however_the_header_grows() {
    assert_eq!(Pool::<Header, 128>::PAYLOAD_OFFSET, if cfg!(debug_assertions) { 256 } else { 128 });
    check_alignment::<Header, 128>();
    check_alignment::<(), 1>();
    check_alignment::<[u8; 3], 64>();
    check_alignment::<u128, 4096>();
}

#[test]
fn a_slot_is_reused_and_its_header_dropped() {
    let (pool, header) = (Pool::<Rc<()>, 128>::new(1 << 20), Rc::new(()));
    let first = pool.get(header.clone(), 1000).unwrap().payload().as_ptr();
    assert_eq!(Rc::strong_count(&header), 1);
    assert_eq!(pool.get(header, 1001).unwrap().payload().as_ptr(), first);
    assert_eq!(pool.held(), Pool::<Rc<()>, 128>::slot_size(1000).unwrap());
}

#[test]
fn idle_slots_make_room_and_the_limit_holds() {
    let pool = Pool::<(), 128>::new(100_000);
    let first = pool.get((), 60_000).unwrap();
    assert!(matches!(pool.get((), 50_000), Err(Error::OutOfMemory { .. })));
    drop(first);
    assert!(pool.get((), 50_000).is_ok() && pool.held() <= 100_000);
    assert!(pool.get((), usize::MAX).is_err());
}

#[test]
fn threads_never_share_a_payload() {
    let pool = Pool::<u8, 128>::new(1 << 20);
    std::thread::scope(|scope| {
        for mark in 0..4 {
            let pool = &pool;
            scope.spawn(move || {
                for len in (0..3000).map(|i| 1 + i * 37 % 900) {
                    let mut packet = pool.get(mark, len).unwrap();
                    packet.payload_mut().fill(mark);
                    std::thread::yield_now();
                    assert!(packet.payload().iter().all(|byte| byte == packet.header()));
                }
            });
        }
    });
}

#[test]
fn large_slots_share_huge_pages_and_give_them_back() {
    let pool = Pool::<(), 128>::new(16 << 20);
    let mut packets: Vec<_> = std::iter::from_fn(|| pool.get((), 100_000).ok()).collect();
    assert!(packets.len() >= 140 && pool.held() == 16 << 20, "{} packets", packets.len());
    packets.iter_mut().zip(0..).for_each(|(packet, mark)| packet.payload_mut().fill(mark));
    assert!(packets.iter().zip(0..).all(|(packet, mark)| packet.payload().iter().all(|&byte| byte == mark)));
    drop(packets);
    assert!(pool.get((), 12 << 20).unwrap().payload().iter().all(|&byte| byte == 0));
}

#[test]
fn an_idle_huge_page_makes_room_for_a_small_packet() {
    let pool = Pool::<(), 128>::new(16 << 20);
    drop(pool.get((), 14 << 20).unwrap());
    assert_eq!(pool.held(), 16 << 20);
    assert!(pool.get((), 100).is_ok());
}

#[test]
fn a_slot_that_fits_the_limit_is_lent_where_its_huge_pages_would_not() {
    let pool = Pool::<(), 128>::new(17 << 20);
    let _first = pool.get((), 16 << 20).unwrap();
    assert!(pool.get((), 100_000).is_ok() && pool.held() <= 17 << 20);
}
