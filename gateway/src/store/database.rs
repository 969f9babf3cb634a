//! Opening the database, and writing batches to it.

use fogline_core::Key;
use fogline_engine::batch::{Batch, LabelRow, SnapshotRow};
use rusqlite::types::FromSqlError;
use rusqlite::{Connection, ErrorCode, MAIN_DB, Row, Transaction, params};
use serde::de::DeserializeOwned;

const VERSION: u32 = 1;
const GENERATIONS: u32 = 2;

#[derive(Debug, thiserror::Error)]
pub(crate) enum DatabaseError {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error("it has format version {0}, which this release does not know. Upgrade Fogline")]
    Version(u32),
}

impl DatabaseError {
    /// Whether the file is at fault, and not the disk or another process.
    pub fn is_damage(&self) -> bool {
        match self {
            // A damaged schema or row shows as an SQL error, or as a value of the wrong type.
            Self::Sqlite(error) => error.sqlite_error_code().is_none_or(|code| {
                matches!(
                    code,
                    ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown
                )
            }),
            Self::Version(_) => false,
        }
    }
}

/// The last id given out in each table.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LastIds {
    decision: i64,
    label: i64,
    records: i64,
}

pub(crate) struct Database {
    pub(crate) connection: Connection,
    /// They move on only with a commit that is known to have worked. So a batch that is tried again
    /// overwrites whatever of it did reach the disk.
    pub(super) last_ids: LastIds,
}

impl Database {
    /// Takes a connection that may be read-only, if the database exists.
    pub fn new(connection: Connection) -> Result<Self, DatabaseError> {
        // A reader's lock must not hold up the next attempt for long.
        connection.busy_timeout(std::time::Duration::from_secs(1))?;
        match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
            0 => connection.execute_batch(&format!(
                "PRAGMA journal_mode = WAL; BEGIN; {} COMMIT;",
                include_str!("schema.sql")
            ))?,
            VERSION => {}
            later => return Err(DatabaseError::Version(later)),
        }
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA cache_size = -512; PRAGMA journal_size_limit = 4194304;")?;
        // Ids that a snapshot names are not given out again, even when their rows are gone.
        let last_ids = connection.query_row(
            "SELECT (SELECT ifnull(max(id), 0) FROM decisions),
                    max((SELECT ifnull(max(id), 0) FROM labels), ifnull(max(last_label), 0)),
                    max((SELECT ifnull(max(id), 0) FROM records), ifnull(max(last_records), 0))
             FROM snapshots",
            [],
            |row| Ok(LastIds { decision: row.get(0)?, label: row.get(1)?, records: row.get(2)? }),
        )?;
        Ok(Self { connection, last_ids })
    }

    /// Every task that has been stored.
    pub fn tasks(&self) -> Result<Vec<String>, DatabaseError> {
        let mut query =
            self.connection.prepare("SELECT DISTINCT task FROM snapshots ORDER BY 1")?;
        Ok(query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// Writes all of a batch or none of it.
    pub fn write(&mut self, batch: &Batch) -> Result<(), DatabaseError> {
        let transaction = self.connection.transaction()?;
        let last_ids = insert_rows(&transaction, batch, self.last_ids)?;
        batch
            .snapshots
            .iter()
            .try_for_each(|snapshot| insert_snapshot(&transaction, snapshot, last_ids))?;
        super::rollups::replace(&transaction, &batch.rollups)?;
        transaction.commit()?;
        self.last_ids = last_ids;
        Ok(())
    }

    /// Writes a batch as a disk does that then reports an error.
    #[cfg(test)]
    pub fn write_unconfirmed(&mut self, batch: &Batch) -> Result<(), DatabaseError> {
        let last_ids = self.last_ids;
        self.write(batch).map(|()| self.last_ids = last_ids)
    }
}

fn insert_rows(
    transaction: &Transaction<'_>,
    batch: &Batch,
    mut ids: LastIds,
) -> rusqlite::Result<LastIds> {
    let mut insert = transaction.prepare_cached("REPLACE INTO records VALUES (?, ?, ?, ?)")?;
    for row in &batch.records {
        ids.records += 1;
        insert.execute(params![ids.records, row.task, row.unix_us.cast_signed(), row.steps])?;
    }
    let mut insert = transaction
        .prepare_cached("REPLACE INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for row in &batch.decisions {
        ids.decision += 1;
        let missing = (!row.missing.is_empty()).then(|| serde_json::json!(row.missing).to_string());
        insert.execute(params![
            ids.decision,
            row.task,
            row.unix_us.cast_signed(),
            row.key.0.cast_signed(),
            row.class,
            row.confidence,
            word(row.status),
            missing,
            row.by,
            row.in_incident,
            row.outcome,
            row.text,
            row.horizon_us.cast_signed()
        ])?;
    }
    let mut insert =
        transaction.prepare_cached("REPLACE INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for row in &batch.labels {
        ids.label += 1;
        let [unix_us, first_key, end_key] =
            [row.unix_us, row.keys.start.0, row.keys.end.0].map(u64::cast_signed);
        insert.execute(params![
            ids.label,
            row.task,
            unix_us,
            first_key,
            end_key,
            row.key_us.cast_signed(),
            word(row.action),
            row.class,
            word(row.outcome),
            row.sites.join(" ")
        ])?;
    }
    Ok(ids)
}

fn insert_snapshot(
    transaction: &Transaction<'_>,
    row: &SnapshotRow,
    ids: LastIds,
) -> rusqlite::Result<()> {
    let kept = if row.is_break { 0 } else { GENERATIONS - 1 };
    transaction.execute(
        "DELETE FROM snapshots WHERE task = ?1 AND id NOT IN (SELECT id FROM snapshots WHERE task = ?1 ORDER BY id DESC LIMIT ?2)",
        params![row.task, kept],
    )?;
    // Written in place, since SQLite would make two more copies of a value that is bound.
    let state_bytes = row.state.len() as i64;
    transaction.execute(
        "INSERT INTO snapshots VALUES (NULL, ?, ?, ?, ?, zeroblob(?))",
        params![row.task, row.unix_us.cast_signed(), ids.records, ids.label, state_bytes],
    )?;
    let id = transaction.last_insert_rowid();
    let mut state = transaction.blob_open(MAIN_DB, "snapshots", "state", id, false)?;
    state.write_at(&row.state, 0)?;
    state.close()
}

/// A status or an outcome, as it is published.
fn word(value: impl serde::Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|word| word.as_str().map(str::to_owned))
        .unwrap_or_default()
}

/// The other way round.
fn meaning<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> rusqlite::Result<T> {
    serde_json::from_value(row.get::<_, String>(column)?.into())
        .map_err(|error| FromSqlError::Other(error.into()).into())
}

/// Of a row of `labels` with all its columns.
pub(super) fn read_label(row: &Row<'_>) -> rusqlite::Result<LabelRow> {
    let number = |column| row.get(column).map(i64::cast_unsigned);
    Ok(LabelRow {
        task: row.get("task")?,
        unix_us: number("unix_us")?,
        sites: row.get::<_, String>("sites")?.split_whitespace().map(str::to_owned).collect(),
        keys: Key(number("first_key")?)..Key(number("end_key")?),
        key_us: number("key_us")?,
        action: meaning(row, "action")?,
        class: row.get("class")?,
        outcome: meaning(row, "outcome")?,
    })
}
