//! The accelerator's variables, read once.

use std::io::Write;
use std::sync::LazyLock;

use stridepack::Options;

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
    /// It is packed on the GPU, into memory that the host says it can take.
    On,
    Device,
    Pinned,
}

pub struct Settings {
    pub mode: Mode,
    pub gpu: Gpu,
    pub report: bool,
    pub verify: bool,
    pub staging_bytes: usize,
    pub engine: Options,
}

const DEFAULT_STAGING_MIB: u32 = 64;

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    read().unwrap_or_else(|complaint| {
        say(&format!("stridepack: {complaint}. The accelerator is off.\n"));
        Settings {
            mode: Mode::Off,
            gpu: Gpu::Off,
            report: false,
            verify: false,
            staging_bytes: 0,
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
        variable("STRIDEPACK_STAGING_MIB", "a whole number", DEFAULT_STAGING_MIB, |text| text.parse().ok())?;
    Ok(Settings {
        mode,
        gpu,
        report: switch("STRIDEPACK_REPORT")?,
        verify: switch("STRIDEPACK_VERIFY")?,
        staging_bytes: (staging_mib as usize) << 20,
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

/// Prints whole lines in one write, so that ranks do not cut into each other.
pub fn say(lines: &str) {
    // A closed standard error is no reason to disturb the program.
    let _ = std::io::stderr().write_all(lines.as_bytes());
}
