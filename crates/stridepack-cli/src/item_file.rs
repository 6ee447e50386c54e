//! Reads or writes the items in their file, one piece at a time.
//!
//! The file is mapped again for each piece, which releases the previous piece's pages and page tables. A piece with
//! long contiguous runs in the file goes through a buffer, with `pread` or `pwrite`, instead.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use memmap2::{Advice, MmapOptions, MmapRaw};
use stridepack::{Source, Target};

use crate::allocation::resize_buffer;
use crate::items::Items;
use crate::pieces::{self, FAULT_AROUND, Piece};
use crate::signals;

pub fn open(path: &Path, writable: bool) -> Result<File> {
    let name = path.display();
    // Check the kind of file first, because opening a named pipe blocks until it has a peer.
    let kind = path.metadata().with_context(|| format!("cannot open {name}"))?.file_type();
    ensure!(
        kind.is_file(),
        "{name} is not a regular file; the items need random access, so save the data to a file first"
    );
    File::options().read(true).write(writable).open(path).with_context(|| format!("cannot open {name}"))
}

pub struct ItemFile<'a> {
    items: &'a Items,
    path: PathBuf,
    file: File,
    writable: bool,
    /// The file offset of the lowest byte of the items.
    start: u64,
}

impl<'a> ItemFile<'a> {
    /// Opens the file, and checks that every byte of the items lies in it.
    pub fn open(items: &'a Items, path: &Path, writable: bool) -> Result<Self> {
        let (name, file) = (path.display(), open(path, writable)?);
        let len = file.metadata()?.len();
        let [low, high] =
            [items.reach.start, items.reach.end].map(|at| i128::from(at) + i128::from(items.origin));
        if items.size > 0 && low < 0 {
            bail!(
                "the type reaches {} bytes before the start of {name}; move its origin forward, with --offset {}",
                -low,
                -i128::from(items.reach.start)
            );
        }
        if items.size > 0 && high > len.into() {
            let advice = match items.is_selection {
                true => "it is shorter than its header says, so it may have been cut short",
                false => "check the type's sizes, --count and --offset",
            };
            bail!("{name} has {len} bytes but the items need {high}; {advice}");
        }
        signals::report_failure_of(path);
        Ok(Self { items, path: path.into(), file, writable, start: low as u64 })
    }

    /// Calls `visit` for each piece. `may_seek` says that the packed data can be read or written in any order.
    pub fn each_piece(&self, may_seek: bool, mut visit: impl FnMut(&Piece) -> Result<()>) -> Result<()> {
        if self.items.size == 0 {
            return Ok(());
        }
        let style = ProgressStyle::with_template(
            "{wide_bar} {binary_bytes}/{binary_total_bytes} {binary_bytes_per_sec} eta {eta}",
        )?;
        let progress =
            ProgressBar::new(self.items.size as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        pieces::each_piece(self.items, may_seek, &mut |piece| {
            visit(piece).map(|()| progress.inc(piece.len() as u64))
        })?;
        // Truncation does not always raise `SIGBUS`: the rest of the file's last page reads as zeros. So check the
        // length.
        self.check_not_cut_short()
    }

    /// Fills `packed`, which is as long as the piece. `scratch` is a buffer to reuse.
    pub fn pack(&self, piece: &Piece, scratch: &mut Vec<u8>, packed: &mut [u8]) -> Result<()> {
        let Some(runs) = &piece.file_runs else {
            let mapping = self.map()?;
            // SAFETY: the mapping is readable for its length. As with any program that maps a file, another that
            // changes it meanwhile changes the result.
            let memory = unsafe { Source::from_raw_parts(mapping.as_ptr(), mapping.len()) };
            return Ok(piece.pack(memory.with_origin(self.items.reach.start.wrapping_neg()), packed)?);
        };
        resize_buffer(scratch, piece.len())?;
        for (run, bytes) in runs.iter().zip(scratch.chunks_mut(piece.len() / runs.len())) {
            match self.file.read_exact_at(bytes, self.position(run.start)) {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    bail!(signals::cut_short(&self.path))
                }
                outcome => outcome.with_context(|| format!("cannot read {}", self.path.display()))?,
            }
        }
        Ok(piece.pack(Source::new(scratch), packed)?)
    }

    /// The reverse of [`pack`](Self::pack).
    pub fn unpack(&self, piece: &Piece, scratch: &mut Vec<u8>, packed: &[u8]) -> Result<()> {
        let Some(runs) = &piece.file_runs else {
            let mapping = self.map()?;
            // SAFETY: the mapping is writable for its length, and nothing else in this process refers to it.
            let memory = unsafe { Target::from_raw_parts(mapping.as_mut_ptr(), mapping.len()) };
            return Ok(piece.unpack(packed, memory.with_origin(self.items.reach.start.wrapping_neg()))?);
        };
        resize_buffer(scratch, piece.len())?;
        piece.unpack(packed, Target::new(scratch))?;
        // If the file has been truncated, writing would extend it again and hide the loss.
        self.check_not_cut_short()?;
        (runs.iter().zip(scratch.chunks(piece.len() / runs.len())))
            .try_for_each(|(run, bytes)| self.file.write_all_at(bytes, self.position(run.start)))
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn check_not_cut_short(&self) -> Result<()> {
        ensure!(self.file.metadata()?.len() >= self.start + self.span(), signals::cut_short(&self.path));
        Ok(())
    }

    /// The distance from the items' lowest byte to just past their highest.
    fn span(&self) -> u64 {
        self.items.reach.end.abs_diff(self.items.reach.start)
    }

    /// Where a displacement of the items lies in the file.
    fn position(&self, displacement: i64) -> u64 {
        self.start + displacement.abs_diff(self.items.reach.start)
    }

    /// Maps the part of the file that the items span.
    fn map(&self) -> Result<MmapRaw> {
        let (span, mut options) = (self.span(), MmapOptions::new());
        options.offset(self.start).len(span as usize);
        let mapping =
            if self.writable { options.map_raw(&self.file) } else { options.map_raw_read_only(&self.file) };
        let mapping =
            mapping.with_context(|| format!("cannot map {span} bytes of the file; is `ulimit -v` set?"))?;
        // For short, widely spaced segments, turn read-ahead off: it would fetch mostly gaps.
        let segments = self.items.segments;
        if u128::from(span / segments) > FAULT_AROUND
            && u128::from(self.items.size as u64 / segments) < FAULT_AROUND
        {
            mapping.advise(Advice::Random)?;
        }
        Ok(mapping)
    }

    /// Allocates disk blocks for each page that the items touch in a sparse file. Otherwise a full disk would kill the
    /// process with `SIGBUS` halfway through writing to the mapping.
    #[cfg(target_os = "linux")]
    pub fn preallocate(&self) -> Result<()> {
        use rustix::fs::{FallocateFlags, SeekFrom, fallocate, seek};

        let Items { committed, count, size, .. } = self.items;
        let (page, end) = (rustix::param::page_size() as u64, self.start + self.span());
        if *size == 0 || seek(&self.file, SeekFrom::Hole(self.start)).is_ok_and(|hole| hole >= end) {
            return Ok(());
        }
        // A sparse bitmap of the pages, 64 to a word, since a transposing type returns to each page many times.
        let mut touched = foldhash::HashMap::<u64, u64>::default();
        let no_memory =
            "there is not enough memory to list the pages to be written; unpack fewer items at once";
        for run in committed.segments(*count, 0)? {
            let first = self.position(run.displacement);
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
                outcome => outcome.map_err(std::io::Error::from)?,
            }
        }
        Ok(())
    }

    /// Waits until what was written is on the disk, so that an error there is not missed.
    pub fn sync(&self) -> Result<()> {
        Ok(self.file.sync_data()?)
    }
}
