//! One rank's profile, as the MPI accelerator writes it in JSON and `stridepack report` reads it.
//!
//! The file format is stable. These Rust types are not a stable interface.

use serde::{Deserialize, Serialize};

/// The version of the format that this release writes.
pub const VERSION: u64 = 1;
/// The start of a profile's file name.
pub const FILE_PREFIX: &str = "rank-";
/// The end of a profile's file name.
pub const FILE_SUFFIX: &str = ".json";

/// Written when MPI starts, and again with its [`Run`] at `MPI_Finalize`.
#[derive(Serialize, Deserialize)]
pub struct Profile {
    /// See [`VERSION`].
    pub version: u64,
    /// The rank in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// The size of `MPI_COMM_WORLD`.
    pub ranks: u32,
    /// The program's name.
    pub program: String,
    /// The name of the machine.
    pub node: String,
    /// The MPI's name and version.
    pub mpi: String,
    /// `None` until the rank reaches `MPI_Finalize`.
    pub run: Option<Run>,
}

/// What a rank did.
#[derive(Serialize, Deserialize)]
pub struct Run {
    /// From the end of `MPI_Init` to the start of `MPI_Finalize`.
    pub seconds: f64,
    /// An estimate of the further time that `stridepack run --all-ranks` would have saved. Older files lack it.
    #[serde(default)]
    pub seconds_all_ranks_would_save: f64,
    /// The derived types that it used.
    pub types: Vec<Type>,
}

/// The calls that used one datatype layout.
#[derive(Serialize, Deserialize)]
pub struct Type {
    /// The type's notation, with long lists truncated.
    pub notation: String,
    /// The first few places in the program that committed it, such as `setup (halo.c:12)`. Older files lack it.
    #[serde(default)]
    pub places: Vec<String>,
    /// The time spent on decoding, committing and timing the type. It is subtracted from the time that its calls saved.
    pub seconds_preparing: f64,
    /// One for each kind of call and outcome.
    pub tallies: Vec<Tally>,
}

/// Calls of one kind that had one outcome.
#[derive(Serialize, Deserialize)]
pub struct Tally {
    /// Such as `send` or `file read`.
    pub kind: String,
    /// Why the calls were passed to the MPI unconverted, or `None` if they were converted.
    pub reason: Option<String>,
    /// The number of calls. Each block of a collective counts as one.
    pub calls: u64,
    /// The size of their data.
    pub bytes: u64,
    /// The time in those calls, and in the waits and tests that completed them.
    pub seconds: f64,
    /// The time that converting them saved: measured, or else estimated.
    pub seconds_saved: f64,
}
