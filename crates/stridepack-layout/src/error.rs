//! The library's errors.

use std::path::{Path, PathBuf};

/// The result of most calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text names the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read or written.
    #[error("cannot use {}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        cause: std::io::Error,
    },
    /// A build has no debug information, or none about types.
    #[error("{0}")]
    #[non_exhaustive]
    NoDebugInfo(String),
    /// A binary, contract or snapshot is damaged, of another kind, or past a limit.
    #[error("{0}")]
    #[non_exhaustive]
    BadFile(String),
    /// A compiler cannot be run, or rejects the source.
    #[error("{0}")]
    #[non_exhaustive]
    Compiler(String),
    /// No type or member has the name.
    #[error("{0}")]
    #[non_exhaustive]
    UnknownName(String),
    /// Several different types have the name.
    #[error("{0}")]
    #[non_exhaustive]
    AmbiguousName(String),
    /// Some members cannot be represented in a datatype, or converted to another build.
    #[error("{0}")]
    #[non_exhaustive]
    Refused(String),
    /// A value that was passed is out of range.
    #[error("{0}")]
    #[non_exhaustive]
    Argument(String),
    /// The datatype engine failed.
    #[error(transparent)]
    Engine(#[from] stridepack::Error),
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }
}

/// A description of what is wrong with a file. The caller, which knows the file's name, turns it into an [`Error`].
#[derive(Debug)]
pub(crate) struct FormatError(pub Box<str>);

impl FormatError {
    pub fn new(what: impl ToString) -> Self {
        Self(what.to_string().into())
    }

    pub fn in_binary(self, name: &str) -> Error {
        Error::BadFile(format!("cannot read {name}: {}; if it is damaged, copy or build it again", self.0))
    }
}

impl From<gimli::Error> for FormatError {
    fn from(error: gimli::Error) -> Self {
        Self::new(format_args!("its DWARF is cut short or malformed ({error})"))
    }
}

impl From<object::Error> for FormatError {
    fn from(error: object::Error) -> Self {
        Self::new(format_args!("it is cut short or malformed ({error})"))
    }
}
