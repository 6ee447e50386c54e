//! The `stridepack` command.

fn main() -> std::process::ExitCode {
    let command = std::env::current_exe().ok();
    stridepack_cli::main(std::env::args_os(), command.as_deref().and_then(std::path::Path::parent)).into()
}
