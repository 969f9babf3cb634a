//! Saves a device now and then: its roles, its models and its spool, in one file.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fogline_core::{Device, Heap, Sensors};
use fogline_host::device::snapshot;
use fogline_host::failure::Failure;
use fogline_host::logging::Throttle;
use fogline_host::state::{Generations, StateFolder};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};
use tracing::{error, info};

const FILE: &str = "device.state";
/// A young device has the most to lose, so intervals start at the first and double to the second.
const FIRST_INTERVAL: Duration = Duration::from_secs(1);
const USUAL_INTERVAL: Duration = Duration::from_secs(60);
/// A large state is saved less often, to spare an SD card, but at least this often.
const LONGEST_INTERVAL: Duration = Duration::from_secs(900);
const BYTES_PER_SECOND: u64 = 200;

/// Writing happens on another thread, so a slow disk delays no reading.
#[derive(Debug)]
pub struct Autosave {
    folder: Arc<StateFolder>,
    due: Instant,
    interval: Duration,
    writing: Option<JoinHandle<io::Result<()>>>,
    failures: Option<Throttle>,
}

impl Autosave {
    pub(crate) fn open(path: &Path) -> Result<Self, Failure> {
        let folder = Arc::new(StateFolder::lock(path)?);
        Ok(Self {
            folder,
            due: Instant::now() + FIRST_INTERVAL,
            interval: FIRST_INTERVAL,
            writing: None,
            failures: None,
        })
    }

    /// The device as it was last saved, if it was.
    pub(crate) fn restore(
        &self,
        new_device: impl Fn() -> Device<Heap>,
        sensors: &mut impl Sensors,
    ) -> Result<Option<Device<Heap>>, Failure> {
        Generations { folder: &self.folder, name: FILE }
            .load(|bytes| new_device().restore(bytes, sensors))
    }

    /// The device has a new role, or an incident has opened or cleared, which is worth saving at once.
    pub(crate) fn save_soon(&mut self) {
        (self.due, self.interval) = (Instant::now(), FIRST_INTERVAL);
    }

    /// Waits until it is time to [`save`](Self::save). It is safe to cancel.
    pub(crate) async fn due(&mut self) {
        self.finish_writing().await;
        sleep_until(self.due).await;
    }

    pub(crate) fn save(&mut self, device: &Device<Heap>) {
        let (folder, bytes) = (Arc::clone(&self.folder), snapshot(device));
        let affordable = Duration::from_secs(bytes.len() as u64 / BYTES_PER_SECOND)
            .clamp(USUAL_INTERVAL, LONGEST_INTERVAL);
        self.due = Instant::now() + self.interval.min(affordable);
        self.interval = (2 * self.interval).min(LONGEST_INTERVAL);
        self.writing = Some(tokio::task::spawn_blocking(move || {
            Generations { folder: &folder, name: FILE }.save(&bytes)
        }));
    }

    /// Saves for the last time.
    pub(crate) async fn close(mut self, device: &Device<Heap>) {
        self.finish_writing().await;
        self.save(device);
        self.finish_writing().await;
    }

    async fn finish_writing(&mut self) {
        let Some(writing) = &mut self.writing else { return };
        let outcome = writing.await.unwrap_or_else(|panic| Err(io::Error::other(panic)));
        self.writing = None;
        let path = self.folder.file(FILE);
        match outcome {
            Ok(()) if self.failures.take().is_some() => {
                info!("{} is being saved again", path.display())
            }
            Ok(()) => {}
            Err(cause) => {
                if let Some(attempts) = self.failures.get_or_insert_default().admit() {
                    error!(
                        attempts,
                        "cannot save {}: {cause}. The device goes on, but a restart would take it back to its last save",
                        path.display()
                    );
                }
            }
        }
    }
}
