//! `stridepack report`: summarises an MPI job from the profiles that its ranks wrote.

mod job;
mod summary;
mod text;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use self::summary::Summary;

#[derive(clap::Args)]
#[command(after_help = "Make a profile with:\n  mpiexec -n 64 stridepack run --profile DIR ./app")]
pub struct Arguments {
    /// The folder that was given to `stridepack run --profile`
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Print JSON, with every type and not only the ten costliest
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let summary = Summary::of(&job::read(&arguments.folder)?);
    let output = if arguments.json { serde_json::to_string_pretty(&summary)? } else { text::of(&summary) };
    Ok(writeln!(io::stdout(), "{output}")?)
}
