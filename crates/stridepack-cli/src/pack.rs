//! `stridepack pack`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use stridepack::{Predefined, Source};

use crate::items::{self, Items, Placement};
use crate::mapped::{self, MappedFile, resize_buffer};
use crate::npy::{self, Header};
use crate::number::{Caster, Number};
use crate::output::{Sink, write_to_sink};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "TYPE", help = items::TYPE_HELP)]
    datatype: String,
    /// The file to gather from
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The file to write, which is replaced atomically; - for standard output. A name that ends in .npy gets a header
    #[arg(value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    placement: Placement,
}

pub fn run(Arguments { datatype, input, output, placement }: &Arguments) -> Result<()> {
    let items = Items::new(datatype, "", placement, input, || mapped::open(input, false))?;
    let file = MappedFile::open(&items, input, false)?;
    let header = header_for(output, &items)?;
    write_to_sink(&[input], output, |sink| gather(&items, &file, &header, sink))
}

/// The bytes that come before the packed data: none, unless the output is named as a `.npy` file.
fn header_for(output: &Path, items: &Items) -> Result<Vec<u8>> {
    match &items.array {
        _ if !npy::has_npy_name(output) => {}
        Some(array) => {
            let dtype = items.packed_number.map_or_else(|| array.dtype.clone(), Number::dtype);
            return Ok(Header { dtype, ..array.clone() }.to_bytes()?);
        }
        // Plain bytes may be a header and an array already.
        None if items.committed.datatype().underlying() == Some(Predefined::Byte) => {}
        None => npy::warn(format_args!(
            "{} gets no .npy header, since the packed data is not one kind of this machine's numbers",
            output.display()
        )),
    }
    Ok(Vec::new())
}

fn gather(items: &Items, input: &MappedFile, header: &[u8], mut output: Sink) -> Result<()> {
    let mut caster =
        items.number.zip(items.packed_number).and_then(|(from, to)| Caster::new(from, to, items.options));
    let mut buffer = Vec::<u8>::new();
    output.write_at(header, 0)?;
    input.each_piece(matches!(output, Sink::File(_)), |piece, mapping, origin| {
        resize_buffer(&mut buffer, piece.len())?;
        // SAFETY: the mapping is readable for its length. As with any program that maps a file, another that
        // changes it meanwhile changes the result.
        let memory = unsafe { Source::from_raw_parts(mapping.as_ptr(), mapping.len()) };
        piece.pack(memory.with_origin(origin), &mut buffer)?;
        let mut rest = caster.as_mut().map_or(Ok(&buffer[..]), |caster| caster.cast(&buffer))?;
        for run in &piece.runs {
            let bytes;
            (bytes, rest) = rest.split_at(items.cast_offset(run.len()) as usize);
            output.write_at(bytes, header.len() as u64 + items.cast_offset(run.start))?;
        }
        Ok(())
    })?;
    caster.inspect(Caster::warn_if_out_of_range);
    Ok(())
}
