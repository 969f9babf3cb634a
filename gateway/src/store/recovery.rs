//! Bringing a task back: its newest whole snapshot, and then everything stored after that.

use fogline_core::RestoreError;
use fogline_engine::gateway::StoredSizes;
use fogline_engine::labels::LabelRow;
use fogline_engine::runner::RecoveredTask;
use rusqlite::params;
use tracing::error;

use super::database::{Database, DatabaseError};
use super::labels;

impl Database {
    /// `None` if it has no usable snapshot of the task. There are no sizes if anything was damaged.
    pub fn recover(
        &self,
        task: &str,
    ) -> Result<Option<(RecoveredTask, Option<StoredSizes>)>, DatabaseError> {
        let mut snapshots = self.connection.prepare(
            "SELECT last_records, last_label, state FROM snapshots WHERE task = ? ORDER BY id DESC",
        )?;
        let mut rows = snapshots.query([task])?;
        let mut is_whole = true;
        while let Some(row) = rows.next()? {
            let state = row.get_ref(2)?.as_blob().map_err(rusqlite::Error::from)?;
            match RecoveredTask::open(state) {
                Ok(mut recovered) => {
                    let record_bytes = self.redo(task, row.get(0)?, &mut recovered)?;
                    if record_bytes.is_none() {
                        recovered.add_recorded(self.recorded(task)?);
                        recovered.relabel(&self.labels_after(task, row.get(1)?)?);
                    }
                    let stored = record_bytes.filter(|_| is_whole).map(|record_bytes| {
                        StoredSizes { snapshot_bytes: state.len(), record_bytes }
                    });
                    return Ok(Some((recovered, stored)));
                }
                Err(RestoreError::Version(version)) => {
                    return Err(DatabaseError::Version(version.into()));
                }
                Err(cause) => error!(
                    task,
                    "cannot restore a stored snapshot: {cause}. The generation before it is used"
                ),
            }
            is_whole = false;
        }
        Ok(None)
    }

    /// Returns the size of the records, unless some were damaged.
    fn redo(
        &self,
        task: &str,
        after: i64,
        recovered: &mut RecoveredTask,
    ) -> Result<Option<usize>, DatabaseError> {
        let mut records = self
            .connection
            .prepare("SELECT id, steps FROM records WHERE id > ? AND task = ? ORDER BY id")?;
        let mut rows = records.query(params![after, task])?;
        let mut bytes = Some(0);
        while let Some(row) = rows.next()? {
            let (id, steps): (i64, Vec<u8>) = (row.get(0)?, row.get(1)?);
            bytes = match recovered.redo(&steps) {
                Ok(()) => bytes.map(|bytes| bytes + steps.len()),
                Err(RestoreError::Version(version)) => {
                    return Err(DatabaseError::Version(version.into()));
                }
                Err(cause) => {
                    error!(
                        task,
                        "cannot use row {id} of the stored records: {cause}. Its readings are lost, but not its labels"
                    );
                    None
                }
            };
        }
        Ok(bytes)
    }

    /// The labels that are whole, for when the records cannot be relied on for them.
    pub fn labels_after(&self, task: &str, id: i64) -> Result<Vec<LabelRow>, DatabaseError> {
        let mut query = self
            .connection
            .prepare("SELECT * FROM labels WHERE id > ? AND task = ? ORDER BY id")?;
        let rows = query.query_map(params![id, task], |row| Ok(labels::read(row)))?;
        Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
    }
}
