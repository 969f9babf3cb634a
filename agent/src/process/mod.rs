//! What both programs need as processes: exit statuses, logs, signals and a clock.

mod failure;
mod logging;
mod runtime;

pub use failure::Failure;
pub use logging::{Throttle, start_logging};
pub use runtime::{Monotonic, block_on, stop_requested};
