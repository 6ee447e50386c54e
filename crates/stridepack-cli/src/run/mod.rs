//! `stridepack run`: replaces this process with a program, with the MPI accelerator preloaded.

mod preload;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rustix::fs::Access;

use self::preload::Preload;

#[derive(clap::Args)]
#[command(
    after_help = "Put it after the launcher, so that it runs on every node:\n  mpiexec -n 64 stridepack run ./app"
)]
pub struct Arguments {
    /// Promise that every rank has the accelerator, so that ranks of one node can share buffers (STRIDEPACK_ALL_RANKS=1)
    #[arg(long)]
    all_ranks: bool,
    /// At the end, print what was done with each type (STRIDEPACK_REPORT=1)
    #[arg(long)]
    report: bool,
    /// Write the job's profile to this folder, for `stridepack report` (STRIDEPACK_PROFILE=DIR)
    #[arg(long, value_name = "DIR")]
    profile: Option<PathBuf>,
    /// Compare every pack with the MPI's own (STRIDEPACK_VERIFY=1)
    #[arg(long)]
    verify: bool,
    /// The program, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(arguments: &Arguments, install_dirs: &[&Path]) -> Result<()> {
    let program = Path::new(&arguments.command[0]);
    let preload = Preload::new(program, install_dirs)?;
    let switches = [
        ("STRIDEPACK_ALL_RANKS", arguments.all_ranks),
        ("STRIDEPACK_REPORT", arguments.report),
        ("STRIDEPACK_VERIFY", arguments.verify),
    ];
    let profile = arguments.profile.as_deref().map(make_folder).transpose()?;
    let error = Command::new(program)
        .args(&arguments.command[1..])
        .envs(preload.variables.iter().cloned())
        .envs(switches.iter().filter(|(_, on)| *on).map(|(name, _)| (name, "1")))
        .envs(profile.map(|folder| ("STRIDEPACK_PROFILE", folder)))
        .exec();
    let advice = advice(program, &error);
    Err(error).with_context(|| format!("cannot run `{}`{advice}", program.display()))
}

/// Creates the profile's folder, and returns its absolute path, since the program may change its working directory.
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
    let is_path = preload::is_path(program);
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
