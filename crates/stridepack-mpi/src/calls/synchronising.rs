//! Calls that are never converted, but from which a program may infer that a receive which it freed has finished. They
//! are wrapped only so that such receives are unpacked before the call returns.

use std::ffi::c_int;

use super::entry::intercept;
use crate::arguments::Code;

/// Any integer or pointer argument.
type Word = usize;

intercept! { ENTRIES, private, synchronising:
    MPI_Barrier MPI_Comm_disconnect MPI_Comm_free MPI_Win_complete MPI_Win_wait MPI_Win_sync MPI_Win_free
    MPI_Win_unlock_all MPI_Win_flush_all MPI_Win_flush_local_all MPI_File_sync:
    (a: Word) unless true, next => next(a);

    MPI_Comm_dup MPI_Win_fence MPI_Win_test MPI_Win_lock_all MPI_Win_unlock MPI_Win_flush MPI_Win_flush_local:
    (a: Word, b: Word) unless true, next => next(a, b);

    MPI_Comm_create MPI_Comm_dup_with_info MPI_Intercomm_merge MPI_Win_start MPI_Parrived MPI_Win_create_dynamic:
    (a: Word, b: Word, c: Word) unless true, next => next(a, b, c);

    MPI_Probe MPI_Comm_split MPI_Comm_create_group MPI_Win_lock:
    (a: Word, b: Word, c: Word, d: Word) unless true, next => next(a, b, c, d);

    MPI_Iprobe MPI_Mprobe MPI_Comm_split_type MPI_File_open:
    (a: Word, b: Word, c: Word, d: Word, e: Word) unless true, next => next(a, b, c, d, e);

    MPI_Improbe MPI_Reduce_scatter MPI_Cart_create MPI_Intercomm_create MPI_Win_create MPI_Win_allocate
    MPI_Win_allocate_shared / MPI_Reduce_scatter_c:
    (a: Word, b: Word, c: Word, d: Word, e: Word, f: Word) unless true, next => next(a, b, c, d, e, f);
}
