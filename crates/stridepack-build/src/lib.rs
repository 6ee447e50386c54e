//! Builds the MPI accelerator from a build script, for the two installs that ship only one package: `cargo install` and
//! the wheel. Cargo cannot yet make a package wait for another's shared library, so this runs Cargo again.

use std::env::var_os;
use std::path::{Path, PathBuf};
use std::process::Command;

const LIBRARY: &str = "libstridepack_mpi.so";

/// The calling build script's `OUT_DIR`.
fn out_dir() -> PathBuf {
    var_os("OUT_DIR").expect("Cargo sets it").into()
}

/// The folder where the calling build leaves its programs and libraries, such as `target/release`.
pub fn profile_dir() -> PathBuf {
    out_dir().ancestors().nth(3).expect("OUT_DIR lies in PROFILE/build/PACKAGE").into()
}

/// Leaves an empty file in `OUT_DIR` in place of the accelerator.
pub fn omit_accelerator() {
    std::fs::write(out_dir().join(LIBRARY), []).expect("the build folder can be written");
}

/// Builds the accelerator into `OUT_DIR`. It is omitted from a debug build, on a system other than Linux, and outside
/// the workspace.
pub fn build_accelerator() {
    let is = |name, value| var_os(name).is_some_and(|set| set == value);
    let manifest = Path::new("../stridepack-mpi/Cargo.toml");
    if !(is("PROFILE", "release") && is("CARGO_CFG_TARGET_OS", "linux") && manifest.exists()) {
        return omit_accelerator();
    }
    for suffix in ["", "-exchange", "-host", "-mpi", "-profile", "-stack"] {
        println!("cargo::rerun-if-changed=../stridepack{suffix}/src");
        println!("cargo::rerun-if-changed=../stridepack{suffix}/Cargo.toml");
    }
    println!("cargo::rerun-if-changed=../../Cargo.lock");
    println!("cargo::rerun-if-changed=../../Cargo.toml");
    let target = var_os("TARGET").expect("Cargo sets it");
    // Every caller shares this target folder. It cannot be the outer build's, which is locked.
    let folder = profile_dir().join("build/stridepack-accelerator");
    let status = Command::new(var_os("CARGO").expect("Cargo sets it"))
        .args(["build", "--release", "--manifest-path"])
        .arg(manifest)
        .arg("--target")
        .arg(&target)
        .env("CARGO_TARGET_DIR", &folder)
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .env("CARGO_PROFILE_RELEASE_STRIP", "symbols")
        .status();
    assert!(status.is_ok_and(|status| status.success()), "the MPI accelerator did not build");
    std::fs::copy(folder.join(target).join("release").join(LIBRARY), out_dir().join(LIBRARY))
        .expect("it was just built");
}
