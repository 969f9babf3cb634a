//! The `fogline-gateway` program.

fn main() -> std::process::ExitCode {
    fogline_gateway::cli::main()
}
