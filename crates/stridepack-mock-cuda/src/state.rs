//! The driver's state: contexts, streams with their waiting work, and modules.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::CString;
use std::sync::{LazyLock, Mutex, MutexGuard};

use foldhash::HashMap;

use crate::memory::Memory;
use crate::program::Program;
use crate::traffic::Traffic;

pub type Handle = usize;
pub type Status = i32;

pub const INVALID_VALUE: Status = 1;
pub const OUT_OF_MEMORY: Status = 2;
pub const NOT_INITIALIZED: Status = 3;
pub const INVALID_DEVICE: Status = 101;
pub const INVALID_CONTEXT: Status = 201;
pub const INVALID_PTX: Status = 218;
pub const INVALID_HANDLE: Status = 400;
pub const ILLEGAL_ADDRESS: Status = 700;
pub const CAPTURE_UNSUPPORTED: Status = 900;
pub const CAPTURE_INVALIDATED: Status = 901;

pub const RELAXED: i32 = 2;

/// Each GPU has one context, whose handle is this plus its number.
pub const FIRST_CONTEXT: Handle = 0x100;
const FIRST_HANDLE: Handle = 0x1000;

#[derive(Clone)]
pub enum Work {
    Launch {
        module: Handle,
        blocks: u32,
        threads: u32,
        parameters: Vec<u8>,
    },
    Copy {
        from: u64,
        to: u64,
        len: usize,
    },
    /// A copy from pageable host memory, whose bytes are read when it is queued.
    Upload {
        bytes: Vec<u8>,
        to: u64,
    },
    WaitFor(Queue),
    Free(u64),
}

/// A context, and a stream of it.
pub type Queue = (Handle, Handle);

/// A stream capture in progress, in CUDA's global capture mode.
pub struct Capture {
    pub queue: Queue,
    pub work: Vec<Work>,
    pub is_invalidated: bool,
}

#[derive(Default)]
pub struct State {
    pub memory: Memory,
    /// Maps each stream to its context.
    pub streams: HashMap<Handle, Handle>,
    pub modules: HashMap<Handle, (Handle, Program)>,
    pub events: HashMap<Handle, Option<Queue>>,
    pub queues: HashMap<Queue, VecDeque<Work>>,
    pub capture: Option<Capture>,
    pub graphs: HashMap<Handle, Vec<Work>>,
    handles: usize,
    pub launches: u64,
    pub compilations: u64,
    pub uploads: u64,
    /// Of pointers.
    pub queries: u64,
    /// Present while launches are being counted.
    pub traffic: Option<Traffic>,
    pub is_full: bool,
    /// Kernels can use pageable memory.
    pub is_coherent: bool,
    /// Launches are dropped, so that a benchmark times only the calls.
    pub is_idle: bool,
    /// As if `cuInit` had not been called.
    pub is_stopped: bool,
    /// The text of the last one to be loaded or launched.
    pub last_module: CString,
    pub last_fault: CString,
}

thread_local! {
    pub static CONTEXTS: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
    pub static CAPTURE_MODE: Cell<i32> = const { Cell::new(0) };
}

pub fn state() -> MutexGuard<'static, State> {
    static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
    STATE.lock().expect("a panic here aborts")
}

pub fn context() -> Result<Handle, Status> {
    CONTEXTS.with_borrow(|stack| stack.last().copied()).ok_or(INVALID_CONTEXT)
}

impl State {
    pub fn new_handle(&mut self) -> Handle {
        self.handles += 1;
        FIRST_HANDLE + self.handles
    }

    /// The queue of a stream, which must belong to the current context.
    pub fn queue(&self, stream: Handle) -> Result<Queue, Status> {
        let context = context()?;
        match stream {
            0 | 1 => Ok((context, 1)),
            _ if stream == 2 || self.streams.get(&stream) == Some(&context) => Ok((context, stream)),
            _ => Err(INVALID_HANDLE),
        }
    }

    pub fn push(&mut self, queue: Queue, work: Work) {
        match &mut self.capture {
            Some(capture) if capture.queue == queue => capture.work.push(work),
            _ => self.queues.entry(queue).or_default().push_back(work),
        }
    }

    /// Checks a call that cannot be captured in a graph. It invalidates a capture in progress, unless the thread is in
    /// the relaxed mode and the call does not wait for the captured stream.
    pub fn uncapturable(&mut self, waits_for: impl FnOnce(Queue) -> bool) -> Result<(), Status> {
        let Some(capture) = &mut self.capture else { return Ok(()) };
        if CAPTURE_MODE.get() == RELAXED && !waits_for(capture.queue) {
            return Ok(());
        }
        capture.is_invalidated = true;
        Err(CAPTURE_UNSUPPORTED)
    }

    pub fn fail(&mut self, status: Status, why: &str) -> Status {
        self.last_fault = CString::new(why).expect("it has no null byte");
        status
    }

    pub fn finish(&mut self, queue: Queue) -> Result<(), Status> {
        for work in self.queues.remove(&queue).unwrap_or_default() {
            self.run(work)?;
        }
        Ok(())
    }

    pub fn run(&mut self, work: Work) -> Result<(), Status> {
        match work {
            Work::WaitFor(other) => self.finish(other),
            Work::Free(address) => self.memory.free(address, false).then_some(()).ok_or(INVALID_VALUE),
            Work::Upload { bytes, to } => {
                self.run(Work::Copy { from: bytes.as_ptr().expose_provenance() as u64, to, len: bytes.len() })
            }
            Work::Copy { from, to, len } => {
                let (from, to) =
                    self.memory.for_cpu(from, len).zip(self.memory.for_cpu(to, len)).ok_or(INVALID_VALUE)?;
                // SAFETY: each lies in an allocation, or is the caller's own memory.
                unsafe { std::ptr::copy(from, to, len) };
                Ok(())
            }
            Work::Launch { module, blocks, threads, parameters } => {
                let outcome = match self.modules.get(&module) {
                    Some((_, program)) => crate::interpreter::run(
                        program,
                        blocks,
                        threads,
                        &parameters,
                        &mut self.memory,
                        self.traffic.as_mut(),
                    ),
                    None => Err("a module was unloaded before its launch had run".into()),
                };
                outcome.map_err(|fault| self.fail(ILLEGAL_ADDRESS, &fault))
            }
        }
    }
}
