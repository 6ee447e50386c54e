//! Gives the shared library its soname.

use std::path::Path;

/// The number changes only if the ABI breaks.
const SONAME: &str = "libstridepack.so.0";

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{SONAME}");
    // A program linked against the build folder looks there for the soname. The link is only a convenience, so
    // it does not matter if it is there already or cannot be made.
    #[cfg(unix)]
    if let Some(folder) =
        std::env::var_os("OUT_DIR").as_deref().and_then(|out| Path::new(out).ancestors().nth(3))
    {
        let _ = std::os::unix::fs::symlink("libstridepack.so", folder.join(SONAME));
    }
}
