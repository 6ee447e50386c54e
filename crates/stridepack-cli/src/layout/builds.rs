//! Turns the files and `--cc` options of a command line into builds.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, ensure};
use stridepack_layout::{Build, Compiler, Error, Layout};

pub const FILE_HELP: &str =
    "An object, archive, library or program built with -g; a header or source; or a snapshot";

#[derive(clap::Args)]
pub struct Compilers {
    /// The compiler for a source, with its flags, as in --cc 'gcc -m32'; repeat it for another build
    #[arg(long, value_name = "COMPILER")]
    cc: Vec<String>,
    /// For a source, also take the types of every system header that it includes
    #[arg(long)]
    system_headers: bool,
    /// Flags for every compiler
    #[arg(last = true)]
    flags: Vec<OsString>,
}

impl Compilers {
    pub fn one_build(&self, file: &Path) -> Result<Build> {
        ensure!(
            self.cc.len() <= 1,
            "this command takes one --cc; to compare compilers, use `stridepack layout diff`"
        );
        Ok(self.builds(&[file])?.remove(0))
    }

    /// Whether `--cc` was given more than once.
    pub fn are_several(&self) -> bool {
        self.cc.len() > 1
    }

    /// Makes the builds. One source is built once with each `--cc`. Two sources get one `--cc` each, or share a single
    /// one. When a Fortran or Rust source is compared with C or C++, a shared `--cc` and the flags apply only to the C
    /// or C++.
    pub fn builds(&self, files: &[&Path]) -> Result<Vec<Build>> {
        let given = self.cc.iter().map(|words| Compiler::parse(words)).collect::<Result<Vec<_>, _>>()?;
        let sources: Vec<_> = files.iter().filter(|file| Compiler::usual_for(file).is_some()).collect();
        ensure!(
            !sources.is_empty() || given.is_empty() && self.flags.is_empty(),
            "--cc and compiler flags are for a source file, but {} does not have a source's extension",
            files[0].display()
        );
        let compile = |file: &Path, compiler: &Compiler| {
            let build = Build::compile(file, &compiler.clone().flags(&self.flags));
            if self.system_headers { build.map(Build::with_system_headers) } else { build }
        };
        if let ([file], [_, ..]) = (files, &given[..]) {
            return Ok(given.iter().map(|compiler| compile(file, compiler)).collect::<Result<_, _>>()?);
        }
        ensure!(
            given.len() <= sources.len(),
            "there are more compilers than sources; give one --cc for each source"
        );
        let is_c =
            |file: &Path| Compiler::usual_for(file).is_some_and(|usual| usual.to_string().starts_with('c'));
        let is_shared_with_c = given.len() < sources.len() && sources.iter().any(|file| is_c(file));
        let mut in_turn = given.iter().cycle();
        let build = |file: &&Path| match Compiler::usual_for(file).filter(|_| is_c(file) || !is_shared_with_c)
        {
            Some(usual) => Ok(match in_turn.next() {
                Some(compiler) => compile(file, compiler)?.named(format!("{} ({compiler})", file.display())),
                None => compile(file, &usual)?.named(file.display().to_string()),
            }),
            None => Build::open(file),
        };
        Ok(files.iter().map(build).collect::<Result<_, _>>()?)
    }
}

/// Finds the type in both builds. If one lacks the name, its equivalent in another language is tried, such as
/// `GridCell` for `grid_cell`.
pub fn pair([first, second]: [&Build; 2], name: &str, other_name: Option<&str>) -> Result<[Layout; 2]> {
    Ok(match (first.find(name), second.find(other_name.unwrap_or(name))) {
        (Ok(found), Err(error @ Error::UnknownName { .. })) if other_name.is_none() => {
            let twin = second.twin_through_typedefs(&found, first).map_err(|_| error)?;
            [found, twin]
        }
        (Err(error @ Error::UnknownName { .. }), Ok(found)) if other_name.is_none() => {
            [first.twin_through_typedefs(&found, second).map_err(|_| error)?, found]
        }
        (first, second) => [first?, second?],
    })
}
