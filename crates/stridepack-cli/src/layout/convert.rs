//! `stridepack layout convert`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use stridepack_layout::Conversion;

use super::LeaveOutOptions;
use super::builds::{Compilers, pair};
use crate::allocation::resize_buffer;
use crate::npy;
use crate::output::write_bytes;

/// About how much of the file is in memory at once.
const PIECE_BYTES: u64 = 1 << 20;

const EXAMPLES: &str = "\
Examples:
  stridepack layout convert particle old.bin new.bin --from old.o --to new.o
  stridepack layout convert particle old.bin new.bin --from particle.h --cc gcc --cc clang";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The type of each record
    name: String,
    /// The file of records to convert
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The file to write, which is replaced atomically; - for standard output
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// The binary, source or snapshot of the build that wrote the records
    #[arg(long, value_name = "FILE")]
    from: PathBuf,
    /// The binary, source or snapshot of the build that will read them. Leave it out to build --from with two --cc
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
    /// The type's name in the second build, if it differs
    #[arg(long, value_name = "NAME")]
    other_name: Option<String>,
    #[command(flatten)]
    leave_out: LeaveOutOptions,
    #[command(flatten)]
    compilers: Compilers,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { input, output, .. } = arguments;
    let files: Vec<&Path> = [Some(&*arguments.from), arguments.to.as_deref()].into_iter().flatten().collect();
    let [first, second] = &arguments.compilers.builds(&files)?[..] else {
        bail!("`convert` needs exactly two builds; give --to, or --cc twice");
    };
    let [from, to] = pair([first, second], &arguments.name, arguments.other_name.as_deref())?;
    let conversion = Conversion::new(&from, &to, &arguments.leave_out.get())?;
    let cannot_read = || format!("cannot read {}", input.display());
    let mut file = File::open(input).with_context(cannot_read)?;
    npy::ensure_raw(&file, input).and(npy::ensure_raw_name(output))?;
    let check_whole = |len: u64| {
        ensure!(
            len.is_multiple_of(from.size()),
            "{} has {len} bytes, which is not a whole number of {}-byte records; check which build wrote it",
            input.display(),
            from.size()
        );
        Ok(())
    };
    // A file's length can be checked now. A pipe's is checked as it is read.
    check_whole(if input.is_file() { file.metadata()?.len() } else { 0 })?;
    write_bytes(&[&files[..], &[input]].concat(), output, |output| {
        let piece = PIECE_BYTES.div_ceil(from.size().max(to.size())) * from.size();
        let (mut records, mut converted, mut done) = (Vec::new(), Vec::new(), 0);
        while file.by_ref().take(piece).read_to_end(&mut records).with_context(cannot_read)? > 0 {
            done += records.len() as u64;
            check_whole(done)?;
            let len = records.len() / from.size() as usize * to.size() as usize;
            resize_buffer(&mut converted, len).context("a record does not fit in memory")?;
            conversion.convert(&records, &mut converted)?;
            output.write_all(&converted)?;
            records.clear();
        }
        Ok(output.flush()?)
    })
}
