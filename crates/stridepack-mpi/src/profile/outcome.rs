//! The kinds of call, and the reasons for leaving one to the host.

/// What a call does with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Pack,
    Unpack,
    Send,
    Receive,
    Collective,
    SharedCollective,
    Reduction,
    FileRead,
    FileWrite,
    OneSided,
    Scalapack,
}

/// Why a call was passed through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    New,
    Dense,
    LongRuns,
    Huge,
    HostIsFast,
    Timed,
    Nonblocking,
    NotShared,
    Baseline,
    OtherBlocks,
    NoRoom,
    ManyReceives,
    RequestUnseen,
    Gpu,
    GpuFailed,
    Overlap,
    NoDenseType,
    Component,
    Algorithm,
    Fragments,
    Representation,
    NoData,
    BadArguments,
    Unreadable,
    NeverConverted,
    NeedsAllRanks,
    RanksUnlike,
    UnknownBlacs,
    SmallMatrix,
    NewShape,
    NoRoomForPlan,
    OddMatrix,
    OtherRank,
}

impl Role {
    pub fn text(self) -> &'static str {
        match self {
            Self::Pack => "pack",
            Self::Unpack => "unpack",
            Self::Send => "send",
            Self::Receive => "receive",
            Self::Collective => "collective",
            Self::SharedCollective => "shared collective",
            Self::Reduction => "reduction",
            Self::FileRead => "file read",
            Self::FileWrite => "file write",
            Self::OneSided => "one-sided",
            Self::Scalapack => "ScaLAPACK",
        }
    }
}

impl Reason {
    pub fn text(self) -> &'static str {
        match self {
            Self::New => "the type is new, and its calls would not yet repay reading it",
            Self::Dense => "the data is contiguous",
            Self::LongRuns => "its runs are long enough for the MPI to move in place",
            Self::Huge => {
                "it is too large for the pool, and a buffer of its own would cost more than it gains"
            }
            Self::HostIsFast => "the MPI packs it fast enough that a copy would not pay",
            Self::Timed => "its calls are timed both ways, and converting has not proved faster",
            Self::Nonblocking => "a nonblocking collective cannot be shared, and staging it would not pay",
            Self::NotShared => "the ranks did not agree to share it, and staging it would not pay",
            Self::Baseline => "the profile timed the MPI alone on these calls",
            Self::OtherBlocks => "the call's other blocks would not gain, or cannot be converted",
            Self::NoRoom => "no room to stage it; see STRIDEPACK_STAGING_MIB",
            Self::ManyReceives => "too many converted receives are pending, or were freed while active",
            Self::RequestUnseen => "its request might end without the accelerator's knowledge",
            Self::Gpu => "a GPU is in use, and the buffer is not shown to be host memory",
            Self::GpuFailed => "the GPU could not pack it",
            Self::Overlap => "the items to be written overlap, or may",
            Self::NoDenseType => "no dense type has the same signature",
            Self::Component => {
                "a collective component is in use under which ranks must not choose differently"
            }
            Self::Algorithm => "this MPI's algorithm for the call would go wrong on a dense type",
            Self::Fragments => "its elements are unaligned once packed, which an MPICH receiver may refuse",
            Self::Representation => "the file's data representation is not native",
            Self::NoData => "it holds no data, or its size overflows 64 bits",
            Self::BadArguments => "the arguments look wrong, so they are left for the MPI to judge",
            Self::Unreadable => "the type could not be read",
            Self::NeverConverted => "this kind of call is never converted",
            Self::NeedsAllRanks => "--all-ranks would serve it",
            Self::RanksUnlike => "some rank's calls of ScaLAPACK or MPI might not reach the accelerator",
            Self::UnknownBlacs => "this ScaLAPACK's BLACS, or the width of its integers, is in doubt",
            Self::SmallMatrix => "the matrix is small, or no data travels",
            Self::NewShape => "the shape is new, and its calls would not yet repay a plan",
            Self::NoRoomForPlan => "other grids' plans fill the memory; see STRIDEPACK_SHARED_MIB",
            Self::OddMatrix => {
                "the matrices overlap, are in a GPU's memory, or have a descriptor that is not understood"
            }
            Self::OtherRank => "the ranks' arguments do not fit together, or another rank could not serve it",
        }
    }
}
