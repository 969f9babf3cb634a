//! The event loop, its clock, and the signals that end it.

use std::time::Duration;

use fogline_core::Instant;
use tokio::signal::unix::{SignalKind, signal};

use super::Failure;

/// Runs a command on one thread, which is all that the machines need.
pub fn block_on(command: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Failure::Other(format!("cannot start: {error}")))?;
    let outcome = runtime.block_on(command);
    // A name look-up that hangs must not keep the process alive.
    runtime.shutdown_background();
    outcome
}

/// Listens for SIGINT and SIGTERM from now on, and returns a future that waits for either.
pub fn stop_requested() -> Result<impl Future<Output = ()>, Failure> {
    let listen = |kind| {
        signal(kind).map_err(|error| Failure::Other(format!("cannot catch signals: {error}")))
    };
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// The machines' monotonic clock, which starts at 0.
#[derive(Clone, Copy, Debug)]
pub struct Monotonic(tokio::time::Instant);

impl Monotonic {
    /// Starts the clock.
    pub fn start() -> Self {
        Self(tokio::time::Instant::now())
    }

    /// The time on it.
    pub fn now(self) -> Instant {
        Instant::from_micros(self.0.elapsed().as_micros() as u64)
    }

    /// Sleeps until a machine's wake-up, which may be never.
    pub async fn sleep_until(self, wake_up: Option<Instant>) {
        match wake_up.and_then(|at| self.0.checked_add(Duration::from_micros(at.as_micros()))) {
            // The timer rounds up to a millisecond, which would slow a machine that is catching up.
            Some(deadline) if deadline <= tokio::time::Instant::now() => {
                tokio::task::yield_now().await
            }
            Some(deadline) => tokio::time::sleep_until(deadline).await,
            None => std::future::pending().await,
        }
    }
}
