//! `stridepack completions` and `stridepack man`, both made from the command's own help.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::Command;

pub fn completions(mut command: Command, shell: clap_complete::Shell) -> Result<()> {
    // Generate into memory first: `clap_complete` panics if it writes to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "stridepack", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub fn pages(command: Command, folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(command, folder))
        .with_context(|| format!("cannot write to {}", folder.display()))
}
