//! Why a plan could not be made or run.

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// It prints its cause and its fix. If planning fails, every rank gets the same error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument is wrong, or the ranks' parts do not fit together.
    Argument,
    /// Elements differ between ranks, or cannot be cast.
    Elements,
    /// Two ranks have one element, or arrays share memory.
    Overlap,
    /// The operation is not defined for the elements.
    Op,
    /// The description is past a limit.
    Limit,
    /// Memory could not be allocated.
    Memory,
    /// An array is in a GPU's memory.
    Gpu,
    /// A `STRIDEPACK_` variable has a bad value.
    Environment,
    /// MPI is not running, or one of its calls failed.
    Mpi,
}

impl ErrorKind {
    /// In the order of their discriminants, by which they travel between ranks.
    pub(crate) const ALL: [Self; 9] = {
        use ErrorKind::*;
        [Argument, Elements, Overlap, Op, Limit, Memory, Gpu, Environment, Mpi]
    };

    /// An error of this class.
    #[doc(hidden)]
    #[cold]
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into() }
    }
}

impl Error {
    /// Its class.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn within(self, place: impl std::fmt::Display) -> Self {
        self.kind.because(format!("{place}: {self}"))
    }
}

impl From<stridepack::Error> for Error {
    #[cold]
    fn from(error: stridepack::Error) -> Self {
        use stridepack::Error::*;
        let kind = match error {
            UndefinedOp { .. } => ErrorKind::Op,
            Overflow { .. } | LimitExceeded { .. } => ErrorKind::Limit,
            OutOfMemory { .. } => ErrorKind::Memory,
            Environment { .. } => ErrorKind::Environment,
            _ => ErrorKind::Argument,
        };
        kind.because(error.to_string())
    }
}

/// Turns the code of a call into the MPI into an error.
#[inline]
pub(crate) fn mpi_call(code: stridepack_host::Code) -> Result<()> {
    stridepack_host::check(code).map_err(mpi_failure)
}

#[cold]
pub(crate) fn mpi_failure(code: stridepack_host::Code) -> Error {
    ErrorKind::Mpi.because(format!("a call into the MPI failed, with its code {code}"))
}
