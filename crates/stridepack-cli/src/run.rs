//! `stridepack run`: becomes a program, with the MPI accelerator preloaded.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::fs::{Access, MemfdFlags, memfd_create};

const LIBRARY: &str = "libstridepack_mpi.so";
/// Empty in a debug build, and in one made from this crate alone.
const EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libstridepack_mpi.so"));

#[derive(clap::Args)]
#[command(
    after_help = "Put it after the launcher, so that it runs on every node:\n  mpiexec -n 64 stridepack run ./app"
)]
pub struct Arguments {
    /// At the end, print what was done with each type (STRIDEPACK_REPORT=1)
    #[arg(long)]
    report: bool,
    /// Leave the job's profile in this folder, for `stridepack report` (STRIDEPACK_PROFILE=DIR)
    #[arg(long, value_name = "DIR")]
    profile: Option<PathBuf>,
    /// Compare every pack with the MPI's own (STRIDEPACK_VERIFY=1)
    #[arg(long)]
    verify: bool,
    /// The program, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(arguments: &Arguments, home: Option<&Path>) -> Result<()> {
    // Ours comes first, so that a profiler that is already preloaded sees the calls that we make.
    let (mut preload, _open_across_exec) = library(home)?;
    if let Some(others) = std::env::var_os("LD_PRELOAD").filter(|others| !others.is_empty()) {
        preload.push(":");
        preload.push(others);
    }
    let switches = [("STRIDEPACK_REPORT", arguments.report), ("STRIDEPACK_VERIFY", arguments.verify)];
    let profile = arguments.profile.as_deref().map(make_folder).transpose()?;
    let program = &arguments.command[0];
    let error = Command::new(program)
        .args(&arguments.command[1..])
        .env("LD_PRELOAD", preload)
        .envs(switches.iter().filter(|(_, on)| *on).map(|(name, _)| (name, "1")))
        .envs(profile.map(|folder| ("STRIDEPACK_PROFILE", folder)))
        .exec();
    let advice = advice(Path::new(program), &error);
    Err(error).with_context(|| format!("cannot run `{}`{advice}", program.display()))
}

/// Gives its whole path, since the program may change its own folder.
fn make_folder(folder: &Path) -> Result<PathBuf> {
    let make = || {
        std::fs::create_dir_all(folder)?;
        rustix::fs::access(folder, Access::WRITE_OK)?;
        folder.canonicalize()
    };
    make().with_context(|| {
        format!("cannot write a profile in {}; give --profile another folder", folder.display())
    })
}

/// The likely fix for a program that did not start.
fn advice(program: &Path, error: &io::Error) -> String {
    let is_path = program.as_os_str().as_encoded_bytes().contains(&b'/');
    let advice = match error.kind() {
        ErrorKind::NotFound if !is_path && program.is_file() => {
            format!("write `./{}` for the one in this folder", program.display())
        }
        ErrorKind::NotFound if !is_path => "it is in no folder of PATH".into(),
        ErrorKind::NotFound if program.is_file() => {
            "it is there, but the interpreter or loader that it names is not".into()
        }
        ErrorKind::NotFound => "check the path".into(),
        ErrorKind::PermissionDenied if is_path && program.is_dir() => "it is a folder".into(),
        ErrorKind::PermissionDenied if is_path && program.is_file() => {
            "make it executable with `chmod +x`".into()
        }
        _ => return String::new(),
    };
    format!(" ({advice})")
}

/// The library beside the command or in its `../lib`, which the ranks of a node then share.
fn installed(folder: &Path) -> Option<PathBuf> {
    [folder.join(LIBRARY), folder.with_file_name("lib").join(LIBRARY)].into_iter().find(|path| path.is_file())
}

/// A name for `LD_PRELOAD`, and the file in memory that it stands for if it is not an installed one.
fn library(home: Option<&Path>) -> Result<(OsString, Option<File>)> {
    let bytes = match home.and_then(installed) {
        // The loader splits its list at spaces and colons, and expands dollars.
        Some(path) if !path.to_string_lossy().contains([' ', ':', '$']) => return Ok((path.into(), None)),
        Some(path) => &std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?,
        None => EMBEDDED,
    };
    ensure!(
        !bytes.is_empty(),
        "this build holds no MPI accelerator; put {LIBRARY} beside the command, or install from the repository"
    );
    let in_memory = || {
        let mut file = File::from(memfd_create(LIBRARY, MemfdFlags::empty())?);
        file.write_all(bytes).map(|()| file)
    };
    let file = in_memory().with_context(|| {
        format!("cannot load the accelerator from memory; put {LIBRARY} beside the command")
    })?;
    // Not `/proc/self`: the program's children may close their copy of the descriptor.
    Ok((format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into(), Some(file)))
}
