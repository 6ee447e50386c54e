//! The host's functions that we call for ourselves, by their `PMPI_` names so that no profiler counts them.
//!
//! Those that take an `Address` are `unsafe`: the caller must ensure that the host may use that pointer as MPI
//! specifies.

use std::ffi::c_int;

use crate::arguments::{Address, Code, Handle, SUCCESS};
use crate::dynamic::function;

type Int<'a> = &'a mut c_int;
type Long<'a> = &'a mut i64;
/// An output handle. It must start as zero, so that the upper half is defined after the host writes a 32-bit handle.
type NewHandle<'a> = &'a mut Handle;

pub type CopyAttribute = extern "C" fn(Handle, c_int, Address, Address, Address, &mut c_int) -> Code;
pub type DeleteAttribute = extern "C" fn(Handle, c_int, Address, Address) -> Code;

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
        finalized = c"PMPI_Finalized" (Int);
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
        type_hvector = c"PMPI_Type_create_hvector" (c_int, c_int, i64, Handle, NewHandle);
        type_struct = c"PMPI_Type_create_struct" unsafe (c_int, Address, Address, Address, NewHandle);
        type_hindexed = c"PMPI_Type_create_hindexed" unsafe (c_int, Address, Address, Handle, NewHandle);
        type_resized = c"PMPI_Type_create_resized" (Handle, i64, i64, NewHandle);
        type_commit = c"PMPI_Type_commit" (&mut Handle);
        type_free = c"PMPI_Type_free" (&mut Handle);
        type_create_keyval = c"PMPI_Type_create_keyval" (CopyAttribute, DeleteAttribute, Int, Address);
        type_free_keyval = c"PMPI_Type_free_keyval" (Int);
        type_set_attribute = c"PMPI_Type_set_attr" (Handle, c_int, Address);
        type_delete_attribute = c"PMPI_Type_delete_attr" (Handle, c_int);

        get_count = c"PMPI_Get_count" unsafe (Address, Handle, Int);
        test_cancelled = c"PMPI_Test_cancelled" unsafe (Address, Int);
        request_status = c"PMPI_Request_get_status" unsafe (Handle, Int, Address);
        set_elements = c"PMPI_Status_set_elements_x" unsafe (Address, Handle, i64);
        test_some = c"PMPI_Testsome" unsafe (c_int, Address, Address, Address, Address);
        request_free = c"PMPI_Request_free" (&mut Handle);
        cancel = c"PMPI_Cancel" (&mut Handle);
        wait = c"PMPI_Wait" unsafe (&mut Handle, Address);
        test = c"PMPI_Test" unsafe (&mut Handle, Int, Address);
        isend = c"PMPI_Isend" unsafe (Address, c_int, Handle, c_int, c_int, Handle, NewHandle);
        irecv = c"PMPI_Irecv" unsafe (Address, c_int, Handle, c_int, c_int, Handle, NewHandle);
        iprobe = c"PMPI_Iprobe" unsafe (c_int, c_int, Handle, Int, Address);
        bcast = c"PMPI_Bcast" unsafe (Address, c_int, Handle, c_int, Handle);
        allgather = c"PMPI_Allgather" unsafe (Address, c_int, Handle, Address, c_int, Handle, Handle);

        comm_idup = c"PMPI_Comm_idup" unsafe (Handle, Address, NewHandle);
        comm_split = c"PMPI_Comm_split" (Handle, c_int, c_int, NewHandle);
        comm_split_type = c"PMPI_Comm_split_type" (Handle, c_int, c_int, Handle, NewHandle);
        comm_free = c"PMPI_Comm_free" (&mut Handle);
        comm_create_keyval = c"PMPI_Comm_create_keyval" (CopyAttribute, DeleteAttribute, Int, Address);
        comm_free_keyval = c"PMPI_Comm_free_keyval" (Int);
        comm_set_attribute = c"PMPI_Comm_set_attr" (Handle, c_int, Address);
        comm_delete_attribute = c"PMPI_Comm_delete_attr" (Handle, c_int);
        set_handler = c"PMPI_Comm_set_errhandler" (Handle, Handle);
        call_handler = c"PMPI_Comm_call_errhandler" (Handle, Code);
        abort = c"PMPI_Abort" (Handle, c_int);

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
        dist_graph_neighbours = c"PMPI_Dist_graph_neighbors"
            unsafe (Handle, c_int, Address, Address, c_int, Address, Address);
    }
}

functions! {
    /// The large-count (`_c`) queries. Use them where they exist: MPICH's plain ones abort on a type from a large-count
    /// constructor.
    LargeCounts {
        type_envelope = c"PMPI_Type_get_envelope_c" (Handle, Long, Long, Long, Long, Int);
        type_contents = c"PMPI_Type_get_contents_c" unsafe (Handle, i64, i64, i64, i64, Address, Address, Address, Address);
    }
}

functions! {
    /// The MPI-IO functions, which an MPI may be built without.
    FileFunctions {
        view = c"PMPI_File_get_view" unsafe (Handle, Long, NewHandle, NewHandle, Address);
        type_extent = c"PMPI_File_get_type_extent" (Handle, Handle, Long);
        position = c"PMPI_File_get_position" (Handle, Long);
        hints = c"PMPI_File_get_info" (Handle, NewHandle);
        hint = c"PMPI_Info_get" unsafe (Handle, Address, c_int, Address, Int);
        free_hints = c"PMPI_Info_free" (&mut Handle);
        size = c"PMPI_File_get_size" (Handle, Long);
        read_at = c"PMPI_File_read_at" unsafe (Handle, i64, Address, c_int, Handle, Address);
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
