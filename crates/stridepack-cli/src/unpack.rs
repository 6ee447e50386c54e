//! `stridepack unpack`. It writes in place, so everything is checked before the first byte.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use stridepack::{Order, Target};

use crate::item_file::{self, ItemFile, resize_buffer};
use crate::items::{self, Items, Placement};
use crate::npy::{self, Header};
use crate::number::{Caster, Number};
use crate::output::ensure_different;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "TYPE", help = items::TYPE_HELP)]
    datatype: String,
    /// The packed bytes, or a .npy file of them; - for standard input
    packed: PathBuf,
    /// The existing file to scatter them into
    target: PathBuf,
    #[command(flatten)]
    placement: Placement,
}

pub fn run(Arguments { datatype, packed: packed_path, target: path, placement }: &Arguments) -> Result<()> {
    let items_then = |then| Items::new(datatype, then, placement, path, || item_file::open(path, true));
    let mut items = items_then("")?;
    ensure_different(path, packed_path)?;
    let packed = Packed::open(packed_path, &items)?;
    if packed.is_transposed {
        items = items_then(".T")?;
    }
    let target = ItemFile::open(&items, path, true)?;
    // A piece cannot tell whether it overlaps another, so the engine is asked about all of them, by an empty range.
    // SAFETY: an empty range touches no memory.
    let nowhere = unsafe { Target::from_raw(std::ptr::null_mut()) };
    items.committed.unpack_range(items.count, 0, &[0_u8; 0], nowhere)?;
    #[cfg(target_os = "linux")]
    target.preallocate().with_context(|| format!("{} was not written", path.display()))?;
    scatter(&items, &packed, &target)?;
    target.sync().with_context(|| format!("cannot write {}", path.display()))
}

fn scatter(items: &Items, packed: &Packed, target: &ItemFile) -> Result<()> {
    let mut caster =
        packed.number.zip(items.number).and_then(|(from, to)| Caster::new(from, to, items.options));
    let [mut buffer, mut scratch] = [Vec::new(), Vec::new()];
    target.each_piece(true, |piece| {
        resize_buffer(&mut buffer, items.cast_offset(piece.len()) as usize)?;
        let mut rest = &mut buffer[..];
        for run in &piece.runs {
            let bytes;
            (bytes, rest) = rest.split_at_mut(items.cast_offset(run.len()) as usize);
            (packed.file.read_exact_at(bytes, packed.start + items.cast_offset(run.start)))
                .with_context(|| format!("cannot read {}", packed.name))?;
        }
        let bytes = caster.as_mut().map_or(Ok(&buffer[..]), |caster| caster.cast(&buffer))?;
        target.unpack(piece, &mut scratch, bytes)
    })?;
    caster.inspect(Caster::warn_if_out_of_range);
    Ok(())
}

/// The packed data, which has been checked to be exactly what the items need.
struct Packed {
    file: File,
    name: String,
    /// The bytes of any header.
    start: u64,
    /// Its numbers, if they may differ from the items'.
    number: Option<Number>,
    /// Its axes lie in the reverse of the items' order.
    is_transposed: bool,
}

impl Packed {
    fn open(path: &Path, items: &Items) -> Result<Self> {
        let (is_stdin, size) = (path.as_os_str() == "-", items.cast_offset(items.size));
        let name = if is_stdin { "standard input".into() } else { path.display().to_string() };
        let most = size.saturating_add(npy::MAX_HEADER_LEN);
        let file = match is_stdin {
            true => spool(io::stdin().lock(), most),
            false if path.is_file() => File::open(path),
            false => File::open(path).and_then(|pipe| spool(pipe, most)),
        };
        let file = file.with_context(|| format!("cannot read {name}"))?;
        let len = file.metadata()?.len();
        let mut packed = Self { file, name, start: 0, number: items.packed_number, is_transposed: false };
        // Raw bytes of exactly the right length may happen to be a whole `.npy` file.
        if let Some(start) = npy::header_len(&packed.file).filter(|_| items.is_selection || len != size) {
            let header =
                Header::read(&packed.file, start).with_context(|| format!("cannot read {}", packed.name))?;
            packed.take_header(&header, items)?;
            packed.start = start;
        }
        let (name, len) = (&packed.name, len - packed.start);
        ensure!(len >= size, "{name} has {len} bytes but the items need {size}; check the type and --count");
        ensure!(
            len == size,
            "{name} has more than the {size} bytes that the items need; check the type and --count"
        );
        Ok(packed)
    }

    fn take_header(&mut self, header: &Header, items: &Items) -> Result<()> {
        let name = &self.name;
        let wanted = items.array.as_ref().with_context(|| {
            format!("{name} is a .npy file, but the items are not one kind of this machine's numbers; pass raw bytes")
        })?;
        let (held, needed) = (Number::of_dtype(&header.dtype), items.packed_number.or(items.number));
        match held.zip(needed) {
            Some((held, needed)) => {
                ensure!(
                    held.element == needed.element,
                    "{name} holds {held}, not {needed}; to cast it, add --dtype {held}"
                );
                self.number = Some(held);
            }
            None => {
                let dtype = needed.map_or_else(|| wanted.dtype.clone(), Number::dtype);
                let [held, needed] = [&header.dtype, &dtype].map(|dtype| dtype.descr());
                ensure!(
                    header.dtype == dtype,
                    "{name} holds {held}, but the items are {needed}; convert it first"
                );
            }
        }
        // Axes of length 1 change nothing, and a flat list stands for a type of the notation in its packed order.
        let [held, needed] =
            [header, wanted].map(|it| it.shape.iter().filter(|&&len| len != 1).collect::<Vec<_>>());
        let is_flat = held.len() <= 1 || needed.len() <= 1;
        ensure!(
            held == needed || (is_flat && !items.is_selection),
            "{name} has the shape {:?}, but the items have {:?}; select as many, in the same order",
            header.shape,
            wanted.shape
        );
        self.is_transposed = held.len() > 1 && header.order != if is_flat { Order::C } else { wanted.order };
        ensure!(
            items.is_selection || !self.is_transposed,
            "{name} is in {:?} order, but the items are packed in the other; save it in that order",
            header.order
        );
        Ok(())
    }
}

/// Copies a pipe to a temporary file, so that its length can be checked before anything is written.
fn spool(pipe: impl Read, most: u64) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut pipe.take(most.saturating_add(1)), &mut file)?;
    Ok(file)
}
