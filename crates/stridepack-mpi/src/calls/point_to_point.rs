//! Packing, sends and receives.

use std::ffi::c_int;

use super::entry::intercept;
use crate::arguments::{Address, Buffer, Code, Handle, Numbers};
use crate::convert::envelope::{Kind, Peer};
use crate::convert::packing::{self, Stream};
use crate::convert::{message, watching};
use crate::host::fast_path::{self, passes};
use crate::requests::SendMode::{Buffered, Standard, Synchronous};
use crate::sharing;

#[inline(always)]
fn passes_send(datatype: Handle, count: impl Into<i64> + Copy, tag: c_int) -> bool {
    fast_path::passes_send(datatype, count) && sharing::needs_no_note(count, datatype, tag)
}

#[inline(always)]
fn passes_receive(datatype: Handle, count: impl Into<i64>) -> bool {
    fast_path::passes_receive(datatype, count) && !sharing::is_on()
}

intercept! { PACKS, private, local:
    MPI_Pack / MPI_Pack_c:
    (data: Address, count: Count, datatype: Handle, packed: Address, size: Count, position: Address, comm: Handle)
    unless passes(datatype),
    next => packing::run::<false>(
        Buffer::new(data, count, datatype), Stream::new(packed, size, Numbers::of::<Count>(position)), comm,
        || next(data, count, datatype, packed, size, position, comm));

    MPI_Unpack / MPI_Unpack_c:
    (packed: Address, size: Count, position: Address, data: Address, count: Count, datatype: Handle, comm: Handle)
    unless passes(datatype),
    next => packing::run::<true>(
        Buffer::new(data, count, datatype), Stream::new(packed, size, Numbers::of::<Count>(position)), comm,
        || next(packed, size, position, data, count, datatype, comm));
}

intercept! { MESSAGES, private, synchronising:
    MPI_Send MPI_Bsend MPI_Ssend MPI_Rsend / MPI_Send_c MPI_Bsend_c MPI_Ssend_c MPI_Rsend_c:
    (data: Address, count: Count, datatype: Handle, rank: c_int, tag: c_int, comm: Handle)
    unless passes_send(datatype, count, tag),
    next => message::send(Kind::Send, Buffer::new(data, count, datatype), Peer::Rank(rank, tag, comm),
        &move |b| next(b.address, b.count as Count, b.datatype, rank, tag, comm));

    MPI_Isend MPI_Ibsend MPI_Issend MPI_Irsend / MPI_Isend_c MPI_Ibsend_c MPI_Issend_c MPI_Irsend_c:
    (data: Address, count: Count, datatype: Handle, rank: c_int, tag: c_int, comm: Handle, request: Address)
    unless passes_send(datatype, count, tag),
    next => message::begin(Kind::Send, Buffer::new(data, count, datatype), Peer::Rank(rank, tag, comm), request,
        &move |b| next(b.address, b.count as Count, b.datatype, rank, tag, comm, request));

    MPI_Send_init MPI_Rsend_init / MPI_Send_init_c MPI_Rsend_init_c:
    (data: Address, count: Count, datatype: Handle, rank: c_int, tag: c_int, comm: Handle, request: Address)
    unless passes_send(datatype, count, tag),
    next => message::begin(Kind::PersistentSend(Standard), Buffer::new(data, count, datatype),
        Peer::Rank(rank, tag, comm), request, &move |b| next(b.address, b.count as Count, b.datatype, rank, tag, comm, request));

    MPI_Bsend_init / MPI_Bsend_init_c:
    (data: Address, count: Count, datatype: Handle, rank: c_int, tag: c_int, comm: Handle, request: Address)
    unless passes_send(datatype, count, tag),
    next => message::begin(Kind::PersistentSend(Buffered), Buffer::new(data, count, datatype),
        Peer::Rank(rank, tag, comm), request, &move |b| next(b.address, b.count as Count, b.datatype, rank, tag, comm, request));

    MPI_Ssend_init / MPI_Ssend_init_c:
    (data: Address, count: Count, datatype: Handle, rank: c_int, tag: c_int, comm: Handle, request: Address)
    unless passes_send(datatype, count, tag),
    next => message::begin(Kind::PersistentSend(Synchronous), Buffer::new(data, count, datatype),
        Peer::Rank(rank, tag, comm), request, &move |b| next(b.address, b.count as Count, b.datatype, rank, tag, comm, request));

    MPI_Recv / MPI_Recv_c:
    (data: Address, count: Count, datatype: Handle, rank: c_int, tag: c_int, comm: Handle, status: Address)
    unless passes_receive(datatype, count),
    next => message::receive(Buffer::new(data, count, datatype), Peer::Rank(rank, tag, comm), status,
        &move |b, status| next(b.address, b.count as Count, b.datatype, rank, tag, comm, status));

    MPI_Irecv / MPI_Irecv_c:
    (data: Address, count: Count, datatype: Handle, rank: c_int, tag: c_int, comm: Handle, request: Address)
    unless passes_receive(datatype, count),
    next => message::begin(Kind::NonblockingReceive, Buffer::new(data, count, datatype), Peer::Rank(rank, tag, comm), request,
        &move |b| next(b.address, b.count as Count, b.datatype, rank, tag, comm, request));

    MPI_Recv_init / MPI_Recv_init_c:
    (data: Address, count: Count, datatype: Handle, rank: c_int, tag: c_int, comm: Handle, request: Address)
    unless passes_receive(datatype, count),
    next => message::begin(Kind::PersistentReceive, Buffer::new(data, count, datatype), Peer::Rank(rank, tag, comm), request,
        &move |b| next(b.address, b.count as Count, b.datatype, rank, tag, comm, request));

    MPI_Mrecv / MPI_Mrecv_c:
    (data: Address, count: Count, datatype: Handle, matched: Address, status: Address)
    unless passes_receive(datatype, count),
    next => message::receive(Buffer::new(data, count, datatype), Peer::Matched(matched), status,
        &move |b, status| next(b.address, b.count as Count, b.datatype, matched, status));

    MPI_Imrecv / MPI_Imrecv_c:
    (data: Address, count: Count, datatype: Handle, matched: Address, request: Address)
    unless passes_receive(datatype, count),
    next => message::begin(Kind::NonblockingReceive, Buffer::new(data, count, datatype), Peer::Matched(matched), request,
        &move |b| next(b.address, b.count as Count, b.datatype, matched, request));

    MPI_Sendrecv / MPI_Sendrecv_c:
    (out: Address, out_count: Count, out_type: Handle, to: c_int, out_tag: c_int,
     back: Address, back_count: Count, back_type: Handle, from: c_int, back_tag: c_int, comm: Handle, status: Address)
    unless passes_send(out_type, out_count, out_tag) && passes_receive(back_type, back_count),
    next => if passes_send(out_type, out_count, out_tag) && fast_path::passes_receive(back_type, back_count) {
        watching::receive(Buffer::new(back, back_count, back_type), status,
            |status| next(out, out_count, out_type, to, out_tag, back, back_count, back_type, from, back_tag, comm, status))
    } else {
        message::send(Kind::SendWithReceive, Buffer::new(out, out_count, out_type), Peer::Rank(to, out_tag, comm),
            &move |s| message::receive(Buffer::new(back, back_count, back_type), Peer::Rank(from, back_tag, comm), status,
                &|r, status| next(s.address, s.count as Count, s.datatype, to, out_tag,
                                  r.address, r.count as Count, r.datatype, from, back_tag, comm, status)))
    };

    MPI_Sendrecv_replace / MPI_Sendrecv_replace_c:
    (data: Address, count: Count, datatype: Handle, to: c_int, out_tag: c_int, from: c_int, back_tag: c_int,
     comm: Handle, status: Address)
    unless passes_receive(datatype, count),
    next => message::replace(Buffer::new(data, count, datatype), [Peer::Rank(to, out_tag, comm), Peer::Rank(from, back_tag, comm)], status,
        &move |b, status| next(b.address, b.count as Count, b.datatype, to, out_tag, from, back_tag, comm, status));
}
