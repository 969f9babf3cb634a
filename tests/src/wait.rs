//! Waiting for conditions.

use std::time::{Duration, Instant};

/// Only a fault takes this long, however busy the machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until there is a value, and fails the test if none comes.
#[track_caller]
pub fn wait_for<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
