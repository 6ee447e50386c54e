//! The `stridepack` command.

use std::path::Path;

fn main() -> std::process::ExitCode {
    let command = std::env::current_exe().ok();
    let built_in = option_env!("STRIDEPACK_BUILD_DIR").map(Path::new);
    let install_dirs: Vec<_> =
        command.as_deref().and_then(Path::parent).into_iter().chain(built_in).collect();
    stridepack_cli::main(std::env::args_os(), &install_dirs).into()
}
