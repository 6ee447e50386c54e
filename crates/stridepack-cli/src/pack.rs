//! `stridepack pack`.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use atomic_write_file::AtomicWriteFile;
use stridepack::Source;

use crate::mapped::{Items, Mapped, Placement, ensure_different};
use crate::type_argument;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "TYPE", help = type_argument::HELP)]
    datatype: String,
    /// The file to gather from
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The file to write, which appears whole or not at all; - for standard output
    #[arg(value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    placement: Placement,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let items = Items::new(&arguments.datatype, &arguments.placement)?;
    let (input, output) = (items.open(&arguments.input, false)?, &arguments.output);
    if output.as_os_str() == "-" {
        ensure!(
            !io::stdout().is_terminal(),
            "packed bytes would garble the terminal; name a file or use a pipe"
        );
        return gather(&items, &input, &mut io::stdout().lock());
    }
    ensure_different(&arguments.input, output)?;
    let cannot_write = || format!("cannot write {}", output.display());
    if output.exists() && !output.is_file() {
        // A device or a pipe must be written to, not replaced.
        return gather(&items, &input, &mut File::create(output).with_context(cannot_write)?)
            .with_context(cannot_write);
    }
    // Through a symbolic link, the file that it names is replaced.
    let mut file =
        AtomicWriteFile::open(output.canonicalize().as_ref().unwrap_or(output)).with_context(cannot_write)?;
    gather(&items, &input, &mut file).with_context(|| format!("{} was not written", output.display()))?;
    file.commit().with_context(cannot_write)
}

fn gather(items: &Items, input: &Mapped, output: &mut impl Write) -> Result<()> {
    let mut buffer = Vec::<u8>::new();
    input.each_piece(|piece, mapping, origin| {
        buffer.resize(piece.len(), 0);
        // SAFETY: the mapping is readable for its length. As with any program that maps a file, another that
        // changes it meanwhile changes the result.
        let memory = unsafe { Source::from_raw_parts(mapping.as_ptr(), mapping.len()) };
        items.pack_range(memory.with_origin(origin), piece.start, &mut buffer)?;
        Ok(output.write_all(&buffer)?)
    })?;
    Ok(output.flush()?)
}
