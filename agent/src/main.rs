//! The `fogline-agent` program.

fn main() -> std::process::ExitCode {
    fogline_agent::cli::main()
}
