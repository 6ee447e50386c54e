//! The exported functions: the driver's, and those named `mock_`, with which a test inspects and controls the mock.

use std::ffi::{CStr, c_char, c_void};

use crate::memory::Kind;
use crate::program::Program;
use crate::state::*;
use crate::traffic::{Counts, Traffic};

/// Declares driver functions. Each body gets the locked state, and may return an error status with `?`.
macro_rules! driver {
    ($(fn $name:ident($state:pat $(, $argument:ident: $ty:ty)*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $ty),*) -> Status {
            // SAFETY: the caller's pointers are valid, as `cuda.h` requires.
            #[allow(unused_unsafe)]
            let body = |$state: &mut State| -> Result<(), Status> { unsafe { $body }; Ok(()) };
            body(&mut state()).err().unwrap_or(0)
        }
    )*};
}

fn require(holds: bool, status: Status) -> Result<(), Status> {
    if holds { Ok(()) } else { Err(status) }
}

fn device() -> Result<i32, Status> {
    context().map(|context| (context - FIRST_CONTEXT) as i32)
}

fn allocate(state: &mut State, kind: Kind, len: usize) -> Result<u64, Status> {
    require(len > 0, INVALID_VALUE)?;
    state.uncapturable(|_| false)?;
    // `MOCK_CUDA_VISIBLE` lets the CPU read device memory, so that an ordinary MPI can act as a CUDA-aware one.
    let is_hidden = kind == Kind::Device && std::env::var_os("MOCK_CUDA_VISIBLE").is_none();
    require(!state.is_full, OUT_OF_MEMORY)?;
    state.memory.allocate(kind, device()?, len, is_hidden).ok_or(OUT_OF_MEMORY)
}

driver! {
    fn cuInit(state, flags: u32) {
        require(flags == 0, INVALID_VALUE)?;
        state.is_stopped = false
    }
    fn cuGetErrorString(state, status: Status, text: *mut *const c_char) {
        *text = if matches!(status, INVALID_PTX | ILLEGAL_ADDRESS) { state.last_fault.as_ptr() } else { c"refused by the mock".as_ptr() }
    }
    fn cuDeviceGet(_, device: *mut i32, ordinal: i32) {
        require((0..2).contains(&ordinal), INVALID_DEVICE)?;
        *device = ordinal
    }
    fn cuDeviceGetName(_, name: *mut c_char, room: i32, _device: i32) {
        let text = c"an interpreter, not a GPU";
        require(room as usize > text.count_bytes(), INVALID_VALUE)?;
        name.copy_from(text.as_ptr(), text.count_bytes() + 1)
    }
    fn cuDeviceGetAttribute(state, value: *mut i32, attribute: i32, _device: i32) {
        require(attribute == 88, INVALID_VALUE)?;
        *value = state.is_coherent.into()
    }
    fn cuDevicePrimaryCtxRetain(_, context: *mut Handle, device: i32) { *context = FIRST_CONTEXT + device as usize }
    fn cuCtxGetCurrent(state, current: *mut Handle) {
        require(!state.is_stopped, NOT_INITIALIZED)?;
        *current = context().unwrap_or(0)
    }
    fn cuCtxSetCurrent(_, context: Handle) {
        CONTEXTS.with_borrow_mut(|stack| {
            stack.pop();
            stack.extend((context != 0).then_some(context));
        })
    }
    fn cuCtxPushCurrent_v2(_, context: Handle) { CONTEXTS.with_borrow_mut(|stack| stack.push(context)) }
    fn cuCtxPopCurrent_v2(_, context: *mut Handle) { *context = CONTEXTS.with_borrow_mut(Vec::pop).ok_or(INVALID_CONTEXT)? }
    fn cuCtxGetId(_, context: Handle, id: *mut u64) { *id = context as u64 }
    fn cuCtxGetDevice(_, current: *mut i32) { *current = device()? }
    fn cuCtxSynchronize(state) {
        let context = context()?;
        state.uncapturable(|captured| captured.0 == context)?;
        let queues: Vec<_> = state.queues.keys().copied().filter(|queue| queue.0 == context).collect();
        queues.into_iter().try_for_each(|queue| state.finish(queue))?
    }

    fn cuStreamCreate(state, stream: *mut Handle, _flags: u32) {
        *stream = state.new_handle();
        state.streams.insert(*stream, context()?);
    }
    fn cuStreamGetCtx(state, stream: Handle, owner: *mut Handle) { *owner = state.streams.get(&stream).copied().map_or_else(context, Ok)? }
    fn cuStreamSynchronize(state, stream: Handle) {
        let queue = state.queue(stream)?;
        state.uncapturable(|captured| captured == queue)?;
        state.finish(queue)?
    }
    fn cuEventCreate(state, event: *mut Handle, _flags: u32) {
        *event = context().map(|_| state.new_handle())?;
        state.events.insert(*event, None);
    }
    fn cuEventRecord(state, event: Handle, stream: Handle) { *state.events.get_mut(&event).ok_or(INVALID_HANDLE)? = Some(state.queue(stream)?) }
    fn cuEventDestroy_v2(state, event: Handle) { state.events.remove(&event).ok_or(INVALID_HANDLE)?; }
    fn cuStreamWaitEvent(state, stream: Handle, event: Handle, _flags: u32) {
        let other = state.events.get(&event).copied().flatten().ok_or(INVALID_HANDLE)?;
        state.push(state.queue(stream)?, Work::WaitFor(other))
    }

    fn cuThreadExchangeStreamCaptureMode(_, mode: *mut i32) { *mode = CAPTURE_MODE.replace(*mode) }
    fn cuStreamBeginCapture_v2(state, stream: Handle, mode: i32) {
        require(stream > 1 && mode == 0 && state.capture.is_none(), CAPTURE_UNSUPPORTED)?;
        state.capture = Some(Capture { queue: state.queue(stream)?, work: Vec::new(), is_invalidated: false })
    }
    fn cuStreamIsCapturing(state, stream: Handle, status: *mut i32) {
        let queue = state.queue(stream)?;
        *status = state.capture.as_ref().is_some_and(|capture| capture.queue == queue).into()
    }
    fn cuStreamEndCapture(state, _stream: Handle, graph: *mut Handle) {
        let capture = state.capture.take().filter(|capture| !capture.is_invalidated).ok_or(CAPTURE_INVALIDATED)?;
        *graph = state.new_handle();
        state.graphs.insert(*graph, capture.work);
    }
    fn cuGraphInstantiateWithFlags(_, executable: *mut Handle, graph: Handle, _flags: u64) { *executable = graph }
    fn cuGraphLaunch(state, graph: Handle, stream: Handle) {
        let queue = state.queue(stream)?;
        state.graphs.get(&graph).cloned().ok_or(INVALID_HANDLE)?.into_iter().for_each(|work| state.push(queue, work))
    }

    fn cuMemAlloc_v2(state, address: *mut u64, len: usize) { *address = allocate(state, Kind::Device, len)? }
    fn cuMemAllocManaged(state, address: *mut u64, len: usize, _flags: u32) { *address = allocate(state, Kind::Managed, len)? }
    fn cuMemHostAlloc(state, address: *mut u64, len: usize, _flags: u32) { *address = allocate(state, Kind::Pinned, len)? }
    fn cuMemAllocAsync(state, address: *mut u64, len: usize, stream: Handle) {
        let queue = state.queue(stream)?;
        require(len > 0 && !state.is_full, OUT_OF_MEMORY)?;
        *address = state.memory.allocate(Kind::Device, device()?, len, true).ok_or(OUT_OF_MEMORY)?;
        state.push(queue, Work::Upload { bytes: vec![0xa5; len], to: *address })
    }
    fn cuMemFreeAsync(state, address: u64, stream: Handle) { state.push(state.queue(stream)?, Work::Free(address)) }
    fn cuMemsetD8Async(state, to: u64, byte: u8, len: usize, stream: Handle) {
        state.push(state.queue(stream)?, Work::Upload { bytes: vec![byte; len], to })
    }
    fn cuMemFree_v2(state, address: u64) { assert!(context().is_ok() && state.memory.free(address, false)) }
    fn cuMemFreeHost(state, address: u64) { assert!(context().is_ok() && state.memory.free(address, true)) }
    fn cuMemcpyAsync(state, to: u64, from: u64, len: usize, stream: Handle) {
        let queue = state.queue(stream)?;
        if state.memory.find(to).is_none() {
            state.finish(queue)?;
            state.run(Work::Copy { from, to, len })?;
        } else if state.memory.find(from).is_none() {
            let bytes = std::slice::from_raw_parts(std::ptr::with_exposed_provenance(from as usize), len).to_vec();
            state.uploads += 1;
            state.push(queue, Work::Upload { bytes, to });
        } else {
            state.push(queue, Work::Copy { from, to, len });
        }
    }
    fn cuPointerGetAttribute(state, kind: *mut u32, attribute: i32, address: u64) {
        require(attribute == 2, INVALID_HANDLE)?;
        *kind = if state.memory.find(address).ok_or(INVALID_VALUE)?.kind == Kind::Pinned { 1 } else { 2 }
    }
    fn cuPointerGetAttributes(state, count: u32, attributes: *const i32, places: *const *mut c_void, address: u64) {
        state.queries += 1;
        let found = state.memory.find(address).filter(|found| found.kind != Kind::Pageable);
        let (kind, ordinal, start, len) = found.map_or((None, -2, 0, 0), |it| (Some(it.kind), it.device, it.start, it.len));
        let is_reachable = kind.is_some_and(|kind| kind != Kind::Device || device() == Ok(ordinal));
        for position in 0..count as usize {
            let place = *places.add(position);
            match *attributes.add(position) {
                2 => *place.cast::<u32>() = kind.map_or(0, |kind| if kind == Kind::Pinned { 1 } else { 2 }),
                3 => *place.cast() = if is_reachable { address } else { 0 },
                8 => *place.cast() = kind == Some(Kind::Managed),
                9 => *place.cast() = ordinal,
                11 => *place.cast() = start,
                12 => *place.cast() = len,
                _ => return Err(INVALID_VALUE),
            }
        }
    }

    fn cuModuleLoadData(state, module: *mut Handle, text: *const c_char) {
        let text = CStr::from_ptr(text);
        let program = Program::parse(&text.to_string_lossy()).map_err(|why| state.fail(INVALID_PTX, &why))?;
        (*module, state.last_module) = (state.new_handle(), text.into());
        state.compilations += 1;
        state.modules.insert(*module, (context()?, Program { text: text.into(), ..program }));
    }
    fn cuModuleGetFunction(state, function: *mut Handle, module: Handle, name: *const c_char) {
        require(state.modules.get(&module).is_some_and(|(_, it)| it.name.as_bytes() == CStr::from_ptr(name).to_bytes()), INVALID_HANDLE)?;
        *function = module
    }
    fn cuModuleUnload(state, module: Handle) { assert_eq!(state.modules.remove(&module).map(|(owner, _)| owner), context().ok()) }
    fn cuLaunchKernel(
        state, module: Handle, blocks: u32, grid_y: u32, grid_z: u32, threads: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: Handle, arguments: *const *const u8, extra: *const c_void
    ) {
        let queue = state.queue(stream)?;
        let (_, program) = state.modules.get(&module).filter(|(owner, _)| *owner == queue.0).ok_or(INVALID_HANDLE)?;
        let is_plain = [grid_y, grid_z, block_y, block_z] == [1; 4] && shared_bytes == 0 && extra.is_null();
        require(is_plain && (1..1 << 31).contains(&blocks) && (1..=program.max_threads).contains(&threads), INVALID_VALUE)?;
        if state.is_idle {
            return Ok(());
        }
        let bytes = |(position, &len): (usize, &usize)| std::slice::from_raw_parts(*arguments.add(position), len);
        let parameters = program.parameters.iter().enumerate().flat_map(bytes).copied().collect();
        state.last_module = program.text.clone();
        state.launches += 1;
        state.push(queue, Work::Launch { module, blocks, threads, parameters })
    }

    fn mock_permit(state, address: u64, len: u64, flags: u8) { state.memory.permit(address, len, flags) }
    fn mock_begin_traffic(state, sample: u64) { state.traffic = Some(Traffic::new(sample)) }
    fn mock_end_traffic(state, counts: *mut Counts) { *counts = state.traffic.take().ok_or(INVALID_VALUE)?.counts }
    fn mock_allocate_pageable(state, address: *mut u64, len: usize) { *address = allocate(state, Kind::Pageable, len)? }
    fn mock_set_coherent(state, is_coherent: bool) { state.is_coherent = is_coherent }
    fn mock_set_idle(state, is_idle: bool) { state.is_idle = is_idle }
    fn mock_count_queries(state, queries: *mut u64) { *queries = state.queries }
    fn mock_stop(state) { state.is_stopped = true }
    fn mock_fill_memory(state, is_full: bool) { state.is_full = is_full }
    fn mock_last_module(state, text: *mut *const c_char) { *text = state.last_module.as_ptr() }
    fn mock_count(state, counts: *mut [u64; 5]) {
        let modules = state.modules.values().filter(|(owner, _)| context() == Ok(*owner)).count();
        *counts = [state.launches, state.compilations, state.uploads, modules as u64, state.memory.len() as u64]
    }
}
