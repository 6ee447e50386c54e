//! Puts a copy of the MPI accelerator inside a release build of the command.
//!
//! `cargo install` ships no shared library, and Cargo cannot yet make one package wait for another's, so it is built
//! here a second time.

use std::env::var_os;
use std::path::{Path, PathBuf};
use std::process::Command;

const LIBRARY: &str = "libstridepack_mpi.so";

fn main() {
    let out = PathBuf::from(var_os("OUT_DIR").expect("Cargo sets it"));
    let is = |name, value| var_os(name).is_some_and(|set| set == value);
    let manifest = Path::new("../stridepack-mpi/Cargo.toml");
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=library={}", out.join(LIBRARY).display());
    if !(is("PROFILE", "release") && is("CARGO_CFG_TARGET_OS", "linux") && manifest.exists()) {
        std::fs::write(out.join(LIBRARY), []).expect("the build folder can be written");
        return;
    }
    for suffix in ["", "-exchange", "-host", "-mpi", "-profile", "-stack"] {
        println!("cargo::rerun-if-changed=../stridepack{suffix}/src");
        println!("cargo::rerun-if-changed=../stridepack{suffix}/Cargo.toml");
    }
    println!("cargo::rerun-if-changed=../../Cargo.lock");
    println!("cargo::rerun-if-changed=../../Cargo.toml");
    let target = var_os("TARGET").expect("Cargo sets it");
    // Use one target folder for every set of features. It cannot be the outer build's, which is locked.
    let folder = out.ancestors().nth(2).expect("it lies in a build folder").join("stridepack-accelerator");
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
    std::fs::copy(folder.join(target).join("release").join(LIBRARY), out.join(LIBRARY))
        .expect("it was just built");
}
