//! The constants that differ between the three ABIs. `scripts/test mpi` checks each against the installed headers.

use std::ffi::{CStr, c_int};

use stridepack::Combiner;

use crate::arguments::Handle;
use crate::dynamic;

/// A predefined handle.
#[derive(Clone, Copy, Debug)]
pub enum Constant {
    Value(usize),
    AddressOf(&'static CStr),
}

impl Constant {
    pub fn handle(self) -> Option<Handle> {
        match self {
            Self::Value(value) => Some(Handle(value)),
            Self::AddressOf(symbol) => dynamic::variable(symbol).map(Handle),
        }
    }
}

#[derive(Debug)]
pub struct Abi {
    pub name: &'static str,
    /// A variable that only a library with this ABI exports.
    pub marker_symbol: Option<&'static CStr>,
    /// Handles are pointers, not `int`s.
    pub wide_handles: bool,
    /// Every datatype handle below this value is predefined or null.
    pub first_derived: usize,
    pub packed: Constant,
    pub datatype_null: Constant,
    pub errors_return: Constant,
    pub comm_world: Constant,
    pub comm_self: Constant,
    pub comm_null: Constant,
    pub info_null: Constant,
    pub request_null: Constant,
    pub message_no_proc: Constant,
    /// A file's handle is a pointer in every ABI.
    pub file_null: Constant,
    pub status_size: usize,
    /// The offset of `MPI_ERROR`.
    pub status_error_offset: usize,
    pub status_ignore: usize,
    pub in_place: usize,
    pub proc_null: c_int,
    pub root: c_int,
    pub comm_type_shared: c_int,
    pub any_source: c_int,
    pub err_type: c_int,
    pub err_truncate: c_int,
    pub err_in_status: c_int,
    /// Cartesian, graph and distributed graph.
    pub topologies: [c_int; 3],
    /// C and Fortran.
    pub orders: [c_int; 2],
    /// Block, cyclic and none.
    pub distributions: [c_int; 3],
    pub default_darg: c_int,
    /// In the order of [`COMBINERS`].
    pub combiners: [c_int; 13],
    /// The combiners of `MPI_Type_create_f90_*`, whose types count as predefined.
    pub f90_combiners: [c_int; 3],
}

pub const COMBINERS: [Combiner; 13] = [
    Combiner::Named,
    Combiner::Dup,
    Combiner::Contiguous,
    Combiner::Vector,
    Combiner::Hvector,
    Combiner::Indexed,
    Combiner::Hindexed,
    Combiner::IndexedBlock,
    Combiner::HindexedBlock,
    Combiner::Struct,
    Combiner::Subarray,
    Combiner::Darray,
    Combiner::Resized,
];

/// The largest status and the longest strings of any ABI, in bytes.
pub const LARGEST_STATUS: usize = 32;
pub const LONGEST_NAME: usize = 128;
pub const LONGEST_REPRESENTATION: usize = 128;
pub const LONGEST_VERSION: usize = 8192;

pub static OPEN_MPI: Abi = Abi {
    name: "Open MPI",
    marker_symbol: Some(c"ompi_mpi_comm_world"),
    wide_handles: true,
    first_derived: 0,
    packed: Constant::AddressOf(c"ompi_mpi_packed"),
    datatype_null: Constant::AddressOf(c"ompi_mpi_datatype_null"),
    errors_return: Constant::AddressOf(c"ompi_mpi_errors_return"),
    comm_world: Constant::AddressOf(c"ompi_mpi_comm_world"),
    comm_self: Constant::AddressOf(c"ompi_mpi_comm_self"),
    comm_null: Constant::AddressOf(c"ompi_mpi_comm_null"),
    info_null: Constant::AddressOf(c"ompi_mpi_info_null"),
    request_null: Constant::AddressOf(c"ompi_request_null"),
    message_no_proc: Constant::AddressOf(c"ompi_message_no_proc"),
    file_null: Constant::AddressOf(c"ompi_mpi_file_null"),
    status_size: 24,
    status_error_offset: 8,
    status_ignore: 0,
    in_place: 1,
    proc_null: -2,
    root: -4,
    comm_type_shared: 0,
    any_source: -1,
    err_type: 3,
    err_truncate: 15,
    err_in_status: 18,
    topologies: [1, 2, 3],
    orders: [0, 1],
    distributions: [0, 1, 2],
    default_darg: -1,
    combiners: [0, 1, 2, 3, 5, 6, 8, 9, 18, 11, 12, 13, 17],
    f90_combiners: [14, 15, 16],
};

pub static MPICH: Abi = Abi {
    name: "MPICH",
    marker_symbol: Some(c"MPI_UNWEIGHTED"),
    wide_handles: false,
    first_derived: 0x8000_0000,
    packed: Constant::Value(0x4c00_010f),
    datatype_null: Constant::Value(0x0c00_0000),
    errors_return: Constant::Value(0x5400_0001),
    comm_world: Constant::Value(0x4400_0000),
    comm_self: Constant::Value(0x4400_0001),
    comm_null: Constant::Value(0x0400_0000),
    info_null: Constant::Value(0x1c00_0000),
    request_null: Constant::Value(0x2c00_0000),
    message_no_proc: Constant::Value(0x6c00_0000),
    file_null: Constant::Value(0),
    status_size: 20,
    status_error_offset: 16,
    status_ignore: 1,
    in_place: usize::MAX,
    proc_null: -1,
    root: -3,
    comm_type_shared: 1,
    any_source: -2,
    err_type: 3,
    err_truncate: 14,
    err_in_status: 17,
    topologies: [2, 1, 3],
    orders: [56, 57],
    distributions: [121, 122, 123],
    default_darg: -49767,
    combiners: [1, 2, 3, 4, 6, 7, 9, 10, 19, 12, 13, 14, 18],
    f90_combiners: [15, 16, 17],
};

pub static STANDARD: Abi = Abi {
    name: "standard",
    marker_symbol: None,
    wide_handles: true,
    first_derived: 4096,
    packed: Constant::Value(519),
    datatype_null: Constant::Value(512),
    errors_return: Constant::Value(323),
    comm_world: Constant::Value(257),
    comm_self: Constant::Value(258),
    comm_null: Constant::Value(256),
    info_null: Constant::Value(304),
    request_null: Constant::Value(384),
    message_no_proc: Constant::Value(297),
    file_null: Constant::Value(280),
    status_size: 32,
    status_error_offset: 8,
    status_ignore: 0,
    in_place: 1,
    proc_null: -3,
    root: -4,
    comm_type_shared: 221,
    any_source: -1,
    err_type: 3,
    err_truncate: 15,
    err_in_status: 19,
    topologies: [211, 212, 213],
    orders: [12, 15],
    distributions: [17, 18, 16],
    default_darg: 19,
    combiners: [101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 116],
    f90_combiners: [113, 114, 115],
};

impl Abi {
    /// Whether `handle` has the form of a derived datatype's handle in this ABI.
    pub fn could_be_derived(&self, handle: usize) -> bool {
        // MPICH's handles have the kind of their object in these bits.
        const KIND: usize = 0x3c00_0000;
        const DATATYPE: usize = 0x0c00_0000;
        match self.wide_handles {
            true => handle >= STANDARD.first_derived && (self.first_derived != 0 || handle.is_multiple_of(8)),
            false => handle >= self.first_derived && handle & KIND == DATATYPE,
        }
    }

    pub fn handle_mask(&self) -> usize {
        if self.wide_handles { usize::MAX } else { u32::MAX as usize }
    }
}
