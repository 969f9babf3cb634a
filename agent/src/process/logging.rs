//! Logs, which go to standard error.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use tracing_subscriber::EnvFilter;

/// Starts logging at `level`, or as `FOGLINE_LOG` says.
pub fn start_logging(level: &str) {
    // The embedded broker logs every closed connection as an error.
    let usual = || EnvFilter::new(format!("{level},rumqttd=off"));
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_env("FOGLINE_LOG").unwrap_or_else(|_| usual()))
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .log_internal_errors(false)
        .init();
}

/// Keeps a fault that repeats from filling the log.
#[derive(Debug, Default)]
pub struct Throttle {
    occurrences: u64,
    last_logged: Option<Instant>,
}

impl Throttle {
    const QUIET_SPELL: Duration = Duration::from_secs(600);

    /// Counts an occurrence, and returns the count so far if this one should be logged: the
    /// first, second, fourth, eighth and so on, and any after ten minutes without one.
    pub fn admit(&mut self) -> Option<u64> {
        self.occurrences += 1;
        let rested = self.last_logged.is_some_and(|last| last.elapsed() >= Self::QUIET_SPELL);
        (self.occurrences.is_power_of_two() || rested).then(|| {
            self.last_logged = Some(Instant::now());
            self.occurrences
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_logged_at_each_doubling() {
        let mut throttle = Throttle::default();
        let logged: Vec<u64> = (0..100).filter_map(|_| throttle.admit()).collect();
        assert_eq!(logged, [1, 2, 4, 8, 16, 32, 64]);
    }
}
