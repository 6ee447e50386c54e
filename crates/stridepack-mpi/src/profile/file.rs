//! `STRIDEPACK_PROFILE`: this rank's file.
//!
//! Ranks cannot agree on a name for the job, as some may not have the accelerator. So each file's name is unique, and
//! a folder with two jobs in it shows itself by having a rank twice.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Instant;
use std::{fs, io};

use stridepack_host::Host;
use stridepack_profile::{FILE_PREFIX, FILE_SUFFIX, Profile, Run, Tally, Type, VERSION};

use super::{places, stats};
use crate::settings::{SETTINGS, print_error};

static STARTED: OnceLock<(PathBuf, Instant)> = OnceLock::new();

/// Writes a profile whose `run` is null. If the rank dies, this file remains to show that.
pub fn write_at_start(host: &Host) {
    let Some(folder) = &SETTINGS.profile else { return };
    STARTED.get_or_init(|| {
        let unique = RandomState::new().hash_one(std::process::id());
        let path = folder.join(format!("{FILE_PREFIX}{}-{unique:016x}{FILE_SUFFIX}", host.rank));
        write(host, &path, None);
        (path, Instant::now())
    });
}

pub fn write_at_end(host: &Host) {
    write_at_start(host);
    let Some((path, start)) = STARTED.get() else { return };
    let seconds = start.elapsed().as_secs_f64();
    let types = stats::listed().into_iter().map(|(notation, totals)| {
        let tallies = totals.tallies.into_iter().map(|((reason, role), tally)| Tally {
            kind: role.text().into(),
            reason: reason.map(|reason| reason.text().into()),
            calls: tally.calls,
            bytes: tally.bytes,
            seconds: tally.time.as_secs_f64(),
            seconds_saved: tally.seconds_saved,
        });
        let places = places::describe(&totals.places);
        Type {
            notation,
            places,
            seconds_preparing: totals.preparing.as_secs_f64(),
            tallies: tallies.collect(),
        }
    });
    let seconds_all_ranks_would_save = stats::missed_by_not_sharing().as_secs_f64();
    write(host, path, Some(Run { seconds, seconds_all_ranks_would_save, types: types.collect() }));
}

fn write(host: &Host, path: &Path, run: Option<Run>) {
    let program = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
    let profile = Profile {
        version: VERSION,
        rank: host.rank as u32,
        ranks: host.ranks as u32,
        program: program.file_name().unwrap_or_default().to_string_lossy().into(),
        node: rustix::system::uname().nodename().to_string_lossy().into(),
        mpi: host.name.clone(),
        run,
    };
    let draft = path.with_extension("tmp");
    let write_whole = || -> io::Result<()> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&draft, serde_json::to_vec(&profile)?)?;
        fs::rename(&draft, path)
    };
    if let Err(error) = write_whole() {
        let _ = fs::remove_file(&draft);
        print_error(&format!(
            "stridepack[{}]: cannot write the profile {}: {error}; give --profile a folder that every rank can write\n",
            host.rank,
            path.display()
        ));
    }
}
