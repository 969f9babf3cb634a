//! A task's session, lent to a host that does the task's work itself.

use crate::delivery::Link;
use crate::storage::Storage;
use crate::time::{Instant, Key};
use crate::wire::Unreadable;

/// The link and the time of a task that the driver runs.
pub struct TaskLink<'a, S: Storage> {
    /// The time on the device's clock.
    pub now: Instant,
    /// The same on the gateway's.
    pub unix_us: u64,
    /// The task's link.
    pub link: &'a mut Link<S>,
}

/// The driver's handler for the messages of a task that it runs.
pub(crate) type DriverHandler<'a> = &'a mut dyn FnMut(Key, &[u8]) -> Result<(), Unreadable>;
