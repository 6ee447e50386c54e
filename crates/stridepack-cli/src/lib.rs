//! The `stridepack` command as a library function, so that both the executable and the Python package can run it.

mod allocation;
mod bench;
mod info;
mod item_file;
mod layout;
mod manual;
mod output;
mod pack;
mod picture;
mod pieces;
mod plural;
mod python_literal;
#[cfg(target_os = "linux")]
mod run;
mod signals;
mod type_argument;
mod unpack;

// Public only for the fuzz targets.
#[doc(hidden)]
pub mod caster;
#[doc(hidden)]
pub mod dtype;
#[doc(hidden)]
pub mod items;
#[doc(hidden)]
pub mod npy;
#[doc(hidden)]
pub mod report;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{CommandFactory, Parser};

const EXAMPLES: &str = "\
Examples:
  stridepack info 'vector(16, 1, 18, float64)'
  stridepack pack 'float32[2048, 2048, 2048][:, :, 1000:1008]' volume.raw slab.raw
  stridepack pack '[:, :, 10].T' volume.npy plane.npy --dtype float32
  stridepack unpack @slab.type slab.raw volume.raw
  stridepack bench
  stridepack layout diff particle.h --cc gcc --cc clang
  mpiexec -n 64 stridepack run --profile prof ./app
  stridepack report prof

Exit status: 0 done, 1 a check found a difference, 2 bad usage or input.";

/// Describe a memory layout once, as an MPI datatype or a NumPy-style slice, and gather or scatter it fast.
#[derive(Parser)]
#[command(name = "stridepack", version, after_help = EXAMPLES)]
enum Command {
    /// Show a type's bounds, its plan, the kernel chosen for it, and the bytes it covers
    Info(info::Arguments),
    /// Gather the bytes that a type names from a file
    Pack(pack::Arguments),
    /// Scatter packed bytes into an existing file, leaving its other bytes unchanged
    Unpack(unpack::Arguments),
    /// Time a type, or a built-in set of layouts, beside memcpy
    Bench(bench::Arguments),
    /// Show how a compiler laid out a struct, explain why two builds differ, and check layouts against rules
    #[command(subcommand)]
    Layout(layout::Command),
    /// Run an unmodified MPI program with the accelerator, which speeds up its derived datatypes
    #[cfg(target_os = "linux")]
    Run(run::Arguments),
    /// Summarise the profile of an MPI job: the time in derived datatypes, and the time saved
    Report(report::Arguments),
    /// Print a shell's tab-completion script for this command
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write the manual pages
    Man {
        /// Where to put them, such as ~/.local/share/man/man1
        folder: std::path::PathBuf,
    },
}

/// Runs a command line, whose first word is the program's name, and returns the exit status. `stridepack run` looks
/// for the accelerator in each of `install_dirs` in turn. This function is not a stable interface.
#[doc(hidden)]
pub fn main(words: impl IntoIterator<Item = OsString>, install_dirs: &[&std::path::Path]) -> u8 {
    signals::report_lack_of_memory();
    let mut has_difference = false;
    let outcome = match Command::parse_from(words) {
        Command::Info(arguments) => info::run(&arguments),
        Command::Pack(arguments) => pack::run(&arguments),
        Command::Unpack(arguments) => unpack::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Layout(command) => layout::run(&command, &mut has_difference),
        #[cfg(target_os = "linux")]
        Command::Run(arguments) => run::run(&arguments, install_dirs),
        Command::Report(arguments) => report::run(&arguments),
        Command::Completions { shell } => manual::completions(Command::command(), shell),
        Command::Man { folder } => manual::pages(Command::command(), &folder),
    };
    match outcome {
        Err(error) if !is_closed_pipe(&error) => {
            // A message may quote a file, so replace control characters, which could be terminal escapes.
            let is_unsafe = |letter: char| letter.is_control() && !['\n', '\t'].contains(&letter);
            let message = format!("{error:#}").replace(is_unsafe, "?");
            // If standard error is closed too, only the exit status can report the failure.
            let _ = writeln!(io::stderr(), "stridepack: {message}");
            2
        }
        _ => has_difference.into(),
    }
}

/// Whether the output's reader has gone, as `head` does once it has enough. That is not a failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
