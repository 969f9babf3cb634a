//! Tells systemd how a service stands, and feeds its watchdog. Without systemd it does nothing.

use std::cell::RefCell;
use std::pin::pin;
use std::time::Duration;

use fogline_host::logging::Throttle;
use sd_notify::NotifyState;
use tokio::time::{Instant, sleep_until};
use tracing::warn;

/// So a stall of up to three quarters of the watchdog's time is forgiven.
const FEEDS_PER_TIMEOUT: u32 = 4;

/// The service manager, if one started this process.
#[derive(Debug)]
pub struct Supervisor {
    feed_every: Option<Duration>,
    failures: RefCell<Throttle>,
}

impl Supervisor {
    /// The one that the environment names.
    pub fn find() -> Self {
        let feed_every = sd_notify::watchdog_enabled().filter(|timeout| !timeout.is_zero());
        Self {
            feed_every: feed_every.map(|timeout| timeout / FEEDS_PER_TIMEOUT),
            failures: RefCell::default(),
        }
    }

    /// Says that starting or reloading is over. `systemctl status` shows `status`.
    pub fn ready(&self, status: &str) {
        // A line break would begin another message.
        let status = status.lines().next().unwrap_or_default();
        self.notify(&[NotifyState::Ready, NotifyState::Status(status)]);
    }

    /// Says that the settings are being read again.
    pub fn reloading(&self) {
        let now = NotifyState::monotonic_usec_now();
        self.notify(&Vec::from_iter([NotifyState::Reloading].into_iter().chain(now)));
    }

    /// Says that the process is saving its state, and will then exit.
    pub fn stopping(&self) {
        self.notify(&[NotifyState::Stopping, NotifyState::Status("Stopping")]);
    }

    /// Waits for `interruption`, and feeds the watchdog for as long as this is polled.
    ///
    /// Give it to the loop that does the work, and never to a task of its own. It is then polled
    /// only between that loop's turns, so a loop that is stuck starves the watchdog.
    pub async fn feed_until<T>(&self, interruption: impl Future<Output = T>) -> T {
        let Some(every) = self.feed_every else { return interruption.await };
        let (mut interruption, mut due) = (pin!(interruption), Instant::now());
        loop {
            tokio::select! {
                cause = &mut interruption => return cause,
                () = sleep_until(due) => self.notify(&[NotifyState::Watchdog]),
            }
            due = Instant::now() + every;
        }
    }

    fn notify(&self, states: &[NotifyState<'_>]) {
        if let Err(error) = sd_notify::notify(states)
            && let Some(so_far) = self.failures.borrow_mut().admit()
        {
            warn!(so_far, "cannot reach the service manager at $NOTIFY_SOCKET: {error}");
        }
    }
}
