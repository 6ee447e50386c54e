//! Packing, sends and receives.

use std::ffi::c_int;

use stridepack_host::{Address, Buffer, Code, Handle, Handles, Outputs, Statuses};

use super::entry::{intercept, local, synchronising};
use crate::staged::message::{self, Kind, Peer};
use crate::staged::packing::{self, Stream};
use crate::state::fast_path::{passes, passes_message};

#[inline(always)]
fn passes_send(datatype: Handle, count: impl Into<i64>) -> bool {
    passes_message(datatype, count.into(), false)
}

#[inline(always)]
fn passes_receive(datatype: Handle, count: impl Into<i64>) -> bool {
    passes_message(datatype, count.into(), true)
}

intercept! { PACKS, untouched, local;
    MPI_Pack / MPI_Pack_c:
    (data: Address, count: Count, datatype: Handle, packed: Address, size: Count, position: Address, comm: Handle)
    unless passes(datatype),
    next => packing::run::<false>(
        Buffer::new(data, count, datatype), Stream::new(packed, size, Outputs::one::<Count>(position)), comm,
        || next(data, count, datatype, packed, size, position, comm));

    MPI_Unpack / MPI_Unpack_c:
    (packed: Address, size: Count, position: Address, data: Address, count: Count, datatype: Handle, comm: Handle)
    unless passes(datatype),
    next => packing::run::<true>(
        Buffer::new(data, count, datatype), Stream::new(packed, size, Outputs::one::<Count>(position)), comm,
        || next(packed, size, position, data, count, datatype, comm));
}

/// Declares the calls that make a request for a message to or from a rank, each group with its kind and its fast path.
macro_rules! messages {
    ($($($name:ident)+ / $($large:ident)+: $kind:ident unless $passes:ident;)* @others { $($others:tt)* }) => {
        intercept! { MESSAGES, forwarded, synchronising;
            $($($name)+ / $($large)+:
            (data: Address, count: Count, datatype: Handle, rank: c_int, tag: c_int, comm: Handle, request: Address)
            unless $passes(datatype, count),
            next => message::begin(Kind::$kind, Buffer::new(data, count, datatype), Peer::Rank(rank, tag, comm),
                Handles::new(request, 1),
                &|b| next(b.address(), b.count() as Count, b.datatype(), rank, tag, comm, request));)*
            $($others)*
        }
    };
}

messages! {
    MPI_Isend MPI_Ibsend MPI_Issend MPI_Irsend / MPI_Isend_c MPI_Ibsend_c MPI_Issend_c MPI_Irsend_c:
    NonblockingSend unless passes_send;

    MPI_Send_init MPI_Bsend_init MPI_Ssend_init MPI_Rsend_init
    / MPI_Send_init_c MPI_Bsend_init_c MPI_Ssend_init_c MPI_Rsend_init_c: PersistentSend unless passes_send;

    MPI_Irecv / MPI_Irecv_c: NonblockingReceive unless passes_receive;
    MPI_Recv_init / MPI_Recv_init_c: PersistentReceive unless passes_receive;

    @others {
        MPI_Send MPI_Bsend MPI_Ssend MPI_Rsend / MPI_Send_c MPI_Bsend_c MPI_Ssend_c MPI_Rsend_c:
        (data: Address, count: Count, datatype: Handle, rank: c_int, tag: c_int, comm: Handle)
        unless passes_send(datatype, count),
        next => message::send(Buffer::new(data, count, datatype), Peer::Rank(rank, tag, comm),
            &|b| next(b.address(), b.count() as Count, b.datatype(), rank, tag, comm));

        MPI_Recv / MPI_Recv_c:
        (data: Address, count: Count, datatype: Handle, rank: c_int, tag: c_int, comm: Handle, status: Address)
        unless passes_receive(datatype, count),
        next => message::receive(Buffer::new(data, count, datatype), Peer::Rank(rank, tag, comm), Statuses::new(status, 1),
            &|b, s| next(b.address(), b.count() as Count, b.datatype(), rank, tag, comm, s.address()));

        MPI_Mrecv / MPI_Mrecv_c: (data: Address, count: Count, datatype: Handle, matched: Address, status: Address)
        unless passes_receive(datatype, count),
        next => message::receive(Buffer::new(data, count, datatype), Peer::Matched(Handles::new(matched, 1)),
            Statuses::new(status, 1), &|b, s| next(b.address(), b.count() as Count, b.datatype(), matched, s.address()));

        MPI_Imrecv / MPI_Imrecv_c: (data: Address, count: Count, datatype: Handle, matched: Address, request: Address)
        unless passes_receive(datatype, count),
        next => message::begin(Kind::NonblockingReceive, Buffer::new(data, count, datatype),
            Peer::Matched(Handles::new(matched, 1)), Handles::new(request, 1),
            &|b| next(b.address(), b.count() as Count, b.datatype(), matched, request));

        MPI_Sendrecv / MPI_Sendrecv_c:
        (out: Address, m: Count, out_type: Handle, to: c_int, out_tag: c_int,
         back: Address, n: Count, back_type: Handle, from: c_int, tag: c_int, comm: Handle, status: Address)
        unless passes_send(out_type, m) && passes_receive(back_type, n),
        next => message::send(Buffer::new(out, m, out_type), Peer::Rank(to, out_tag, comm),
            &|o| message::receive(Buffer::new(back, n, back_type), Peer::Rank(from, tag, comm), Statuses::new(status, 1),
                &|b, s| next(o.address(), o.count() as Count, o.datatype(), to, out_tag,
                             b.address(), b.count() as Count, b.datatype(), from, tag, comm, s.address())));

        MPI_Sendrecv_replace / MPI_Sendrecv_replace_c:
        (data: Address, count: Count, datatype: Handle, to: c_int, out_tag: c_int, from: c_int, tag: c_int,
         comm: Handle, status: Address)
        unless passes_receive(datatype, count),
        next => message::replace(Buffer::new(data, count, datatype),
            [Peer::Rank(to, out_tag, comm), Peer::Rank(from, tag, comm)], Statuses::new(status, 1),
            &|b, s| next(b.address(), b.count() as Count, b.datatype(), to, out_tag, from, tag, comm, s.address()));
    }
}
