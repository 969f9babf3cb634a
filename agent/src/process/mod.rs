//! What both programs need as processes: exit statuses, logs, signals and a clock.

mod clock;
mod failure;
mod logging;
mod runtime;

pub use clock::{Monotonic, unix_us};
pub use failure::Failure;
pub use logging::{Throttle, start_logging};
pub use runtime::{block_on, listen, stop_requested};
