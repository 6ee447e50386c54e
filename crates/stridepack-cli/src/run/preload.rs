//! The variables that make the dynamic loader add the accelerator to a program.

use std::env::var_os;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSymbol, ReadCache};
use rustix::fs::{MemfdFlags, memfd_create};

const LIBRARY: &str = "libstridepack_mpi.so";
/// A copy of the accelerator. It is empty unless the command is built to be installed alone; see `build.rs`.
const EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libstridepack_mpi.so"));

/// How the file names of GCC's and Clang's sanitizer runtimes start.
const SANITIZERS: [&str; 5] = ["libasan.", "libhwasan.", "liblsan.", "libtsan.", "libclang_rt."];

pub struct Preload {
    pub variables: Vec<(&'static str, OsString)>,
    /// The library, if it is loaded from memory. It must stay open until the program has started.
    _in_memory: Option<File>,
}

impl Preload {
    /// The accelerator is looked for in each of `install_dirs` in turn.
    pub fn new(program: &Path, install_dirs: &[&Path]) -> Result<Self> {
        let (library, _in_memory) = library(install_dirs)?;
        let mut variables = vec![("LD_PRELOAD", list_with(&library))];
        // The accelerator sets this through `__asan_default_options` too, but a program's own definition would override
        // that.
        if links_address_sanitizer(program) {
            let mut options = OsString::from("verify_asan_link_order=0:");
            options.extend(var_os("ASAN_OPTIONS"));
            variables.push(("ASAN_OPTIONS", options));
        }
        Ok(Self { variables, _in_memory })
    }
}

/// The user's `LD_PRELOAD` list with the accelerator added. It goes before any profilers, so that they see the calls
/// that it makes, but after any leading sanitizers, which must stay first.
fn list_with(ours: &OsStr) -> OsString {
    let theirs = var_os("LD_PRELOAD").unwrap_or_default();
    let names = theirs.as_bytes().split(|byte| b": ".contains(byte)).filter(|name| !name.is_empty());
    let mut list: Vec<_> = names.map(OsStr::from_bytes).collect();
    let is_sanitizer = |path: &&&OsStr| {
        let file = Path::new(path).file_name().unwrap_or_default().as_bytes();
        SANITIZERS.iter().any(|start| file.starts_with(start.as_bytes()))
    };
    list.insert(list.iter().take_while(is_sanitizer).count(), ours);
    list.join(OsStr::new(":"))
}

/// Whether the program links AddressSanitizer as a shared library, which aborts unless it is loaded first.
fn links_address_sanitizer(program: &Path) -> bool {
    let file = if is_path(program) {
        File::open(program).ok()
    } else {
        let folders = var_os("PATH").unwrap_or_default();
        std::env::split_paths(&folders).find_map(|folder| File::open(folder.join(program)).ok())
    };
    let Some(bytes) = file.map(ReadCache::new) else { return false };
    object::File::parse(&bytes).is_ok_and(|binary| {
        binary.dynamic_symbols().any(|symbol| symbol.is_undefined() && symbol.name() == Ok("__asan_init"))
    })
}

/// Whether the name contains a slash, so that it is run as given and not looked up in `PATH`.
pub fn is_path(program: &Path) -> bool {
    program.as_os_str().as_bytes().contains(&b'/')
}

/// The accelerator installed beside the command or in its `../lib`. It is preferred to the embedded copy, since a
/// node's ranks then share its pages.
fn installed(folder: &Path) -> Option<PathBuf> {
    [folder.join(LIBRARY), folder.with_file_name("lib").join(LIBRARY)].into_iter().find(|path| path.is_file())
}

/// The path to put in `LD_PRELOAD`. If no installed file can be used, also the in-memory file that the path refers to.
fn library(install_dirs: &[&Path]) -> Result<(OsString, Option<File>)> {
    let bytes = match install_dirs.iter().copied().find_map(installed) {
        // The loader splits its list at spaces and colons, and expands dollars.
        Some(path) if !path.to_string_lossy().contains([' ', ':', '$']) => return Ok((path.into(), None)),
        Some(path) => &std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?,
        None => EMBEDDED,
    };
    ensure!(
        !bytes.is_empty(),
        "cannot find the MPI accelerator; put {LIBRARY}, which `cargo build --release` makes, beside the command"
    );
    let in_memory = || {
        let mut file = File::from(memfd_create(LIBRARY, MemfdFlags::empty())?);
        file.write_all(bytes).map(|()| file)
    };
    let file = in_memory().with_context(|| {
        format!("cannot load the accelerator from memory; put {LIBRARY} beside the command")
    })?;
    // Not `/proc/self`: the program's children may close their copy of the descriptor.
    Ok((format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into(), Some(file)))
}
