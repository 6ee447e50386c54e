//! Writes an output file atomically: it appears complete or not at all.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;

/// Calls `fill` to write `output`, which is standard output for `-`. It is an error if `output` is one of `inputs`.
pub fn write_bytes(
    inputs: &[&Path],
    output: &Path,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    if output.as_os_str() == "-" {
        ensure!(
            !io::stdout().is_terminal(),
            "the bytes would garble the terminal; name a file or use a pipe"
        );
        return fill(&mut io::stdout().lock());
    }
    inputs.iter().try_for_each(|input| ensure_different(input, output))?;
    let cannot_write = || format!("cannot write {}", output.display());
    if output.exists() && !output.is_file() {
        // A device or a pipe must be written to, not replaced.
        return fill(&mut File::create(output).with_context(cannot_write)?).with_context(cannot_write);
    }
    // Through a symbolic link, the file that it names is replaced.
    let mut file = AtomicWriteFile::open(output.canonicalize().as_deref().unwrap_or(output))
        .with_context(cannot_write)?;
    fill(&mut file).with_context(|| format!("{} was not written", output.display()))?;
    file.commit().with_context(cannot_write)
}

/// Fails if the two paths name the same file.
pub fn ensure_different(first: &Path, second: &Path) -> Result<()> {
    // Compare only regular files. The comparison opens them, which would block on a named pipe whose writer has
    // finished.
    let same = first.is_file() && second.is_file() && same_file::is_same_file(first, second).unwrap_or(false);
    ensure!(
        !same,
        "{} and {} are the same file, so data would be lost; use another name",
        first.display(),
        second.display()
    );
    Ok(())
}
