//! How much memory this rank may take for buffers.

use std::path::Path;
use std::sync::LazyLock;

use stridepack_host::node::count_on_node;

use crate::settings::SETTINGS;

const DEFAULT_POOL_BYTES: u64 = 64 << 20;
/// Under `ulimit -v`, the pool takes at most the address space that is left divided by this.
const ADDRESS_SPACE_DIVISOR: u64 = 16;

/// The file and field names of one version of cgroups.
struct Cgroups {
    /// The memory controller's name in `/proc/self/cgroup`.
    controller: &'static str,
    folder: &'static str,
    limits: &'static [&'static str],
    usage: &'static str,
    /// In `memory.stat`: file cache that counts as used, but that the kernel gives up first.
    reclaimable: &'static str,
}

const CGROUPS: [Cgroups; 2] = [
    Cgroups {
        controller: "",
        folder: "sys/fs/cgroup",
        limits: &["memory.max", "memory.high"],
        usage: "memory.current",
        reclaimable: "inactive_file",
    },
    Cgroups {
        controller: "memory",
        folder: "sys/fs/cgroup/memory",
        limits: &["memory.limit_in_bytes"],
        usage: "memory.usage_in_bytes",
        reclaimable: "total_inactive_file",
    },
];

/// The bytes of free memory that this rank may count on now, or zero if that cannot be determined.
pub fn share(ranks_in_job: u64) -> u64 {
    let ranks = count_on_node().map(u64::from).unwrap_or_else(|| {
        // SAFETY: this only reads a setting.
        ranks_in_job.min(unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) } as u64)
    });
    share_under(Path::new("/"), ranks.max(1)).unwrap_or(0)
}

/// The size of the pool of staging buffers.
#[inline]
pub fn pool_bytes() -> usize {
    static BYTES: LazyLock<usize> = LazyLock::new(|| {
        let default = || DEFAULT_POOL_BYTES.min(address_space_left() / ADDRESS_SPACE_DIVISOR) as usize;
        SETTINGS.staging_limit.unwrap_or_else(default)
    });
    *BYTES
}

/// The bytes that can still be mapped under `ulimit -v`.
pub fn address_space_left() -> u64 {
    address_space_under(Path::new("/")).unwrap_or(u64::MAX)
}

fn address_space_under(root: &Path) -> Option<u64> {
    let limit = number_after(&root.join("proc/self/limits"), "Max address space")?;
    Some(limit.saturating_sub(number_after(&root.join("proc/self/status"), "VmSize:")? * 1024))
}

fn share_under(root: &Path, ranks: u64) -> Option<u64> {
    let on_node = number_after(&root.join("proc/meminfo"), "MemAvailable:")? * 1024;
    let memberships = std::fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    let in_cgroups = CGROUPS.iter().filter_map(|cgroups| cgroups.free(root, &memberships));
    // The node's ranks may all be in one cgroup, so they divide its limit. `ulimit -v` applies to each rank alone.
    let share = in_cgroups.fold(on_node, u64::min) / ranks;
    Some(address_space_under(root).map_or(share, |left| left.min(share)))
}

impl Cgroups {
    /// The smallest headroom under the limit of our cgroup or of any ancestor. A container sees its own cgroup as the
    /// root.
    fn free(&self, root: &Path, memberships: &str) -> Option<u64> {
        let own = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
            controllers.split(',').any(|name| name == self.controller).then_some(path)
        })?;
        let left = |cgroup: &Path| {
            let folder = root.join(self.folder).join(cgroup);
            let limit = self.limits.iter().filter_map(|name| number_after(&folder.join(name), "")).min()?;
            let reclaimable = number_after(&folder.join("memory.stat"), self.reclaimable).unwrap_or(0);
            Some(
                limit.saturating_sub(number_after(&folder.join(self.usage), "")?.saturating_sub(reclaimable)),
            )
        };
        Path::new(own).ancestors().filter_map(left).min()
    }
}

/// The number that follows `label` at the start of a line. A word such as `max` gives `None`.
fn number_after(file: &Path, label: &str) -> Option<u64> {
    let text = std::fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share_with(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        share_under(root.path(), 4)
    }

    const NODE: (&str, &str) =
        ("proc/meminfo", "MemTotal: 9000 kB\nMemFree: 1 kB\nMemAvailable:   4000 kB\n");

    #[test]
    fn the_ranks_of_a_node_share_what_is_available() {
        assert_eq!(share_with(&[NODE]), Some(1000 * 1024));
        assert_eq!(share_with(&[]), None);
    }

    #[test]
    fn the_tightest_cgroup_above_the_rank_counts() {
        let version_2 = [
            NODE,
            ("proc/self/cgroup", "0::/job/step/task\n"),
            ("sys/fs/cgroup/job/step/task/memory.max", "max\n"),
            ("sys/fs/cgroup/job/step/memory.max", "900000\n"),
            ("sys/fs/cgroup/job/step/memory.current", "1000\n"),
            ("sys/fs/cgroup/job/memory.max", "max\n"),
            ("sys/fs/cgroup/job/memory.high", "10000\n"),
            ("sys/fs/cgroup/job/memory.current", "9000\n"),
            ("sys/fs/cgroup/job/memory.stat", "active_file 7\ninactive_file 3000\n"),
        ];
        assert_eq!(share_with(&version_2), Some(1000));
        let version_1_in_a_container = [
            NODE,
            ("proc/self/cgroup", "5:cpu:/other\n4:blkio,memory:/docker/a:b\n0::/\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "10000\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "12000\n"),
        ];
        assert_eq!(share_with(&version_1_in_a_container), Some(0));
    }

    #[test]
    fn a_limit_on_address_space_is_not_shared() {
        let with_limit =
            |line| share_with(&[NODE, ("proc/self/status", "VmSize:\t 2 kB\n"), ("proc/self/limits", line)]);
        assert_eq!(with_limit("Max address space   3048   unlimited   bytes\n"), Some(1000));
        assert_eq!(with_limit("Max address space   unlimited   unlimited   bytes\n"), Some(1000 * 1024));
    }
}
