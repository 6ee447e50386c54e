//! Reads or writes items in a memory-mapped file, one piece of the packed stream at a time.
//!
//! The file is mapped again for each piece, which releases the pages and page tables of the one before.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use memmap2::{Advice, MmapOptions, MmapRaw};
use stridepack::{Committed, Converter, Options, Source, Target};

use crate::{signals, type_argument};

/// Roughly the most bytes of the file that one piece should make resident.
const MAX_RESIDENT_BYTES: u128 = 64 << 20;
/// The bounds on the size of one piece of the packed stream.
const PIECE_BYTES: Range<usize> = 256..12 << 20;

/// Linux's fault-around: touching one byte can map this many bytes round it.
const FAULT_AROUND: u128 = 64 << 10;

/// Where the items lie in the file.
#[derive(clap::Args)]
pub struct Placement {
    /// How many items, each an extent after the last
    #[arg(long, value_name = "N", default_value_t = 1)]
    count: usize,
    /// Where the type's origin lies in the file
    #[arg(long, value_name = "BYTES", default_value_t = 0, allow_negative_numbers = true)]
    offset: i64,
    /// The packed bytes are in MPI's portable, big-endian representation
    #[arg(long)]
    external32: bool,
}

/// The items that a command moves: their type, count and position in a file.
pub struct FileLayout {
    committed: Committed,
    converter: Option<Converter>,
    count: usize,
    /// The bytes of the packed stream.
    pub size: usize,
    /// The bytes that the items span, relative to the origin.
    reach: Range<i64>,
    origin: i64,
}

impl FileLayout {
    pub fn new(datatype: &str, placement: &Placement) -> Result<Self> {
        let mut options = Options::from_env()?;
        if std::env::var_os("STRIDEPACK_THREADS").is_none_or(|threads| threads.is_empty()) {
            options.threads = usize::MAX;
        }
        let (committed, count) = (type_argument::commit(datatype, options)?, placement.count);
        let converter = placement.external32.then(|| committed.external32()).transpose()?;
        let size = converter
            .as_ref()
            .map_or_else(|| committed.packed_size(count), |converter| converter.packed_size(count))?;
        Ok(Self {
            reach: committed.reach(count)?,
            committed,
            converter,
            count,
            size,
            origin: placement.offset,
        })
    }

    pub fn pack_range(&self, memory: Source, offset: usize, packed: &mut [u8]) -> stridepack::Result<()> {
        match &self.converter {
            Some(converter) => converter.pack_range(self.count, memory, offset, packed),
            None => self.committed.pack_range(self.count, memory, offset, packed),
        }
    }

    pub fn unpack_range(&self, offset: usize, packed: &[u8], memory: Target) -> stridepack::Result<()> {
        match &self.converter {
            Some(converter) => converter.unpack_range(self.count, offset, packed, memory),
            None => self.committed.unpack_range(self.count, offset, packed, memory),
        }
    }

    /// Opens the file, and checks that every byte of the items lies in it.
    pub fn open(&self, path: &Path, writable: bool) -> Result<MappedFile<'_>> {
        let name = path.display();
        // Check the kind of file first, because opening a named pipe blocks until it has a peer.
        let kind = path.metadata().with_context(|| format!("cannot open {name}"))?.file_type();
        ensure!(
            kind.is_file(),
            "{name} is not a regular file; the items need random access, so save the data to a file first"
        );
        let file = File::options()
            .read(true)
            .write(writable)
            .open(path)
            .with_context(|| format!("cannot open {name}"))?;
        let len = file.metadata()?.len();
        let [low, high] =
            [self.reach.start, self.reach.end].map(|at| i128::from(at) + i128::from(self.origin));
        if self.size > 0 && low < 0 {
            bail!(
                "the type reaches {} bytes before the start of {name}; move its origin forward, with --offset {}",
                -low,
                -i128::from(self.reach.start)
            );
        }
        if self.size > 0 && high > len.into() {
            bail!(
                "{name} has {len} bytes but the items need {high}; check the type's sizes, --count and --offset"
            );
        }
        if let Some(header) = npy_header_len(&file).filter(|&header| self.size > 0 && low < header.into()) {
            // The header's bytes may be what is wanted, so this is only a warning.
            let _ = writeln!(
                io::stderr(),
                "stridepack: warning: {name} is a .npy file, and the items start in its header; to reach its array, \
                 add --offset {header}"
            );
        }
        signals::report_failure_of(path);
        Ok(MappedFile { items: self, path: path.into(), file, writable, start: low as u64 })
    }
}

/// The bytes before the array of a file in NumPy's format, or `None` for any other file.
fn npy_header_len(file: &File) -> Option<u64> {
    let mut start = [0; 12];
    file.read_exact_at(&mut start, 0).ok()?;
    match *start.strip_prefix(b"\x93NUMPY")? {
        [1, _, a, b, ..] => Some(10 + u64::from(u16::from_le_bytes([a, b]))),
        [_, _, a, b, c, d] => Some(12 + u64::from(u32::from_le_bytes([a, b, c, d]))),
        _ => None,
    }
}

pub struct MappedFile<'a> {
    items: &'a FileLayout,
    path: PathBuf,
    file: File,
    writable: bool,
    /// The file offset of the lowest byte of the items.
    start: u64,
}

impl MappedFile<'_> {
    /// Calls `visit` for each piece with its range in the packed stream, a mapping of the items, and the origin's
    /// offset in the mapping.
    pub fn each_piece(&self, mut visit: impl FnMut(Range<usize>, &MmapRaw, i64) -> Result<()>) -> Result<()> {
        let FileLayout { committed, converter, count, size, reach, .. } = self.items;
        if *size == 0 {
            return Ok(());
        }
        let (span, segments) = (reach.end.abs_diff(reach.start), committed.segment_count(*count)?);
        let touched = u128::from(span).min(*size as u128 + u128::from(segments) * FAULT_AROUND);
        let piece = ((MAX_RESIDENT_BYTES * *size as u128 / touched) as usize)
            .clamp(PIECE_BYTES.start, PIECE_BYTES.end);
        // For short, widely spaced segments, turn read-ahead off: it would fetch mostly gaps.
        let scattered =
            u128::from(span / segments) > FAULT_AROUND && ((*size as u64 / segments) as u128) < FAULT_AROUND;

        let style = ProgressStyle::with_template(
            "{wide_bar} {binary_bytes}/{binary_total_bytes} {binary_bytes_per_sec} eta {eta}",
        )?;
        let progress = ProgressBar::new(*size as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        let mut options = MmapOptions::new();
        options.offset(self.start).len(span as usize);
        let mut start = 0;
        while start < *size {
            let mapping = if self.writable {
                options.map_raw(&self.file)
            } else {
                options.map_raw_read_only(&self.file)
            };
            let mapping = mapping
                .with_context(|| format!("cannot map {span} bytes of the file; is `ulimit -v` set?"))?;
            if scattered {
                mapping.advise(Advice::Random)?;
            }
            let end = (start + piece).min(*size);
            let end = converter.as_ref().map_or(end, |converter| converter.boundary_before(end));
            visit(start..end, &mapping, reach.start.wrapping_neg())?;
            progress.set_position(end as u64);
            start = end;
        }
        // A file that now ends inside a page gives zeros for the rest of that page, and no signal.
        ensure!(self.file.metadata()?.len() >= self.start + span, signals::cut_short(&self.path));
        Ok(())
    }

    /// Allocates disk blocks for each page that the items touch in a sparse file. Otherwise a full disk would kill the
    /// process with `SIGBUS` halfway through writing to the mapping.
    #[cfg(target_os = "linux")]
    pub fn preallocate(&self) -> Result<()> {
        use rustix::fs::{FallocateFlags, SeekFrom, fallocate, seek};

        let FileLayout { committed, count, reach, size, .. } = self.items;
        let (page, end) = (rustix::param::page_size() as u64, self.start + reach.end.abs_diff(reach.start));
        if *size == 0 || seek(&self.file, SeekFrom::Hole(self.start)).is_ok_and(|hole| hole >= end) {
            return Ok(());
        }
        // A sparse bitmap of the pages, 64 to a word, since a transposing type returns to each page many times.
        let mut touched = foldhash::HashMap::<u64, u64>::default();
        let no_memory =
            "there is not enough memory to list the pages to be written; unpack fewer items at once";
        for run in committed.segments(*count, 0)? {
            let first = self.start + run.displacement.abs_diff(reach.start);
            for number in first / page..(first + run.len as u64).div_ceil(page) {
                touched.try_reserve(1).context(no_memory)?;
                *touched.entry(number / 64).or_default() |= 1 << (number % 64);
            }
        }
        let mut sorted = Vec::new();
        sorted.try_reserve_exact(touched.len()).context(no_memory)?;
        sorted.extend(touched);
        sorted.sort_unstable();
        let numbers = |(word, bits): (u64, u64)| {
            (0..64).filter(move |bit| bits >> bit & 1 == 1).map(move |bit| 64 * word + bit)
        };
        let mut numbers = sorted.into_iter().flat_map(numbers).peekable();
        while let Some(first) = numbers.next() {
            let pages = (1..).find(|&pages| numbers.next_if_eq(&(first + pages)).is_none()).unwrap_or(1);
            match fallocate(
                &self.file,
                FallocateFlags::KEEP_SIZE,
                first * page,
                (pages * page).min(end - first * page),
            ) {
                Err(rustix::io::Errno::OPNOTSUPP) => break,
                outcome => outcome.map_err(io::Error::from)?,
            }
        }
        Ok(())
    }

    /// Waits until what was written is on the disk, so that an error there is not missed.
    pub fn sync(&self) -> Result<()> {
        Ok(self.file.sync_data()?)
    }
}

/// Resizes a buffer to `len` bytes. Running out of memory is an error, not an abort.
pub fn resize_buffer(buffer: &mut Vec<u8>, len: usize) -> Result<()> {
    buffer.try_reserve_exact(len.saturating_sub(buffer.len())).with_context(|| {
        format!("cannot allocate a buffer of {len} bytes; free some memory, or raise `ulimit -v`")
    })?;
    buffer.resize(len, 0);
    Ok(())
}
