//! The `sa` command.

fn main() -> std::process::ExitCode {
    sa_cli::run(std::env::args_os()).into()
}
