//! Reads a TOML file that has a version.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::stack::with_large_stack;

const MAX_BYTES: u64 = 64 << 20;

#[derive(Deserialize)]
struct Versioned {
    version: Option<i64>,
}

/// Reads a file of any version from 1 to `newest`. A later version only adds keys.
pub fn read<T: DeserializeOwned>(path: &Path, newest: i64) -> Result<T> {
    let bad = |what: String| Error::BadFile(format!("{}: {}", path.display(), what.trim_end()));
    // Limit the read itself, since the length of a pipe or a device cannot be checked beforehand.
    let (mut file, mut text) =
        (File::open(path).map_err(Error::io(path))?.take(MAX_BYTES + 1), String::new());
    file.read_to_string(&mut text).map_err(Error::io(path))?;
    if file.limit() == 0 {
        return Err(bad(format!("it is larger than {} MiB; split it", MAX_BYTES >> 20)));
    }
    // Check the version first. Otherwise a newer file would fail with a misleading error about unknown keys.
    with_large_stack(|| match toml::from_str(&text).map_err(|error| bad(error.to_string()))? {
        Versioned { version: Some(1) } => toml::from_str(&text).map_err(|error| bad(error.to_string())),
        Versioned { version: Some(later) } if (2..=newest).contains(&later) => {
            toml::from_str(&text).map_err(|error| {
                bad(format!(
                    "{error}It is not a whole file of version {later}; write it again, or upgrade stridepack"
                ))
            })
        }
        Versioned { version: Some(other) } => Err(bad(format!(
            "it is of version {other}, and this release reads up to {newest}; upgrade stridepack"
        ))),
        Versioned { version: None } => {
            Err(bad(format!("it has no version; begin it with `version = {newest}`")))
        }
    })
}
