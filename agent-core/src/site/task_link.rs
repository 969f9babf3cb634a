//! A task's session, lent to a host that does the task's work itself.

use crate::delivery::Link;
use crate::storage::Storage;
use crate::time::{Instant, Key};
use crate::wire::Unreadable;

/// The way to the gateway of a task whose duty the core leaves to its driver.
pub struct TaskLink<'a, S: Storage> {
    /// The time on the device's clock.
    pub now: Instant,
    /// The same on the gateway's.
    pub unix_us: u64,
    /// The task's link.
    pub link: &'a mut Link<S>,
}

/// A driver's way to take the messages of a task that is left to it.
pub(crate) type Recipient<'a> = &'a mut dyn FnMut(Key, &[u8]) -> Result<(), Unreadable>;
