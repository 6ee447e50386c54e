//! Everything that can go wrong.

pub(crate) mod allocation;
mod notation;

pub use self::notation::NotationError;
pub(crate) use self::notation::clipped;
use crate::element::{Architecture, Op, Predefined};

/// The result of a stridepack call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused. A refused call has written nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is explained by its variant's message")]
pub enum Error {
    /// The text is not a valid type.
    #[error(transparent)]
    Notation(Box<NotationError>),

    /// A constructor's argument, or entry `index` of it, breaks one of MPI's rules.
    #[error("`{argument}{}` {reason}", .index.map(|i| format!("[{i}]")).unwrap_or_default())]
    #[non_exhaustive]
    InvalidArgument { argument: &'static str, index: Option<usize>, reason: String },

    /// A size or a displacement does not fit in a signed 64-bit integer.
    #[error("the {quantity} overflows 64 bits; use smaller counts, strides or displacements")]
    #[non_exhaustive]
    Overflow { quantity: &'static str },

    /// The description is past one of the [`limits`](crate::limits).
    #[error("the description has more than {limit} {what}, which is the limit; simplify or split it")]
    #[non_exhaustive]
    LimitExceeded { what: &'static str, limit: usize },

    /// The packed buffer is shorter than the items.
    #[error(
        "{count} item(s) pack to {needed} bytes but the packed buffer holds {available}; \
         size it with `packed_size({count})`"
    )]
    #[non_exhaustive]
    BufferTooSmall { count: usize, needed: usize, available: usize },

    /// The items reach outside the memory they were given. Positions count from the origin.
    #[error(
        "{count} item(s) touch bytes {low}..{high} from the origin but the memory covers {start}..{end}; \
         pass more memory or move the origin"
    )]
    #[non_exhaustive]
    OutOfBounds { count: usize, low: i64, high: i64, start: i64, end: i64 },

    /// A range runs past the end of the packed stream.
    #[error("{len} bytes at offset {offset} run past the packed stream of {size} bytes; shorten the range")]
    #[non_exhaustive]
    RangeOutsideStream { offset: usize, len: usize, size: usize },

    /// The items name some byte twice, so they can be read but not written.
    #[error(
        "{count} item(s) of this type overlap, so some byte would be written twice; \
         check the displacements and the extent"
    )]
    #[non_exhaustive]
    Overlap { count: usize },

    /// The source and the target share a byte, and neither is a view.
    #[error("the source and the target overlap; check their origins, or go by way of a separate buffer")]
    SourceOverlapsTarget,

    /// A copy's source and target have different elements.
    #[error("element {element} is {} in the source but {} in the target; use types whose elements match in class and size", .from.name(), .to.name())]
    #[non_exhaustive]
    SignatureMismatch { element: u64, from: Predefined, to: Predefined },

    /// A buffer's element type does not match the datatype, or the other buffer's element type.
    #[error("{reason}")]
    #[non_exhaustive]
    ElementMismatch { reason: String },

    /// An array's shape or storage order does not match the datatype, or the other array.
    #[error("{reason}")]
    #[non_exhaustive]
    ShapeMismatch { reason: String },

    /// A call omitted its count, but its buffer holds exactly several items, so the default of 1 is probably a mistake.
    #[error(
        "there is room for exactly {items} items, but no count was given; give {items} for all, or 1 for the first"
    )]
    #[non_exhaustive]
    CountNeeded { items: u64 },

    /// A copy's source is longer than its target.
    #[error("the source has {size} bytes of data but the target takes {room}; raise the target's count")]
    #[non_exhaustive]
    Truncated { size: usize, room: usize },

    /// A cast's source or target holds something that is not a number, or a number that is too wide.
    #[error(
        "the {side} holds {}, which cannot be cast; use integers of up to 64 bits, bool, or real or complex numbers \
         of up to double precision", .element.name()
    )]
    #[non_exhaustive]
    NotCastable { side: &'static str, element: Predefined },

    /// A cast's source or target holds more than one kind of element.
    #[error("the {side} holds both {} and {}; cast each kind with a type of its own", .element.name(), .other.name())]
    #[non_exhaustive]
    MixedCast { side: &'static str, element: Predefined, other: Predefined },

    /// A cast's source has more numbers than its target.
    #[error("the source has {elements} numbers but the target takes {room}; raise the target's count")]
    #[non_exhaustive]
    CastTruncated { elements: usize, room: usize },

    /// An index in a call such as `pack_at` is out of range.
    #[error(
        "index {index}, at position {position}, is outside the {count} item(s); correct it, or raise the count"
    )]
    #[non_exhaustive]
    IndexOutOfRange { position: usize, index: i128, count: usize },

    /// MPI does not define the operation for one of the type's elements.
    #[error("{op} is not defined for {}; use another operation or leave that element out", .element.name())]
    #[non_exhaustive]
    UndefinedOp { op: Op, element: Predefined },

    /// A range of the packed stream starts or ends inside a number that must be converted or combined whole.
    #[error("byte {offset} of the stream lies inside an element; cut it at {start}")]
    #[non_exhaustive]
    InsideElement { offset: usize, start: usize },

    /// An integer is too large for the other representation.
    #[error(
        "the integer at displacement {displacement} does not fit in {size} bytes; send it as a type of fixed width, such as int64"
    )]
    #[non_exhaustive]
    DoesNotFit { displacement: i64, size: usize },

    /// The bytes are not a packed description that this release can read.
    #[error("cannot read the packed description: {reason}")]
    #[non_exhaustive]
    Description { reason: String },

    /// An address is not a multiple of the alignment that was claimed for it.
    #[error(
        "the address {address:#x} is not a multiple of {alignment}; claim less, or allocate with `AlignedBuffer`"
    )]
    #[non_exhaustive]
    Misaligned { address: usize, alignment: usize },

    /// Working memory could not be allocated.
    #[error("could not allocate {bytes} bytes to {purpose}; free some memory or move fewer items at once")]
    #[non_exhaustive]
    OutOfMemory { bytes: usize, purpose: &'static str },

    /// CUDA's driver is missing, too old or not loaded, or finds no GPU.
    #[error("no GPU can be used: {reason}")]
    #[non_exhaustive]
    NoGpu { reason: String },

    /// A GPU was to touch memory that it cannot reach.
    #[error(
        "the address {address:#x} is not in device, managed or pinned memory; check the pointer and the buffer's size, \
         or use the CPU's calls"
    )]
    #[non_exhaustive]
    NotGpuMemory { address: usize },

    /// The memory is on a different GPU from the stream.
    #[error(
        "the address {address:#x} is on GPU {owner} but the stream is on GPU {used}; use a stream of GPU {owner}"
    )]
    #[non_exhaustive]
    WrongDevice { address: usize, owner: i32, used: i32 },

    /// The operation is supported only on the CPU.
    #[error("{what} is not supported on a GPU; do it on the CPU")]
    #[non_exhaustive]
    NotOnGpu { what: String },

    /// CUDA's driver failed. The cause may be earlier work in the same context.
    #[error("CUDA could not {purpose}: {message} (error {code})")]
    #[non_exhaustive]
    Cuda { purpose: &'static str, code: i32, message: String },

    /// An environment variable has an invalid value.
    #[error("{variable} is `{value}`; set it to {expected}, or unset it")]
    #[non_exhaustive]
    Environment { variable: &'static str, value: String, expected: &'static str },
}

impl Error {
    #[cold]
    pub(crate) fn overflow(quantity: &'static str) -> Self {
        Self::Overflow { quantity }
    }

    #[cold]
    pub(crate) fn argument(argument: &'static str, index: Option<usize>, reason: String) -> Self {
        Self::InvalidArgument { argument, index, reason }
    }
}

/// Narrows an exact result to the 64 bits that every size and displacement must fit.
pub(crate) fn fit(value: i128, quantity: &'static str) -> Result<i64> {
    i64::try_from(value).map_err(|_| Error::Overflow { quantity })
}

/// Refuses an architecture in which a size has a value that no machine gives it.
pub(crate) fn check_architecture(architecture: &Architecture) -> Result<()> {
    let sizes = [
        ("long_size", architecture.long_size, [4, 8]),
        ("address_size", architecture.address_size, [4, 8]),
        ("wchar_size", architecture.wchar_size, [2, 4]),
    ];
    match sizes.into_iter().find(|(_, size, allowed)| !allowed.contains(size)) {
        Some((name, size, [a, b])) => Err(Error::argument(name, None, format!("is {size}; use {a} or {b}"))),
        None => Ok(()),
    }
}
