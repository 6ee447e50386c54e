//! Sizes that are the same on every CPU that the engine is tuned for.

pub(crate) const CACHE_LINE: u64 = 64;

/// The smallest page. A gap shorter than this cannot hold a whole one.
pub(crate) const PAGE: usize = 4096;
