//! Reads and writes of files. The host is given a staging buffer and the layout's dense type, so the count, the type
//! signature and the status are unchanged, under any view.
//!
//! Only the `native` data representation is converted. For the others, what hosts write depends on the layout in
//! memory.

use std::sync::{LazyLock, Mutex};

use foldhash::HashMap;

use super::eligibility::{BufferUse, Declined, decline, optional, pass_request};
use crate::arguments::{Address, Buffer, Code, Handle, SUCCESS};
use crate::buffers::StagingBuffer;
use crate::cost::{DataAccess, Route};
use crate::host::{ErrorScope, Family, Host, Path, StatusStorage, View, fast_path};
use crate::profile::{Attribution, Reason, Role};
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

/// How an access completes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CompletedBy {
    /// When the call returns, or when the second half of a split collective does.
    Return,
    Request,
    /// Through a request, but too many converted receives are pending for this read to be converted.
    RequestWithoutSlot,
}

/// A read or write that uses a staging buffer.
struct ConvertedFileAccess {
    host: &'static Host,
    staging: StagingBuffer,
    /// The arguments that describe the staging buffer to the host.
    buffer: Buffer,
    read: Option<Read>,
}

struct Read {
    view: View,
    /// Where the read starts. It is unknown for the shared file pointer, which any rank may move.
    offset: Option<i64>,
    len: usize,
}

/// A split collective that has begun. A file has at most one.
struct Split {
    converted: Option<ConvertedFileAccess>,
    attribution: Option<Attribution>,
}

static SPLITS: LazyLock<Mutex<HashMap<usize, Split>>> = LazyLock::new(Mutex::default);

impl ConvertedFileAccess {
    /// Allocates and fills the staging buffer. It is filled for a read too, because hosts may count bytes that they
    /// have not read, and those must be unpacked unchanged.
    ///
    /// # Safety
    /// The arguments are as MPI requires, and the call has not yet reached the host.
    unsafe fn new(access: Access, buffer: Buffer, completed_by: CompletedBy) -> Result<Self, Declined> {
        let Access { file, position, reads } = access;
        let host = Host::get()
            .filter(|host| !fast_path::passes(buffer.datatype) && ![0, host.file_null.0].contains(&file.0));
        let (host, files) =
            host.and_then(|host| Some((host, host.files.as_ref()?))).ok_or(Declined::Passed)?;
        let usage = BufferUse {
            host,
            scope: ErrorScope::File(file),
            role: if reads { Role::FileRead } else { Role::FileWrite },
            route: if reads { Route::FileRead } else { Route::FileWrite },
            path: Path::SharedMemory,
            data: DataAccess::Readable,
            written: reads,
            sent: false,
            ends_that_could_share: 0,
        };
        let mut blocks = [usage.items(buffer, buffer.count)?];
        // SAFETY: guaranteed by the caller.
        let (placement, _) = unsafe { usage.approve(&mut blocks) }?;
        let ([items], refuse) = (blocks, |reason| decline(&blocks, reason));
        let view = View::of(host, files, file)?;
        if !view.is_native {
            return Err(refuse(Reason::Representation));
        } else if completed_by == CompletedBy::RequestWithoutSlot {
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
        if host.family == Family::Intel && reads && completed_by == CompletedBy::Request && may_meet_end() {
            return Err(refuse(Reason::Algorithm));
        }
        let dense_type = items.layout.dense_type().ok_or_else(|| refuse(Reason::NoDenseType))?;
        let mut staging =
            StagingBuffer::new(host, items.len, placement).ok_or_else(|| refuse(Reason::NoRoom))?;
        staging.add(items, 0);
        // SAFETY: guaranteed by the caller.
        unsafe {
            if !staging.is_usable() {
                return Err(refuse(Reason::GpuFailed));
            }
            if reads { staging.prefill() } else { staging.pack() }
        }
        items.note_converted();
        let buffer = Buffer::new(staging.address(), buffer.count, dense_type.handle);
        Ok(Self { host, staging, buffer, read: reads.then_some(Read { view, offset, len: items.len }) })
    }

    /// Makes the call that completes the access.
    ///
    /// # Safety
    /// `status` is as MPI requires.
    unsafe fn finish(mut self, status: Address, call: impl FnOnce(Buffer, Address) -> Code) -> Code {
        let mut storage = StatusStorage::default();
        let status = self.host.status_or(status, &mut storage);
        let code = call(self.buffer, status);
        if code == SUCCESS && status != Address::NULL {
            // SAFETY: guaranteed by the caller, and the program's call has not returned yet.
            unsafe { self.deliver(status) };
        }
        code
    }
}

impl Delivery for ConvertedFileAccess {
    unsafe fn deliver(&mut self, status: Address) {
        let (host, Some(Read { view, offset, len })) = (self.host, &self.read) else { return };
        // SAFETY: guaranteed by the caller.
        unsafe {
            // In collective and strided reads, hosts count and fill in what lies past the end of the file.
            let counted = host.bytes_counted(status).min(*len);
            let read = offset.map_or(counted, |offset| view.bytes_before_end(offset, *len).min(counted));
            if read < counted {
                (host.mpi.set_elements)(status, host.packed, read as i64);
            }
            self.staging.deliver(read);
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
    // SAFETY: guaranteed by the caller.
    unsafe {
        match optional(ConvertedFileAccess::new(access, buffer, CompletedBy::Return)) {
            Ok(Some(converted)) => converted.finish(status, call),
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
    let slot = access.reads.then(requests::reserve_receive_slot).flatten();
    let completed_by =
        if access.reads && slot.is_none() { CompletedBy::RequestWithoutSlot } else { CompletedBy::Request };
    // SAFETY: guaranteed by the caller.
    let converted = match optional(unsafe { ConvertedFileAccess::new(access, buffer, completed_by) }) {
        Ok(Some(converted)) => converted,
        // SAFETY: guaranteed by the caller.
        Ok(None) => return unsafe { pass_request(request, false, || call(buffer)) },
        Err(code) => return code,
    };
    let host = converted.host;
    // SAFETY: guaranteed by the caller.
    let (code, request) = unsafe { host.create_request(request, || call(converted.buffer)) };
    if let Some(request) = request {
        let work = match slot {
            Some(slot) => Work::Read(Box::new(converted), slot),
            None => Work::Send(converted.staging),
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
    // A second split collective on one file is an error, which the host must report.
    if lock(&SPLITS).contains_key(&access.file.0) {
        return call(buffer);
    }
    // SAFETY: guaranteed by the caller.
    let split = match optional(unsafe { ConvertedFileAccess::new(access, buffer, CompletedBy::Return) }) {
        Ok(converted) => Split { converted, attribution: Attribution::of_current_call() },
        Err(code) => return code,
    };
    let code = call(split.converted.as_ref().map_or(buffer, |converted| converted.buffer));
    if code == SUCCESS && (split.converted.is_some() || split.attribution.is_some()) {
        lock(&SPLITS).insert(access.file.0, split);
    }
    code
}

/// The second half of a split collective. `call` takes the buffer and the status.
///
/// # Safety
/// The arguments are as MPI requires.
pub unsafe fn end_split(
    file: Handle,
    data: Address,
    status: Address,
    call: &dyn Fn(Address, Address) -> Code,
) -> Code {
    let Some(Split { converted, attribution }) = lock(&SPLITS).remove(&file.0) else {
        return call(data, status);
    };
    attribution.iter().for_each(Attribution::add_to_current_call);
    match converted {
        // SAFETY: guaranteed by the caller.
        Some(converted) => unsafe { converted.finish(status, |buffer, status| call(buffer.address, status)) },
        None => call(data, status),
    }
}

/// `MPI_File_close`. Forgets any split collective that was never ended, since the next file may get the same handle.
///
/// # Safety
/// `file` is null, or points to a handle.
pub unsafe fn close(file: Address, call: impl FnOnce() -> Code) -> Code {
    let Some(host) = Host::running().filter(|_| file != Address::NULL) else { return call() };
    // SAFETY: guaranteed by the caller.
    let handle = unsafe { host.file_at(file) };
    // Leak the staging buffer, which the host may still use.
    std::mem::forget(lock(&SPLITS).remove(&handle.0));
    call()
}
