//! Reads and writes of files. The host is given a staging buffer and the layout's dense type, so the count, the type
//! signature and the status are unchanged, under any view.
//!
//! Only the `native` data representation is converted. For the others, what hosts write depends on the layout in
//! memory.

use std::sync::{LazyLock, Mutex};

use foldhash::HashMap;
use stridepack_host::{
    Address, Buffer, Code, ErrorScope, Handle, Handles, Host, SUCCESS, Status, StatusStorage, Statuses,
};

use super::file_view::FileView;
use super::requests::{self, Counterpart, Delivery, ReceiveSlot, Work};
use crate::buffers::StagingBuffer;
use crate::cost::{DataAccess, Route, Transfer};
use crate::described::{BufferUse, Declined, decline, optional};
use crate::profile::{Attribution, Reason, Role};
use crate::state::paths::Path;
use crate::state::{self, fast_path};
use crate::sync::lock;
use crate::types::Guard;

/// Where in the file a call starts.
#[derive(Clone, Copy)]
pub enum Position {
    Explicit(i64),
    Individual,
    Shared,
}

/// What a call does, apart from its buffer.
#[derive(Clone, Copy)]
pub struct Access {
    pub file: Handle,
    pub position: Position,
    pub reads: bool,
}

/// A read or write that uses a staging buffer.
struct Staged<'a> {
    host: &'static Host,
    staging: StagingBuffer<'a>,
    dense_type: Handle,
    read: Option<Read>,
}

struct Read {
    view: FileView,
    /// Where the read starts. It is unknown for the shared file pointer, which any rank may move.
    offset: Option<i64>,
    len: usize,
}

/// A split collective that has begun. A file has at most one.
struct Split {
    staged: Option<Staged<'static>>,
    attribution: Option<Attribution>,
}

static SPLITS: LazyLock<Mutex<HashMap<usize, Split>>> = LazyLock::new(Mutex::default);

/// When an access ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EndsAt {
    Return,
    Request,
    SecondHalf,
}

impl<'a> Staged<'a> {
    /// Allocates and fills the staging buffer. It is filled for a read too, because hosts may count bytes that they have
    /// not read, and those must be unpacked unchanged.
    fn new(access: Access, buffer: Buffer<'a>, ends_at: EndsAt) -> Result<Self, Declined> {
        let Access { file, position, reads } = access;
        let host = state::converting()
            .filter(|host| !fast_path::passes(buffer.datatype()) && ![0, host.file_null.0].contains(&file.0));
        let (host, files) =
            host.and_then(|host| Some((host, host.files.as_ref()?))).ok_or(Declined::Passed)?;
        let (role, route) =
            if reads { (Role::FileRead, Route::FileRead) } else { (Role::FileWrite, Route::FileWrite) };
        let transfer =
            Transfer { route, path: Path::SharedMemory, data: DataAccess::Readable, is_written: reads };
        let mut usage = BufferUse::new(host, ErrorScope::File(file), role, transfer);
        usage.obstacle = if ends_at == EndsAt::Return { None } else { requests::obstacle(host, reads) };
        let mut blocks = [usage.only_items(buffer)?];
        let (placement, _) = usage.approve(&mut blocks)?;
        let (len, view) = (blocks[0].len, FileView::of(host, files, file)?);
        if !view.is_native {
            return Err(decline(&blocks, Reason::Representation));
        }
        let offset = match position {
            Position::Explicit(offset) => Some(offset),
            Position::Individual if reads => Some(view.position()?),
            Position::Individual | Position::Shared => None,
        };
        let may_meet_end = || offset.and_then(|offset| view.bytes_before_end(offset, len)) != Some(len);
        if host.quirks.aborts_at_end_of_file && reads && ends_at == EndsAt::Request && may_meet_end() {
            return Err(decline(&blocks, Reason::Algorithm));
        }
        let dense_type = blocks[0]
            .layout
            .dense_type(Guard::None)
            .ok_or_else(|| decline(&blocks, Reason::NoDenseType))?
            .handle;
        let mut staging = StagingBuffer::new(host, len, placement, blocks.map(|items| (items, 0)))
            .ok_or(Declined::Passed)?;
        if reads {
            staging.prefill()
        } else {
            staging.pack()
        }
        staging.note_converted();
        Ok(Self { host, staging, dense_type, read: reads.then_some(Read { view, offset, len }) })
    }

    fn buffer(&self) -> Buffer<'_> {
        self.staging.as_dense(self.dense_type)
    }

    /// Makes the call that completes the access.
    fn finish(mut self, status: Statuses, call: impl FnOnce(Buffer, Statuses) -> Code) -> Code {
        let mut storage = [StatusStorage::default()];
        let status = status.or(self.host, &mut storage);
        let code = call(self.buffer(), status);
        if code == SUCCESS {
            self.deliver(status.get(self.host, 0));
        }
        code
    }
}

impl Delivery for Staged<'_> {
    fn deliver(&mut self, status: Option<Status>) {
        let Some((Read { view, offset, len }, status)) = self.read.as_ref().zip(status) else { return };
        // In collective and strided reads, hosts count and fill in what lies past the end of the file.
        let counted = status.bytes().min(*len);
        let read = offset
            .and_then(|offset| view.bytes_before_end(offset, *len))
            .map_or(counted, |read| read.min(counted));
        if read < counted {
            status.set_bytes(read);
        }
        self.staging.deliver(read);
    }
}

/// A blocking read or write.
pub fn run(
    access: Access,
    buffer: Buffer,
    status: Statuses,
    call: &dyn Fn(Buffer, Statuses) -> Code,
) -> Code {
    match optional(Staged::new(access, buffer, EndsAt::Return)) {
        Ok(Some(staged)) => staged.finish(status, call),
        Ok(None) => call(buffer, status),
        Err(code) => code,
    }
}

/// A nonblocking read or write.
pub fn begin(access: Access, buffer: Buffer, request: Handles, call: &dyn Fn(Buffer) -> Code) -> Code {
    let staged = match optional(Staged::new(access, buffer, EndsAt::Request)) {
        Ok(Some(staged)) => staged,
        Ok(None) => return requests::pass(request, false, || call(buffer)),
        Err(code) => return code,
    };
    let host = staged.host;
    let (code, request) = host.create_request(request, || call(staged.buffer()));
    if let Some(request) = request {
        let work = match access.reads {
            true => Work::Read(Box::new(staged), ReceiveSlot::take()),
            false => Work::Send { staging: staged.staging, is_persistent: false },
        };
        requests::track(host, request, work, Some(Counterpart::File(access.file.0)));
    }
    code
}

/// The first half of a split collective. Its buffer is used until [`end_split`] or [`before_close`].
pub fn begin_split(access: Access, buffer: Buffer<'static>, call: &dyn Fn(Buffer) -> Code) -> Code {
    // A second split collective on one file is an error, which the host must report.
    if lock(&SPLITS).contains_key(&access.file.0) {
        return call(buffer);
    }
    let split = match optional(Staged::new(access, buffer, EndsAt::SecondHalf)) {
        Ok(staged) => Split { staged, attribution: Attribution::of_current_call() },
        Err(code) => return code,
    };
    let code = call(split.staged.as_ref().map_or(buffer, Staged::buffer));
    if code == SUCCESS && (split.staged.is_some() || split.attribution.is_some()) {
        lock(&SPLITS).insert(access.file.0, split);
    }
    code
}

/// The second half of a split collective. `call` takes the buffer and the status.
pub fn end_split(
    file: Handle,
    data: Address,
    status: Statuses,
    call: &dyn Fn(Address, Statuses) -> Code,
) -> Code {
    let Some(Split { staged, attribution }) = lock(&SPLITS).remove(&file.0) else {
        return call(data, status);
    };
    attribution.iter().for_each(Attribution::add_to_current_call);
    match staged {
        Some(staged) => staged.finish(status, |buffer, status| call(buffer.address(), status)),
        None => call(data, status),
    }
}

/// Ends the file's freed requests while it can still be asked about. Also forgets any split collective that was never
/// ended, since the next file may get the same handle.
pub fn before_close(file: Handle) {
    state::running()
        .into_iter()
        .for_each(|host| requests::wait_for_freed(host, |other| other == Counterpart::File(file.0)));
    // Leak the staging buffer, which the host may still use.
    std::mem::forget(lock(&SPLITS).remove(&file.0));
}
