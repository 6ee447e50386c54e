//! `stridepack unpack`. It writes in place, so everything is checked before the first byte.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use stridepack::Target;

use crate::mapped::{FileLayout, Placement, resize_buffer};
use crate::output::ensure_different;
use crate::type_argument;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "TYPE", help = type_argument::HELP)]
    datatype: String,
    /// The packed bytes; - for standard input
    packed: PathBuf,
    /// The existing file to scatter them into
    target: PathBuf,
    #[command(flatten)]
    placement: Placement,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let items = FileLayout::new(&arguments.datatype, &arguments.placement)?;
    let target = items.open(&arguments.target, true)?;
    ensure_different(&arguments.target, &arguments.packed)?;
    let mut packed = open_packed(&arguments.packed, items.size as u64)?;
    #[cfg(target_os = "linux")]
    target.preallocate().with_context(|| format!("{} was not written", arguments.target.display()))?;
    let mut buffer = Vec::<u8>::new();
    // If any items overlap, the engine refuses the first piece, before anything is written.
    target.each_piece(|piece, mapping, origin| {
        resize_buffer(&mut buffer, piece.len())?;
        packed
            .read_exact(&mut buffer)
            .with_context(|| format!("cannot read {}", arguments.packed.display()))?;
        // SAFETY: the mapping is writable for its length, and nothing else in this process refers to it.
        let memory = unsafe { Target::from_raw_parts(mapping.as_mut_ptr(), mapping.len()) };
        Ok(items.unpack_range(piece.start, &buffer, memory.with_origin(origin))?)
    })?;
    target.sync().with_context(|| format!("cannot write {}", arguments.target.display()))
}

fn open_packed(path: &Path, size: u64) -> Result<File> {
    let is_stdin = path.as_os_str() == "-";
    let name = if is_stdin { "standard input".into() } else { path.display().to_string() };
    let file = match is_stdin {
        true => spool(io::stdin().lock(), size),
        false if path.is_file() => File::open(path),
        false => File::open(path).and_then(|pipe| spool(pipe, size)),
    };
    let file = file.with_context(|| format!("cannot read {name}"))?;
    let len = file.metadata()?.len();
    ensure!(len >= size, "{name} has {len} bytes but the items need {size}; check the type and --count");
    ensure!(
        len == size,
        "{name} has more than the {size} bytes that the items need; check the type and --count"
    );
    Ok(file)
}

/// Copies a pipe to a temporary file, so that its length can be checked before anything is written.
fn spool(pipe: impl Read, size: u64) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut pipe.take(size + 1), &mut file)?;
    file.rewind().map(|()| file)
}
