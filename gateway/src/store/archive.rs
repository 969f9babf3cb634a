//! Reads the history in a state folder, whether or not a gateway is writing to it.

use std::path::{Path, PathBuf};

use fogline_engine::batch::LabelRow;
use fogline_host::failure::Failure;
use rusqlite::{Row, params};

use super::database::{Database, DatabaseError, read_label};
use super::folder::{DATABASE, open_to_read};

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

    /// Each task, with each room, site or source that has decided in it.
    pub fn deciders(&self) -> Result<Vec<(String, String)>, Failure> {
        let query = "SELECT DISTINCT task, site FROM decisions WHERE site NOT NULL";
        let pair = |row: &Row<'_>| Ok((row.get(0)?, row.get(1)?));
        let pairs = self
            .database
            .connection
            .prepare(query)
            .and_then(|mut it| it.query_map([], pair)?.collect());
        pairs.map_err(|error| unreadable(&self.path, error.into()))
    }

    /// Those that nothing may be written over.
    pub fn files(&self) -> [PathBuf; 3] {
        ["db", "db-wal", "db-shm"].map(|ending| self.path.with_extension(ending))
    }

    /// The time of the oldest decision that a task has.
    pub fn first_decision_us(&self, task: &str) -> Result<Option<u64>, Failure> {
        let query = "SELECT (SELECT unix_us FROM decisions WHERE task = ? ORDER BY id LIMIT 1)";
        let first =
            self.database.connection.query_row(query, [task], |row| row.get::<_, Option<i64>>(0));
        first
            .map(|first| first.map(i64::cast_unsigned))
            .map_err(|error| unreadable(&self.path, error.into()))
    }

    /// In the order in which they came.
    pub fn labels(
        &self,
        task: Option<&str>,
        visit: impl FnMut(LabelRow) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        self.scan("labels", task, read_label, visit)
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
    })
}
