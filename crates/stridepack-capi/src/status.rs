//! Status codes and their messages, and the guard that keeps errors and panics from crossing into C.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use engine::Error;

/// Success.
pub const SPK_OK: c_int = 0;
/// An argument is null or out of range.
pub const SPK_ERR_ARGUMENT: c_int = 1;
/// The text is not a valid type.
pub const SPK_ERR_NOTATION: c_int = 2;
/// A size or a displacement overflows 64 bits.
pub const SPK_ERR_OVERFLOW: c_int = 3;
/// The description is past a limit of size or nesting.
pub const SPK_ERR_LIMIT: c_int = 4;
/// A buffer is too short, or a range lies outside the stream.
pub const SPK_ERR_BUFFER: c_int = 5;
/// The items to be written overlap one another, or a copy's source.
pub const SPK_ERR_OVERLAP: c_int = 6;
/// Memory could not be allocated.
pub const SPK_ERR_MEMORY: c_int = 7;
/// A `STRIDEPACK_` environment variable has a bad value.
pub const SPK_ERR_ENVIRONMENT: c_int = 8;
/// A bug in stridepack.
pub const SPK_ERR_INTERNAL: c_int = 9;

/// A copy's source is longer than its target.
pub const SPK_ERR_TRUNCATE: c_int = 10;
/// The two sides, or a type and its array, have different elements; or a cast cannot take those of one side.
pub const SPK_ERR_SIGNATURE: c_int = 11;
/// The operation is not defined for one of the type's elements.
pub const SPK_ERR_OP: c_int = 12;
/// A value does not fit the other representation.
pub const SPK_ERR_CONVERSION: c_int = 13;
/// The bytes are not a packed description that this release can read.
pub const SPK_ERR_DESCRIPTION: c_int = 14;
/// An attribute's callback failed, or a call into an MPI.
pub const SPK_ERR_CALLBACK: c_int = 15;
/// CUDA's driver is not loaded, or is too old.
pub const SPK_ERR_NO_GPU: c_int = 16;
/// A buffer is in the wrong memory: a stream's GPU cannot reach it, or an exchange was given a GPU's.
pub const SPK_ERR_GPU_MEMORY: c_int = 17;
/// CUDA's driver failed.
pub const SPK_ERR_CUDA: c_int = 18;
/// An index in a call such as `spk_pack_at` is out of range.
pub const SPK_ERR_INDEX: c_int = 19;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// What a status code means. The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn spk_error_string(code: c_int) -> *const c_char {
    match code {
        SPK_OK => c"success",
        SPK_ERR_ARGUMENT => c"an argument is null or out of range",
        SPK_ERR_NOTATION => c"the text is not a valid type",
        SPK_ERR_OVERFLOW => c"a size or a displacement overflows 64 bits",
        SPK_ERR_LIMIT => c"the description is past a limit of size or nesting",
        SPK_ERR_BUFFER => c"a buffer is too short, or a range lies outside the stream",
        SPK_ERR_OVERLAP => c"the items to be written overlap one another, or the source",
        SPK_ERR_MEMORY => c"out of memory",
        SPK_ERR_ENVIRONMENT => c"a STRIDEPACK_ environment variable has a bad value",
        SPK_ERR_INTERNAL => c"internal error; please report it",
        SPK_ERR_TRUNCATE => c"the source is longer than the target",
        SPK_ERR_SIGNATURE => c"the source and the target have different elements",
        SPK_ERR_OP => c"the operation is not defined for the type",
        SPK_ERR_CONVERSION => c"a value does not fit the other representation",
        SPK_ERR_DESCRIPTION => c"the bytes are not a packed description that this release can read",
        SPK_ERR_CALLBACK => c"an attribute's callback failed, or a call into an MPI",
        SPK_ERR_NO_GPU => c"CUDA's driver is not loaded, or is too old",
        SPK_ERR_GPU_MEMORY => c"a buffer is in memory that the call cannot reach",
        SPK_ERR_CUDA => c"CUDA's driver failed",
        SPK_ERR_INDEX => c"an index is outside the items",
        _ => c"not a stridepack status code",
    }
    .as_ptr()
}

/// The cause and the fix of this thread's last failure, or "" if there was none.
/// The string is valid until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn spk_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// A status code whose message has been recorded.
pub(crate) struct Failure(c_int);

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

impl Failure {
    #[cold]
    pub fn new(code: c_int, message: &str) -> Self {
        let message = CString::new(message.replace('\0', "")).unwrap_or_default();
        // This fails only in a thread that is exiting, which can no longer read the message.
        let _ = LAST_ERROR.try_with(|last| last.replace(message));
        Self(code)
    }

    pub fn message(self) -> String {
        LAST_ERROR.try_with(|last| last.borrow().to_string_lossy().into_owned()).unwrap_or_default()
    }

    #[cold]
    pub fn null(argument: &str) -> Self {
        Self::new(SPK_ERR_ARGUMENT, &format!("`{argument}` is null; pass a valid pointer"))
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        Self::new(code_of(&error), &error.to_string())
    }
}

fn code_of(error: &Error) -> c_int {
    match error {
        Error::Notation(notation) => match notation.cause() {
            Some(cause @ (Error::Overflow { .. } | Error::LimitExceeded { .. })) => code_of(cause),
            _ => SPK_ERR_NOTATION,
        },
        Error::InvalidArgument { .. } | Error::InsideElement { .. } => SPK_ERR_ARGUMENT,
        Error::ShapeMismatch { .. } | Error::CountNeeded { .. } => SPK_ERR_ARGUMENT,
        Error::ElementMismatch { .. } => SPK_ERR_SIGNATURE,
        Error::Overflow { .. } => SPK_ERR_OVERFLOW,
        Error::LimitExceeded { .. } => SPK_ERR_LIMIT,
        Error::BufferTooSmall { .. } | Error::OutOfBounds { .. } | Error::RangeOutsideStream { .. } => {
            SPK_ERR_BUFFER
        }
        Error::Overlap { .. } | Error::SourceOverlapsTarget => SPK_ERR_OVERLAP,
        Error::Truncated { .. } | Error::CastTruncated { .. } => SPK_ERR_TRUNCATE,
        Error::SignatureMismatch { .. } | Error::NotCastable { .. } | Error::MixedCast { .. } => {
            SPK_ERR_SIGNATURE
        }
        Error::IndexOutOfRange { .. } => SPK_ERR_INDEX,
        Error::UndefinedOp { .. } | Error::NotOnGpu { .. } => SPK_ERR_OP,
        Error::NoGpu { .. } => SPK_ERR_NO_GPU,
        Error::NotGpuMemory { .. } | Error::WrongDevice { .. } => SPK_ERR_GPU_MEMORY,
        Error::Cuda { .. } => SPK_ERR_CUDA,
        Error::DoesNotFit { .. } => SPK_ERR_CONVERSION,
        Error::Description { .. } => SPK_ERR_DESCRIPTION,
        Error::OutOfMemory { .. } => SPK_ERR_MEMORY,
        Error::Environment { .. } => SPK_ERR_ENVIRONMENT,
        _ => SPK_ERR_INTERNAL,
    }
}

/// Runs the body of an exported function, and turns its error or panic into a status code.
#[inline(always)]
pub(crate) fn guard(body: impl FnOnce() -> Outcome) -> c_int {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => SPK_OK,
        Ok(Err(Failure(code))) => code,
        Err(_) => {
            Failure::new(SPK_ERR_INTERNAL, "stridepack panicked; please report the message it printed").0
        }
    }
}
