//! A `TYPE` on the command line: notation, or `@FILE` holding it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use stridepack::limits::MAX_NOTATION_LEN;
use stridepack::{Datatype, Options};

pub const HELP: &str =
    "Notation such as 'vector(4, 1, 3, float64)' or 'float64[4, 3][:, 0]', or @FILE holding it";

pub fn commit(argument: &str, options: Options) -> Result<stridepack::Committed> {
    Ok(explained(argument, Datatype::parse(&text(argument)?))?.commit_with(options))
}

pub fn text(argument: &str) -> Result<String> {
    argument
        .strip_prefix('@')
        .map_or_else(|| Ok(argument.into()), |path| read(path).with_context(|| path.to_owned()))
}

/// Adds context to a parse error: the file that the text came from, or a hint to write `@FILE` if the argument names a
/// file.
pub fn explained<T>(argument: &str, parsed: stridepack::Result<T>) -> Result<T> {
    parsed.map_err(|error| match argument.strip_prefix('@') {
        Some(path) => anyhow::Error::from(error).context(path.to_owned()),
        None if Path::new(argument).is_file() => {
            anyhow::anyhow!("{error}\nto read the type from the file of that name, write @{argument}")
        }
        None => error.into(),
    })
}

fn read(path: &str) -> Result<String> {
    let (file, limit, mut text) = (File::open(path)?, MAX_NOTATION_LEN as u64, String::new());
    let len = file.metadata()?.len();
    ensure!(
        len <= limit,
        "it has {len} bytes, past the limit of {limit} for notation; is it the data rather than the type?"
    );
    file.take(limit + 1).read_to_string(&mut text).context("cannot read it into memory as UTF-8 text")?;
    Ok(text)
}
