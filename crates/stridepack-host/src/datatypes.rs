//! What we ask the host about a datatype.

use std::ffi::c_int;
use std::ops::Range;

use crate::abi::Constant;
use crate::arguments::{Code, Handle, SUCCESS, address_of, ask, check};
use crate::dynamic::{self, objects};
use crate::instance::Host;

/// The object that a call works on, whose error handler is called for a bad datatype.
#[derive(Clone, Copy)]
pub enum ErrorScope {
    Communicator(Handle),
    File(Handle),
    /// The host has already accepted the type.
    Accepted,
}

impl Host {
    /// The ranges in which predefined datatypes' handles lie. Open MPI's are addresses in its library or, through copy
    /// relocations, in the program.
    pub fn predefined_types(&self) -> [Range<usize>; 2] {
        match self.abi.packed {
            Constant::Value(_) => [0..self.abi.first_derived, 0..0],
            Constant::AddressOf(name) => [
                objects::program_addresses(),
                dynamic::next(name).map(objects::span_around).unwrap_or_default(),
            ],
        }
    }

    /// Has the host validate a datatype, as it would in a call on `scope`. For a bad type it calls the error handler.
    pub fn check_type(&self, datatype: Handle, scope: ErrorScope) -> Result<(), Code> {
        match (scope, &self.files) {
            (ErrorScope::Communicator(comm), _) if self.quirks.pack_size_checks_type => {
                ask(|size| (self.mpi.pack_size)(0, datatype, comm, size)).map(drop)
            }
            (ErrorScope::Communicator(comm), _) => {
                let mut nothing = [0u8; 2];
                let [from, to] = nothing.each_mut().map(address_of);
                // SAFETY: the count is zero, so no data is read or written.
                check(unsafe { (self.mpi.pack)(from, 0, datatype, to, 1, &mut 0, comm) })
            }
            (ErrorScope::File(file), Some(files)) => {
                ask(|extent| (files.type_extent)(file, datatype, extent)).map(drop)
            }
            (ErrorScope::File(_) | ErrorScope::Accepted, _) => Ok(()),
        }
    }

    #[inline]
    pub fn size_of(&self, datatype: Handle) -> i64 {
        ask(|size| (self.mpi.type_size)(datatype, size)).unwrap_or(0)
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
                let mut narrow = [0; 4];
                let [integers, addresses, _, types] = &mut narrow;
                let code = (self.mpi.type_envelope)(datatype, integers, addresses, types, &mut combiner);
                lengths = narrow.map(i64::from);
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
}
