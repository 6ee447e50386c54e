//! Sizes that are the same on every CPU that the engine is tuned for.

pub(crate) const CACHE_LINE: u64 = 64;

/// The smallest page size. A shorter gap between two runs cannot contain an unmapped page.
pub(crate) const PAGE: usize = 4096;
