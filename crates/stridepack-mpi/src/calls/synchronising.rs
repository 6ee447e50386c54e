//! Calls that are never converted, but from which a program may infer that a receive which it freed has finished. They
//! are wrapped only so that such receives are unpacked before the call returns.

use super::entry::intercept;
use crate::arguments::Code;

/// Any integer or pointer argument.
type Word = usize;

intercept! { ENTRIES, private, synchronising:
    MPI_Barrier MPI_Win_complete MPI_Win_wait MPI_Win_sync MPI_Win_free
    MPI_Win_unlock_all MPI_Win_flush_all MPI_Win_flush_local_all MPI_File_sync:
    (a: Word) unless true, next => next(a);

    MPI_Win_fence MPI_Win_test MPI_Win_lock_all MPI_Win_unlock MPI_Win_flush MPI_Win_flush_local:
    (a: Word, b: Word) unless true, next => next(a, b);

    MPI_Intercomm_merge MPI_Win_start MPI_Parrived MPI_Win_create_dynamic:
    (a: Word, b: Word, c: Word) unless true, next => next(a, b, c);

    MPI_Win_lock:
    (a: Word, b: Word, c: Word, d: Word) unless true, next => next(a, b, c, d);

    MPI_File_open:
    (a: Word, b: Word, c: Word, d: Word, e: Word) unless true, next => next(a, b, c, d, e);

    MPI_Reduce_scatter MPI_Intercomm_create MPI_Win_create MPI_Win_allocate
    MPI_Win_allocate_shared / MPI_Reduce_scatter_c:
    (a: Word, b: Word, c: Word, d: Word, e: Word, f: Word) unless true, next => next(a, b, c, d, e, f);
}
