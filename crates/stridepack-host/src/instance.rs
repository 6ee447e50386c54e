//! The process's MPI library, found once, with its ABI, functions and predefined handles.

use std::ffi::c_int;

use once_cell::race::OnceBox;

use crate::abi::{Abi, Constant};
use crate::arguments::{Handle, Handles, List, Outputs, SUCCESS, address_of, ask};
use crate::functions::{FileFunctions, Functions, Inquiries, LargeCounts};
use crate::identity::{Family, Identity};
use crate::quirks::Quirks;
use crate::{abi_detection, dynamic};

pub struct Host {
    pub name: String,
    pub family: Family,
    pub abi: &'static Abi,
    pub quirks: Quirks,
    pub mpi: Functions,
    pub large: Option<LargeCounts>,
    pub files: Option<FileFunctions>,
    pub rank: c_int,
    pub ranks: c_int,
    pub packed: Handle,
    pub datatype_null: Handle,
    pub errors_return: Handle,
    pub comm_world: Handle,
    pub comm_self: Handle,
    pub comm_null: Handle,
    pub info_null: Handle,
    pub request_null: Handle,
    pub message_no_proc: Handle,
    pub file_null: Handle,
    handle_mask: usize,
}

impl Host {
    /// The host, or the reason why it cannot be used. `None` until MPI has started.
    pub fn find() -> Option<&'static Result<Self, String>> {
        static FOUND: OnceBox<Result<Host, String>> = OnceBox::new();
        // Cached: a program that uses only MPI Sessions never calls `MPI_Init`, and so comes here at every call.
        static INQUIRIES: OnceBox<Option<Inquiries>> = OnceBox::new();
        FOUND.get().or_else(|| {
            // If there is no MPI yet, record nothing: one may be loaded later.
            dynamic::mpi_library()?;
            let found = match INQUIRIES.get_or_init(|| Box::new(Inquiries::find())) {
                None => Err("this MPI is not one that stridepack knows".into()),
                Some(inquiries) if inquiries.is_running() => Self::new(Identity::ask(inquiries)),
                Some(_) => return None,
            };
            Some(FOUND.get_or_init(|| Box::new(found)))
        })
    }

    fn new(identity: Identity) -> Result<Self, String> {
        let (abi, name) = (abi_detection::abi_of(&identity)?, &identity.name);
        let incomplete = || format!("`{name}` lacks a symbol of its ABI");
        let handle = |constant: Constant| constant.handle().ok_or_else(incomplete);
        let mpi = Functions::find().ok_or_else(incomplete)?;
        let (mut rank, mut ranks) = (0, 0);
        (mpi.comm_size)(handle(abi.comm_world)?, &mut ranks);
        (mpi.comm_rank)(handle(abi.comm_world)?, &mut rank);
        let host = Self {
            name: name.clone(),
            family: identity.family,
            abi,
            quirks: Quirks::of(&identity, abi),
            mpi,
            large: LargeCounts::find(),
            files: FileFunctions::find(),
            rank,
            ranks,
            packed: handle(abi.packed)?,
            datatype_null: handle(abi.datatype_null)?,
            errors_return: handle(abi.errors_return)?,
            comm_world: handle(abi.comm_world)?,
            comm_self: handle(abi.comm_self)?,
            comm_null: handle(abi.comm_null)?,
            info_null: handle(abi.info_null)?,
            request_null: handle(abi.request_null)?,
            message_no_proc: handle(abi.message_no_proc)?,
            file_null: handle(abi.file_null)?,
            handle_mask: abi.handle_mask(),
        };
        if !host.packs_plain_bytes() {
            return Err(format!("`{name}` adds a header to what it packs"));
        }
        Ok(host)
    }

    fn packs_plain_bytes(&self) -> bool {
        let (mut data, mut packed, mut len) = (*b"data", [0u8; 256], 0);
        let (from, to) = (address_of(&mut data), address_of(&mut packed));
        // SAFETY: the lengths are those of the two arrays.
        let code = unsafe { (self.mpi.pack)(from, 4, self.packed, to, 256, &mut len, self.comm_self) };
        code == SUCCESS && packed.get(..len as usize) == Some(&data)
    }

    /// Whether `MPI_Finalize` has not completed yet.
    #[inline]
    pub fn is_running(&self) -> bool {
        ask(|has_ended| (self.mpi.finalized)(has_ended)) == Ok(0)
    }

    /// Converts a Fortran communicator handle to a C one.
    pub fn comm_from_fortran(&self, number: c_int) -> Handle {
        if !self.abi.wide_handles {
            return Handle(self.key(Handle(number as usize)));
        }
        // SAFETY: both functions take an integer and give a handle.
        let convert = [c"PMPI_Comm_f2c", c"PMPI_Comm_fromint"]
            .into_iter()
            .find_map(|name| unsafe { dynamic::function(name) });
        convert.map_or(self.comm_null, |convert: extern "C" fn(c_int) -> Handle| convert(number))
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
    pub fn handles<'a>(&self, handles: Handles<'a>) -> Outputs<'a> {
        handles.with_width(self.abi.wide_handles)
    }

    /// Reads the handle that an argument points to, zero-extended if the ABI's handles have 32 bits. `None` for a null
    /// pointer.
    #[inline(always)]
    pub fn handle_in(&self, place: Handles) -> Option<Handle> {
        Some(Handle(self.key(self.handles(place).handle(0)?)))
    }

    pub fn list_of(&self, handles: impl IntoIterator<Item = Handle>) -> List {
        List::new(self.abi.wide_handles, handles.into_iter().map(|handle| handle.0 as i64))
    }
}
