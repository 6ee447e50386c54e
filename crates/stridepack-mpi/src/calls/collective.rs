//! Broadcast, gather, scatter, allgather, alltoall and their neighbourhood forms: blocking, nonblocking and persistent.

use std::ffi::c_int;

use stridepack_host::{Address, Code, Handle, Handles};

use super::entry::{intercept, synchronising};
use crate::described::{Arguments, CollectiveBuffer, Pattern};
use crate::shared::after_collective;
use crate::staged::collective::{self, Buffers};

/// # Safety
/// As for [`CollectiveBuffer::new`].
#[inline(always)]
unsafe fn checked<'a>([send, receive]: [Arguments; 2]) -> Buffers<'a> {
    // SAFETY: the caller passes the buffers of the program's collective call, which MPI requires to be valid.
    unsafe { [CollectiveBuffer::new(send), CollectiveBuffer::new(receive)] }
}

/// Declares collectives. Each entry has the three forms with their large-count ones, and then
/// `(arguments) pattern, [buffers] => |buffers| (arguments)`. The last list is what the host is given. The communicator,
/// and whatever follows it, are added to both lists.
macro_rules! collectives {
    ($($name:ident / $large:ident, $nonblocking:ident / $nonblocking_large:ident, $init:ident / $init_large:ident
       ($($argument:tt)*) $pattern:expr, $buffers:expr => |$send:ident, $receive:ident| ($($passed:expr),*);)*) => {
        // Every rank must vote or abstain, whether it calls the `MPI_` or the `PMPI_` name.
        intercept! { BLOCKING, alike, |code| synchronising(after_collective(comm, code)); $(
            $name / $large: ($($argument)*, comm: Handle)
            unless collective::passes_blocking($pattern, &checked($buffers), comm, IS_PMPI),
            next => collective::run($pattern, checked($buffers), comm, None, &|[$send, $receive]| next($($passed,)* comm));
        )*}

        intercept! { OTHERS, forwarded, synchronising; $(
            $nonblocking / $nonblocking_large: ($($argument)*, comm: Handle, request: Address)
            unless collective::passes_nonblocking($pattern, &checked($buffers), comm),
            next => collective::run($pattern, checked($buffers), comm, Some(Handles::new(request, 1)),
                &|[$send, $receive]| next($($passed,)* comm, request));

            $init / $init_large: ($($argument)*, comm: Handle, info: Handle, request: Address)
            unless collective::passes_persistent(), next => {
                let buffers @ [$send, $receive] = checked($buffers);
                collective::count_persistent($pattern, buffers, comm, Handles::new(request, 1),
                    || next($($passed,)* comm, info, request))
            };
        )*}
    };
}

collectives! {
    MPI_Bcast / MPI_Bcast_c, MPI_Ibcast / MPI_Ibcast_c, MPI_Bcast_init / MPI_Bcast_init_c
    (data: Address, count: Count, datatype: Handle, root: c_int)
    Pattern::Broadcast { root }, [Arguments::even(data, count, datatype); 2]
    => |s, _r| (s.address, count, s.datatype, root);

    MPI_Gather / MPI_Gather_c, MPI_Igather / MPI_Igather_c, MPI_Gather_init / MPI_Gather_init_c
    (out: Address, m: Count, out_type: Handle, back: Address, n: Count, back_type: Handle, root: c_int)
    Pattern::Gather { root }, [Arguments::even(out, m, out_type), Arguments::even(back, n, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, n, r.datatype, root);

    MPI_Scatter / MPI_Scatter_c, MPI_Iscatter / MPI_Iscatter_c, MPI_Scatter_init / MPI_Scatter_init_c
    (out: Address, m: Count, out_type: Handle, back: Address, n: Count, back_type: Handle, root: c_int)
    Pattern::Scatter { root }, [Arguments::even(out, m, out_type), Arguments::even(back, n, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, n, r.datatype, root);

    MPI_Gatherv / MPI_Gatherv_c, MPI_Igatherv / MPI_Igatherv_c, MPI_Gatherv_init / MPI_Gatherv_init_c
    (out: Address, m: Count, out_type: Handle, back: Address, ns: Address, at: Address, back_type: Handle, root: c_int)
    Pattern::Gather { root }, [Arguments::even(out, m, out_type), Arguments::varying::<Count>(back, ns, at, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, ns, r.displacements, r.datatype, root);

    MPI_Scatterv / MPI_Scatterv_c, MPI_Iscatterv / MPI_Iscatterv_c, MPI_Scatterv_init / MPI_Scatterv_init_c
    (out: Address, ms: Address, at: Address, out_type: Handle, back: Address, n: Count, back_type: Handle, root: c_int)
    Pattern::Scatter { root }, [Arguments::varying::<Count>(out, ms, at, out_type), Arguments::even(back, n, back_type)]
    => |s, r| (s.address, ms, s.displacements, s.datatype, r.address, n, r.datatype, root);

    MPI_Allgather / MPI_Allgather_c, MPI_Iallgather / MPI_Iallgather_c, MPI_Allgather_init / MPI_Allgather_init_c
    (out: Address, m: Count, out_type: Handle, back: Address, n: Count, back_type: Handle)
    Pattern::Allgather, [Arguments::even(out, m, out_type), Arguments::even(back, n, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, n, r.datatype);

    MPI_Alltoall / MPI_Alltoall_c, MPI_Ialltoall / MPI_Ialltoall_c, MPI_Alltoall_init / MPI_Alltoall_init_c
    (out: Address, m: Count, out_type: Handle, back: Address, n: Count, back_type: Handle)
    Pattern::Alltoall, [Arguments::even(out, m, out_type), Arguments::even(back, n, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, n, r.datatype);

    MPI_Allgatherv / MPI_Allgatherv_c, MPI_Iallgatherv / MPI_Iallgatherv_c,
    MPI_Allgatherv_init / MPI_Allgatherv_init_c
    (out: Address, m: Count, out_type: Handle, back: Address, ns: Address, at: Address, back_type: Handle)
    Pattern::Allgather, [Arguments::even(out, m, out_type), Arguments::varying::<Count>(back, ns, at, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, r.counts, r.displacements, r.datatype);

    MPI_Alltoallv / MPI_Alltoallv_c, MPI_Ialltoallv / MPI_Ialltoallv_c, MPI_Alltoallv_init / MPI_Alltoallv_init_c
    (out: Address, ms: Address, out_at: Address, out_type: Handle,
     back: Address, ns: Address, back_at: Address, back_type: Handle)
    Pattern::Alltoall,
    [Arguments::varying::<Count>(out, ms, out_at, out_type), Arguments::varying::<Count>(back, ns, back_at, back_type)]
    => |s, r| (s.address, ms, s.displacements, s.datatype, r.address, ns, r.displacements, r.datatype);

    MPI_Alltoallw / MPI_Alltoallw_c, MPI_Ialltoallw / MPI_Ialltoallw_c, MPI_Alltoallw_init / MPI_Alltoallw_init_c
    (out: Address, ms: Address, out_at: Address, out_types: Address,
     back: Address, ns: Address, back_at: Address, back_types: Address)
    Pattern::Alltoall,
    [Arguments::typed::<Count, Count>(out, ms, out_at, out_types),
     Arguments::typed::<Count, Count>(back, ns, back_at, back_types)]
    => |s, r| (s.address, ms, s.displacements, s.datatypes, r.address, ns, r.displacements, r.datatypes);

    MPI_Neighbor_allgather / MPI_Neighbor_allgather_c, MPI_Ineighbor_allgather / MPI_Ineighbor_allgather_c,
    MPI_Neighbor_allgather_init / MPI_Neighbor_allgather_init_c
    (out: Address, m: Count, out_type: Handle, back: Address, n: Count, back_type: Handle)
    Pattern::NeighbourAllgather, [Arguments::even(out, m, out_type), Arguments::even(back, n, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, n, r.datatype);

    MPI_Neighbor_alltoall / MPI_Neighbor_alltoall_c, MPI_Ineighbor_alltoall / MPI_Ineighbor_alltoall_c,
    MPI_Neighbor_alltoall_init / MPI_Neighbor_alltoall_init_c
    (out: Address, m: Count, out_type: Handle, back: Address, n: Count, back_type: Handle)
    Pattern::NeighbourAlltoall, [Arguments::even(out, m, out_type), Arguments::even(back, n, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, n, r.datatype);

    MPI_Neighbor_allgatherv / MPI_Neighbor_allgatherv_c, MPI_Ineighbor_allgatherv / MPI_Ineighbor_allgatherv_c,
    MPI_Neighbor_allgatherv_init / MPI_Neighbor_allgatherv_init_c
    (out: Address, m: Count, out_type: Handle, back: Address, ns: Address, at: Address, back_type: Handle)
    Pattern::NeighbourAllgather,
    [Arguments::even(out, m, out_type), Arguments::varying::<Count>(back, ns, at, back_type)]
    => |s, r| (s.address, m, s.datatype, r.address, ns, r.displacements, r.datatype);

    MPI_Neighbor_alltoallv / MPI_Neighbor_alltoallv_c, MPI_Ineighbor_alltoallv / MPI_Ineighbor_alltoallv_c,
    MPI_Neighbor_alltoallv_init / MPI_Neighbor_alltoallv_init_c
    (out: Address, ms: Address, out_at: Address, out_type: Handle,
     back: Address, ns: Address, back_at: Address, back_type: Handle)
    Pattern::NeighbourAlltoall,
    [Arguments::varying::<Count>(out, ms, out_at, out_type), Arguments::varying::<Count>(back, ns, back_at, back_type)]
    => |s, r| (s.address, ms, s.displacements, s.datatype, r.address, ns, r.displacements, r.datatype);

    MPI_Neighbor_alltoallw / MPI_Neighbor_alltoallw_c, MPI_Ineighbor_alltoallw / MPI_Ineighbor_alltoallw_c,
    MPI_Neighbor_alltoallw_init / MPI_Neighbor_alltoallw_init_c
    (out: Address, ms: Address, out_at: Address, out_types: Address,
     back: Address, ns: Address, back_at: Address, back_types: Address)
    Pattern::NeighbourAlltoall,
    [Arguments::typed::<Count, isize>(out, ms, out_at, out_types),
     Arguments::typed::<Count, isize>(back, ns, back_at, back_types)]
    => |s, r| (s.address, ms, s.displacements, s.datatypes, r.address, ns, r.displacements, r.datatypes);
}
