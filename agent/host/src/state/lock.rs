//! Locks on files, which end with the process however it ends.

use std::fs::{File, TryLockError};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

/// Does what `File::try_lock` does on Linux. On Android that only returns an error.
pub fn try_lock(file: &File) -> Result<(), TryLockError> {
    flock(file, FlockOperation::NonBlockingLockExclusive).map_err(|error| match error {
        Errno::WOULDBLOCK => TryLockError::WouldBlock,
        _ => TryLockError::Error(error.into()),
    })
}
