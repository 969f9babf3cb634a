//! The gateway's command line. Each command has a file with its flags and its `execute`.

mod archive_flags;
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
struct GatewayCli {
    #[command(subcommand)]
    command: GatewayCommand,
}

#[derive(Subcommand)]
enum GatewayCommand {
    /// See it work on simulated data, with nothing to set up
    Demo(demo::DemoCommand),
    /// Be the program of one stage of `demo lectures`
    #[command(hide = true)]
    DemoStage(demo::DemoStageCommand),
    /// Print a deployment that is guessed from recordings
    Init(Box<init::InitCommand>),
    /// Validate a deployment, and show what each device will be asked for
    Check(check::CheckCommand),
    /// Run a deployment on recordings, and report its accuracy and traffic
    Replay(replay::ReplayCommand),
    /// Print a chain's schedule, or why none is feasible
    Plan(plan::PlanCommand),
    /// Make, renew or revoke a device's credentials, and write the broker's access list
    Provision(provision::ProvisionCommand),
    /// Run a deployment until stopped
    Run(run::RunCommand),
    /// Show what a running gateway decides, how well, and which devices are ill
    Status(status::StatusCommand),
    /// Tell a running gateway what is or was the case, and wait for its receipt
    Label(label::LabelCommand),
    /// Write the stored decisions or labels as CSV or JSON Lines
    Export(export::ExportCommand),
    /// Copy a state folder safely, even while its gateway runs
    Backup(backup::BackupCommand),
    #[command(flatten)]
    Reference(ManualCommand),
}

/// The whole of the `fogline-gateway` program.
pub fn main() -> ExitCode {
    let command = GatewayCli::parse().command;
    start_logging(if matches!(command, GatewayCommand::Run(_)) { "info" } else { "warn" });
    Failure::report(match command {
        GatewayCommand::Demo(demo) => demo.execute(),
        GatewayCommand::DemoStage(stage) => stage.execute(),
        GatewayCommand::Init(init) => init.execute(),
        GatewayCommand::Check(check) => check.execute(),
        GatewayCommand::Replay(replay) => replay.execute(),
        GatewayCommand::Plan(plan) => plan.execute(),
        GatewayCommand::Provision(provision) => provision.execute(),
        GatewayCommand::Run(run) => run.execute(),
        GatewayCommand::Status(status) => status.execute(),
        GatewayCommand::Label(label) => label.execute(),
        GatewayCommand::Export(export) => export.execute(),
        GatewayCommand::Backup(backup) => backup.execute(),
        GatewayCommand::Reference(reference) => reference.execute::<GatewayCli>(),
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
