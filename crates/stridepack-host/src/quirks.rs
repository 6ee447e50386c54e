//! How MPI libraries differ in behaviour. Their differences in speed are in the accelerator's cost model.

use std::ffi::c_int;

use crate::abi::Abi;
use crate::dynamic::{Library, objects};
use crate::identity::{Family, Identity};
use crate::open_mpi;

pub struct Quirks {
    /// The host uses shared memory within a node. The user may have turned that off.
    pub uses_shared_memory: bool,
    /// The host copies a message directly if the communicator has one rank.
    pub copies_local_messages: bool,
    /// The host does not truncate a message that is too long for a contiguous receive buffer, but writes past its end.
    pub overruns_receives: bool,
    /// The host cuts contiguous data into fragments without regard to unaligned elements. A receiver with a derived
    /// type fails if a cut falls inside an element.
    pub cuts_inside_elements: bool,
    /// How the host reports a message that ends inside an element of a non-contiguous type: within a node, and between
    /// nodes. `None` if it reports no error.
    pub partial_elements: Option<[PartialElements; 2]>,
    /// `MPI_Pack_size` validates its datatype. In other hosts only `MPI_Pack` does.
    pub pack_size_checks_type: bool,
    /// `MPI_Comm_disconnect` and `MPI_Session_finalize` wait until every request on their communicators has been freed.
    pub disconnect_waits_for_requests: bool,
    /// The name of a collective component in use that picks its algorithm from each rank's own type.
    pub unsafe_collectives: Option<String>,
    /// The ring algorithm of `MPI_Allgatherv` cuts blocks into pieces of this many bytes of the receiving type's *extent*.
    pub allgatherv_piece: Option<i64>,
    /// `MPI_Allgather` crashes, or leaves wrong bytes, if the receiving type is contiguous and the two counts differ.
    pub allgather_needs_equal_counts: bool,
    /// The host aborts when a nonblocking read into contiguous memory meets the end of the file.
    pub aborts_at_end_of_file: bool,
}

#[derive(Clone, Copy)]
pub struct PartialElements {
    pub error_class: c_int,
    /// The longest message for which the error is reported. Longer ones use a protocol that does not check.
    pub up_to_bytes: usize,
    /// The error is also reported for a type that has several kinds of element.
    pub in_records: bool,
}

impl Quirks {
    pub(crate) fn of(&Identity { family, release, .. }: &Identity, abi: &Abi) -> Self {
        // An unknown MPI with the standard ABI may be built on either Open MPI or MPICH, so it gets the faults of both.
        let (is_open_mpi, is_mpich) = (family == Family::OpenMpi, family.is_built_on_mpich());
        let is_intel = family == Family::Intel;
        Self {
            uses_shared_memory: match family {
                Family::OpenMpi => open_mpi::shares_memory(),
                Family::Intel => variable("I_MPI_FABRICS").is_none_or(|fabrics| fabrics.contains("shm")),
                _ => !is_shared_memory_off(),
            },
            copies_local_messages: is_mpich,
            overruns_receives: !is_mpich && !open_mpi::always_truncates(),
            cuts_inside_elements: !is_open_mpi,
            partial_elements: is_mpich.then(|| PartialElements::of(family, release, abi)),
            pack_size_checks_type: is_mpich,
            disconnect_waits_for_requests: !is_open_mpi,
            unsafe_collectives: open_mpi::unsafe_collective_component(),
            allgatherv_piece: (!is_open_mpi).then(allgatherv_piece).filter(|&piece| piece > 0),
            allgather_needs_equal_counts: is_intel,
            aborts_at_end_of_file: is_intel,
        }
    }
}

impl PartialElements {
    /// As seen under Intel MPI 2021.17, MPICH 4.0.2 and MPICH 5.0.2.
    fn of(family: Family, release: (u32, u32), abi: &Abi) -> [Self; 2] {
        let uses_ucx = objects::paths().iter().any(|path| Library::is_named(path, &["libucp."]))
            && mpich_variable("CH4_NETMOD").is_none_or(|name| name.eq_ignore_ascii_case("ucx"));
        let error_class = if uses_ucx || family == Family::Intel { abi.err_truncate } else { abi.err_type };
        let between_nodes =
            Self { error_class, up_to_bytes: usize::MAX, in_records: family != Family::Intel };
        let within_node = Self { error_class: abi.err_type, up_to_bytes: 8192, in_records: true };
        let is_alike = family == Family::Intel || release == (4, 0);
        [if is_alike { between_nodes } else { within_node }, between_nodes]
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// One of MPICH's settings, by any of its prefixes.
fn mpich_variable(name: &str) -> Option<String> {
    ["MPIR_CVAR", "MPIR_PARAM", "MPICH"].into_iter().find_map(|prefix| variable(&format!("{prefix}_{name}")))
}

fn is_shared_memory_off() -> bool {
    let mut values = ["NOLOCAL", "NO_LOCAL"].into_iter().filter_map(mpich_variable);
    values.any(|value| ["1", "yes", "true", "on"].contains(&&*value.to_lowercase()))
}

/// For a value that does not parse, this assumes the smallest pieces.
fn allgatherv_piece() -> i64 {
    mpich_variable("ALLGATHERV_PIPELINE_MSG_SIZE").map_or(32768, |text| text.parse().unwrap_or(1))
}
