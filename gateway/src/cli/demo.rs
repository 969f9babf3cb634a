//! `demo`, and the hidden command that serves a stage of `demo lectures`.

use std::io;
use std::time::Duration;

use clap::{Args, ValueEnum};
use fogline_host::failure::Failure;
use fogline_io::process::{block_on, stop_requested};

use crate::demo::{DemoScorer, freeway, lectures, office};

#[derive(Args)]
pub(super) struct DemoCommand {
    /// What to show
    #[arg(value_enum, default_value_t = DemoName::Office)]
    scene: DemoName,
    /// Stop after this long, such as 30s [default: until Ctrl-C]
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
}

#[derive(Clone, Copy, ValueEnum)]
enum DemoName {
    /// Three devices tell whether an office is empty, at work or in a meeting
    Office,
    /// Ten speed sensors watch a freeway for collisions, through rush hours and rain
    Freeway,
    /// Four lecture videos are searched for slides with code. Needs ffmpeg and Tesseract
    Lectures,
}

impl DemoCommand {
    pub fn execute(self) -> Result<(), Failure> {
        block_on(async {
            let interrupted = stop_requested()?;
            let stop = async {
                let _ =
                    tokio::time::timeout(self.duration.unwrap_or(Duration::MAX), interrupted).await;
            };
            match self.scene {
                DemoName::Office => office(stop).await,
                DemoName::Freeway => freeway(stop).await,
                DemoName::Lectures => lectures(stop).await,
            }
        })
    }
}

#[derive(Args)]
pub(super) struct DemoStageCommand {
    #[arg(value_enum)]
    scorer: DemoScorer,
}

impl DemoStageCommand {
    pub fn execute(self) -> Result<(), Failure> {
        let served = self.scorer.serve(io::stdin().lock(), io::stdout().lock());
        served.map_err(|error| Failure::Other(format!("cannot answer a request: {error}")))
    }
}
