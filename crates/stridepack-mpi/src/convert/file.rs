//! Reads and writes of files. The host is given a stage and the type's dense twin, so the count, the signature and
//! the status stay as they were, under any view.
//!
//! Only the native representation is converted: for the others, what hosts write depends on the layout in memory.

use std::sync::{LazyLock, Mutex};

use foldhash::HashMap;

use super::admission::{Declined, Intent, decline, optional, pass_request};
use crate::arguments::{Address, Buffer, Code, Handle, SUCCESS};
use crate::buffers::Stage;
use crate::cost::{Data, Route};
use crate::host::{Family, Host, Path, Scope, StatusRoom, View, gate};
use crate::profile::{Bill, Reason, Role};
use crate::requests::{self, Delivery, Work};
use crate::sync::lock;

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

/// How a call ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    /// By its return, or by that of a split collective's second half.
    Return,
    Request,
    /// By a request, when too many converted receives are pending already.
    RequestWithoutPermit,
}

struct Staged {
    host: &'static Host,
    stage: Stage,
    /// What the host is given.
    buffer: Buffer,
    read: Option<Read>,
}

struct Read {
    view: View,
    /// Not known for the shared pointer, which any rank may move.
    offset: Option<i64>,
    len: usize,
}

/// A split collective that has begun. A file has at most one.
struct Split {
    staged: Option<Staged>,
    bill: Option<Bill>,
}

static SPLITS: LazyLock<Mutex<HashMap<usize, Split>>> = LazyLock::new(Mutex::default);

impl Staged {
    /// Fills the stage. A read's too, since hosts count bytes that they have not read.
    ///
    /// # Safety
    /// The arguments are as MPI requires, and the call has not yet reached the host.
    unsafe fn new(access: Access, buffer: Buffer, ending: Ending) -> Result<Self, Declined> {
        let Access { file, position, reads } = access;
        let host = Host::get()
            .filter(|host| !gate::passes(buffer.datatype) && ![0, host.file_null.0].contains(&file.0));
        let (host, files) =
            host.and_then(|host| Some((host, host.files.as_ref()?))).ok_or(Declined::Passed)?;
        let intent = Intent {
            host,
            scope: Scope::File(file),
            role: if reads { Role::FileRead } else { Role::FileWrite },
            route: if reads { Route::FileRead } else { Route::FileWrite },
            path: Path::SharedMemory,
            data: Data::Readable,
            written: reads,
            sent: false,
        };
        let mut blocks = [intent.items(buffer, buffer.count)?];
        // SAFETY: the caller's duty.
        let (placement, _) = unsafe { intent.approve(&mut blocks) }?;
        let ([items], refuse) = (blocks, |reason| decline(&blocks, reason));
        let view = View::of(host, files, file)?;
        if !view.is_native {
            return Err(refuse(Reason::Representation));
        } else if ending == Ending::RequestWithoutPermit {
            return Err(refuse(Reason::ManyReceives));
        }
        let offset = match position {
            Position::Explicit(offset) => Some(offset),
            Position::Individual if reads => Some(view.position()?),
            Position::Individual | Position::Shared => None,
        };
        // Intel MPI 2021.17 aborts when a nonblocking read of contiguous data meets the end of the file.
        let may_meet_end =
            || offset.is_none_or(|offset| view.bytes_before_end(offset, items.len) < items.len);
        if host.family == Family::Intel && reads && ending == Ending::Request && may_meet_end() {
            return Err(refuse(Reason::Algorithm));
        }
        let twin = items.layout.twin().ok_or_else(|| refuse(Reason::NoTwin))?;
        let mut stage = Stage::new(host, items.len, placement).ok_or_else(|| refuse(Reason::NoRoom))?;
        stage.add(items, 0);
        // SAFETY: the caller's duty.
        unsafe {
            if !stage.is_usable() {
                return Err(refuse(Reason::GpuFailed));
            }
            if reads { stage.prefill() } else { stage.pack() }
        }
        items.note_converted();
        let buffer = Buffer::new(stage.address(), buffer.count, twin.handle);
        Ok(Self { host, stage, buffer, read: reads.then_some(Read { view, offset, len: items.len }) })
    }

    /// Makes the call that completes the access.
    ///
    /// # Safety
    /// `status` is as MPI requires.
    unsafe fn finish(mut self, status: Address, call: impl FnOnce(Buffer, Address) -> Code) -> Code {
        let mut room = StatusRoom::default();
        let status = self.host.status_or(status, &mut room);
        let code = call(self.buffer, status);
        if code == SUCCESS && status != Address::NULL {
            // SAFETY: the caller's duty, and the program is still waiting.
            unsafe { self.deliver(status) };
        }
        code
    }
}

impl Delivery for Staged {
    unsafe fn deliver(&mut self, status: Address) {
        let (host, Some(Read { view, offset, len })) = (self.host, &self.read) else { return };
        // SAFETY: the caller's duty.
        unsafe {
            // In collective and strided reads, hosts count and fill in what lies past the end of the file.
            let counted = host.bytes_counted(status).min(*len);
            let read = offset.map_or(counted, |offset| view.bytes_before_end(offset, *len).min(counted));
            if read < counted {
                (host.mpi.set_elements)(status, host.packed, read as i64);
            }
            self.stage.deliver(read);
        }
    }
}

/// A blocking read or write.
///
/// # Safety
/// The arguments are as MPI requires.
pub unsafe fn run(
    access: Access,
    buffer: Buffer,
    status: Address,
    call: &dyn Fn(Buffer, Address) -> Code,
) -> Code {
    // SAFETY: the caller's duty.
    unsafe {
        match optional(Staged::new(access, buffer, Ending::Return)) {
            Ok(Some(staged)) => staged.finish(status, call),
            Ok(None) => call(buffer, status),
            Err(code) => code,
        }
    }
}

/// A nonblocking read or write.
///
/// # Safety
/// The arguments are as MPI requires.
pub unsafe fn begin(access: Access, buffer: Buffer, request: Address, call: &dyn Fn(Buffer) -> Code) -> Code {
    let permit = access.reads.then(requests::receive_permit).flatten();
    let ending =
        if access.reads && permit.is_none() { Ending::RequestWithoutPermit } else { Ending::Request };
    // SAFETY: the caller's duty.
    let staged = match optional(unsafe { Staged::new(access, buffer, ending) }) {
        Ok(Some(staged)) => staged,
        // SAFETY: the caller's duty.
        Ok(None) => return unsafe { pass_request(request, false, || call(buffer)) },
        Err(code) => return code,
    };
    let host = staged.host;
    // SAFETY: the caller's duty.
    let (code, request) = unsafe { host.create_request(request, || call(staged.buffer)) };
    if let Some(request) = request {
        let work = match permit {
            Some(permit) => Work::Read(Box::new(staged), permit),
            None => Work::Send(staged.stage),
        };
        requests::track(host, request, work);
    }
    code
}

/// The first half of a split collective.
///
/// # Safety
/// The arguments are as MPI requires.
pub unsafe fn begin_split(access: Access, buffer: Buffer, call: &dyn Fn(Buffer) -> Code) -> Code {
    // A second one is for the host to refuse.
    if lock(&SPLITS).contains_key(&access.file.0) {
        return call(buffer);
    }
    // SAFETY: the caller's duty.
    let split = match optional(unsafe { Staged::new(access, buffer, Ending::Return) }) {
        Ok(staged) => Split { staged, bill: Bill::so_far() },
        Err(code) => return code,
    };
    let code = call(split.staged.as_ref().map_or(buffer, |staged| staged.buffer));
    if code == SUCCESS && (split.staged.is_some() || split.bill.is_some()) {
        lock(&SPLITS).insert(access.file.0, split);
    }
    code
}

/// The second half. `call` takes the buffer and the status.
///
/// # Safety
/// The arguments are as MPI requires.
pub unsafe fn end_split(
    file: Handle,
    data: Address,
    status: Address,
    call: &dyn Fn(Address, Address) -> Code,
) -> Code {
    let Some(Split { staged, bill }) = lock(&SPLITS).remove(&file.0) else { return call(data, status) };
    bill.iter().for_each(Bill::charge_again);
    match staged {
        // SAFETY: the caller's duty.
        Some(staged) => unsafe { staged.finish(status, |buffer, status| call(buffer.address, status)) },
        None => call(data, status),
    }
}

/// `MPI_File_close`. A split collective that was never ended must not be taken for one of the next file to have this
/// handle.
///
/// # Safety
/// `file` is null, or points to a handle.
pub unsafe fn close(file: Address, call: impl FnOnce() -> Code) -> Code {
    let Some(host) = Host::running().filter(|_| file != Address::NULL) else { return call() };
    // SAFETY: the caller's duty.
    let handle = unsafe { host.file_at(file) };
    // The host may still use its stage.
    std::mem::forget(lock(&SPLITS).remove(&handle.0));
    call()
}
