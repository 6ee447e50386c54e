//! Puts the MPI accelerator where the wheel takes it from.

use std::env::var_os;
use std::path::PathBuf;

fn main() {
    let library = PathBuf::from(
        var_os("DEP_STRIDEPACK_ACCELERATOR_LIBRARY").expect("the command's build script sets it"),
    );
    let out = PathBuf::from(var_os("OUT_DIR").expect("Cargo sets it"));
    println!("cargo::rerun-if-changed={}", library.display());
    std::fs::copy(&library, out.join("libstridepack_mpi.so")).expect("it was just built");
}
