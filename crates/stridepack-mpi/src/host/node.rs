//! A guess at which ranks share memory with this one. Only speed depends on it.
//!
//! Asking MPI takes a collective call, which is possible only if all ranks have the accelerator. Otherwise it is worked
//! out from what the launcher has told each rank, for the two usual placements: in blocks, and round-robin.

use super::components;
use super::identity::Family;

/// The variables in which launchers give the number of ranks on this node, and this rank's index among them. In order:
/// Open MPI's launcher, Hydra, MVAPICH's, Cray's two, and Slurm.
const LAUNCHERS: [[&str; 2]; 6] = [
    ["OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"],
    ["MPI_LOCALNRANKS", "MPI_LOCALRANKID"],
    ["MV2_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_RANK"],
    ["PALS_LOCAL_SIZE", "PALS_LOCAL_RANKID"],
    ["PMI_LOCAL_SIZE", "PMI_LOCAL_RANK"],
    ["SLURM_STEP_TASKS_PER_NODE", "SLURM_LOCALID"],
];

/// MPICH's names for its switch that sends every message by the network.
const NO_SHARED_MEMORY: [&str; 4] =
    ["MPIR_CVAR_NOLOCAL", "MPIR_CVAR_NO_LOCAL", "MPICH_NOLOCAL", "MPICH_NO_LOCAL"];

/// The ranks of `MPI_COMM_WORLD` on this node: `count` of them, starting at `first`, `step` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeRanks {
    first: u32,
    step: u32,
    pub count: u32,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// The number of ranks on this node, if the launcher gives it.
pub fn ranks_on_node() -> Option<u32> {
    told_by_launcher(variable).map(|(count, _)| count)
}

/// The number of ranks on this node, and this rank's index among them. Slurm lists the counts of all nodes, as in
/// `4(x2),3`, and the largest is taken.
fn told_by_launcher(variable: impl Fn(&str) -> Option<String>) -> Option<(u32, u32)> {
    let largest =
        |text: String| text.split(',').filter_map(|node| node.split('(').next()?.parse().ok()).max();
    LAUNCHERS.iter().find_map(|[count, place]| {
        Some((largest(variable(count)?)?, variable(place).and_then(largest).unwrap_or(0)))
    })
}

/// Whether the host moves data within a node by shared memory. The user may have turned that off.
pub fn uses_shared_memory(family: Family) -> bool {
    let is_on = |name: &&str| {
        variable(name).is_some_and(|value| ["1", "yes", "true", "on"].contains(&&*value.to_lowercase()))
    };
    match family {
        Family::OpenMpi => components::open_mpi_shares_memory(),
        Family::Intel => variable("I_MPI_FABRICS").is_none_or(|fabrics| fabrics.contains("shm")),
        _ => !NO_SHARED_MEMORY.iter().any(is_on),
    }
}

impl NodeRanks {
    pub fn guess(family: Family, rank: u32, ranks: u32) -> Self {
        Self::of(
            rank,
            ranks,
            if uses_shared_memory(family) { told_by_launcher(variable) } else { Some((1, 0)) },
        )
    }

    fn of(rank: u32, ranks: u32, told: Option<(u32, u32)>) -> Self {
        let Some((count, place)) = told.filter(|&(count, _)| (1..ranks).contains(&count)) else {
            return Self { first: 0, step: 1, count: ranks };
        };
        let nodes = ranks.div_ceil(count);
        // The first and the last rank fit both placements, and blocks are the more usual.
        let is_in_block =
            rank.checked_sub(place).is_some_and(|first| first % count == 0 || first + count == ranks);
        if !is_in_block && rank / nodes == place {
            Self { first: rank % nodes, step: nodes, count }
        } else {
            Self { first: rank.saturating_sub(place), step: 1, count }
        }
    }

    pub fn contains(self, rank: u32) -> bool {
        rank.checked_sub(self.first)
            .is_some_and(|apart| apart % self.step == 0 && apart / self.step < self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_and_round_robin_are_told_apart() {
        let near = |rank, ranks, told| {
            let node_ranks = NodeRanks::of(rank, ranks, told);
            (0..ranks).filter(|&other| node_ranks.contains(other)).collect::<Vec<_>>()
        };
        assert_eq!(near(1, 3, None), [0, 1, 2]);
        assert_eq!(near(1, 3, Some((3, 1))), [0, 1, 2]);
        assert_eq!(near(1, 3, Some((1, 0))), [1]);
        assert_eq!(near(5, 12, Some((4, 1))), [4, 5, 6, 7]);
        assert_eq!(near(9, 11, Some((3, 1))), [8, 9, 10]);
        assert_eq!(near(7, 12, Some((4, 2))), [1, 4, 7, 10]);
        assert_eq!(near(1, 12, Some((4, 0))), [1, 4, 7, 10]);
    }

    #[test]
    fn each_launcher_is_understood() {
        let told = |set: &[(&str, &str)]| {
            told_by_launcher(|name| set.iter().find(|each| each.0 == name).map(|each| each.1.into()))
        };
        assert_eq!(told(&[]), None);
        assert_eq!(
            told(&[("MPI_LOCALNRANKS", "8"), ("MPI_LOCALRANKID", "3"), ("SLURM_STEP_TASKS_PER_NODE", "1")]),
            Some((8, 3))
        );
        assert_eq!(
            told(&[("SLURM_STEP_TASKS_PER_NODE", "4(x2),16,3"), ("SLURM_LOCALID", "2")]),
            Some((16, 2))
        );
    }
}
