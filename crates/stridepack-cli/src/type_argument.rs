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
    let datatype = match argument.strip_prefix('@') {
        Some(path) => {
            read(path).and_then(|text| Ok(Datatype::parse(&text)?)).with_context(|| path.to_owned())?
        }
        None => Datatype::parse(argument).map_err(|error| match Path::new(argument).is_file() {
            true => {
                anyhow::anyhow!("{error}\nto read the type from the file of that name, write @{argument}")
            }
            false => error.into(),
        })?,
    };
    Ok(datatype.commit_with(options))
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
