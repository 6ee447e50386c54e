//! A guess at which ranks are on this node. Only speed depends on it.
//!
//! Asking MPI takes a collective call, which a rank without stridepack would not join. So it is worked out from what the
//! launcher has told each rank, for the two usual placements: in blocks, and round-robin.

use std::ffi::c_int;

use crate::instance::Host;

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

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// The number of ranks on this node, if the launcher gives it.
pub fn count_on_node() -> Option<u32> {
    told_by_launcher(variable).map(|(count, _)| count)
}

/// The ranks of `MPI_COMM_WORLD` that are likely to share memory with this one, in ascending order.
pub fn guess_ranks(host: &Host) -> Vec<c_int> {
    let (rank, ranks) = (host.rank as u32, host.ranks as u32);
    let told = if host.quirks.uses_shared_memory { told_by_launcher(variable) } else { Some((1, 0)) };
    let listed =
        variable("SLURM_GTIDS").and_then(|list| list.split(',').map(|rank| rank.parse().ok()).collect());
    let mut near = neighbours(rank, ranks, told, listed.unwrap_or_default());
    near.sort_unstable();
    near.into_iter().map(|rank| rank as c_int).collect()
}

/// The number of ranks on this node, and this rank's index among them.
fn told_by_launcher(variable: impl Fn(&str) -> Option<String>) -> Option<(u32, u32)> {
    let number = |name| variable(name).and_then(|text| text.parse::<u32>().ok()).unwrap_or(0);
    let node = number("SLURM_NODEID");
    LAUNCHERS.iter().find_map(|[count, place]| Some((count_of(node, &variable(count)?)?, number(place))))
}

/// One node's entry in a list such as Slurm's `4(x2),3`. A list of one count holds for every node.
fn count_of(node: u32, list: &str) -> Option<u32> {
    let (mut nodes, mut count) = (0u32, None);
    for entry in list.split(',') {
        let (number, repeats) = entry.trim_end_matches(')').split_once("(x").unwrap_or((entry, "1"));
        (nodes, count) = (nodes.saturating_add(repeats.parse().ok()?), number.parse().ok());
        if node < nodes {
            break;
        }
    }
    count
}

/// Guesses the ranks on this node. `told` is the launcher's count of them, and this rank's index among them. `listed`
/// is `SLURM_GTIDS`, which is used only if it fits: under `mpiexec` it may list the launcher's daemons instead.
fn neighbours(rank: u32, ranks: u32, told: Option<(u32, u32)>, listed: Vec<u32>) -> Vec<u32> {
    let Some((count, place)) = told.filter(|&(count, _)| (1..ranks).contains(&count)) else {
        return (0..ranks).collect();
    };
    if listed.len() == count as usize && listed.contains(&rank) {
        return listed;
    }
    let first = rank.saturating_sub(place);
    let dealt = |nodes: u32| (rank % nodes..ranks).step_by(nodes as usize);
    let fits = |&nodes: &u32| rank / nodes == place && dealt(nodes).len() == count as usize;
    // Some ranks fit both placements, and blocks are the more usual.
    match (2..ranks).find(fits).filter(|_| !is_block(first, count, ranks)) {
        Some(nodes) => dealt(nodes).collect(),
        None => (first..ranks).take(count as usize).collect(),
    }
}

/// Whether a placement in blocks has `count` ranks from `first` on. Either every node but the last is full, or the
/// earlier nodes have one rank more than the later ones.
fn is_block(first: u32, count: u32, ranks: u32) -> bool {
    let Some(after) = ranks.checked_sub(first + count) else { return false };
    let follows_larger_nodes =
        || (1..=first / (count + 1)).any(|larger| (first - larger).is_multiple_of(count));
    after == 0 || first.is_multiple_of(count) || (after.is_multiple_of(count) && follows_larger_nodes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rank_of_uneven_blocks_finds_its_own() {
        for counts in
            [&[4, 3, 3][..], &[4, 4, 2], &[5, 5, 4, 4, 4], &[2, 1, 1], &[43, 43, 42, 42], &[8, 8, 8]]
        {
            let (ranks, mut first) = (counts.iter().sum(), 0);
            for &count in counts {
                for place in 0..count {
                    let found = neighbours(first + place, ranks, Some((count, place)), Vec::new());
                    assert!(found.iter().copied().eq(first..first + count), "{counts:?}: {found:?}");
                }
                first += count;
            }
        }
    }

    #[test]
    fn slurms_list_is_used_only_if_it_is_about_these_ranks() {
        assert_eq!(neighbours(4, 10, Some((3, 1)), vec![1, 4, 7]), [1, 4, 7]);
        assert_eq!(neighbours(4, 10, Some((3, 0)), vec![1]), [4, 5, 6]);
    }

    #[test]
    fn blocks_and_round_robin_are_told_apart() {
        let near = |rank, ranks, told| neighbours(rank, ranks, told, Vec::new());
        assert_eq!(near(1, 10, Some((3, 0))), [1, 4, 7]);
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
        for (node, count) in [("0", 4), ("1", 4), ("2", 16), ("3", 3)] {
            let slurm =
                [("SLURM_STEP_TASKS_PER_NODE", "4(x2),16,3"), ("SLURM_LOCALID", "2"), ("SLURM_NODEID", node)];
            assert_eq!(told(&slurm), Some((count, 2)));
        }
    }
}
