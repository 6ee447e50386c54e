//! Streams, contexts, the cache and errors.

use fastrand::Rng;
use stridepack::gpu::{self, Buffer, Region, Source, Stream, Target};
use stridepack::{Committed, Datatype, Device, Error, Op, Pinned, Predefined};

use crate::driver::{Gpu, MirroredBuffer, STREAM};
use crate::shapes::{commit, parsed};

struct Packing {
    committed: Committed,
    items: MirroredBuffer,
    packed: MirroredBuffer<Pinned>,
}

impl Packing {
    fn new(committed: Committed) -> Self {
        let rng = &mut Rng::with_seed(1);
        let (items, packed) = (
            MirroredBuffer::new(committed.reach(1).unwrap(), 0, rng),
            MirroredBuffer::new(0..committed.packed_size(1).unwrap() as i64, 0, rng),
        );
        Self { committed, items, packed }
    }

    fn queue(&self, stream: Stream) -> stridepack::Result<()> {
        // SAFETY: dropping a buffer waits for the GPU.
        unsafe { stream.pack(&self.committed, 1, self.items.source(), self.packed.target()) }
    }

    /// With its items on the second GPU.
    fn on_second_gpu(committed: Committed) -> Self {
        let mut packing = Self::new(committed);
        packing.items.buffer = Buffer::new(STREAM.on_device(1), packing.items.host.len()).unwrap();
        packing.items.upload();
        packing
    }

    fn is_done(&mut self) -> bool {
        self.committed.pack(1, self.items.host_source(), self.packed.host_target()).unwrap();
        self.packed.agrees().unwrap()
    }
}

fn list(seed: u64) -> Committed {
    let mut places: Vec<i64> = (0..200).collect();
    Rng::with_seed(seed).shuffle(&mut places);
    commit(&Datatype::indexed_block(1, places, Predefined::Float64).unwrap())
}

#[test]
fn work_goes_on_the_callers_stream() {
    let Some(gpu) = Gpu::mock() else { return };
    let ((stream, _), mut packing) = (gpu.new_stream(), Packing::new(list(1)));
    packing.queue(stream).unwrap();
    assert!(!packing.is_done());
    STREAM.wait_for(stream).unwrap();
    assert!(packing.is_done());
}

#[test]
fn threads_without_a_context_use_the_one_that_holds_the_data() {
    let _gpu = Gpu::take();
    let mut packings: Vec<_> = (0..4).map(|seed| Packing::new(list(seed))).collect();
    std::thread::scope(|scope| {
        for packing in &packings {
            scope.spawn(|| {
                (0..20)
                    .try_for_each(|_| packing.queue(Stream::PER_THREAD))
                    .and_then(|()| Stream::PER_THREAD.synchronize())
                    .unwrap()
            });
        }
    });
    assert!(packings.iter_mut().all(Packing::is_done));
}

#[test]
fn a_thread_without_a_context_waits_for_the_gpu_that_it_used() {
    let Some(_gpu) = Gpu::mock() else { return };
    let mut packing = Packing::on_second_gpu(list(1));
    let work = || packing.queue(STREAM).and_then(|()| STREAM.synchronize());
    std::thread::scope(|scope| scope.spawn(work).join().unwrap()).unwrap();
    assert!(packing.is_done());
}

#[test]
fn a_default_stream_waits_for_another_gpus() {
    let Some(_gpu) = Gpu::mock() else { return };
    let (other, mut packing) = (STREAM.on_device(1), Packing::on_second_gpu(list(1)));
    packing.queue(other).unwrap();
    assert!(!packing.is_done());
    STREAM.wait_for(other).unwrap();
    assert!(packing.is_done());
}

#[test]
fn a_table_is_uploaded_once_and_a_new_list_keeps_its_kernel() {
    let Some(gpu) = Gpu::mock() else { return };
    let (first, same, other) = (Packing::new(list(100)), Packing::new(list(100)), Packing::new(list(101)));
    let before = gpu.counts();
    first.queue(STREAM).unwrap();
    let warm = gpu.counts();
    [&first, &same, &other].iter().for_each(|packing| packing.queue(STREAM).unwrap());
    let after = gpu.counts();
    assert_eq!(
        (warm.uploads - before.uploads, after.uploads - warm.uploads, after.compilations),
        (1, 1, warm.compilations)
    );
    // SAFETY: as in `queue`.
    unsafe { STREAM.unpack(&first.committed, 1, first.packed.source(), first.items.target()) }.unwrap();
    assert_eq!((gpu.counts().uploads, gpu.counts().launches), (after.uploads, before.launches + 5));
}

#[test]
fn a_first_call_ruins_no_capture() {
    let gpu = Gpu::take();
    let [mut inside, mut beside] = [150, 151].map(|seed| Packing::new(list(seed)));
    let graph = gpu.capture(|stream| inside.queue(stream).and_then(|()| beside.queue(STREAM)).unwrap());
    assert!(beside.is_done() && !inside.is_done());
    gpu.replay(graph.unwrap());
    assert!(inside.is_done());
    // The thread's own mode is back, in which it may not allocate.
    assert!(gpu.capture(|_| assert!(Buffer::<Device>::new(STREAM, 1).is_err())).is_none());
}

#[test]
fn a_buffer_is_not_freed_under_a_kernel_that_cannot_be_waited_for() {
    let Some(gpu) = Gpu::mock() else { return };
    let packing = Packing::new(list(1));
    packing.queue(STREAM).unwrap();
    gpu.capture(|_| drop(packing));
    STREAM.synchronize().unwrap();
}

#[test]
fn the_cache_is_bounded_and_frees_nothing_in_use() {
    let Some(gpu) = Gpu::mock() else { return };
    let (mut captured, buffers) = (Packing::new(list(200)), Packing::new(parsed("byte[80000]")));
    let graph = gpu.capture(|stream| captured.queue(stream).unwrap()).unwrap();
    let pack = |stride: i32| {
        let committed = parsed(&format!(
            "hvector(2, 1, {}, hindexed_block(1, [0, 9, 2, {stride}, 5, 7], byte))",
            9 * stride
        ));
        // SAFETY: as in `queue`.
        unsafe { STREAM.pack(&committed, 1, buffers.items.source(), buffers.packed.target()) }.unwrap();
    };
    // The cache fills up while another stream's capture keeps it from waiting for these launches.
    gpu.capture(|_| (9..1100).for_each(pack));
    STREAM.synchronize().unwrap();
    (1100..2500).for_each(pack);
    let counts = gpu.counts();
    assert!(counts.compilations > 2400 && counts.modules <= 1025 && counts.allocations < 2100, "{counts:?}");
    gpu.replay(graph);
    assert!(captured.is_done());
    captured.queue(STREAM).unwrap();
    assert!(captured.is_done() && gpu.counts().uploads == counts.uploads);
}

#[test]
fn a_refused_call_writes_nothing() {
    let _gpu = Gpu::take();
    let Packing { committed, items, packed } = Packing::new(parsed("vector(100, 1, 2, int32)"));
    let (host, extended) = (vec![0_u8; 800], parsed("long_double"));
    let good = Region::pack(&committed, 1, items.source(), packed.target());
    let short = Target::from_raw_parts(packed.buffer.as_ptr(), 399);
    for (bad, cause) in [
        (
            Region::pack(&committed, 1, Source::from_raw(host.as_ptr()), packed.target()),
            "not in device, managed or pinned memory",
        ),
        (Region::pack(&committed, 1, items.source(), short), "the packed buffer holds 399"),
        (Region::pack(&committed, 1, items.source().with_origin(8), packed.target()), "the memory covers"),
        (good.range_from(1), "run past the packed stream"),
        (
            Region::accumulate(&committed, Op::Max, 1, packed.source(), items.target()),
            "Max is not supported on a GPU",
        ),
        (Region::accumulate(&extended, Op::Sum, 1, packed.source(), items.target()), "a sum of long_double"),
    ] {
        // SAFETY: as in `queue`.
        let error = unsafe { STREAM.run_batch(&[good, bad]) }.unwrap_err().to_string();
        assert!(error.contains(cause) && packed.agrees().unwrap() && items.agrees().unwrap(), "{error}");
    }
    assert!(matches!(Buffer::<Device>::new(STREAM, 1 << 60), Err(Error::OutOfMemory { .. })));
    assert_eq!(
        [items.buffer.as_ptr(), packed.buffer.as_ptr(), host.as_ptr()].map(gpu::device_of),
        [Some(0), None, None]
    );
}

#[test]
fn a_wrong_device_an_overrun_and_a_failed_allocation_are_errors() {
    let Some(gpu) = Gpu::mock() else { return };
    let mut packing = Packing::new(list(300));
    let error = packing.queue(STREAM.on_device(1)).unwrap_err();
    assert!(error.to_string().contains("is on GPU 0 but the stream is on GPU 1"), "{error}");
    let beyond = Source::from_raw(packing.items.buffer.as_ptr()).with_origin(100);
    // SAFETY: as in `queue`.
    let outcome = unsafe { STREAM.pack(&packing.committed, 1, beyond, packing.packed.target()) };
    assert!(matches!(outcome, Err(Error::NotGpuMemory { .. })));
    gpu.call(c"mock_fill_memory", [1]);
    let outcome = packing.queue(STREAM);
    gpu.call(c"mock_fill_memory", [0]);
    assert!(
        outcome.unwrap_err().to_string().contains("to hold an index table on the GPU")
            && packing.packed.agrees().unwrap()
    );
    // Each has left the thread's own context current.
    packing.queue(STREAM).unwrap();
    assert!(packing.is_done());
}

#[test]
fn a_driver_that_is_loaded_but_not_started_is_no_gpu() {
    let Some(gpu) = Gpu::mock() else { return };
    gpu.call(c"mock_stop", []);
    let error = STREAM.synchronize().unwrap_err();
    assert!(
        matches!(error, Error::NoGpu { .. }) && error.to_string().contains("start CUDA first"),
        "{error}"
    );
    gpu::start().unwrap();
    STREAM.synchronize().unwrap();
}

#[test]
fn memory_from_malloc_is_used_only_where_the_gpu_can_reach_it() {
    let Some(gpu) = Gpu::mock() else { return };
    let (column, mut packed) =
        (parsed("uint8[4, 2][:, 1]"), MirroredBuffer::<Device>::new(0..4, 0, &mut Rng::with_seed(1)));
    let grid = std::ptr::with_exposed_provenance_mut::<[u8; 8]>(gpu.ask(c"mock_allocate_pageable", [8, 0]));
    // SAFETY: it has eight bytes, and is never freed.
    let outcomes = unsafe {
        grid.write(*b"a1b2c3d4");
        [(0, grid), (1, std::ptr::null_mut()), (1, grid)].map(|(is_coherent, grid)| {
            gpu.call(c"mock_set_coherent", [is_coherent]);
            STREAM.pack(&column, 1, Source::from_raw(grid.cast()), packed.target())
        })
    };
    gpu.call(c"mock_set_coherent", [0]);
    assert!(
        matches!(outcomes, [Err(Error::NotGpuMemory { .. }), Err(Error::NotGpuMemory { .. }), Ok(())]),
        "{outcomes:?}"
    );
    packed.host[..4].copy_from_slice(b"1234");
    assert!(packed.agrees().unwrap());
}

#[test]
fn a_batch_asks_about_each_allocation_once() {
    let Some(gpu) = Gpu::mock() else { return };
    let queries = || gpu.ask::<u64>(c"mock_count_queries", [0; 2]);
    let before = queries();
    crate::differential::halo(&gpu);
    assert_eq!(queries() - before, 2 * 27);
}
