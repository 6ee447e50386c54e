//! Reductions and one-sided calls. They are never converted, only counted for the report.

use std::ffi::c_int;

use stridepack_host::{Address, Buffer, Code, Handle};

use super::entry::{intercept, synchronising};
use crate::described::counting::{after, before, passes};
use crate::profile::Role::{OneSided, Reduction};

intercept! { ENTRIES, forwarded, synchronising;
    MPI_Allreduce MPI_Scan MPI_Exscan MPI_Reduce_scatter_block /
    MPI_Allreduce_c MPI_Scan_c MPI_Exscan_c MPI_Reduce_scatter_block_c:
    (out: Address, back: Address, count: Count, datatype: Handle, op: Handle, comm: Handle)
    unless passes([datatype]),
    next => before(Reduction, Buffer::new(back, count, datatype), comm, || next(out, back, count, datatype, op, comm));

    MPI_Reduce / MPI_Reduce_c:
    (out: Address, back: Address, count: Count, datatype: Handle, op: Handle, root: c_int, comm: Handle)
    unless passes([datatype]),
    next => before(Reduction, Buffer::new(back, count, datatype), comm,
        || next(out, back, count, datatype, op, root, comm));

    MPI_Put MPI_Get / MPI_Put_c MPI_Get_c:
    (data: Address, m: Count, own_type: Handle, rank: c_int, at: isize, n: Count, far_type: Handle, window: Handle)
    unless passes([own_type, far_type]),
    next => after(next(data, m, own_type, rank, at, n, far_type, window), OneSided,
        &[Buffer::new(data, m, own_type), Buffer::new(data, n, far_type)]);

    // `extra` is the operation or the window, and `last` the window or the request.
    MPI_Accumulate MPI_Rput MPI_Rget / MPI_Accumulate_c MPI_Rput_c MPI_Rget_c:
    (data: Address, m: Count, own_type: Handle, rank: c_int, at: isize, n: Count, far_type: Handle,
     extra: Handle, last: Handle)
    unless passes([own_type, far_type]),
    next => after(next(data, m, own_type, rank, at, n, far_type, extra, last), OneSided,
        &[Buffer::new(data, m, own_type), Buffer::new(data, n, far_type)]);

    MPI_Raccumulate / MPI_Raccumulate_c:
    (data: Address, m: Count, own_type: Handle, rank: c_int, at: isize, n: Count, far_type: Handle,
     op: Handle, window: Handle, request: Address)
    unless passes([own_type, far_type]),
    next => after(next(data, m, own_type, rank, at, n, far_type, op, window, request), OneSided,
        &[Buffer::new(data, m, own_type), Buffer::new(data, n, far_type)]);

    // The origin's type is left out: with `MPI_NO_OP` it may be anything.
    MPI_Get_accumulate / MPI_Get_accumulate_c:
    (out: Address, l: Count, out_type: Handle, back: Address, m: Count, back_type: Handle,
     rank: c_int, at: isize, n: Count, far_type: Handle, op: Handle, window: Handle)
    unless passes([back_type, far_type]),
    next => after(next(out, l, out_type, back, m, back_type, rank, at, n, far_type, op, window), OneSided,
        &[Buffer::new(back, m, back_type), Buffer::new(back, n, far_type)]);

    MPI_Rget_accumulate / MPI_Rget_accumulate_c:
    (out: Address, l: Count, out_type: Handle, back: Address, m: Count, back_type: Handle,
     rank: c_int, at: isize, n: Count, far_type: Handle, op: Handle, window: Handle, request: Address)
    unless passes([back_type, far_type]),
    next => after(next(out, l, out_type, back, m, back_type, rank, at, n, far_type, op, window, request), OneSided,
        &[Buffer::new(back, m, back_type), Buffer::new(back, n, far_type)]);
}
