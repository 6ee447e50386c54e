//! The builds that a contract names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::File;
use crate::build::Build;
use crate::error::{Error, Result};
use crate::source::{Compiler, split};

/// Each is a run of a compiler, so more would be a slip.
const MAX_BUILDS: usize = 1024;

/// A build outside the matrix.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Named {
    /// A binary, a snapshot or a source.
    file: Option<PathBuf>,
    compiler: Option<String>,
}

#[derive(Debug)]
pub struct Recipe {
    name: String,
    file: PathBuf,
    compiler: Option<Compiler>,
}

pub fn all(contract: &File, folder: &Path) -> Result<Vec<Recipe>> {
    let wrong = |what: &str| Error::Argument(what.into());
    let File { source, compilers, flags, builds, .. } = contract;
    if compilers.len().max(1) * flags.len().max(1) + builds.len() > MAX_BUILDS {
        return Err(wrong(&format!("it names more than {MAX_BUILDS} builds; split it")));
    }
    let mut recipes = Vec::new();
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
                recipes.push(Recipe {
                    name: compiler.to_string(),
                    file: source.clone(),
                    compiler: Some(compiler.within(folder)),
                });
            }
        }
    }
    for (name, Named { file, compiler }) in builds {
        let file = file
            .as_ref()
            .or(source.as_ref())
            .ok_or_else(|| wrong(&format!("[builds.{name}] needs a `file`")))?;
        let compiler =
            compiler.as_deref().map(Compiler::parse).transpose()?.or_else(|| Compiler::usual_for(file));
        let file = if compiler.is_some() { file.clone() } else { folder.join(file) };
        recipes.push(Recipe {
            name: name.clone(),
            file,
            compiler: compiler.map(|compiler| compiler.within(folder)),
        });
    }
    let mut stems = BTreeMap::new();
    for recipe in recipes.iter().filter(|_| contract.snapshots.is_some()) {
        if let Some(other) = stems.insert(recipe.file_stem(), &recipe.name) {
            return Err(wrong(&format!(
                "`{other}` and `{}` would share a snapshot; name them under [builds]",
                recipe.name
            )));
        }
    }
    Ok(recipes)
}

impl Recipe {
    pub fn make(&self) -> Result<Build> {
        let build = match &self.compiler {
            Some(compiler) => Build::compile(&self.file, compiler),
            None => Build::open(&self.file),
        };
        Ok(build?.named(&self.name))
    }

    /// Its name, as one that can only be a file's.
    pub fn file_stem(&self) -> String {
        let words = self.name.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_+".contains(letter));
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
    }
}
