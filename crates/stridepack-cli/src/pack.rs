//! `stridepack pack`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use stridepack::Source;

use crate::mapped::{FileLayout, MappedFile, Placement, resize_buffer};
use crate::output::write_bytes;
use crate::type_argument;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "TYPE", help = type_argument::HELP)]
    datatype: String,
    /// The file to gather from
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The file to write, which is replaced atomically; - for standard output
    #[arg(value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    placement: Placement,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let items = FileLayout::new(&arguments.datatype, &arguments.placement)?;
    let input = items.open(&arguments.input, false)?;
    write_bytes(&[&arguments.input], &arguments.output, |output| gather(&items, &input, output))
}

fn gather(items: &FileLayout, input: &MappedFile, output: &mut dyn Write) -> Result<()> {
    let mut buffer = Vec::<u8>::new();
    input.each_piece(|piece, mapping, origin| {
        resize_buffer(&mut buffer, piece.len())?;
        // SAFETY: the mapping is readable for its length. As with any program that maps a file, another that
        // changes it meanwhile changes the result.
        let memory = unsafe { Source::from_raw_parts(mapping.as_ptr(), mapping.len()) };
        items.pack_range(memory.with_origin(origin), piece.start, &mut buffer)?;
        Ok(output.write_all(&buffer)?)
    })?;
    Ok(output.flush()?)
}
