//! Where a gateway that keeps no state has its readings and labels, for as long as it runs.

use std::ops::Range;

use fogline_engine::batch::{Batch, StoreLoss, WriteError, Written};
use fogline_engine::deployment::Deployment;
use fogline_engine::history::{ReadError, ReadingsRow, ReadingsStore};
use rusqlite::Connection;

use super::database::{Database, DatabaseError};

/// A live gateway's is in memory, and has this size at most.
const MEMORY_BYTES: u64 = 16_000_000;

pub(crate) struct ScratchStore {
    is_in_memory: bool,
    /// Opened for the first batch.
    database: Option<Database>,
}

impl ScratchStore {
    pub fn in_memory() -> Self {
        Self { is_in_memory: true, database: None }
    }

    /// In a temporary file that has no name, once it outgrows a small cache.
    pub fn temporary() -> Self {
        Self { is_in_memory: false, database: None }
    }

    pub fn write(&mut self, batch: &Batch, deployment: &Deployment) -> Result<Written, WriteError> {
        self.try_write(batch, deployment).map_err(|error| WriteError {
            cause: format!("cannot keep readings for relearning: {error}"),
            loss: StoreLoss::default(),
        })
    }

    fn try_write(
        &mut self,
        batch: &Batch,
        deployment: &Deployment,
    ) -> Result<Written, DatabaseError> {
        let (path, max_bytes) = match self.is_in_memory {
            true => (":memory:", deployment.store.max_bytes.min(MEMORY_BYTES)),
            false => ("", u64::MAX),
        };
        let database = match &mut self.database {
            Some(database) => database,
            none => none.insert(Database::new(Connection::open(path)?)?),
        };
        database.write(batch)?;
        database.shrink_to(max_bytes, deployment)?;
        Ok(database.written())
    }
}

impl ReadingsStore for ScratchStore {
    fn rows(
        &mut self,
        task: &str,
        subject: &str,
        during_us: Range<u64>,
    ) -> Result<Vec<ReadingsRow>, ReadError> {
        self.database.as_mut().map_or(Ok(Vec::new()), |it| it.rows(task, subject, during_us))
    }
}

impl ReadingsStore for Database {
    fn rows(
        &mut self,
        task: &str,
        subject: &str,
        during_us: Range<u64>,
    ) -> Result<Vec<ReadingsRow>, ReadError> {
        self.readings(task, subject, during_us).map_err(|error| ReadError(error.to_string()))
    }
}
