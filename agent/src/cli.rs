//! The agent's command line.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use fogline_core::internal::Topic;
use tracing::info;

use crate::device_file::DeviceFile;
use crate::driver::{Identity, Lack, drive, new_device};
use crate::equipment::Equipment;
use crate::inputs::Player;
use crate::link::BrokerAddress;
use crate::process::{Failure, block_on, start_logging, stop_requested};
use crate::store::Keeper;

/// Runs one device of a Fogline deployment.
#[derive(Parser)]
#[command(name = "fogline-agent", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Join a deployment, and do what its gateway asks until stopped
    Run(Run),
}

#[derive(Args)]
struct Run {
    /// The MQTT broker, as mqtt://HOST:PORT
    #[arg(long, value_name = "URL")]
    broker: String,
    /// The deployment's name
    #[arg(long, value_name = "NAME", value_parser = name)]
    deployment: String,
    /// This device's name in the deployment
    #[arg(long, value_name = "NAME", value_parser = name)]
    device: String,
    /// The device file, which names this device's feeds and the programs that it may run
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Keep the role, what is learned and unsent readings in this folder, and go on from what it has
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Use a recording as the sensors: slot k reads row k modulo the row count
    #[arg(long, value_name = "RECORDING")]
    play: Option<PathBuf>,
}

fn name(text: &str) -> Result<String, &'static str> {
    Topic::allows_name(text).then(|| text.to_owned()).ok_or(Topic::NAME_RULE)
}

/// The whole of the `fogline-agent` program.
pub fn main() -> ExitCode {
    let Cli { command: Command::Run(arguments) } = Cli::parse();
    start_logging("info");
    Failure::report(block_on(run(arguments)))
}

async fn run(
    Run { broker, deployment, device, config, state_dir, play }: Run,
) -> Result<(), Failure> {
    // Not left to clap, which would repeat a URL that might hold a password.
    let broker: BrokerAddress =
        broker.parse().map_err(|cause| Failure::bad_input(format!("--broker: {cause}")))?;
    let stop = stop_requested()?;
    let file = config.as_deref().map(DeviceFile::load).transpose()?.unwrap_or_default();
    let mut player = play.as_deref().map(Player::load).transpose()?.unwrap_or_default();
    let keeper = state_dir.as_deref().map(Keeper::open).transpose()?;
    let restored =
        keeper.as_ref().map_or(Ok(None), |keeper| keeper.restore(new_device, &mut player))?;
    match restored
        .as_ref()
        .map(|device| device.ledgers().map(|(_, spooled)| spooled).sum::<usize>())
    {
        Some(spooled) => {
            info!("{device:?} goes on from its saved state, with {spooled} messages spooled")
        }
        None => info!("{device:?} is waiting for the gateway of {deployment:?}"),
    }
    drive(
        &Identity { broker, deployment, device },
        restored.unwrap_or_else(new_device),
        keeper,
        &Equipment { file, play, state_dir },
        &mut player,
        stop,
    )
    .await
    .map_err(|lack| {
        let complaint = player.take_complaint().filter(|_| matches!(lack, Lack::Sensor(_)));
        Failure::BadInput(complaint.unwrap_or_else(|| lack.to_string()))
    })
}
