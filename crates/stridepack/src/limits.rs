//! The sizes past which a description is refused.

/// The most constructors that may be nested in one type.
pub const MAX_NESTING: usize = 256;

/// The most entries in one list of block lengths, displacements or types.
pub const MAX_LIST_LEN: usize = 1 << 27;

/// The most dimensions of a subarray, a distributed array or a slice.
pub const MAX_DIMENSIONS: usize = 64;

/// The most bytes of notation.
pub const MAX_NOTATION_LEN: usize = 512 << 20;
