//! Builds the MPI accelerator, which the wheel takes from `OUT_DIR`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    stridepack_build::build_accelerator();
}
