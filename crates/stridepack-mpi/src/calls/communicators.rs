//! The calls that make and free communicators. Under `--all-ranks` they keep the list of those that may share memory.

use super::entry::intercept;
use crate::arguments::{Address, Code, Handle};
use crate::sharing::{before_comm_free, note_error_handler, register_child};

/// Any integer or pointer argument.
type Word = usize;

intercept! { ENTRIES, private, synchronising:
    MPI_Comm_dup: (parent: Handle, child: Address)
    unless false, next => register_child(next(parent, child), parent, child);

    MPI_Comm_create MPI_Comm_dup_with_info MPI_Cart_sub: (parent: Handle, a: Word, child: Address)
    unless false, next => register_child(next(parent, a, child), parent, child);

    MPI_Comm_split MPI_Comm_create_group: (parent: Handle, a: Word, b: Word, child: Address)
    unless false, next => register_child(next(parent, a, b, child), parent, child);

    MPI_Comm_split_type: (parent: Handle, a: Word, b: Word, c: Word, child: Address)
    unless false, next => register_child(next(parent, a, b, c, child), parent, child);

    MPI_Cart_create MPI_Graph_create: (parent: Handle, a: Word, b: Word, c: Word, d: Word, child: Address)
    unless false, next => register_child(next(parent, a, b, c, d, child), parent, child);

    MPI_Dist_graph_create:
    (parent: Handle, a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, child: Address)
    unless false, next => register_child(next(parent, a, b, c, d, e, f, g, child), parent, child);

    MPI_Dist_graph_create_adjacent:
    (parent: Handle, a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word, child: Address)
    unless false, next => register_child(next(parent, a, b, c, d, e, f, g, h, child), parent, child);

    MPI_Comm_free MPI_Comm_disconnect: (comm: Address) unless false, next => { before_comm_free(comm); next(comm) };

    MPI_Comm_create_errhandler: (function: Word, handler: Address)
    unless false, next => { note_error_handler(); next(function, handler) };
}
