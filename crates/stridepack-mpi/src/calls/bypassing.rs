//! The `PMPI_` names of sends and receives.
//!
//! A caller of these asks for the host's own function, so nothing is converted. But under `--all-ranks` the other end of
//! the message may have used its `MPI_` name: a receive may get a notice, and a send may have a notice's length.

use std::ffi::c_int;

use super::entry::intercept;
use crate::arguments::{Address, Buffer, Code, Handle};
use crate::convert::envelope::Peer;
use crate::convert::probe::before_matched_receive;
use crate::convert::watching::{self, Posting};
use crate::sharing::{is_on, needs_no_note, note_program_send};

intercept! { ENTRIES, pmpi_only, synchronising:
    MPI_Send MPI_Bsend MPI_Ssend MPI_Rsend / MPI_Send_c MPI_Bsend_c MPI_Ssend_c MPI_Rsend_c:
    (data: Address, count: Count, datatype: Handle, rank: c_int, tag: c_int, comm: Handle)
    unless needs_no_note(count, datatype, tag), next => {
        note_program_send(Buffer::new(data, count, datatype), tag);
        next(data, count, datatype, rank, tag, comm)
    };

    MPI_Isend MPI_Ibsend MPI_Issend MPI_Irsend MPI_Send_init MPI_Bsend_init MPI_Ssend_init MPI_Rsend_init
    / MPI_Isend_c MPI_Ibsend_c MPI_Issend_c MPI_Irsend_c MPI_Send_init_c MPI_Bsend_init_c MPI_Ssend_init_c
    MPI_Rsend_init_c:
    (data: Address, count: Count, datatype: Handle, rank: c_int, tag: c_int, comm: Handle, request: Address)
    unless needs_no_note(count, datatype, tag), next => {
        note_program_send(Buffer::new(data, count, datatype), tag);
        next(data, count, datatype, rank, tag, comm, request)
    };

    MPI_Recv / MPI_Recv_c:
    (data: Address, count: Count, datatype: Handle, rank: c_int, tag: c_int, comm: Handle, status: Address)
    unless !is_on(),
    next => watching::receive(Buffer::new(data, count, datatype), status,
        |status| next(data, count, datatype, rank, tag, comm, status));

    MPI_Irecv / MPI_Irecv_c:
    (data: Address, count: Count, datatype: Handle, rank: c_int, tag: c_int, comm: Handle, request: Address)
    unless !is_on(),
    next => watching::begin(Buffer::new(data, count, datatype), &Peer::Rank(rank, tag, comm), Posting::Nonblocking,
        request, || next(data, count, datatype, rank, tag, comm, request));

    MPI_Recv_init / MPI_Recv_init_c:
    (data: Address, count: Count, datatype: Handle, rank: c_int, tag: c_int, comm: Handle, request: Address)
    unless !is_on(),
    next => watching::begin(Buffer::new(data, count, datatype), &Peer::Rank(rank, tag, comm), Posting::Persistent,
        request, || next(data, count, datatype, rank, tag, comm, request));

    MPI_Mrecv / MPI_Mrecv_c: (data: Address, count: Count, datatype: Handle, matched: Address, status: Address)
    unless !is_on(), next => {
        before_matched_receive(matched);
        watching::receive(Buffer::new(data, count, datatype), status, |status| next(data, count, datatype, matched, status))
    };

    MPI_Imrecv / MPI_Imrecv_c: (data: Address, count: Count, datatype: Handle, matched: Address, request: Address)
    unless !is_on(), next => {
        before_matched_receive(matched);
        watching::begin(Buffer::new(data, count, datatype), &Peer::Matched(matched), Posting::Nonblocking, request,
            || next(data, count, datatype, matched, request))
    };

    MPI_Sendrecv / MPI_Sendrecv_c:
    (out: Address, m: Count, out_type: Handle, to: c_int, out_tag: c_int,
     back: Address, n: Count, back_type: Handle, from: c_int, tag: c_int, comm: Handle, status: Address)
    unless !is_on(), next => {
        note_program_send(Buffer::new(out, m, out_type), out_tag);
        watching::receive(Buffer::new(back, n, back_type), status,
            |status| next(out, m, out_type, to, out_tag, back, n, back_type, from, tag, comm, status))
    };

    MPI_Sendrecv_replace / MPI_Sendrecv_replace_c:
    (data: Address, count: Count, datatype: Handle, to: c_int, out_tag: c_int, from: c_int, tag: c_int,
     comm: Handle, status: Address)
    unless !is_on(), next => {
        note_program_send(Buffer::new(data, count, datatype), out_tag);
        watching::receive(Buffer::new(data, count, datatype), status,
            |status| next(data, count, datatype, to, out_tag, from, tag, comm, status))
    };
}
