//! The one host of the process, found at the first call after `MPI_Init`.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use once_cell::race::OnceBox;

use super::abi::{Abi, Constant};
use super::functions::{FileFunctions, Functions, Inquiries, LargeCounts};
use super::identity::{Family, Identity};
use super::node::NodeRanks;
use super::{abi_detection, components, fast_path};
use crate::arguments::{Address, Buffer, Code, Handle, List, Numbers, SUCCESS, address_of, check};
use crate::loader;
use crate::settings::{Mode, SETTINGS};
use crate::sync::lock;

pub struct Host {
    pub name: String,
    pub family: Family,
    /// The first number of its version.
    pub major: u32,
    pub abi: &'static Abi,
    pub mpi: Functions,
    pub large: Option<LargeCounts>,
    pub files: Option<FileFunctions>,
    /// Whether it may write the whole of a message that is too long, past the end of a contiguous buffer.
    pub overruns_receives: bool,
    /// The name of a collective component in use that may hang if some ranks convert a call and others do not.
    pub unsafe_collectives: Option<String>,
    pub rank: c_int,
    pub ranks: c_int,
    pub(super) guessed_node: NodeRanks,
    /// The ranks of `MPI_COMM_WORLD` on this node, in ascending order, if the host could be asked.
    pub known_node: OnceBox<Vec<c_int>>,
    pub has_cheap_windows: bool,
    pub packed: Handle,
    pub datatype_null: Handle,
    pub comm_world: Handle,
    pub comm_self: Handle,
    pub comm_null: Handle,
    pub request_null: Handle,
    pub message_no_proc: Handle,
    pub file_null: Handle,
    handle_mask: usize,
}

/// The object that a call works on, whose error handler is called for a bad datatype.
#[derive(Clone, Copy)]
pub enum ErrorScope {
    Communicator(Handle),
    File(Handle),
    /// The host has already accepted the call.
    Accepted,
}

const UNKNOWN: &str = "this MPI is not one that the accelerator knows";

/// The host, or the reason why every call is passed through.
static FOUND: OnceBox<Result<Host, String>> = OnceBox::new();
static STATE: AtomicU8 = AtomicU8::new(State::Open as u8);

#[derive(Clone, Copy)]
enum State {
    Open,
    /// Another library wraps the host and may translate handles. Nothing is converted until a handle of the program's
    /// shows that it does not.
    Watching,
    /// That library does translate handles, so nothing is converted.
    Translated,
    Closed,
}

impl State {
    #[inline(always)]
    fn holds(self) -> bool {
        STATE.load(Relaxed) == self as u8
    }

    fn enter(self) {
        STATE.store(self as u8, Relaxed);
    }
}

impl Host {
    /// The host, while calls may be converted.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        Self::found()?.as_ref().ok().filter(|_| State::Open.holds())
    }

    /// The host, even once it is closed.
    #[inline]
    pub fn running() -> Option<&'static Self> {
        FOUND.get()?.as_ref().ok()
    }

    /// `None` until MPI has started.
    #[inline]
    pub fn found() -> Option<&'static Result<Self, String>> {
        FOUND.get().or_else(Self::find)
    }

    /// Stops converting calls. Operations that are under way still complete.
    pub fn close() {
        State::Closed.enter();
        fast_path::pass_everything();
    }

    /// For the report: the host, or the reason why every call was passed through.
    pub fn at_end() -> Result<&'static Self, String> {
        match Self::found() {
            Some(Ok(_)) if State::Translated.holds() => {
                Err("the program's handles are not those of the MPI beneath, as under a translator".into())
            }
            Some(found) => found.as_ref().map_err(String::clone),
            None => Err(UNKNOWN.into()),
        }
    }

    /// Checks whether a type that the program has committed has a handle of the host's ABI, and if so starts converting
    /// calls. `place` points to the handle.
    ///
    /// # Safety
    /// A handle of some ABI can be read there.
    #[cold]
    pub unsafe fn observe_commit(place: Address) {
        let Some(host) = Self::running().filter(|_| State::Watching.holds()) else { return };
        if host.abi.wide_handles && !place.number().is_multiple_of(align_of::<usize>()) {
            return State::Translated.enter();
        }
        // SAFETY: guaranteed by the caller. An aligned word lies in the same page as a narrower handle at its start.
        let datatype = unsafe { host.handles(place).handle(0) };
        if host.is_predefined(datatype) {
            // This proves nothing, since a translator's handles may be small numbers too.
        } else if host.abi.could_be_derived(host.key(datatype)) {
            State::Open.enter();
            fast_path::set(host.handle_mask, host.predefined());
        } else {
            State::Translated.enter();
        }
    }

    /// The handles of the predefined types. Open MPI's lie in its library, or are the program's copies of those.
    fn predefined(&self) -> [Range<usize>; 2] {
        match self.abi.packed {
            Constant::Value(_) => [0..self.abi.first_derived, 0..0],
            Constant::AddressOf(name) => {
                [loader::program_addresses(), loader::next(name).map(loader::span_around).unwrap_or_default()]
            }
        }
    }

    fn is_predefined(&self, datatype: Handle) -> bool {
        self.predefined().iter().any(|handles| handles.contains(&self.key(datatype)))
    }

    #[cold]
    fn find() -> Option<&'static Result<Self, String>> {
        // Cached, since a program that uses only MPI sessions comes here on every call.
        static INQUIRIES: OnceBox<Option<Inquiries>> = OnceBox::new();
        let inquiries = || INQUIRIES.get_or_init(|| Box::new(Inquiries::find()));
        let found = if SETTINGS.mode == Mode::Off {
            Err("STRIDEPACK_MPI is off".into())
        } else {
            // If there is no MPI yet, record nothing: one may be loaded later.
            loader::mpi_library()?;
            match inquiries() {
                None => Err(UNKNOWN.into()),
                Some(inquiries) if inquiries.is_running() => Self::new(Identity::ask(inquiries)),
                Some(_) => return None,
            }
        };
        // Only the first thread may set the state and the fast path. A later one could undo a change made since.
        static SETTING_UP: Mutex<()> = Mutex::new(());
        let is_wrapped = found.is_ok() && abi_detection::is_wrapped();
        let predefined =
            found.as_ref().ok().filter(|_| !is_wrapped).map(|host| (host.handle_mask, host.predefined()));
        let _setting_up = lock(&SETTING_UP);
        Some(FOUND.get_or_init(|| {
            if is_wrapped {
                State::Watching.enter();
            }
            predefined
                .map_or_else(fast_path::pass_everything, |(mask, handles)| fast_path::set(mask, handles));
            Box::new(found)
        }))
    }

    fn new(identity: Identity) -> Result<Self, String> {
        let (abi, Identity { name, family, major }) = (abi_detection::abi_of(&identity)?, identity);
        let incomplete = || format!("`{name}` lacks a symbol of its ABI");
        let handle = |constant: Constant| constant.handle().ok_or_else(incomplete);
        let mpi = Functions::find().ok_or_else(incomplete)?;
        let (mut rank, mut ranks) = (0, 0);
        (mpi.comm_size)(handle(abi.comm_world)?, &mut ranks);
        (mpi.comm_rank)(handle(abi.comm_world)?, &mut rank);
        let host = Self {
            family,
            major,
            abi,
            mpi,
            large: LargeCounts::find(),
            files: FileFunctions::find(),
            overruns_receives: components::overruns_receives(family),
            unsafe_collectives: components::unsafe_collective_component(),
            rank,
            ranks,
            guessed_node: NodeRanks::guess(family, rank as u32, ranks as u32),
            known_node: OnceBox::new(),
            has_cheap_windows: components::has_cheap_windows(family, major),
            comm_world: handle(abi.comm_world)?,
            packed: handle(abi.packed)?,
            datatype_null: handle(abi.datatype_null)?,
            comm_self: handle(abi.comm_self)?,
            comm_null: handle(abi.comm_null)?,
            request_null: handle(abi.request_null)?,
            message_no_proc: handle(abi.message_no_proc)?,
            file_null: handle(abi.file_null)?,
            handle_mask: abi.handle_mask(),
            name: name.clone(),
        };
        host.packs_plain_bytes()
            .then_some(host)
            .ok_or_else(|| format!("`{name}` adds a header to what it packs"))
    }

    fn packs_plain_bytes(&self) -> bool {
        let (mut data, mut packed, mut len) = (*b"data", [0u8; 256], 0);
        let (from, to) = (address_of(&mut data), address_of(&mut packed));
        // SAFETY: the lengths are those of the two arrays.
        let code = unsafe { (self.mpi.pack)(from, 4, self.packed, to, 256, &mut len, self.comm_self) };
        code == SUCCESS && packed.get(..len as usize) == Some(&data)
    }

    /// Has the host validate a datatype, as it would have in the call that we are about to convert. For a bad type the
    /// host calls the error handler.
    pub fn check_type(&self, datatype: Handle, scope: ErrorScope) -> Result<(), Code> {
        match (scope, &self.files) {
            (ErrorScope::Communicator(comm), _) if self.family.is_built_on_mpich() => {
                let mut size = -1;
                let code = (self.mpi.pack_size)(0, datatype, comm, &mut size);
                // MPICH 5 returns success after a user's error handler has run, so test whether the size was written.
                if size < 0 { Err(code) } else { Ok(()) }
            }
            (ErrorScope::Communicator(comm), _) => {
                let mut nothing = [0u8; 2];
                let [from, to] = nothing.each_mut().map(address_of);
                // SAFETY: no items are packed.
                check(unsafe { (self.mpi.pack)(from, 0, datatype, to, 1, &mut 0, comm) })
            }
            (ErrorScope::File(file), Some(files)) => {
                ask(|extent| (files.type_extent)(file, datatype, extent)).map(drop)
            }
            (ErrorScope::File(_) | ErrorScope::Accepted, _) => Ok(()),
        }
    }

    /// The packed size of a buffer, or `None` if its count or type is plainly wrong.
    #[inline(always)]
    pub fn packed_len(&self, Buffer { count, datatype, .. }: Buffer) -> Option<usize> {
        let size = fast_path::known_size(datatype).or_else(|| self.ask_size(datatype))?;
        Some(size.saturating_mul(count.try_into().ok()?))
    }

    fn ask_size(&self, datatype: Handle) -> Option<usize> {
        let mut size = -1;
        if self.key(datatype) != 0 && !self.same(datatype, self.datatype_null) {
            (self.mpi.type_size)(datatype, &mut size);
        }
        usize::try_from(size).ok().inspect(|&size| fast_path::remember_size(datatype, size))
    }

    /// The combiner's code, and how many integers, addresses, large counts and types a constructor was given.
    pub fn envelope(&self, datatype: Handle) -> Option<(c_int, [i64; 4])> {
        let (mut lengths, mut combiner) = ([0; 4], 0);
        let code = match &self.large {
            Some(large) => {
                let [integers, addresses, counts, types] = &mut lengths;
                (large.type_envelope)(datatype, integers, addresses, counts, types, &mut combiner)
            }
            None => {
                let [mut integers, mut addresses, mut types] = [0; 3];
                let code = (self.mpi.type_envelope)(
                    datatype,
                    &mut integers,
                    &mut addresses,
                    &mut types,
                    &mut combiner,
                );
                lengths = [integers, addresses, 0, types].map(i64::from);
                code
            }
        };
        (code == SUCCESS).then_some((combiner, lengths))
    }

    /// Whether a type must be freed: it is neither predefined nor from `MPI_Type_create_f90_*`.
    pub fn is_derived(&self, datatype: Handle) -> bool {
        let is_named =
            |combiner| combiner == self.abi.combiners[0] || self.abi.f90_combiners.contains(&combiner);
        self.envelope(datatype).is_some_and(|(combiner, _)| !is_named(combiner))
    }

    /// Frees a type that the host handed out in answer to a query.
    pub fn release(&self, mut datatype: Handle) {
        if self.is_derived(datatype) {
            (self.mpi.type_free)(&mut datatype);
        }
    }

    /// Makes a call that creates a request. Returns its code, and the request if one was created. The code alone does
    /// not tell, since a host may return success after an error handler has run.
    ///
    /// # Safety
    /// `request` is null, or a handle can be written there.
    pub unsafe fn create_request(
        &self,
        request: Address,
        call: impl FnOnce() -> Code,
    ) -> (Code, Option<Handle>) {
        if request == Address::NULL {
            return (call(), None);
        }
        // SAFETY: guaranteed by the caller.
        let (code, handle) = unsafe {
            self.handles(request).set(0, self.request_null.0 as i64);
            (call(), self.handles(request).handle(0))
        };
        (code, (code == SUCCESS && !self.same(handle, self.request_null)).then_some(handle))
    }

    /// A handle as a number that can be compared.
    #[inline(always)]
    pub fn key(&self, handle: Handle) -> usize {
        handle.0 & self.handle_mask
    }

    #[inline(always)]
    pub fn same(&self, a: Handle, b: Handle) -> bool {
        self.key(a) == self.key(b)
    }

    #[inline(always)]
    pub fn is_null_comm(&self, comm: Handle) -> bool {
        self.same(comm, self.comm_null) || self.key(comm) == 0
    }

    #[inline(always)]
    pub fn handles(&self, start: Address) -> Numbers {
        Numbers::new(start, self.abi.wide_handles)
    }

    /// # Safety
    /// A file's handle can be read at `place`.
    pub unsafe fn file_at(&self, place: Address) -> Handle {
        // SAFETY: guaranteed by the caller.
        unsafe { Numbers::of::<usize>(place).handle(0) }
    }

    pub fn list_of(&self, handles: impl IntoIterator<Item = Handle>) -> List {
        List::new(self.abi.wide_handles, handles.into_iter().map(|handle| handle.0 as i64))
    }
}

/// Runs a query, and returns the number that it writes. A query that writes none has failed, whatever its code: MPICH 5
/// returns success after a user's error handler has run.
pub(super) fn ask(query: impl FnOnce(&mut i64) -> Code) -> Result<i64, Code> {
    let mut answer = i64::MIN;
    let code = query(&mut answer);
    if code == SUCCESS && answer != i64::MIN { Ok(answer) } else { Err(code) }
}
