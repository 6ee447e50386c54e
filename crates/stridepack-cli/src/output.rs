//! Writes an output file atomically: it appears complete or not at all.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;

/// Where the bytes of an output go.
pub enum Sink<'a> {
    /// Standard output, a pipe or a device.
    Stream(&'a mut dyn Write),
    /// A new file, which may be written in any order.
    File(&'a File),
}

impl Sink<'_> {
    /// Preallocates a file's blocks, which speeds up scattered writes. Failure is ignored, since the writes themselves
    /// report a full disk.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn reserve(&self, len: u64) {
        #[cfg(target_os = "linux")]
        if let Self::File(file) = self {
            let _ = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, len);
        }
    }

    /// For a stream, `offset` must be the number of bytes written so far.
    pub fn write_at(&mut self, bytes: &[u8], offset: u64) -> io::Result<()> {
        match self {
            Self::Stream(stream) => stream.write_all(bytes).and_then(|()| stream.flush()),
            Self::File(file) => file.write_all_at(bytes, offset),
        }
    }
}

/// Calls `fill` to write `output`, which is standard output for `-`. It is an error if `output` is one of `inputs`.
pub fn write_bytes(
    inputs: &[&Path],
    output: &Path,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    write_to_sink(inputs, output, |sink| match sink {
        Sink::Stream(stream) => fill(stream),
        Sink::File(mut file) => fill(&mut file),
    })
}

/// As [`write_bytes`], for a writer that can make use of a file's random access.
pub fn write_to_sink(inputs: &[&Path], output: &Path, fill: impl FnOnce(Sink) -> Result<()>) -> Result<()> {
    if output.as_os_str() == "-" {
        ensure!(
            !io::stdout().is_terminal(),
            "the bytes would garble the terminal; name a file or use a pipe"
        );
        return fill(Sink::Stream(&mut io::stdout().lock()));
    }
    inputs.iter().try_for_each(|input| ensure_different(input, output))?;
    let cannot_write = || format!("cannot write {}", output.display());
    if output.exists() && !output.is_file() {
        // A device or a pipe must be written to, not replaced.
        return fill(Sink::Stream(&mut File::create(output).with_context(cannot_write)?))
            .with_context(cannot_write);
    }
    // Resolve symbolic links, so that the link's target is replaced and not the link.
    let file = AtomicWriteFile::open(output.canonicalize().as_deref().unwrap_or(output))
        .with_context(cannot_write)?;
    fill(Sink::File(file.as_file())).with_context(|| format!("{} was not written", output.display()))?;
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
