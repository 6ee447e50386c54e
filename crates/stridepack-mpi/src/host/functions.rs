//! The host's functions that we call for ourselves, by their `PMPI_` names so that no profiler counts them.
//!
//! Those that take an `Address` are `unsafe`: the caller must ensure that the host may use that pointer as MPI
//! specifies.

use std::ffi::c_int;

use crate::arguments::{Address, Code, Handle, SUCCESS};
use crate::loader::function;

type Int<'a> = &'a mut c_int;
type Long<'a> = &'a mut i64;
/// An output handle. It must start as zero, so that the upper half is defined after the host writes a 32-bit handle.
type NewHandle<'a> = &'a mut Handle;

pub type CopyAttribute = extern "C" fn(Handle, c_int, Address, Address, Address, &mut c_int) -> Code;
pub type DeleteAttribute = extern "C" fn(Handle, c_int, Address, Address) -> Code;
pub type ErrorHandler = extern "C" fn(Address, Address);

/// The copy callback of our attributes: a duplicate of the object does not get them.
pub extern "C" fn do_not_copy(_: Handle, _: c_int, _: Address, _: Address, _: Address, copied: Int) -> Code {
    *copied = 0;
    SUCCESS
}

macro_rules! functions {
    ($(#[$doc:meta])* $table:ident { $($field:ident = $name:literal $($safety:ident)? ($($argument:ty),*);)* }) => {
        $(#[$doc])*
        pub struct $table {
            $(pub $field: $($safety)? extern "C-unwind" fn($($argument),*) -> Code,)*
        }

        impl $table {
            pub fn find() -> Option<Self> {
                // SAFETY: each signature is the standard's, with handles as words.
                unsafe { Some(Self { $($field: function($name)?,)* }) }
            }
        }
    };
}

functions! {
    /// The functions that take no handle, and may be called before `MPI_Init`.
    Inquiries {
        library_version = c"PMPI_Get_library_version" unsafe (Address, Int);
        initialized = c"PMPI_Initialized" (Int);
        finalized = c"PMPI_Finalized" (Int);
    }
}

functions! {
    AbiInquiry {
        version = c"PMPI_Abi_get_version" (Int, Int);
    }
}

functions! {
    InfoCalls {
        create = c"PMPI_Info_create" (NewHandle);
        free = c"PMPI_Info_free" (&mut Handle);
    }
}

functions! {
    /// The same functions by their `MPI_` names, as the program would call them.
    PublicInfoCalls {
        create = c"MPI_Info_create" (NewHandle);
        free = c"MPI_Info_free" (&mut Handle);
    }
}

functions! {
    Functions {
        error_class = c"PMPI_Error_class" (Code, Int);
        pack = c"PMPI_Pack" unsafe (Address, c_int, Handle, Address, c_int, Int, Handle);
        pack_size = c"PMPI_Pack_size" (c_int, Handle, Handle, Int);

        type_envelope = c"PMPI_Type_get_envelope" (Handle, Int, Int, Int, Int);
        type_contents = c"PMPI_Type_get_contents" unsafe (Handle, c_int, c_int, c_int, Address, Address, Address);
        type_name = c"PMPI_Type_get_name" unsafe (Handle, Address, Int);
        type_size = c"PMPI_Type_size_x" (Handle, Long);
        type_extent = c"PMPI_Type_get_extent" (Handle, Long, Long);
        type_true_extent = c"PMPI_Type_get_true_extent" (Handle, Long, Long);
        type_contiguous = c"PMPI_Type_contiguous" (c_int, Handle, NewHandle);
        type_struct = c"PMPI_Type_create_struct" unsafe (c_int, Address, Address, Address, NewHandle);
        type_resized = c"PMPI_Type_create_resized" (Handle, i64, i64, NewHandle);
        type_commit = c"PMPI_Type_commit" (&mut Handle);
        type_free = c"PMPI_Type_free" (&mut Handle);
        create_keyval = c"PMPI_Type_create_keyval" (CopyAttribute, DeleteAttribute, Int, Address);
        free_keyval = c"PMPI_Type_free_keyval" (Int);
        set_attribute = c"PMPI_Type_set_attr" (Handle, c_int, Address);
        delete_attribute = c"PMPI_Type_delete_attr" (Handle, c_int);

        get_count = c"PMPI_Get_count" unsafe (Address, Handle, Int);
        test_cancelled = c"PMPI_Test_cancelled" unsafe (Address, Int);
        request_status = c"PMPI_Request_get_status" unsafe (Handle, Int, Address);
        set_elements = c"PMPI_Status_set_elements_x" unsafe (Address, Handle, i64);
        test_some = c"PMPI_Testsome" unsafe (c_int, Address, Address, Address, Address);
        request_free = c"PMPI_Request_free" (&mut Handle);

        comm_rank = c"PMPI_Comm_rank" (Handle, Int);
        comm_size = c"PMPI_Comm_size" (Handle, Int);
        comm_is_inter = c"PMPI_Comm_test_inter" (Handle, Int);
        comm_remote_size = c"PMPI_Comm_remote_size" (Handle, Int);
        comm_group = c"PMPI_Comm_group" (Handle, NewHandle);
        group_translate = c"PMPI_Group_translate_ranks" unsafe (Handle, c_int, Address, Handle, Address);
        group_free = c"PMPI_Group_free" (&mut Handle);
        topology = c"PMPI_Topo_test" (Handle, Int);
        cart_dimensions = c"PMPI_Cartdim_get" (Handle, Int);
        cart_shift = c"PMPI_Cart_shift" (Handle, c_int, c_int, Int, Int);
        graph_degree = c"PMPI_Graph_neighbors_count" (Handle, c_int, Int);
        graph_neighbours = c"PMPI_Graph_neighbors" unsafe (Handle, c_int, c_int, Address);
        dist_graph_degrees = c"PMPI_Dist_graph_neighbors_count" (Handle, Int, Int, Int);
        dist_graph_neighbours = c"PMPI_Dist_graph_neighbors" unsafe (Handle, c_int, Address, Address, c_int, Address, Address);
    }
}

functions! {
    /// Where these exist they must be used: MPICH's plain ones abort on a type from a large-count constructor.
    LargeCounts {
        type_envelope = c"PMPI_Type_get_envelope_c" (Handle, Long, Long, Long, Long, Int);
        type_contents = c"PMPI_Type_get_contents_c" unsafe (Handle, i64, i64, i64, i64, Address, Address, Address, Address);
    }
}

functions! {
    /// An MPI may be built without these.
    FileFunctions {
        view = c"PMPI_File_get_view" unsafe (Handle, Long, NewHandle, NewHandle, Address);
        type_extent = c"PMPI_File_get_type_extent" (Handle, Handle, Long);
        position = c"PMPI_File_get_position" (Handle, Long);
        byte_offset = c"PMPI_File_get_byte_offset" (Handle, i64, Long);
        size = c"PMPI_File_get_size" (Handle, Long);
        read_at = c"PMPI_File_read_at" unsafe (Handle, i64, Address, c_int, Handle, Address);
    }
}

functions! {
    /// Those that only a job with the accelerator on all ranks needs.
    SharingFunctions {
        abort = c"PMPI_Abort" (Handle, c_int);
        thread_level = c"PMPI_Query_thread" (Int);
        comm_dup = c"PMPI_Comm_dup" (Handle, NewHandle);
        comm_split = c"PMPI_Comm_split" (Handle, c_int, c_int, NewHandle);
        comm_split_type = c"PMPI_Comm_split_type" (Handle, c_int, c_int, Handle, NewHandle);
        comm_free = c"PMPI_Comm_free" (&mut Handle);
        create_keyval = c"PMPI_Comm_create_keyval" (CopyAttribute, DeleteAttribute, Int, Address);
        free_keyval = c"PMPI_Comm_free_keyval" (Int);
        set_attribute = c"PMPI_Comm_set_attr" (Handle, c_int, Address);
        delete_attribute = c"PMPI_Comm_delete_attr" (Handle, c_int);

        create_handler = c"PMPI_Comm_create_errhandler" (ErrorHandler, NewHandle);
        set_handler = c"PMPI_Comm_set_errhandler" (Handle, Handle);
        get_handler = c"PMPI_Comm_get_errhandler" (Handle, NewHandle);
        call_handler = c"PMPI_Comm_call_errhandler" (Handle, Code);
        free_handler = c"PMPI_Errhandler_free" (&mut Handle);

        window_allocate = c"PMPI_Win_allocate_shared" (i64, c_int, Handle, Handle, &mut Address, NewHandle);
        window_query = c"PMPI_Win_shared_query" (Handle, c_int, Long, Int, &mut Address);
        window_free = c"PMPI_Win_free" (&mut Handle);

        isend = c"PMPI_Isend" unsafe (Address, c_int, Handle, c_int, c_int, Handle, NewHandle);
        ibsend = c"PMPI_Ibsend" unsafe (Address, c_int, Handle, c_int, c_int, Handle, NewHandle);
        issend = c"PMPI_Issend" unsafe (Address, c_int, Handle, c_int, c_int, Handle, NewHandle);
        sendrecv = c"PMPI_Sendrecv" unsafe (Address, c_int, Handle, c_int, c_int, Address, c_int, Handle, c_int, c_int, Handle, Address);
        start = c"PMPI_Start" unsafe (Address);
        test = c"PMPI_Test" unsafe (&mut Handle, Int, Address);

        broadcast = c"PMPI_Bcast" unsafe (Address, c_int, Handle, c_int, Handle);
        allgather = c"PMPI_Allgather" unsafe (Address, c_int, Handle, Address, c_int, Handle, Handle);
        iallgather = c"PMPI_Iallgather" unsafe (Address, c_int, Handle, Address, c_int, Handle, Handle, NewHandle);
        neighbour_alltoall = c"PMPI_Neighbor_alltoall" unsafe (Address, c_int, Handle, Address, c_int, Handle, Handle);
        neighbour_alltoallv = c"PMPI_Neighbor_alltoallv" unsafe (Address, Address, Address, Handle, Address, Address, Address, Handle, Handle);
        neighbour_alltoallw = c"PMPI_Neighbor_alltoallw" unsafe (Address, Address, Address, Address, Address, Address, Address, Address, Handle);
    }
}

functions! {
    /// Where this exists it must be used: MPICH 4.0's plain one confuses the numbers of sources and of destinations.
    LargeNeighbourCounts {
        alltoallw = c"PMPI_Neighbor_alltoallw_c" unsafe (Address, Address, Address, Address, Address, Address, Address, Address, Handle);
    }
}

impl Inquiries {
    /// Whether MPI has started, and has not ended.
    pub fn is_running(&self) -> bool {
        let (mut started, mut ended) = (0, 0);
        (self.initialized)(&mut started);
        (self.finalized)(&mut ended);
        started != 0 && ended == 0
    }
}
