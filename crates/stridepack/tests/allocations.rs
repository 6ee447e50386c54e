//! A warm call allocates nothing, and a type's cost follows its description.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use stridepack::Datatype;

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller's duties are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn bytes_allocated_by(work: impl FnOnce()) -> usize {
    let before = ALLOCATED.get();
    work();
    ALLOCATED.get() - before
}

#[test]
fn warm_calls_allocate_nothing() {
    for (text, count) in [
        ("vector(16, 1, 18, float64)", 1),
        ("struct([1, 1], [0, 8], [int32, float64])", 300),
        ("resized(0, 4, vector(40, 1, 40, float32))", 40),
        (
            "indexed([1, 5, 2, 9, 1, 1, 7, 3, 8, 2, 6, 1, 9, 4, 2, 7, 5, 3], [0, 3, 10, 14, 30, 33, 37, 50, 55, 70, 75, 90, 95, 110, 120, 125, 140, 150], int32)",
            1,
        ),
    ] {
        let committed = Datatype::parse(text).unwrap().commit().unwrap();
        let (mut memory, mut packed) = (vec![0_u8; 8000], vec![0_u8; 8000]);
        let mut calls = || {
            committed.pack(count, &memory, &mut packed).unwrap();
            committed.unpack(count, &packed, &mut memory).unwrap();
            committed.pack_range(count, &memory, 3, &mut packed[..100]).unwrap();
        };
        assert!(bytes_allocated_by(|| (0..30_000).for_each(|_| calls())) > 0);
        assert_eq!(bytes_allocated_by(|| (0..30_000).for_each(|_| calls())), 0, "{text}");
    }
}

#[test]
fn a_huge_type_takes_no_more_memory_than_a_small_one() {
    let cost = |count: u64| {
        let text = format!("vector({count}, 1, 2, float64)");
        bytes_allocated_by(|| {
            assert_eq!(Datatype::parse(&text).unwrap().commit().unwrap().overlaps(1), Some(false))
        })
    };
    cost(2);
    assert_eq!(cost(1 << 40), cost(100));
}
