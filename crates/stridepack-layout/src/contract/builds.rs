//! The builds that a contract names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::ContractFile;
use crate::build::Build;
use crate::error::{Error, Result};
use crate::source::{Compiler, split};

/// Each build runs a compiler, so a contract with more is almost certainly a mistake.
const MAX_BUILDS: usize = 1024;

/// A `[builds.NAME]` table: a build besides the combinations of `compilers` and `flags`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedBuild {
    /// A binary, a snapshot or a source.
    file: Option<PathBuf>,
    compiler: Option<String>,
}

/// How to make one build: a file, and the compiler to run on it if it is a source.
#[derive(Debug)]
pub struct BuildSpec {
    pub name: String,
    file: PathBuf,
    compiler: Option<Compiler>,
}

pub fn all(contract: &ContractFile, folder: &Path) -> Result<Vec<BuildSpec>> {
    let wrong = |what: &str| Error::Argument(what.into());
    let ContractFile { source, compilers, flags, builds, .. } = contract;
    if compilers.len().max(1) * flags.len().max(1) + builds.len() > MAX_BUILDS {
        return Err(wrong(&format!("it names more than {MAX_BUILDS} builds; split it")));
    }
    let mut specs = Vec::new();
    if !compilers.is_empty() || !flags.is_empty() || builds.is_empty() {
        let source = source
            .as_ref()
            .ok_or_else(|| wrong("it has nothing to build; add a line such as `source = \"particle.h\"`"))?;
        let mut compilers =
            compilers.iter().map(|words| Compiler::parse(words)).collect::<Result<Vec<_>>>()?;
        if compilers.is_empty() {
            compilers.push(
                Compiler::usual_for(source)
                    .ok_or_else(|| wrong("`source` is not a source; put a binary under [builds.NAME]"))?,
            );
        }
        for compiler in compilers {
            for flags in flags.iter().map(String::as_str).chain(flags.is_empty().then_some("")) {
                let compiler = compiler.clone().flags(split(flags)?);
                specs.push(BuildSpec {
                    name: compiler.to_string(),
                    file: source.clone(),
                    compiler: Some(compiler.within(folder)),
                });
            }
        }
    }
    for (name, NamedBuild { file, compiler }) in builds {
        let file = file
            .as_ref()
            .or(source.as_ref())
            .ok_or_else(|| wrong(&format!("[builds.{name}] needs a `file`")))?;
        let compiler =
            compiler.as_deref().map(Compiler::parse).transpose()?.or_else(|| Compiler::usual_for(file));
        let file = if compiler.is_some() { file.clone() } else { folder.join(file) };
        specs.push(BuildSpec {
            name: name.clone(),
            file,
            compiler: compiler.map(|compiler| compiler.within(folder)),
        });
    }
    let mut stems = BTreeMap::new();
    for spec in specs.iter().filter(|_| contract.snapshots.is_some()) {
        if let Some(other) = stems.insert(spec.file_stem(), &spec.name) {
            return Err(wrong(&format!(
                "`{other}` and `{}` would share a snapshot; name them under [builds]",
                spec.name
            )));
        }
    }
    Ok(specs)
}

impl BuildSpec {
    pub fn make(&self) -> Result<Build> {
        let build = match &self.compiler {
            Some(compiler) => Build::compile(&self.file, compiler),
            None => Build::open(&self.file),
        };
        Ok(build?.named(&self.name))
    }

    /// The build's name, reduced to characters that are safe in a file name.
    pub fn file_stem(&self) -> String {
        let words = self.name.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_+".contains(letter));
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
    }
}
