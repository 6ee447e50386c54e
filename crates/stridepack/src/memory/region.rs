//! An address, with the bounds that a call is checked against.

/// A type's origin, and the displacements from it that may be touched.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Region {
    pub origin: *mut u8,
    start: i64,
    end: i64,
}

impl Region {
    #[inline]
    pub fn new(start: *mut u8, len: usize) -> Self {
        Self { origin: start, start: 0, end: len.min(isize::MAX as usize) as i64 }
    }

    #[inline]
    pub fn unbounded(origin: *mut u8) -> Self {
        // With a null origin the displacements are absolute addresses in any allocation, so use exposed provenance.
        Self {
            origin: std::ptr::with_exposed_provenance_mut(origin.expose_provenance()),
            start: i64::MIN,
            end: i64::MAX,
        }
    }

    /// The same memory with its origin `by` bytes further on.
    #[inline]
    pub fn moved(self, by: i64) -> Self {
        match (self.start.checked_sub(by), self.end.checked_sub(by)) {
            (Some(start), Some(end)) => Self { origin: self.origin.wrapping_offset(by as isize), start, end },
            // Unbounded memory stays unbounded. Bounded memory never has both limits, so it cannot be mistaken for it.
            _ if self.bounds() == (i64::MIN, i64::MAX) => {
                Self { origin: self.origin.wrapping_offset(by as isize), ..self }
            }
            _ => Self { start: 0, end: 0, ..self },
        }
    }

    #[inline(always)]
    pub fn covers(&self, low: i64, high: i64) -> bool {
        self.start <= low && high <= self.end
    }

    #[inline(always)]
    pub fn bounds(&self) -> (i64, i64) {
        (self.start, self.end)
    }

    /// How far the origin lies from the start of bounded memory.
    #[inline(always)]
    pub fn origin_offset(&self) -> i64 {
        if self.start == i64::MIN { 0 } else { -self.start }
    }

    /// The bytes from the origin on.
    #[inline(always)]
    pub fn room(&self) -> usize {
        if self.start <= 0 { self.end.max(0) as usize } else { 0 }
    }
}
