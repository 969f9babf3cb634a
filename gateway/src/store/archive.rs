//! Reads the history in a state folder, whether or not a gateway is writing to it.

use std::path::{Path, PathBuf};

use fogline_engine::labels::LabelRow;
use fogline_engine::runner::RecoveredTask;
use fogline_host::failure::Failure;
use rusqlite::{Row, params};
use tracing::warn;

use super::database::{Database, DatabaseError};
use super::folder::{DATABASE, open_to_read};
use super::labels;

/// Rows are read this many at a time. One long read would make the gateway's log grow for as long
/// as whoever takes the output dawdles.
const PAGE_ROWS: i64 = 2_000;

/// A row of `decisions`.
pub(crate) struct StoredDecision {
    pub task: String,
    pub unix_us: u64,
    /// The time that its class is about.
    pub about_us: u64,
    pub key: u64,
    pub by: Option<String>,
    pub class: Option<String>,
    pub confidence: f64,
    pub status: String,
    pub missing: Vec<String>,
    pub in_incident: Option<bool>,
    pub outcome: Option<String>,
    pub text: Option<String>,
    pub is_late: bool,
}

pub(crate) struct Archive {
    path: PathBuf,
    pub(super) database: Database,
}

impl Archive {
    pub fn open(folder: &Path) -> Result<Self, Failure> {
        let path = folder.join(DATABASE);
        if let Err(error) = path.metadata() {
            let advice = "Name the folder that `run` was given as --state-dir";
            return Err(Failure::BadInput(format!(
                "cannot read {}: {error}. {advice}",
                path.display()
            )));
        }
        match open_to_read(&path, "mode=ro") {
            Ok(Some(database)) => Ok(Self { path, database }),
            Ok(None) => Err(Failure::BadInput(format!("{} holds nothing yet", path.display()))),
            Err(error) => Err(unreadable(&path, error)),
        }
    }

    /// Every task that has been stored.
    pub fn tasks(&self) -> Result<Vec<String>, Failure> {
        self.database.tasks().map_err(|error| unreadable(&self.path, error))
    }

    /// Those that nothing may be written over.
    pub fn files(&self) -> [PathBuf; 3] {
        ["db", "db-wal", "db-shm"].map(|ending| self.path.with_extension(ending))
    }

    /// A task as of the last commit, unless its snapshots are damaged.
    pub fn task(&self, task: &str) -> Result<Option<RecoveredTask>, Failure> {
        let _one_commit = self.database.connection.unchecked_transaction();
        let recovered =
            self.database.recover(task).map_err(|error| unreadable(&self.path, error))?;
        Ok(recovered.map(|(task, _)| task))
    }

    /// In the order in which they came.
    pub fn labels(
        &self,
        task: Option<&str>,
        mut visit: impl FnMut(LabelRow) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.scan(
            "labels",
            task,
            |row| Ok(labels::read(row)),
            |label| match label {
                Some(label) => visit(label),
                None => {
                    warn!("a label in {} is damaged, and is left out", self.path.display());
                    Ok(())
                }
            },
        )
    }

    /// In the order in which they were made.
    pub fn decisions(
        &self,
        task: Option<&str>,
        visit: impl FnMut(StoredDecision) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.scan("decisions", task, read_decision, visit)
    }

    /// Goes as far as the table did at the start.
    fn scan<T>(
        &self,
        table: &str,
        task: Option<&str>,
        read: fn(&Row<'_>) -> rusqlite::Result<T>,
        mut visit: impl FnMut(T) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (connection, failed) = (&self.database.connection, |error: rusqlite::Error| {
            unreadable(&self.path, error.into())
        });
        let last = format!("SELECT ifnull(max(id), 0) FROM {table}");
        let last: i64 = connection.query_row(&last, [], |row| row.get(0)).map_err(failed)?;
        let page = format!(
            "SELECT * FROM {table} WHERE id > ?1 AND id <= ?2 AND ifnull(task = ?3, 1) ORDER BY id LIMIT {PAGE_ROWS}"
        );
        let (mut page, mut after) = (connection.prepare(&page).map_err(failed)?, 0_i64);
        loop {
            let rows =
                page.query_map(params![after, last, task], |row| Ok((row.get("id")?, read(row)?)));
            let rows: Vec<(i64, T)> = rows.and_then(Iterator::collect).map_err(failed)?;
            let Some((id, _)) = rows.last() else { return Ok(()) };
            after = *id;
            rows.into_iter().try_for_each(|(_, row)| visit(row))?;
        }
    }
}

fn unreadable(path: &Path, error: DatabaseError) -> Failure {
    Failure::Other(format!("cannot read {}: {error}", path.display()))
}

fn read_decision(row: &Row<'_>) -> rusqlite::Result<StoredDecision> {
    let number = |column| row.get(column).map(i64::cast_unsigned);
    let missing: Option<String> = row.get("missing")?;
    Ok(StoredDecision {
        task: row.get("task")?,
        unix_us: number("unix_us")?,
        about_us: number("unix_us")?.saturating_add(number("horizon_us")?),
        key: number("key")?,
        by: row.get("site")?,
        class: row.get("class")?,
        confidence: row.get("confidence")?,
        status: row.get("status")?,
        missing: missing.and_then(|sites| serde_json::from_str(&sites).ok()).unwrap_or_default(),
        in_incident: row.get("in_incident")?,
        outcome: row.get("outcome")?,
        text: row.get("text")?,
        is_late: row.get("late")?,
    })
}
