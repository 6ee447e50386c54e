//! `stridepack unpack`. It writes in place, so everything is checked before the first byte.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use stridepack::internal::Number;
use stridepack::{Order, Predefined, Target};

use crate::allocation::resize_buffer;
use crate::dtype::Dtype;
use crate::item_file::{self, ItemFile};
use crate::items::{self, Items, Placement};
use crate::npy::{self, Header};
use crate::output::ensure_different;
use crate::signals;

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
    // Overlap between two pieces cannot be seen from either. Unpacking an empty range makes the engine check all the
    // items for overlap, without writing.
    // SAFETY: an empty range touches no memory.
    let nowhere = unsafe { Target::from_raw(std::ptr::null_mut()) };
    items.committed.unpack_range(items.count, 0, &[0_u8; 0], nowhere)?;
    packed.check_values(&items).with_context(|| format!("{} was not written", path.display()))?;
    #[cfg(target_os = "linux")]
    target.preallocate().with_context(|| format!("{} was not written", path.display()))?;
    let unfinished =
        format!("{} is partly written; running the same command again completes it", path.display());
    signals::report_interruption(&unfinished);
    scatter(&items, &packed, &target).and_then(|()| target.sync()).context(unfinished)
}

fn scatter(items: &Items, packed: &Packed, target: &ItemFile) -> Result<()> {
    let mut caster = items.caster(packed.number, items.number);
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
    })
}

/// The packed data, which has been checked to be exactly what the items need.
struct Packed {
    file: File,
    name: String,
    /// The offset of the data: the length of the `.npy` header, if there is one.
    start: u64,
    /// The type of the packed numbers, if they may need a cast to the items' type.
    number: Option<Number>,
    /// Whether it is a `.npy` array in the opposite order, C or Fortran, to the items'.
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
        // If the type is plain bytes and the length matches exactly, a NumPy header is treated as part of the data.
        let is_raw = !items.is_selection
            && len == size
            && items.committed.datatype().underlying() == Some(Predefined::Byte);
        if !is_raw {
            npy::refuse_npz(&packed.file, &packed.name)?;
            if let Some(start) = npy::header_len(&packed.file) {
                let header = Header::read(&packed.file, start)
                    .with_context(|| format!("cannot read {}", packed.name))?;
                packed.take_header(&header, items)?;
                packed.start = start;
            }
        }
        let (name, len) = (&packed.name, len - packed.start);
        ensure!(len >= size, "{name} has {len} bytes but the items need {size}; check the type and --count");
        ensure!(
            len == size,
            "{name} has more than the {size} bytes that the items need; check the type and --count"
        );
        Ok(packed)
    }

    /// Refuses a value that would not survive its cast.
    fn check_values(&self, items: &Items) -> Result<()> {
        const PIECE_BYTES: u64 = 1 << 20;
        let Some(mut caster) = items.caster(self.number, items.number).filter(|it| it.may_refuse()) else {
            return Ok(());
        };
        let (size, mut piece) = (items.cast_offset(items.size), Vec::new());
        (0..size).step_by(PIECE_BYTES as usize).try_for_each(|offset| {
            resize_buffer(&mut piece, PIECE_BYTES.min(size - offset) as usize)?;
            self.file
                .read_exact_at(&mut piece, self.start + offset)
                .with_context(|| format!("cannot read {}", self.name))?;
            caster.cast(&piece).map(drop)
        })
    }

    fn take_header(&mut self, header: &Header, items: &Items) -> Result<()> {
        let name = &self.name;
        let wanted = items.array.as_ref().with_context(|| {
            format!("{name} is a .npy file, but the items are not one kind of this machine's numbers; pass raw bytes")
        })?;
        let (held, needed) = (header.dtype.number(), items.packed_number.or(items.number));
        match held.zip(needed) {
            Some((held, needed)) => {
                ensure!(
                    held.element == needed.element,
                    "{name} holds {held}, not {needed}; to cast it, add --dtype {}",
                    held.element.name()
                );
                self.number = Some(held);
            }
            None => {
                let (held, needed) = (
                    &header.dtype,
                    needed.and_then(Dtype::of_number).unwrap_or_else(|| wanted.dtype.clone()),
                );
                ensure!(*held == needed, "{name} holds {held}, but the items are {needed}; convert it first");
            }
        }
        // Axes of length 1 are ignored. Unless the items are a selection, a one-dimensional shape matches any other, in
        // packed order.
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
