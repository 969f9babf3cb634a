//! The real database, in memory, behind a disk that can fail.

use fogline_engine::batch::{Batch, StoreLoss, WriteError, Written};
use fogline_engine::deployment::Deployment;
use fogline_engine::gateway::StoredSizes;
use fogline_engine::runner::RecoveredTask;
use rusqlite::Connection;

use crate::store::Database;

/// What becomes of a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WriteResult {
    Written,
    Failed,
    /// It is on the disk, but an error is reported, as when only the last flush fails.
    Unconfirmed,
}

pub(super) struct Disk(pub Database);

impl Disk {
    pub fn new() -> Self {
        Self(Database::new(Connection::open_in_memory().unwrap()).unwrap())
    }

    pub fn write(
        &mut self,
        batch: &Batch,
        deployment: &Deployment,
        result: WriteResult,
    ) -> Result<Written, WriteError> {
        match result {
            WriteResult::Written => {
                self.0.write(batch).unwrap();
                if let Some(before_us) = batch.expired_us.filter(|_| !batch.snapshots.is_empty()) {
                    self.0.delete_spent_records().unwrap();
                    self.0.expire(before_us, deployment).unwrap();
                }
                return Ok(self.0.written());
            }
            WriteResult::Unconfirmed => self.0.write_unconfirmed(batch).unwrap(),
            WriteResult::Failed => {}
        }
        Err(WriteError { cause: "no space".to_owned(), loss: StoreLoss::default() })
    }

    /// Opens the database as a new process would.
    pub fn reopen(&mut self, task: &str) -> Option<(RecoveredTask, Option<StoredSizes>)> {
        let connection =
            std::mem::replace(&mut self.0.connection, Connection::open_in_memory().unwrap());
        self.0 = Database::new(connection).unwrap();
        self.0.recover(task).unwrap()
    }
}
