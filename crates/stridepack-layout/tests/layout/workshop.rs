//! A folder with the fixtures, in which tools are run.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use object::{Object, ObjectSection, ObjectSymbol};
use stridepack_layout::{Build, Compiler, Layout};

pub const AARCH64: &str = "clang --target=aarch64-linux-gnu";

pub struct Workshop(tempfile::TempDir);

/// Whether the programs that these command lines start with are installed.
pub fn has(commands: &[&str]) -> bool {
    commands.iter().map(|command| command.split(' ').next().unwrap()).all(|tool| {
        let is_found = Command::new(tool).arg("--version").output().is_ok();
        if !is_found {
            assert!(std::env::var_os("CI").is_none(), "{tool} is missing");
            // Not `eprintln!`, which a test that passes would swallow.
            let _ = writeln!(std::io::stderr(), "skipped: {tool} is not installed");
        }
        is_found
    })
}

impl Workshop {
    pub fn new() -> Self {
        let shop = Self(tempfile::tempdir().unwrap());
        for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures")).unwrap() {
            let entry = entry.unwrap();
            std::fs::copy(entry.path(), shop.0.path().join(entry.file_name())).unwrap();
        }
        shop
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Standard output, or standard error if it fails.
    pub fn attempt(&self, line: &str) -> Result<String, String> {
        let output = Command::new("sh").args(["-ec", line]).current_dir(self.0.path()).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    pub fn run(&self, line: &str) -> String {
        self.attempt(line).unwrap_or_else(|errors| panic!("{line}\n{errors}"))
    }

    pub fn open(&self, name: &str) -> Build {
        Build::open(self.path(name)).unwrap_or_else(|error| panic!("{error}")).named(name)
    }

    /// An object, as a user's own build would make it.
    pub fn object(&self, compiler: &str, source: &str) -> Build {
        let name =
            format!("{}.o", format!("{compiler} {source}").replace(|it: char| !it.is_alphanumeric(), "_"));
        self.run(&format!("{compiler} -g -w -c {source} -o {name}"));
        self.open(&name).named(compiler)
    }

    pub fn source(&self, compiler: &str, source: &str) -> Build {
        Build::compile(self.path(source), &Compiler::parse(compiler).unwrap())
            .unwrap_or_else(|error| panic!("{error}"))
    }

    /// `struct s` of a header with this text.
    pub fn layout(&self, compiler: &str, text: &str) -> Layout {
        self.write("s.h", text);
        self.source(compiler, "s.h").find("s").unwrap()
    }

    /// The bytes of each constant in an object, and whether it is big-endian.
    pub fn constants(&self, name: &str) -> (std::collections::HashMap<String, Vec<u8>>, bool) {
        let bytes = self.read(name);
        let file = object::File::parse(&*bytes).unwrap();
        let constant = |symbol: object::Symbol| {
            let section = file.section_by_index(symbol.section_index()?).ok()?;
            Some((
                symbol.name().ok()?.into(),
                section.data_range(symbol.address(), symbol.size()).ok()??.to_vec(),
            ))
        };
        (file.symbols().filter_map(constant).collect(), !file.is_little_endian())
    }
}

pub fn offsets(layout: &Layout) -> String {
    let fields =
        layout.fields().into_iter().map(|field| format!("{} {}+{}", field.name, field.offset, field.size));
    fields.collect::<Vec<_>>().join(", ")
}

#[track_caller]
pub fn says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} are not all in:\n{text}");
}

#[track_caller]
pub fn fails<T: std::fmt::Debug>(result: stridepack_layout::Result<T>, parts: &[&str]) {
    says(result.unwrap_err(), parts);
}
