//! The gateway's command line, a file to a command.

mod backup;
mod check;
mod demo;
mod export;
mod init;
mod label;
mod plan;
mod provision;
mod replay;
mod run;
mod status;

use std::fmt::Display;
use std::io;
use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use fogline_host::failure::Failure;
use fogline_host::logging::start_logging;
use fogline_io::process::ManualCommand;

/// Turns small sensors into one classifier that keeps learning.
#[derive(Parser)]
#[command(name = "fogline-gateway", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// See it work on simulated data, with nothing to set up
    Demo(demo::Demo),
    /// Be the program of one stage of `demo lectures`
    #[command(hide = true)]
    DemoStage(demo::DemoStage),
    /// Print a deployment that is guessed from recordings
    Init(Box<init::Init>),
    /// Validate a deployment, and show what each device will be asked for
    Check(check::Check),
    /// Run a deployment on recordings, and report its accuracy and traffic
    Replay(replay::ReplayCommand),
    /// Print a chain's schedule, or why none is feasible
    Plan(plan::Plan),
    /// Make, renew or revoke a device's credentials, and write the broker's access list
    Provision(provision::Provision),
    /// Run a deployment until stopped
    Run(run::RunCommand),
    /// Show what a running gateway decides, how well, and which devices are ill
    Status(status::StatusCommand),
    /// Tell a running gateway what is or was the case, and wait for its receipt
    Label(label::SendLabel),
    /// Write the stored decisions or labels as CSV or JSON Lines
    Export(export::ExportCommand),
    /// Copy a state folder safely, even while its gateway runs
    Backup(backup::Backup),
    #[command(flatten)]
    Reference(ManualCommand),
}

/// The whole of the `fogline-gateway` program.
pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    start_logging(if matches!(command, Command::Run(_)) { "info" } else { "warn" });
    Failure::report(match command {
        Command::Demo(demo) => demo.execute(),
        Command::DemoStage(stage) => stage.execute(),
        Command::Init(init) => init.execute(),
        Command::Check(check) => check.execute(),
        Command::Replay(replay) => replay.execute(),
        Command::Plan(plan) => plan.execute(),
        Command::Provision(provision) => provision.execute(),
        Command::Run(run) => run.execute(),
        Command::Status(status) => status.execute(),
        Command::Label(label) => label.execute(),
        Command::Export(export) => export.execute(),
        Command::Backup(backup) => backup.execute(),
        Command::Reference(reference) => reference.execute::<Cli>(),
    })
}

/// Writes a result for people, or as one line of JSON.
fn print_as(is_json: bool, result: &(impl Display + serde::Serialize)) -> Result<(), Failure> {
    if !is_json {
        return print(result);
    }
    let json = serde_json::to_string(result).map_err(|error| Failure::Other(error.to_string()))?;
    print(format_args!("{json}\n"))
}

/// Writes a result to standard output, without the panic of `print!` on a closed pipe.
fn print(result: impl Display) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    write!(out, "{result}")
        .and_then(|()| out.flush())
        .map_err(|error| Failure::writing("the output", &error))
}
