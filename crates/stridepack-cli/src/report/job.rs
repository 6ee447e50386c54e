//! Reads a folder of profiles, and checks that they are those of one whole job.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use stridepack_profile::{FILE_PREFIX, FILE_SUFFIX, Profile, Run, VERSION};

/// A real profile is well under 1 MiB, so a larger file than this is something else.
const MAX_FILE_BYTES: u64 = 16 << 20;
/// Longer than any job, and short enough that sums of times stay finite.
const MAX_SECONDS: f64 = 1e12;
/// A message lists no more ranks or programs than this.
const MAX_NAMED: usize = 8;

pub struct Job {
    pub program: String,
    pub mpi: String,
    /// In the order of the ranks. There is at least one.
    pub runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

pub fn read(folder: &Path) -> Result<Job> {
    let shown = folder.display();
    let cannot_list =
        || format!("cannot read {shown}; give the folder that `stridepack run --profile` was given");
    let mut profiles = Vec::new();
    for entry in fs::read_dir(folder).with_context(cannot_list)? {
        let path = entry.with_context(cannot_list)?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with(FILE_PREFIX) && name.ends_with(FILE_SUFFIX) {
            profiles.push(read_one(&path).with_context(|| format!("cannot use {}", path.display()))?);
        }
    }
    profiles.sort_by_key(|profile| profile.rank);
    let Some(first) = profiles.first() else {
        bail!(
            "{shown} holds no profile; run the job as `mpiexec -n N stridepack run --profile {shown} PROGRAM`, and \
             check that it calls MPI_Init and that `stridepack run --report` recognises its MPI"
        );
    };
    let (ranks, program, mpi) = (first.ranks, first.program.clone(), first.mpi.clone());

    if !profiles.is_sorted_by(|a, b| a.rank < b.rank && a.ranks == b.ranks) {
        let jobs: BTreeSet<_> =
            profiles.iter().map(|each| format!("`{}` on {} ranks", each.program, each.ranks)).collect();
        bail!(
            "{shown} holds the profiles of more than one job ({}); empty it and run again, or give each job a folder \
             of its own",
            first_few(jobs.len(), jobs.into_iter())
        );
    }
    let dead = || profiles.iter().filter(|profile| profile.run.is_none());
    ensure!(
        dead().next().is_none(),
        "the job is not complete: of {ranks} ranks, these died before MPI_Finalize, or are still running: {}; fix \
         what stopped them, and run again into an empty folder",
        first_few(dead().count(), dead().map(|profile| format!("rank {} on {}", profile.rank, profile.node)))
    );
    let missing =
        (0..ranks).filter(|rank| profiles.binary_search_by_key(rank, |profile| profile.rank).is_err());
    ensure!(
        profiles.len() == ranks as usize,
        "the job is not complete: of {ranks} ranks, these are missing from {shown}: {}; they died as MPI started, ran \
         without `--profile`, or wrote to another node's disk, from which their files must be copied here",
        first_few(ranks as usize - profiles.len(), missing.map(|rank| format!("rank {rank}")))
    );
    Ok(Job { program, mpi, runs: profiles.into_iter().filter_map(|profile| profile.run).collect() })
}

fn read_one(path: &Path) -> Result<Profile> {
    let metadata = fs::metadata(path)?;
    ensure!(
        metadata.is_file() && metadata.len() <= MAX_FILE_BYTES,
        "it is not a regular file of a profile's size; move it out of the folder"
    );
    let (bytes, damaged) = (fs::read(path)?, "it is damaged; run the job again");
    // Check the version first. Otherwise a newer file would be reported as damaged.
    let Versioned { version } = serde_json::from_slice(&bytes).context(damaged)?;
    ensure!(
        version == VERSION,
        "it is of version {version}, and this release reads {VERSION}; upgrade stridepack"
    );
    let profile: Profile = serde_json::from_slice(&bytes).context(damaged)?;
    ensure!(
        profile.rank < profile.ranks,
        "it names rank {} of {}, so {damaged}",
        profile.rank,
        profile.ranks
    );
    ensure!(
        profile.run.iter().flat_map(times).all(|seconds| seconds.abs() <= MAX_SECONDS),
        "it has an absurd time, so {damaged}"
    );
    Ok(profile)
}

fn times(run: &Run) -> impl Iterator<Item = f64> {
    let tallies = run.types.iter().flat_map(|used| &used.tallies);
    let of_types = run.types.iter().map(|used| used.seconds_preparing);
    let of_calls = tallies.flat_map(|tally| [tally.seconds, tally.seconds_saved]);
    [run.seconds, run.seconds_all_ranks_would_save].into_iter().chain(of_types).chain(of_calls)
}

/// Joins the first few of `count` names, and says how many more there are.
fn first_few(count: usize, names: impl Iterator<Item = String>) -> String {
    let named = names.take(MAX_NAMED).collect::<Vec<_>>().join(", ");
    if count > MAX_NAMED { format!("{named} and {} more", count - MAX_NAMED) } else { named }
}
