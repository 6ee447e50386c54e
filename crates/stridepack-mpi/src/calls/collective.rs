//! Broadcast, gather, scatter, allgather, alltoall and their neighbourhood forms, blocking and not.

use std::ffi::c_int;

use super::entry::intercept;
use crate::arguments::{Address, Code, Handle, Numbers};
use crate::convert::collective::{self, CollectiveBuffer, Pattern};

/// Declares collectives. Each entry has the form
/// `Blocking / its large form, nonblocking / its large form (arguments) pattern, [buffers] => |buffers| (arguments)`.
/// The last list is what the host is given. The communicator, and the request where there is one, are added to both
/// lists.
macro_rules! collectives {
    ($($name:ident / $large:ident, $nonblocking:ident / $nonblocking_large:ident ($($argument:tt)*)
       $pattern:expr, $buffers:expr => |$send:ident, $receive:ident| ($($passed:expr),*);)*) => {
        intercept! { ENTRIES, private, synchronising: $(
            $name / $large: ($($argument)*, comm: Handle)
            unless $buffers.iter().all(CollectiveBuffer::passes) && collective::skips_vote($pattern, &$buffers, comm),
            next => collective::run($pattern, $buffers, comm, None, &|$send, $receive| next($($passed,)* comm));

            $nonblocking / $nonblocking_large: ($($argument)*, comm: Handle, request: Address)
            unless $buffers.iter().all(CollectiveBuffer::passes),
            next => collective::run($pattern, $buffers, comm, Some(request),
                &|$send, $receive| next($($passed,)* comm, request));
        )*}
    };
}

/// `D` is the type of the displacements.
#[inline(always)]
fn typed<Count, D>(
    data: Address,
    counts: Address,
    displacements: Address,
    datatypes: Address,
) -> CollectiveBuffer {
    CollectiveBuffer::typed(data, Numbers::of::<Count>(counts), Numbers::of::<D>(displacements), datatypes)
}

#[inline(always)]
fn varying<Count>(
    data: Address,
    counts: Address,
    displacements: Address,
    datatype: Handle,
) -> CollectiveBuffer {
    CollectiveBuffer::varying(
        data,
        Numbers::of::<Count>(counts),
        Numbers::of::<Count>(displacements),
        datatype,
    )
}

collectives! {
    MPI_Bcast / MPI_Bcast_c, MPI_Ibcast / MPI_Ibcast_c
    (data: Address, count: Count, datatype: Handle, root: c_int)
    Pattern::Broadcast { root }, [CollectiveBuffer::even(data, count, datatype); 2]
    => |s, _r| (s.address, count, s.datatype, root);

    MPI_Gather / MPI_Gather_c, MPI_Igather / MPI_Igather_c
    (out: Address, m: Count, out_type: Handle, back: Address, n: Count, back_type: Handle, root: c_int)
    Pattern::Gather { root }, [CollectiveBuffer::even(out, m, out_type), CollectiveBuffer::even(back, n, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, n, r.datatype, root);

    MPI_Scatter / MPI_Scatter_c, MPI_Iscatter / MPI_Iscatter_c
    (out: Address, m: Count, out_type: Handle, back: Address, n: Count, back_type: Handle, root: c_int)
    Pattern::Scatter { root }, [CollectiveBuffer::even(out, m, out_type), CollectiveBuffer::even(back, n, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, n, r.datatype, root);

    MPI_Gatherv / MPI_Gatherv_c, MPI_Igatherv / MPI_Igatherv_c
    (out: Address, m: Count, out_type: Handle, back: Address, ns: Address, at: Address, back_type: Handle, root: c_int)
    Pattern::Gather { root }, [CollectiveBuffer::even(out, m, out_type), varying::<Count>(back, ns, at, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, ns, r.displacements.start, r.datatype, root);

    MPI_Scatterv / MPI_Scatterv_c, MPI_Iscatterv / MPI_Iscatterv_c
    (out: Address, ms: Address, at: Address, out_type: Handle, back: Address, n: Count, back_type: Handle, root: c_int)
    Pattern::Scatter { root }, [varying::<Count>(out, ms, at, out_type), CollectiveBuffer::even(back, n, back_type)]
    => |s, r| (s.address, ms, s.displacements.start, s.datatype, r.address, n, r.datatype, root);

    MPI_Allgather / MPI_Allgather_c, MPI_Iallgather / MPI_Iallgather_c
    (out: Address, m: Count, out_type: Handle, back: Address, n: Count, back_type: Handle)
    Pattern::Allgather, [CollectiveBuffer::even(out, m, out_type), CollectiveBuffer::even(back, n, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, n, r.datatype);

    MPI_Alltoall / MPI_Alltoall_c, MPI_Ialltoall / MPI_Ialltoall_c
    (out: Address, m: Count, out_type: Handle, back: Address, n: Count, back_type: Handle)
    Pattern::Alltoall, [CollectiveBuffer::even(out, m, out_type), CollectiveBuffer::even(back, n, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, n, r.datatype);

    MPI_Allgatherv / MPI_Allgatherv_c, MPI_Iallgatherv / MPI_Iallgatherv_c
    (out: Address, m: Count, out_type: Handle, back: Address, ns: Address, at: Address, back_type: Handle)
    Pattern::Allgather, [CollectiveBuffer::even(out, m, out_type), varying::<Count>(back, ns, at, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, r.counts(), r.displacements.start, r.datatype);

    MPI_Alltoallv / MPI_Alltoallv_c, MPI_Ialltoallv / MPI_Ialltoallv_c
    (out: Address, ms: Address, out_at: Address, out_type: Handle,
     back: Address, ns: Address, back_at: Address, back_type: Handle)
    Pattern::Alltoall,
    [varying::<Count>(out, ms, out_at, out_type), varying::<Count>(back, ns, back_at, back_type)]
    => |s, r| (s.address, ms, s.displacements.start, s.datatype, r.address, ns, r.displacements.start, r.datatype);

    MPI_Alltoallw / MPI_Alltoallw_c, MPI_Ialltoallw / MPI_Ialltoallw_c
    (out: Address, ms: Address, out_at: Address, out_types: Address,
     back: Address, ns: Address, back_at: Address, back_types: Address)
    Pattern::Alltoall,
    [typed::<Count, Count>(out, ms, out_at, out_types), typed::<Count, Count>(back, ns, back_at, back_types)]
    => |s, r| (s.address, ms, s.displacements.start, s.datatypes, r.address, ns, r.displacements.start, r.datatypes);

    MPI_Neighbor_allgather / MPI_Neighbor_allgather_c, MPI_Ineighbor_allgather / MPI_Ineighbor_allgather_c
    (out: Address, m: Count, out_type: Handle, back: Address, n: Count, back_type: Handle)
    Pattern::NeighbourAllgather, [CollectiveBuffer::even(out, m, out_type), CollectiveBuffer::even(back, n, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, n, r.datatype);

    MPI_Neighbor_alltoall / MPI_Neighbor_alltoall_c, MPI_Ineighbor_alltoall / MPI_Ineighbor_alltoall_c
    (out: Address, m: Count, out_type: Handle, back: Address, n: Count, back_type: Handle)
    Pattern::NeighbourAlltoall, [CollectiveBuffer::even(out, m, out_type), CollectiveBuffer::even(back, n, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, n, r.datatype);

    MPI_Neighbor_allgatherv / MPI_Neighbor_allgatherv_c, MPI_Ineighbor_allgatherv / MPI_Ineighbor_allgatherv_c
    (out: Address, m: Count, out_type: Handle, back: Address, ns: Address, at: Address, back_type: Handle)
    Pattern::NeighbourAllgather, [CollectiveBuffer::even(out, m, out_type), varying::<Count>(back, ns, at, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, ns, r.displacements.start, r.datatype);

    MPI_Neighbor_alltoallv / MPI_Neighbor_alltoallv_c, MPI_Ineighbor_alltoallv / MPI_Ineighbor_alltoallv_c
    (out: Address, ms: Address, out_at: Address, out_type: Handle,
     back: Address, ns: Address, back_at: Address, back_type: Handle)
    Pattern::NeighbourAlltoall,
    [varying::<Count>(out, ms, out_at, out_type), varying::<Count>(back, ns, back_at, back_type)]
    => |s, r| (s.address, ms, s.displacements.start, s.datatype, r.address, ns, r.displacements.start, r.datatype);

    MPI_Neighbor_alltoallw / MPI_Neighbor_alltoallw_c, MPI_Ineighbor_alltoallw / MPI_Ineighbor_alltoallw_c
    (out: Address, ms: Address, out_at: Address, out_types: Address,
     back: Address, ns: Address, back_at: Address, back_types: Address)
    Pattern::NeighbourAlltoall,
    [typed::<Count, isize>(out, ms, out_at, out_types), typed::<Count, isize>(back, ns, back_at, back_types)]
    => |s, r| (s.address, ms, s.displacements.start, s.datatypes, r.address, ns, r.displacements.start, r.datatypes);
}
