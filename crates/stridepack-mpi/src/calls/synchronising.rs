//! Calls that are never converted, but from which a program may infer that a receive which it freed has finished. They
//! are wrapped only so that such receives are unpacked before the call returns.

use stridepack_host::Code;

use super::entry::{intercept, synchronising};

/// Any integer or pointer argument.
type Word = usize;

intercept! { ENTRIES, forwarded, synchronising;
    MPI_Barrier MPI_Win_complete MPI_Win_wait MPI_Win_sync MPI_Win_free
    MPI_Win_unlock_all MPI_Win_flush_all MPI_Win_flush_local_all MPI_File_sync:
    (a: Word) unless true, next => next(a);

    MPI_Win_fence MPI_Win_test MPI_Win_lock_all MPI_Win_unlock MPI_Win_flush MPI_Win_flush_local
    MPI_File_set_size MPI_File_preallocate:
    (a: Word, b: Word) unless true, next => next(a, b);

    MPI_Intercomm_merge MPI_Win_start MPI_Parrived MPI_Win_create_dynamic:
    (a: Word, b: Word, c: Word) unless true, next => next(a, b, c);

    MPI_Win_lock MPI_Probe:
    (a: Word, b: Word, c: Word, d: Word) unless true, next => next(a, b, c, d);

    MPI_File_open MPI_Iprobe MPI_Mprobe MPI_Comm_accept MPI_Comm_connect MPI_Comm_create_from_group:
    (a: Word, b: Word, c: Word, d: Word, e: Word) unless true, next => next(a, b, c, d, e);

    MPI_Reduce_scatter MPI_Intercomm_create MPI_Win_create MPI_Win_allocate
    MPI_Win_allocate_shared MPI_Improbe MPI_File_set_view
    / MPI_Reduce_scatter_c MPI_Win_create_c MPI_Win_allocate_c MPI_Win_allocate_shared_c:
    (a: Word, b: Word, c: Word, d: Word, e: Word, f: Word) unless true, next => next(a, b, c, d, e, f);
}
