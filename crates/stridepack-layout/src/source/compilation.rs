//! Runs a compiler on one source, with the flags and probes that its language needs.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use foldhash::HashSet;

use super::{Compiler, Recipe, no_records, packing, probes};
use crate::dwarf::{Binary, Knowledge, TypeFilter};
use crate::error::{Error, Result};
use crate::model::Language;

/// Flags that keep every type in the object's DWARF. They come after the user's flags, so that they override them.
const KEEP_TYPES_FLAGS: &str = "-c -w -g -gdwarf-5 -gno-strict-dwarf -gno-split-dwarf -fno-lto -fno-debug-types-section -fno-eliminate-unused-debug-types";

/// How many lines of a compiler's diagnostics an error includes.
const MAX_DIAGNOSTIC_LINES: usize = 30;

pub fn compile(&Recipe { ref compiler, ref source, language }: &Recipe) -> Result<(Binary, Knowledge)> {
    let whole_path = compiler.locate(source);
    File::open(&whole_path).map_err(Error::io(&whole_path))?;
    let scratch = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let mut compilation = Compilation { compiler, source, scratch: scratch.path(), flags: Vec::new() };
    match language {
        Language::Fortran => Ok((compilation.fortran()?, Knowledge::Unpacked)),
        Language::Rust => Ok((compilation.rust(&whole_path)?, Knowledge::Probes)),
        Language::C | Language::Cxx => compilation.c(language),
    }
}

/// Which constant expressions about the type spelled `ty` are well formed after a C or C++ source.
pub fn accepts(recipe: &Recipe, ty: &str, expressions: &[String]) -> Result<Vec<bool>> {
    accepted_after(recipe, |is_cxx| probes::trials(ty, expressions, is_cxx))
}

/// Whether the compiler aligns the type spelled `ty` to `bytes`. `None` if the type cannot be named.
pub fn has_alignment(recipe: &Recipe, ty: &str, bytes: u64) -> Result<Option<bool>> {
    let answers = accepted_after(recipe, |is_cxx| {
        let align = probes::alignment_of(probes::TYPE, is_cxx);
        let claims =
            ["==", "!="].map(|relation| format!("sizeof(char[({align}) {relation} {bytes} ? 1 : -1])"));
        probes::trials(ty, &claims, is_cxx)
    })?;
    Ok((answers[0] != answers[1]).then_some(answers[0]))
}

/// Which of some lines compile when appended to the source. `lines` makes them, given whether the source is compiled as
/// C++.
fn accepted_after(
    Recipe { compiler, source, language }: &Recipe,
    lines: impl FnOnce(bool) -> Vec<String>,
) -> Result<Vec<bool>> {
    let scratch = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let mut compilation = Compilation { compiler, source, scratch: scratch.path(), flags: Vec::new() };
    let Dialect { is_cxx, .. } = compilation.prepare_for_c(*language)?;
    compilation.accepted(lines(is_cxx))
}

struct Dialect {
    is_cxx: bool,
    is_gcc: bool,
}

struct Compilation<'a> {
    compiler: &'a Compiler,
    source: &'a Path,
    scratch: &'a Path,
    flags: Vec<OsString>,
}

impl Compilation<'_> {
    fn add(&mut self, flags: impl IntoIterator<Item: AsRef<OsStr>>) {
        self.flags.extend(flags.into_iter().map(|flag| flag.as_ref().into()));
    }

    fn fortran(&mut self) -> Result<Binary> {
        // Record the flags in `DW_AT_producer`, where the reader looks for `-fpack-derived`.
        self.add(KEEP_TYPES_FLAGS.split(' ').chain(["-grecord-gcc-switches"]));
        // Prefix the path with `./`, so that a name with a leading dash is not taken for a flag.
        self.add([OsStr::new("-J"), self.scratch.as_os_str(), Path::new(".").join(self.source).as_os_str()]);
        self.run("", Vec::new())
    }

    fn rust(&mut self, path: &Path) -> Result<Binary> {
        let text = fs::read_to_string(path).map_err(Error::io(path))?;
        if !self.compiler.has_flag(|flag| flag.starts_with("--edition")) {
            self.add(["--edition=2021"]);
        }
        self.add(
            "--crate-type=lib --emit=obj -Cdebuginfo=2 -Ccodegen-units=1 --cap-lints=allow -".split(' '),
        );
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        self.add([format!("--crate-name={}", stem.replace(|letter| !crate::name::is_word(letter), "_"))]);
        self.add([format!(
            "--remap-path-prefix=<anon>={}",
            self.source.display().to_string().replace('=', "_")
        )]);
        // The source is read from standard input, so rustc looks for its modules in the working directory.
        let beside = self.compiler.moved_to(&Path::new(".").join(path).with_file_name(""))?;
        let compilation = Compilation { compiler: &beside, flags: std::mem::take(&mut self.flags), ..*self };
        compilation.run(&text, probes::for_rust(&text))
    }

    /// Adds the flags that compile the standard input after the source.
    fn prepare_for_c(&mut self, language: Language) -> Result<Dialect> {
        let program = Path::new(&self.compiler.program).file_name().unwrap_or_default().to_string_lossy();
        let is_cxx = language == Language::Cxx
            || ["++", "cxx", "icpx"].iter().any(|mark| program.contains(mark))
            || self.compiler.has_flag(|flag| {
                matches!(flag, "c++" | "-xc++") || flag.starts_with("-std=") && flag.contains("++")
            });
        let version = self.compiler.output(self.compiler.command().arg("--version"))?.stdout;
        self.add(KEEP_TYPES_FLAGS.split(' '));
        let is_gcc = String::from_utf8_lossy(&version).contains("Free Software Foundation");
        self.add(if is_gcc {
            is_cxx.then_some("-femit-class-debug-always")
        } else {
            Some("-ferror-limit=0")
        });
        self.add([OsStr::new("-include"), Path::new(".").join(self.source).as_os_str()]);
        self.add(["-x", if is_cxx { "c++" } else { "c" }, "-"]);
        Ok(Dialect { is_cxx, is_gcc })
    }

    fn c(&mut self, language: Language) -> Result<(Binary, Knowledge)> {
        let Dialect { is_cxx, is_gcc } = self.prepare_for_c(language)?;
        self.add(is_cxx.then_some("-fno-access-control"));
        let (binary, preprocessed) = std::thread::scope(|scope| {
            let preprocessor = std::thread::Builder::new().spawn_scoped(scope, || self.preprocessed());
            (self.run(&packing::sample(), Vec::new()), preprocessor.ok().and_then(|it| it.join().ok()?))
        });
        let (mut binary, label) = (binary?, self.source.display().to_string());
        let layouts_of = |binary: &Binary, knowledge| match binary.layouts(
            &label,
            TypeFilter::Named(&|_| true),
            knowledge,
        ) {
            Err(Error::NoDebugInfo(_)) => Err(no_records(&label, self.compiler)),
            other => other,
        };
        if preprocessed.is_some_and(|text| !packing::may_hide_alignment(&text, is_gcc))
            && packing::has_usual_rules(&binary)
            && !probes::are_needed(&layouts_of(&binary, Knowledge::Unpacked)?, is_cxx)
        {
            return Ok((binary, Knowledge::Unpacked));
        }
        // C++ may need two rounds: probing a typedef instantiates its template, whose members' types can then be probed in
        // turn.
        let mut last_probes = Vec::new();
        for _ in 0..1 + usize::from(is_cxx) {
            let layouts = layouts_of(&binary, Knowledge::Probes)?;
            let mut probes = probes::for_c(&layouts, is_cxx);
            if is_gcc && !is_cxx {
                probes.extend(probes::for_byte_order(&layouts, |trials| self.accepted(trials))?);
            }
            if probes == last_probes {
                break;
            }
            binary = self.run("", probes.clone())?;
            last_probes = probes;
        }
        Ok((binary, Knowledge::Probes))
    }

    /// The source with its headers, and its macros expanded.
    fn preprocessed(&self) -> Option<String> {
        let mut command = self.compiler.command();
        let output =
            command.args(&self.compiler.flags).args(&self.flags).args(["-E", "-o", "-"]).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Compiles `text` and those of the probes that the compiler accepts.
    fn run(&self, text: &str, mut probes: Vec<String>) -> Result<Binary> {
        Binary::open(&self.compile_dropping(text, &mut probes)?).map_err(|error| match error {
            Error::NoDebugInfo(_) => no_records(self.source.display(), self.compiler),
            _ => self.failure("it wrote no ELF object; name a compiler whose target uses ELF"),
        })
    }

    /// Which of these lines the compiler accepts.
    fn accepted(&self, lines: Vec<String>) -> Result<Vec<bool>> {
        let mut kept = lines.clone();
        self.compile_dropping("", &mut kept)?;
        let kept: HashSet<_> = kept.iter().collect();
        Ok(lines.iter().map(|line| kept.contains(line)).collect())
    }

    /// Compiles `text` followed by a line for each probe, and returns the object's path. Only the compiler knows what can
    /// be named, so the probes that it rejects are dropped and it is run again.
    fn compile_dropping(&self, text: &str, probes: &mut Vec<String>) -> Result<PathBuf> {
        let (input, object) = (self.scratch.join("input"), self.scratch.join("types.o"));
        let first_line = text.matches('\n').count() + 2;
        loop {
            // An earlier object may still be mapped, so it must not be written over.
            let _ = fs::remove_file(&object);
            fs::write(&input, format!("{text}\n{}\n", probes.join("\n"))).map_err(Error::io(&input))?;
            let mut command = self.compiler.command();
            command.args(&self.compiler.flags).args(&self.flags).arg("-o").arg(&object);
            let output =
                self.compiler.output(command.stdin(File::open(&input).map_err(Error::io(&input))?))?;
            if output.status.success() {
                return Ok(object);
            }
            let diagnostics = String::from_utf8_lossy(&output.stderr);
            if probes.is_empty() {
                return Err(self.failure(&diagnostics));
            }
            let in_error = self.lines_in_error(&diagnostics);
            let (before, mut line) = (probes.len(), first_line..);
            probes.retain(|_| line.next().is_some_and(|line| !in_error.contains(&line)));
            if probes.len() == before {
                probes.clear();
            }
        }
    }

    /// The input's line numbers that appear in the compiler's diagnostics.
    fn lines_in_error(&self, diagnostics: &str) -> HashSet<usize> {
        let marks = ["<stdin>:".into(), "<anon>:".into(), format!("--> {}:", self.source.display())];
        let after_marks = marks.iter().flat_map(|mark: &String| diagnostics.split(mark).skip(1));
        after_marks.filter_map(|rest| rest.split(':').next()?.parse().ok()).collect()
    }

    fn failure(&self, diagnostics: &str) -> Error {
        let lines: Vec<_> = diagnostics.lines().take(MAX_DIAGNOSTIC_LINES).collect();
        Error::Compiler(format!(
            "`{}` cannot compile {}:\n{}",
            self.compiler,
            self.source.display(),
            lines.join("\n")
        ))
    }
}

impl Compiler {
    /// The same compiler, run in another folder. A relative path to the program is made absolute first.
    fn moved_to(&self, folder: &Path) -> Result<Self> {
        let mut moved = self.clone().within(folder);
        if self.program.as_encoded_bytes().contains(&b'/') {
            let program = self.locate(self.program.as_ref());
            moved.program = std::path::absolute(&program).map_err(Error::io(&program))?.into();
        }
        Ok(moved)
    }

    /// Converts a path relative to the compiler's working directory into one that this process can open.
    pub(super) fn locate(&self, path: &Path) -> PathBuf {
        self.folder.as_deref().unwrap_or(Path::new("")).join(path)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        self.folder.iter().for_each(|folder| _ = command.current_dir(folder));
        command.env("LC_ALL", "C");
        command
    }

    fn output(&self, command: &mut Command) -> Result<std::process::Output> {
        command.output().map_err(|error| {
            Error::Compiler(format!(
                "cannot run {}: {error}; install it, or name another",
                self.program.display()
            ))
        })
    }

    fn has_flag(&self, test: impl Fn(&str) -> bool) -> bool {
        self.flags.iter().filter_map(|flag| flag.to_str()).any(test)
    }
}
