//! `fogline-agent record`: what a device senses, as a recording.

mod csv_file;

use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use clap::Args;
use fogline_core::Key;
use fogline_host::failure::Failure;
use fogline_host::logging::Throttle;
use fogline_host::time::unix_us;
use fogline_io::inputs::{Inputs, RecordingPlayer};
use fogline_io::mqtt::BrokerAddress;
use fogline_io::process::stop_requested;
use jiff::Timestamp;
use tokio::sync::mpsc;
use tracing::{info, warn};

use self::csv_file::{CsvFile, SensedRow};
use crate::device_file::DeviceFile;

/// While the disk is slow this many rows wait for it, and then new ones are dropped.
const MAX_WAITING_ROWS: usize = 4_096;
const DAY: Duration = Duration::from_secs(86_400);

#[derive(Args)]
pub(crate) struct RecordCommand {
    /// The CSV file to create or to add to. Without it, standard output
    #[arg(value_name = "OUTPUT")]
    output: Option<PathBuf>,
    /// The device file, whose features become the columns
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// The broker of the MQTT inputs that name none, as mqtt://HOST:PORT [default: the device file's]
    #[arg(long, value_name = "URL")]
    broker: Option<String>,
    /// The time between rows
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = period)]
    period: Duration,
    /// Stop after this long. Without it, go on until SIGINT or SIGTERM
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
}

fn period(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text)
        .ok()
        .filter(|it| {
            (Duration::from_millis(1)..=DAY).contains(it) && it.subsec_nanos() % 1_000_000 == 0
        })
        .ok_or("write whole milliseconds from 1ms to 1d with a unit, such as 60s")
}

impl RecordCommand {
    pub async fn run(self) -> Result<(), Failure> {
        if self.duration.is_some_and(|duration| duration < self.period) {
            let period = humantime::format_duration(self.period);
            return Err(Failure::bad_input(format!(
                "--duration is shorter than --period, which is {period}"
            )));
        }
        let stop = stop_requested()?;
        let DeviceFile { inputs: settings, broker, .. } = DeviceFile::load(&self.config)?;
        let broker = BrokerAddress::choose(self.broker.as_deref(), broker)?;
        if settings.inputs.is_empty() {
            let file = self.config.display();
            return Err(Failure::bad_input(format!(
                "{file} has no [inputs]. `fogline-agent sensors` lists some to paste"
            )));
        }
        settings.features().try_for_each(csv_file::check_name)?;
        let inputs = Inputs::start(&settings, broker.as_ref(), RecordingPlayer::default())?;
        let csv_file = CsvFile::open(self.output.as_deref(), &inputs.names().collect::<Vec<_>>())?;
        // On another thread, so that a slow card delays no reading.
        let (rows, waiting) = mpsc::channel(MAX_WAITING_ROWS);
        let writer = tokio::task::spawn_blocking(move || csv_file.write_all(waiting));
        tokio::select! {
            () = stop => {}
            () = rows.closed() => {}
            () = self.sample(&inputs, &rows) => {}
        }
        drop(rows);
        let written = writer.await.map_err(|error| Failure::Other(error.to_string()))??;
        info!("stopping. Rows written: {written}");
        Ok(())
    }

    /// Takes a row at the start of each slot, as a site does.
    async fn sample(&self, inputs: &Inputs, rows: &mpsc::Sender<SensedRow>) {
        let period_us = self.period.as_micros() as u64;
        let digits = if self.period.subsec_nanos() == 0 { 0 } else { 3 };
        let count = inputs.names().count();
        let (mut gaps, mut drops) = (Throttle::default(), Throttle::default());
        let mut deadline = pin!(tokio::time::sleep(self.duration.unwrap_or(Duration::MAX)));
        let mut last = unix_us() / period_us;
        let mut is_over = false;
        while !is_over {
            // A second at most, so that a step of the clock is soon seen.
            let delay_us = ((last + 1) * period_us).saturating_sub(unix_us()).min(1_000_000);
            tokio::select! {
                () = &mut deadline => is_over = true,
                () = tokio::time::sleep(Duration::from_micros(delay_us)) => {}
            }
            let slot = unix_us() / period_us;
            // A small step back is waited out, so that no time is written twice.
            if slot <= last && (last - slot) * period_us <= 1_000_000 {
                continue;
            }
            if slot != last + 1
                && let Some(so_far) = gaps.admit()
            {
                warn!(
                    so_far,
                    "the rows' times jump, because the clock was set or the device was held up"
                );
            }
            last = slot;
            let time = Timestamp::from_microsecond((slot * period_us) as i64).unwrap_or_default();
            let readings =
                (0..count).filter_map(|place| inputs.read_own(place, Key(slot))).collect();
            if rows.try_send(SensedRow { time: format!("{time:.digits$}"), readings }).is_err()
                && let Some(so_far) = drops.admit()
            {
                warn!(so_far, "dropped a row, because the output is not keeping up");
            }
        }
    }
}
