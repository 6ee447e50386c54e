//! Memory in which only chosen pages can be touched.

use std::collections::BTreeSet;
use std::ops::Range;

const PAGE: i64 = 4096;

/// Linux allows a process 65,530 mappings. A stretch of open pages takes two, in each of a test's two buffers.
const MOST_STRETCHES: usize = 15_000;

/// Address space for a range of displacements. Only the pages that hold a given byte are accessible.
pub struct Guarded {
    mapping: *mut u8,
    len: usize,
    /// Where displacement 0 lies in the mapping.
    origin: i64,
    open: Vec<Range<i64>>,
}

/// Where the bytes lie in their pages.
#[derive(Clone, Copy, Debug)]
pub enum Fit {
    /// The lowest is this far past the start of a page.
    Start(i64),
    /// The highest ends a page.
    End,
}

impl Guarded {
    /// `runs` are ranges of displacements, of which there is at least one.
    pub fn new(runs: impl Iterator<Item = Range<i64>> + Clone, fit: Fit, rng: &mut fastrand::Rng) -> Self {
        let low = runs.clone().map(|run| run.start).min().unwrap();
        let high = runs.clone().map(|run| run.end).max().unwrap();
        let origin = PAGE - low
            + match fit {
                Fit::Start(offset) => offset,
                Fit::End => (low - high).rem_euclid(PAGE),
            };
        let len = (origin + high + 2 * PAGE) as usize;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping aliases nothing.
        let mapping = unsafe { libc::mmap(std::ptr::null_mut(), len, libc::PROT_NONE, flags, -1, 0) };
        assert_ne!(mapping, libc::MAP_FAILED);

        let pages: BTreeSet<i64> =
            runs.flat_map(|run| (origin + run.start) / PAGE..=(origin + run.end - 1) / PAGE).collect();
        let pages: Vec<i64> = pages.into_iter().collect();
        let open = pages
            .chunk_by(|a, b| a + 1 == *b)
            .map(|run| run[0] * PAGE..(run[run.len() - 1] + 1) * PAGE)
            .collect();
        let mut guarded = Self { mapping: mapping.cast(), len, origin, open };
        guarded.protect(libc::PROT_READ | libc::PROT_WRITE);
        guarded
            .open
            .clone()
            .into_iter()
            .for_each(|range| rng.fill(guarded.bytes_mut(range.start - origin..range.end - origin)));
        guarded
    }

    fn protect(&self, protection: i32) {
        // The gaps among the rest go unguarded; a few random types in a million have any.
        let (apart, rest) = self.open.split_at(self.open.len().min(MOST_STRETCHES));
        let together = rest.first().zip(rest.last()).map(|(first, last)| first.start..last.end);
        for range in apart.iter().chain(&together) {
            // SAFETY: the range is whole pages of this mapping.
            let status = unsafe {
                libc::mprotect(
                    self.mapping.add(range.start as usize).cast(),
                    (range.end - range.start) as usize,
                    protection,
                )
            };
            assert_eq!(status, 0);
        }
    }

    pub fn read_only(self) -> Self {
        self.protect(libc::PROT_READ);
        self
    }

    pub fn origin(&self) -> *mut u8 {
        self.mapping.wrapping_offset(self.origin as isize)
    }

    pub fn bytes(&self, range: Range<i64>) -> &[u8] {
        // SAFETY: callers name only open pages; a mistake faults, which fails the test.
        unsafe {
            std::slice::from_raw_parts(
                self.origin().wrapping_offset(range.start as isize),
                (range.end - range.start) as usize,
            )
        }
    }

    pub fn bytes_mut(&mut self, range: Range<i64>) -> &mut [u8] {
        // SAFETY: as above.
        unsafe {
            std::slice::from_raw_parts_mut(
                self.origin().wrapping_offset(range.start as isize),
                (range.end - range.start) as usize,
            )
        }
    }

    /// Every accessible byte, gaps included.
    pub fn snapshot(&self) -> Vec<u8> {
        self.open
            .iter()
            .map(|range| self.bytes(range.start - self.origin..range.end - self.origin))
            .collect::<Vec<_>>()
            .concat()
    }

    pub fn restore(&mut self, mut snapshot: &[u8]) {
        for range in self.open.clone() {
            let (part, rest) = snapshot.split_at((range.end - range.start) as usize);
            self.bytes_mut(range.start - self.origin..range.end - self.origin).copy_from_slice(part);
            snapshot = rest;
        }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own.
        unsafe { libc::munmap(self.mapping.cast(), self.len) };
    }
}
