//! `stridepack layout`.

mod builds;
mod convert;
mod diff;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use stridepack_layout::{CacheLine, Contract, Format, LeaveOut, Listing};

use self::builds::{Compilers, FILE_HELP};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show a type's offsets, holes, cache lines and alignment
    Show {
        #[arg(help = FILE_HELP)]
        file: PathBuf,
        /// The type to show; write NAME@FILE if compilation units define it differently. Without it, all types are
        /// listed
        name: Option<String>,
        /// Print JSON, for programs
        #[arg(long)]
        json: bool,
        /// Print a byte map as SVG
        #[arg(long, conflicts_with = "json", requires = "name")]
        svg: bool,
        /// Open nested members, and show the holes inside them
        #[arg(long, conflicts_with = "svg", requires = "name")]
        expand: bool,
        #[command(flatten)]
        line: CacheLineOption,
        #[command(flatten)]
        compilers: Compilers,
    },
    /// List a file's types, those with the most padding first
    List {
        #[arg(help = FILE_HELP)]
        file: PathBuf,
        /// Print JSON, for programs
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        compilers: Compilers,
    },
    /// Explain why two builds, or one binary's compilation units, lay out a type differently; exit with 1 if they do
    Diff(diff::Arguments),
    /// Check builds against the rules in a TOML contract; exit with 1 if one is broken
    Check {
        /// The contract
        #[arg(default_value = "layout.toml")]
        contract: PathBuf,
        /// Write the snapshots, instead of comparing with them
        #[arg(long)]
        update: bool,
        /// Print JSON, for programs
        #[arg(long)]
        json: bool,
    },
    /// Print a type as notation, MPI calls, a NumPy dtype, static assertions or a snapshot
    Emit {
        #[arg(help = FILE_HELP)]
        file: PathBuf,
        /// The type
        name: String,
        /// What to print
        #[arg(long = "as", value_name = "FORMAT", default_value = "notation")]
        format: EmitFormat,
        #[command(flatten)]
        leave_out: LeaveOutOptions,
        #[command(flatten)]
        compilers: Compilers,
    },
    /// Convert a file of records from one build's layout to another's
    Convert(convert::Arguments),
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum EmitFormat {
    /// stridepack's notation, for `stridepack pack` and the libraries
    Notation,
    /// C that builds the MPI_Datatype
    Mpi,
    /// Python that defines the dtype
    Numpy,
    /// Static assertions of the size, alignment and offsets
    Assertions,
    /// A snapshot, to save as NAME.snapshot and use in place of this build
    Snapshot,
}

#[derive(clap::Args)]
pub struct CacheLineOption {
    /// The size of a cache line
    #[arg(long, value_name = "BYTES", default_value_t = 64)]
    cache_line: u64,
}

#[derive(clap::Args)]
pub struct LeaveOutOptions {
    /// Leave out a member, given by its path, such as header.next; may be repeated
    #[arg(long, value_name = "MEMBER")]
    leave_out: Vec<String>,
    /// Leave out pointers, unions and every other kind of member that is not portable
    #[arg(long)]
    leave_out_unportable: bool,
}

impl CacheLineOption {
    fn get(&self) -> Result<CacheLine> {
        Ok(CacheLine::new(self.cache_line)?)
    }
}

impl LeaveOutOptions {
    fn get(&self) -> LeaveOut {
        let named = self.leave_out.iter().fold(LeaveOut::default(), LeaveOut::member);
        if self.leave_out_unportable { named.unportable() } else { named }
    }
}

/// `has_difference` is set before anything is printed, so that a closed pipe cannot hide it.
///
/// Each `Build` is kept until its layouts are dropped. A build that is dropped first reads all its types, in case a
/// surviving layout's pointers are followed later, and that is slow.
pub fn run(command: &Command, has_difference: &mut bool) -> Result<()> {
    let text = match command {
        Command::Show { file, name: Some(name), json, svg, expand, line, compilers } => {
            let (line, build) = (line.get()?, compilers.one_build(file)?);
            let layout = build.find(name)?;
            match (json, expand) {
                _ if *svg => layout.to_svg(line),
                (true, true) => layout.to_expanded_json(line)?,
                (true, false) => layout.to_json(line),
                (false, true) => layout.to_expanded_text(line)?,
                (false, false) => layout.to_text(line),
            }
        }
        Command::Show { file, json, compilers, .. } | Command::List { file, json, compilers } => {
            let build = compilers.one_build(file)?;
            let listing = Listing::new(build.layouts()?);
            if *json { listing.to_json() } else { listing.to_string() }
        }
        Command::Diff(arguments) => diff::report(arguments, has_difference)?,
        Command::Check { contract, update, json } => {
            let contract = Contract::open(contract)?;
            let verdict = if *update { contract.update_snapshots() } else { contract.check() }?;
            *has_difference = !verdict.holds();
            if *json { verdict.to_json() } else { verdict.to_string() }
        }
        Command::Emit { file, name, format, leave_out, compilers } => {
            let format = match format {
                EmitFormat::Notation => Format::Notation,
                EmitFormat::Mpi => Format::Mpi,
                EmitFormat::Numpy => Format::Numpy,
                EmitFormat::Assertions => Format::Assertions,
                EmitFormat::Snapshot => Format::Snapshot,
            };
            let build = compilers.one_build(file)?;
            build.find(name)?.emit(format, &leave_out.get())?
        }
        Command::Convert(arguments) => return convert::run(arguments),
    };
    Ok(writeln!(io::stdout(), "{text}")?)
}
