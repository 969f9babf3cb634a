//! Logs, which go to standard error.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use tracing::level_filters::LevelFilter;
use tracing::warn;
use tracing_subscriber::EnvFilter;

/// Starts logging at `level`, or as `FOGLINE_LOG` says.
pub fn start_logging(level: &str) {
    // The embedded broker logs every closed connection as an error.
    let usual = format!("{level},rumqttd=off");
    let wanted = std::env::var_os("FOGLINE_LOG").unwrap_or_default();
    let filter = amend(&usual, &wanted.to_string_lossy());
    let is_understood = filter.is_some();
    tracing_subscriber::fmt()
        .with_env_filter(filter.unwrap_or_else(|| EnvFilter::new(usual)))
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .log_internal_errors(false)
        .init();
    if !is_understood {
        warn!(
            "ignored FOGLINE_LOG={wanted:?}. Use off, error, warn, info, debug or trace, or TARGET=LEVEL"
        );
    }
}

/// What `wanted` does not mention stays as usual.
fn amend(usual: &str, wanted: &str) -> Option<EnvFilter> {
    let mut parts = wanted.split(',').map(str::trim).filter(|part| !part.is_empty());
    parts.try_fold(EnvFilter::new(usual), |filter, part| {
        // Any other bare word would be taken for a target.
        let is_sound = part.contains('=') || part.parse::<LevelFilter>().is_ok();
        Some(filter.add_directive(part.parse().ok().filter(|_| is_sound)?))
    })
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
