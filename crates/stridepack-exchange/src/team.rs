//! The ranks of a plan, on a communicator of their own, and the steps in which they all take part.

use std::ffi::c_int;

use bytemuck::Pod;
use stridepack_host::{Group, Handle, Host, address_of};

use crate::error::{ErrorKind, Result, mpi_call, mpi_failure};

/// A communicator of the program's.
#[derive(Clone, Copy, Debug)]
pub enum Communicator {
    /// An `MPI_Comm` of C's, as a word.
    C(Handle),
    /// Fortran's integer.
    Fortran(c_int),
}

/// Its communicator is freed when it is dropped.
pub struct Team(pub Group);

impl Team {
    /// # Safety
    /// The communicator is null or valid.
    pub unsafe fn new(comm: Communicator) -> Result<Self> {
        let host = match Host::find() {
            Some(Ok(host)) if host.is_running() => host,
            Some(Err(reason)) => return Err(ErrorKind::Mpi.because(reason)),
            _ => {
                return Err(ErrorKind::Mpi.because(
                    "no MPI is running; call MPI_Init first, and link the MPI as a shared library",
                ));
            }
        };
        let comm = match comm {
            Communicator::C(handle) => Handle(host.key(handle)),
            Communicator::Fortran(number) => host.comm_from_fortran(number),
        };
        if host.is_null_comm(comm) {
            return Err(
                ErrorKind::Argument.because("the communicator is null; only its members make the call")
            );
        }
        let group = Group::of(host, comm).map_err(mpi_failure)?;
        if group.is_inter {
            return Err(
                ErrorKind::Argument.because("this is an intercommunicator; merge its two groups first")
            );
        }
        group.private_copy().map(Self).map_err(mpi_failure)
    }

    /// The members that share memory with this one.
    pub fn node(&self, number: u16) -> Result<Self> {
        self.0.split_by_node(number).map(Self).map_err(mpi_failure)
    }

    /// Gives every member the error of the first that has one.
    pub fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        let error = outcome.as_ref().err();
        let kinds = self.gather(&[error.map_or(u8::MAX, |error| error.kind() as u8)])?;
        let Some(rank) = kinds.iter().position(|&kind| kind != u8::MAX) else { return outcome };
        let message = self.broadcast(rank, error.map(ToString::to_string).unwrap_or_default())?;
        Err(ErrorKind::ALL[usize::from(kinds[rank])].because(message).within(format_args!("rank {rank}")))
    }

    /// Every member's list, in the order of their ranks. All have one length.
    pub fn gather<T: Pod>(&self, own: &[T]) -> Result<Vec<T>> {
        self.0.gather_lists(own).map_err(mpi_failure)
    }

    /// The text of the member `root`.
    pub fn broadcast(&self, root: usize, text: String) -> Result<String> {
        let Group { host, comm, .. } = self.0;
        let send = |bytes: &mut [u8]| {
            let len = bytes.len() as c_int;
            // SAFETY: that is the slice's length.
            mpi_call(unsafe { (host.mpi.bcast)(address_of(bytes), len, host.packed, root as c_int, comm) })
        };
        let (mut len, mut bytes) = (text.len().to_ne_bytes(), text.into_bytes());
        send(&mut len)?;
        bytes.resize(usize::from_ne_bytes(len), 0);
        send(&mut bytes).map(|()| String::from_utf8_lossy(&bytes).into_owned())
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        // A plan may outlive `MPI_Finalize`, as a local variable of `main` does.
        if self.0.host.is_running() {
            self.0.free();
        }
    }
}

/// `STRIDEPACK_NODE`, by which one machine can stand in for several.
pub fn node_number() -> Result<u16> {
    let number = stridepack::internal::variable("STRIDEPACK_NODE", "a number from 0 to 65535", |text| {
        text.parse().ok()
    });
    Ok(number?.unwrap_or(0))
}
