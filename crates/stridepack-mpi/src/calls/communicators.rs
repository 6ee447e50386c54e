//! The calls that make and free communicators.

use std::ffi::c_int;

use stridepack_host::{Address, Code, Handle, Handles};

use super::entry::{intercept, synchronising};
use crate::scalapack;
use crate::shared::{self, register_child};
use crate::staged::requests;
use crate::state::{self, fast_path};

/// Any integer or pointer argument.
type Word = usize;

/// Declares calls that every member of `parent` makes, each with the arguments between that and the new communicator.
macro_rules! constructors {
    ($($($name:ident)+: ($($word:ident),*);)*) => {
        intercept! { CONSTRUCTORS, alike, synchronising;
            $($($name)+: (parent: Handle, $($word: Word,)* child: Address)
            unless scalapack::are_all_ranks_inside(), next => register_child(next(parent, $($word,)* child), parent, Handles::new(child, 1), None);)*

            MPI_Comm_create_group: (parent: Handle, group: Handle, tag: c_int, child: Address)
            unless false, next => register_child(next(parent, group, tag, child), parent, Handles::new(child, 1), Some(tag));
        }
    };
}

constructors! {
    MPI_Comm_dup: ();
    MPI_Comm_create MPI_Comm_dup_with_info MPI_Cart_sub: (a);
    MPI_Comm_split: (a, b);
    MPI_Comm_split_type: (a, b, c);
    MPI_Cart_create MPI_Graph_create: (a, b, c, d);
    MPI_Dist_graph_create: (a, b, c, d, e, f, g);
    MPI_Dist_graph_create_adjacent: (a, b, c, d, e, f, g, h);
}

intercept! { DESTRUCTORS, alike, synchronising;
    MPI_Comm_free: (comm: Address) unless false, next => { before_free(Handles::new(comm, 1), false); next(comm) };
    MPI_Comm_disconnect: (comm: Address) unless false, next => { before_free(Handles::new(comm, 1), true); next(comm) };
}

fn before_free(place: Handles, is_disconnect: bool) {
    if let Some((host, comm)) = state::converting().and_then(|host| Some((host, host.handle_in(place)?))) {
        requests::before_comm_free(host, comm, is_disconnect);
        shared::unregister(comm);
        scalapack::forget_plans(host.key(comm));
        fast_path::forget_collectives();
    }
}
