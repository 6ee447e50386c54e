//! The key that tells a move's possible kernels apart. `choice.rs` works it out.

use super::indices::IndexKind;
use super::operation::Operation;

/// All that a move's code depends on, besides its plans. Each pair is for the source and the target.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    pub(super) operation: Operation,
    /// The bytes that are found with one address. They differ only in a cast.
    pub(super) units: [u8; 2],
    /// The bytes of each access.
    pub(super) widths: [u8; 2],
    /// How many units share one access to packed bytes.
    pub(super) group: u8,
    /// How many such groups a thread moves, without tiles.
    pub(super) depth: u8,
    /// Positions need 64 bits.
    pub(super) is_wide: bool,
    /// The side has several items.
    pub(super) is_repeated: [bool; 2],
    /// Narrow units are copied or cast, and both sides start at a word. A tile may then move them as words.
    pub(super) are_words_aligned: bool,
    /// It may go by the kernel for narrow records.
    pub(super) is_narrow_pack: bool,
    /// The counts, for a move that may go by tiles.
    pub(super) tiled: Option<[usize; 2]>,
    /// The kind of its indices, and whether they come in segments.
    pub(super) list: Option<(IndexKind, bool)>,
}
