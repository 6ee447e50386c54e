//! `stridepack pack`.

use std::ops::Range;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::allocation::resize_buffer;
use crate::dtype::Dtype;
use crate::item_file::{self, ItemFile};
use crate::items::{self, Items, Placement};
use crate::npy::{self, Header};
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
    let items = Items::new(datatype, "", placement, input, || item_file::open(input, false))?;
    let file = ItemFile::open(&items, input, false)?;
    let header = header_for(output, &items)?;
    write_to_sink(&[input], output, |sink| gather(&items, &file, &header, sink))
}

/// The bytes that come before the packed data: none, unless the output is named as a `.npy` file.
fn header_for(output: &Path, items: &Items) -> Result<Vec<u8>> {
    let Some(array) = items.array.as_ref().filter(|_| npy::has_extension(output, "npy")) else {
        return npy::ensure_raw_name(output).map(|()| Vec::new());
    };
    let dtype = items.packed_number.and_then(Dtype::of_number).unwrap_or_else(|| array.dtype.clone());
    Ok(Header { dtype, ..array.clone() }.to_bytes())
}

/// Packs the items to `output`, after `header`. Each piece is written while another thread packs the next.
fn gather(items: &Items, input: &ItemFile, header: &[u8], mut output: Sink) -> Result<()> {
    let may_seek = matches!(output, Sink::File(_));
    let mut caster = items.caster(items.number, items.packed_number);
    // Output to a pipe cannot be withdrawn, so check in a first pass that every value survives the cast.
    if let Some(caster) = caster.as_mut().filter(|caster| !may_seek && caster.may_refuse()) {
        let [mut scratch, mut packed] = [Vec::new(), Vec::new()];
        input.each_piece(true, |piece| {
            resize_buffer(&mut packed, piece.len())?;
            input.pack(piece, &mut scratch, &mut packed)?;
            caster.cast(&packed).map(drop)
        })?;
    }
    output.reserve((header.len() as u64).saturating_add(items.cast_offset(items.size)));
    output.write_at(header, 0)?;
    let mut write = |packed: &[u8], runs: &[Range<usize>]| -> Result<()> {
        let mut rest = caster.as_mut().map_or(Ok(packed), |caster| caster.cast(packed))?;
        for run in runs {
            let bytes;
            (bytes, rest) = rest.split_at(items.cast_offset(run.len()) as usize);
            output.write_at(bytes, header.len() as u64 + items.cast_offset(run.start))?;
        }
        Ok(())
    };
    let (mut scratch, mut next, mut last, mut last_runs) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    input.each_piece(may_seek, |piece| {
        resize_buffer(&mut next, piece.len())?;
        let mut pack = || input.pack(piece, &mut scratch, &mut next);
        let is_packed = std::thread::scope(|scope| -> Result<bool> {
            let packer = match items.options.threads > 1 && !last_runs.is_empty() {
                true => std::thread::Builder::new().spawn_scoped(scope, &mut pack).ok(),
                false => None,
            };
            write(&last, &last_runs)?;
            let outcome = packer.map(|packer| packer.join().unwrap_or_else(|panic| resume_unwind(panic)));
            Ok(outcome.transpose()?.is_some())
        })?;
        if !is_packed {
            pack()?;
        }
        std::mem::swap(&mut last, &mut next);
        last_runs.clone_from(&piece.runs);
        Ok(())
    })?;
    write(&last, &last_runs)
}
