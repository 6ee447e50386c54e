//! Embeds the MPI accelerator in the command, since `cargo install` ships no shared library.
//!
//! That doubles the time of a build, so the repository's `.cargo/config.toml` turns it off. Such a command remembers the
//! folder that it was built in, so that a copy of it still finds the accelerator there.

const SWITCH: &str = "STRIDEPACK_EMBED_ACCELERATOR";

fn main() {
    println!("cargo::rerun-if-env-changed={SWITCH}");
    if std::env::var_os(SWITCH).is_some_and(|value| value == "0") {
        stridepack_build::omit_accelerator();
        println!("cargo::rustc-env=STRIDEPACK_BUILD_DIR={}", stridepack_build::profile_dir().display());
    } else {
        stridepack_build::build_accelerator();
    }
}
