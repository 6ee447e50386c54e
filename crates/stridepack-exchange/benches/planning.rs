//! The time and the memory that one rank takes to work out its blocks, among 65,536 simulated ranks.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use stridepack_exchange::internal::{Axis, Census, Flow};
use stridepack_testing::timing::median_of;

const RANKS: i64 = 65_536;

static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(HELD.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the conditions are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the conditions are the same.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// `parts` gives a rank's axes: those that it has, and then those that it wants.
fn measure(name: &str, periods: &[i64], parts: impl Fn(i64) -> Vec<Axis>) {
    let axes: Vec<_> = (0..RANKS).flat_map(parts).collect();
    let census = Census { axes: &axes, ranks: RANKS as usize, pitch: 2 * periods.len(), periods };
    let (before, mut peers) = (HELD.load(Relaxed), 0);
    PEAK.store(before, Relaxed);
    let seconds = median_of((0..RANKS as usize).step_by(7001), |rank| {
        let shares = census.shares_of(rank).expect("the parts fit together");
        let all = shares.given.iter().chain(&shares.taken);
        std::hint::black_box(all.map(|(_, share)| share.blocks(Flow::Forwards, false)).collect::<Vec<_>>());
        peers = shares.given.len();
    });
    let [gathered, working] =
        [size_of_val(&axes[..]), PEAK.load(Relaxed) - before].map(|bytes| bytes as f64 / 1e6);
    println!("{name:30} {peers:6} {:9.1} {gathered:12.1} {working:12.2}", 1e3 * seconds);
}

fn main() {
    println!("{:30} {:>6} {:>9} {:>12} {:>12}", "", "peers", "ms", "MB gathered", "MB working");
    measure("3-D periodic halo", &[64 * 64, 32 * 64, 32 * 64], |rank| {
        let starts = [rank / 1024, rank / 32 % 32, rank % 32].map(|place| place * 64);
        let part = |ghosts: i64| {
            starts
                .into_iter()
                .zip([68 * 68 * 8, 68 * 8, 8])
                .map(move |(start, stride)| Axis::whole(start - ghosts, 64 + 2 * ghosts, stride))
        };
        part(0).chain(part(2)).collect()
    });
    measure("pencils, on a grid of 256²", &[0; 3], |rank| {
        let [row, column] = [rank / 256, rank % 256].map(|place| place * 16);
        let has = [Axis::whole(row, 16, 1 << 19), Axis::whole(column, 16, 1 << 15), Axis::whole(0, 4096, 8)];
        let wants =
            [Axis::whole(row, 16, 1 << 19), Axis::whole(0, 4096, 8), Axis::whole(column, 16, 1 << 15)];
        [has, wants].concat()
    });
    measure("block-cyclic, from 32 to 128", &[0; 2], |rank| {
        let places = [(rank / 256, 8), (rank % 256, 8 << 12)];
        let part = |block: i64| {
            places.map(|(place, stride)| Axis::whole(place * block, 4096, stride).dealt(block, 256, 0))
        };
        [part(32), part(128)].concat()
    });
}
