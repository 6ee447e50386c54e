//! Each context's kernels and tables, within a bound.
//!
//! Kernels are shared by their text and tables by their contents, so a type that is rebuilt compiles nothing, and
//! uploads only what has changed.

use std::ffi::CString;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use foldhash::HashMap;

use super::buffer::Buffer;
use super::context::Current;
use super::driver::{Driver, Handle};
use super::module::Module;
use super::ptx::{self, Body, Grid, IndexCheck, KernelMove, Variant};
use crate::dump::{self, Topic};
use crate::error::Result;
use crate::plan::Table;

const MOST_ENTRIES: usize = 1024;
const MOST_TABLE_BYTES: usize = 512 << 20;
/// CUDA does not report that a context was destroyed, so past this many, the one idle for longest is abandoned.
const MOST_CONTEXTS: usize = 64;
/// A kernel may have 4 KiB of arguments.
const MOST_ARGUMENT_WORDS: usize = 512;
const STREAM_NON_BLOCKING: u32 = 1;

/// For each move, the identities of its programs, and its variant.
pub type Key = [([u64; 2], Variant)];

/// The kernels for some moves, in order. There is one, unless the moves have more arguments than a kernel can take.
pub struct Prepared(pub Vec<Kernel>);

pub struct Kernel {
    pub module: Arc<Module>,
    pub moves: Vec<(Grid, Vec<Arc<Buffer>>)>,
}

struct Entry {
    prepared: Arc<Prepared>,
    last_use: u64,
    /// A graph may launch it at any later time.
    is_captured: bool,
}

#[derive(Default)]
pub struct Cache {
    entries: HashMap<Box<Key>, Entry>,
    modules: HashMap<CString, Weak<Module>>,
    index_checks: HashMap<IndexCheck, Arc<Module>>,
    tables: HashMap<Table, Weak<Buffer>>,
    /// A stream of our own, so that an upload waits for none of the caller's work.
    uploads: Option<Handle>,
    clock: u64,
}

/// The most recently used is last.
static CACHES: Mutex<Vec<(u64, Arc<Mutex<Cache>>)>> = Mutex::new(Vec::new());

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cache {
    #[inline]
    pub fn of(current: &Current) -> Arc<Mutex<Self>> {
        let mut caches = lock(&CACHES);
        match caches.iter().rposition(|(id, _)| *id == current.id) {
            Some(position) => caches[position..].rotate_left(1),
            None => {
                if caches.len() == MOST_CONTEXTS {
                    lock(&caches.remove(0).1).abandon();
                }
                caches.push((current.id, Arc::default()));
            }
        }
        caches.last().expect("it was just put there").1.clone()
    }

    /// Forgets everything without calling the driver, as the context may be gone.
    fn abandon(&mut self) {
        let Self { entries, index_checks, .. } = std::mem::take(self);
        entries.into_values().for_each(|entry| std::mem::forget(entry.prepared));
        index_checks.into_values().for_each(std::mem::forget);
    }

    /// There are few of these, so none is evicted.
    pub fn index_check(&mut self, current: &Current, check: IndexCheck) -> Result<Arc<Module>> {
        if let Some(module) = self.index_checks.get(&check) {
            return Ok(module.clone());
        }
        let text = ptx::module(&[Body::of_check(check)]);
        let module = current.outside_captures(|| self.module(current.driver, text))?;
        self.index_checks.insert(check, module.clone());
        Ok(module)
    }

    #[inline]
    pub fn prepare(
        &mut self,
        current: &Current,
        key: &Key,
        moves: &[KernelMove],
        is_captured: bool,
    ) -> Result<Arc<Prepared>> {
        self.clock += 1;
        if let Some(entry) = self.entries.get_mut(key) {
            (entry.last_use, entry.is_captured) = (self.clock, entry.is_captured || is_captured);
            return Ok(entry.prepared.clone());
        }
        // Freeing waits for the GPU, which would break a capture.
        if !is_captured {
            self.make_room(current);
        }
        let prepared = Arc::new(current.outside_captures(|| self.build(current, key, moves))?);
        self.entries
            .insert(key.into(), Entry { prepared: prepared.clone(), last_use: self.clock, is_captured });
        Ok(prepared)
    }

    /// Evicts the older half at once, since each eviction waits for the GPU. If the wait fails, a later call tries
    /// again.
    fn make_room(&mut self, current: &Current) {
        loop {
            self.modules.retain(|_, module| module.strong_count() > 0);
            self.tables.retain(|_, buffer| buffer.strong_count() > 0);
            let bytes: usize = self.tables.keys().map(|table| table.len() * table.width()).sum();
            let droppable = self.entries.values().filter(|entry| !entry.is_captured);
            let mut uses: Vec<_> = droppable.map(|entry| entry.last_use).collect();
            let has_room = uses.len() < MOST_ENTRIES && bytes < MOST_TABLE_BYTES;
            if has_room || uses.is_empty() || current.synchronize().is_err() {
                return;
            }
            uses.sort_unstable();
            self.entries.retain(|_, entry| entry.is_captured || entry.last_use > uses[uses.len() / 2]);
        }
    }

    #[cold]
    fn build(&mut self, current: &Current, key: &Key, moves: &[KernelMove]) -> Result<Prepared> {
        let bodies: Vec<Body> =
            moves.iter().zip(key).map(|(job, (_, variant))| Body::of(job, *variant)).collect();
        let (mut kernels, mut rest) = (Vec::new(), &bodies[..]);
        while !rest.is_empty() {
            let mut words = 0;
            let fitting = rest.iter().take_while(|body| {
                words += body.argument_words();
                words <= MOST_ARGUMENT_WORDS
            });
            let own;
            (own, rest) = rest.split_at(fitting.count().max(1));
            let mut tables = |body: &Body| {
                body.tables.iter().map(|table| self.table(current, table)).collect::<Result<_>>()
            };
            let moves = own.iter().map(|body| Ok((body.grid, tables(body)?))).collect::<Result<_>>()?;
            kernels.push(Kernel { module: self.module(current.driver, ptx::module(own))?, moves });
        }
        Ok(Prepared(kernels))
    }

    fn module(&mut self, driver: &'static Driver, text: String) -> Result<Arc<Module>> {
        let text = CString::new(text).expect("PTX has no null byte");
        if let Some(module) = self.modules.get(&text).and_then(Weak::upgrade) {
            return Ok(module);
        }
        dump::report(Topic::Code, || format!("PTX\n{}", text.to_string_lossy()));
        let module = Arc::new(Module::load(driver, &text)?);
        self.modules.insert(text, Arc::downgrade(&module));
        Ok(module)
    }

    fn table(&mut self, current: &Current, table: &Table) -> Result<Arc<Buffer>> {
        if let Some(buffer) = self.tables.get(table).and_then(Weak::upgrade) {
            return Ok(buffer);
        }
        let driver = current.driver;
        let buffer =
            Arc::new(Buffer::within(current, table.len() * table.width(), "hold an index table on the GPU")?);
        // SAFETY: the buffer is as long as the table, and both outlive the copy, which is waited for.
        unsafe {
            let create = || {
                driver.ask("create a stream", |answer| (driver.create_stream)(answer, STREAM_NON_BLOCKING))
            };
            let stream = *self.uploads.insert(self.uploads.map_or_else(create, Ok)?);
            let [to, from] =
                [buffer.as_ptr(), table.as_ptr()].map(|pointer| pointer.expose_provenance() as u64);
            driver.check((driver.copy)(to, from, buffer.len(), stream), "upload an index table")?;
            driver.check((driver.synchronize_stream)(stream), "upload an index table")?;
        }
        self.tables.insert(table.clone(), Arc::downgrade(&buffer));
        Ok(buffer)
    }
}
