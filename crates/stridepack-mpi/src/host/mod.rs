//! The MPI that the process runs on, found at the first call after `MPI_Init`.

pub mod abi;
mod functions;
pub mod gate;
mod identity;
#[cfg(test)]
mod probe;
mod status;

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::race::OnceBox;

use self::abi::{Abi, Constant};
use self::functions::{Functions, Inquiries, LargeCounts};
pub use self::identity::Family;
use self::identity::Identity;
pub use self::status::StatusRoom;
use crate::arguments::{Address, Code, Handle, Numbers, SUCCESS, address_of, check};
use crate::loader;
use crate::settings::{Mode, SETTINGS};

pub struct Host {
    pub name: String,
    pub family: Family,
    pub abi: &'static Abi,
    pub mpi: Functions,
    pub large: Option<LargeCounts>,
    pub rank: c_int,
    pub packed: Handle,
    pub comm_self: Handle,
    pub comm_null: Handle,
    pub request_null: Handle,
    pub message_no_proc: Handle,
    handle_mask: usize,
}

/// The host, or why we stand aside.
static FOUND: OnceBox<Result<Host, String>> = OnceBox::new();
static CLOSED: AtomicBool = AtomicBool::new(false);

impl Host {
    /// The host, while calls may be converted.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        Self::found()?.as_ref().ok().filter(|_| !CLOSED.load(Relaxed))
    }

    /// `None` until MPI has started.
    #[inline]
    pub fn found() -> Option<&'static Result<Self, String>> {
        FOUND.get().or_else(Self::find)
    }

    /// Converts nothing more. What is under way still completes.
    pub fn close() {
        CLOSED.store(true, Relaxed);
        gate::open();
    }

    #[cold]
    fn find() -> Option<&'static Result<Self, String>> {
        // A program that uses only sessions comes here at every call.
        static INQUIRIES: OnceBox<Option<Inquiries>> = OnceBox::new();
        let found = match INQUIRIES.get_or_init(|| Box::new(Inquiries::find())) {
            _ if SETTINGS.mode == Mode::Off => Err("STRIDEPACK_MPI is off".into()),
            None => Err("this MPI is not one that the accelerator knows".into()),
            Some(inquiries) => {
                let (mut started, mut ended) = (0, 0);
                (inquiries.initialized)(&mut started);
                (inquiries.finalized)(&mut ended);
                if started == 0 || ended != 0 {
                    return None;
                }
                Self::new(Identity::ask(inquiries))
            }
        };
        match &found {
            Ok(host) if host.abi.first_derived == 0 => gate::set(host.handle_mask, loader::static_data()),
            Ok(host) => gate::set(host.handle_mask, std::iter::once(0..host.abi.first_derived)),
            Err(_) => gate::open(),
        }
        Some(FOUND.get_or_init(|| Box::new(found)))
    }

    fn new(Identity { name, family, abi }: Identity) -> Result<Self, String> {
        let abi = abi.ok_or_else(|| format!("`{name}` is not an MPI that the accelerator knows"))?;
        let incomplete = || format!("`{name}` lacks a symbol of its ABI");
        let handle = |constant| match constant {
            Constant::Value(value) => Ok(Handle(value)),
            Constant::AddressOf(symbol) => loader::variable(symbol).map(Handle).ok_or_else(incomplete),
        };
        let mpi = Functions::find().ok_or_else(incomplete)?;
        let mut rank = 0;
        (mpi.comm_rank)(handle(abi.comm_world)?, &mut rank);
        let host = Self {
            family,
            abi,
            mpi,
            large: LargeCounts::find(),
            rank,
            packed: handle(abi.packed)?,
            comm_self: handle(abi.comm_self)?,
            comm_null: handle(abi.comm_null)?,
            request_null: handle(abi.request_null)?,
            message_no_proc: handle(abi.message_no_proc)?,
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
        let code = (self.mpi.pack)(from, 4, self.packed, to, 256, &mut len, self.comm_self);
        code == SUCCESS && packed.get(..len as usize) == Some(&data)
    }

    /// Has the host check a type, as it would in a call that we are about to change. It calls the error handler.
    pub fn judge_type(&self, datatype: Handle, comm: Handle) -> Result<(), Code> {
        if self.family == Family::Mpich {
            // MPICH 5 returns success once a handler of the program's has run, so look for the answer.
            let mut size = -1;
            let code = (self.mpi.pack_size)(0, datatype, comm, &mut size);
            return if size < 0 { Err(code) } else { Ok(()) };
        }
        let mut nothing = [0u8; 2];
        let [from, to] = nothing.each_mut().map(address_of);
        check((self.mpi.pack)(from, 0, datatype, to, 1, &mut 0, comm))
    }

    /// Makes a call that creates a request, and gives its handle unless it failed, whatever it returned.
    pub fn create_request(&self, request: Address, call: impl FnOnce() -> Code) -> (Code, Option<Handle>) {
        if request == Address::NULL {
            return (call(), None);
        }
        self.handles(request).set(0, self.request_null.0 as i64);
        let (code, handle) = (call(), self.handles(request).handle(0));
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
}
