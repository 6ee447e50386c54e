//! The accelerator's environment variables, read once.

use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;

use stridepack::{Options, Tuning};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Convert where it is faster.
    Auto,
    Off,
    /// Convert wherever it is safe.
    Force,
}

/// What is done with data in a GPU's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gpu {
    /// It is left to the host. The default, as the GPU back end has not run on hardware.
    Off,
    /// It is packed on the GPU: into device memory if the host is CUDA-aware, and otherwise into pinned memory. The
    /// next two force either choice.
    On,
    Device,
    Pinned,
}

pub struct Settings {
    pub mode: Mode,
    pub gpu: Gpu,
    pub report: bool,
    /// The folder for this rank's profile.
    pub profile: Option<PathBuf>,
    /// Whether calls are counted and timed, for the report or the profile.
    pub counts_calls: bool,
    pub verify: bool,
    /// The size of the staging pool, if the user chose it. No call may then have a buffer outside the pool.
    pub staging_limit: Option<usize>,
    /// The user asserts that every rank of the job has the accelerator.
    pub all_ranks: bool,
    /// The most memory that this rank shares with its node.
    pub shared_mib: u32,
    /// Ranks of one node share memory only if they have the same number here.
    pub node_number: u16,
    pub engine: Options,
}

impl Settings {
    /// Whether a measured time may influence a choice. It may not under `STRIDEPACK_TUNING=estimate`.
    #[inline(always)]
    pub fn measures_time(&self) -> bool {
        self.engine.tuning != Tuning::Estimate
    }
}

const DEFAULT_SHARED_MIB: u32 = 64;

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    read().unwrap_or_else(|complaint| {
        print_error(&format!("stridepack: {complaint}. The accelerator is off.\n"));
        Settings {
            mode: Mode::Off,
            gpu: Gpu::Off,
            report: false,
            profile: None,
            counts_calls: false,
            verify: false,
            staging_limit: Some(0),
            all_ranks: false,
            shared_mib: 0,
            node_number: 0,
            engine: Options::default(),
        }
    })
});

fn read() -> Result<Settings, String> {
    let switch =
        |name| variable(name, "0 or 1", false, |text| matches!(text, "0" | "1").then(|| text == "1"));
    let mode = variable("STRIDEPACK_MPI", "auto, off or force", Mode::Auto, |text| match text {
        "auto" => Some(Mode::Auto),
        "off" => Some(Mode::Off),
        "force" => Some(Mode::Force),
        _ => None,
    })?;
    let gpu = variable("STRIDEPACK_GPU", "off, on, device or pinned", Gpu::Off, |text| match text {
        "off" => Some(Gpu::Off),
        "on" => Some(Gpu::On),
        "device" => Some(Gpu::Device),
        "pinned" => Some(Gpu::Pinned),
        _ => None,
    })?;
    let staging_mib =
        variable("STRIDEPACK_STAGING_MIB", "a whole number", None, |text| text.parse().ok().map(Some))?;
    let report = switch("STRIDEPACK_REPORT")?;
    // Made absolute now, as the program may change its folder before it ends.
    let profile = std::env::var_os("STRIDEPACK_PROFILE").and_then(|folder| std::path::absolute(folder).ok());
    Ok(Settings {
        mode,
        gpu,
        report,
        counts_calls: report || profile.is_some(),
        profile,
        verify: switch("STRIDEPACK_VERIFY")?,
        staging_limit: staging_mib.map(|mib: u32| (mib as usize) << 20),
        all_ranks: switch("STRIDEPACK_ALL_RANKS")?,
        shared_mib: variable("STRIDEPACK_SHARED_MIB", "a whole number", DEFAULT_SHARED_MIB, |text| {
            text.parse().ok()
        })?,
        node_number: variable("STRIDEPACK_NODE", "a number from 0 to 65535", 0, |text| text.parse().ok())?,
        engine: Options::from_env().map_err(|error| error.to_string())?,
    })
}

fn variable<T>(
    name: &str,
    expected: &str,
    default: T,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<T, String> {
    match std::env::var_os(name).unwrap_or_default().to_string_lossy().trim() {
        "" => Ok(default),
        text => parse(&text.to_ascii_lowercase())
            .ok_or_else(|| format!("{name} is `{text}`; set it to {expected}, or unset it")),
    }
}

/// Prints to standard error in one write, so that the output of different ranks is not interleaved.
pub fn print_error(lines: &str) {
    // A closed standard error is no reason to disturb the program.
    let _ = std::io::stderr().write_all(lines.as_bytes());
}
