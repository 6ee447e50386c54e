//! Point-to-point calls that are never converted, but that may meet a notice under `--all-ranks`.

use std::ffi::c_int;

use super::entry::intercept;
use crate::arguments::{Address, Buffer, Code, Handle};
use crate::convert::envelope::Peer;
use crate::convert::probe;
use crate::convert::watching::{self, Posting};
use crate::sharing::{is_on, note_program_send};

intercept! { ENTRIES, exported, synchronising:
    MPI_Probe: (rank: c_int, tag: c_int, comm: Handle, status: Address)
    unless !is_on(), next => probe::run(comm, None, None, status, |status| next(rank, tag, comm, status));

    MPI_Iprobe: (rank: c_int, tag: c_int, comm: Handle, flag: Address, status: Address)
    unless !is_on(), next => probe::run(comm, Some(flag), None, status, |status| next(rank, tag, comm, flag, status));

    MPI_Mprobe: (rank: c_int, tag: c_int, comm: Handle, matched: Address, status: Address)
    unless !is_on(),
    next => probe::run(comm, None, Some(matched), status, |status| next(rank, tag, comm, matched, status));

    MPI_Improbe: (rank: c_int, tag: c_int, comm: Handle, flag: Address, matched: Address, status: Address)
    unless !is_on(),
    next => probe::run(comm, Some(flag), Some(matched), status, |status| next(rank, tag, comm, flag, matched, status));

    MPI_Isendrecv / MPI_Isendrecv_c:
    (out: Address, m: Count, out_type: Handle, to: c_int, out_tag: c_int,
     back: Address, n: Count, back_type: Handle, from: c_int, tag: c_int, comm: Handle, request: Address)
    unless !is_on(), next => {
        note_program_send(Buffer::new(out, m, out_type), out_tag);
        watching::begin(Buffer::new(back, n, back_type), &Peer::Rank(from, tag, comm), Posting::WithSend, request,
            || next(out, m, out_type, to, out_tag, back, n, back_type, from, tag, comm, request))
    };

    MPI_Isendrecv_replace / MPI_Isendrecv_replace_c:
    (data: Address, count: Count, datatype: Handle, to: c_int, out_tag: c_int, from: c_int, tag: c_int,
     comm: Handle, request: Address)
    unless !is_on(), next => {
        note_program_send(Buffer::new(data, count, datatype), out_tag);
        watching::begin(Buffer::new(data, count, datatype), &Peer::Rank(from, tag, comm), Posting::WithSend, request,
            || next(data, count, datatype, to, out_tag, from, tag, comm, request))
    };
}
