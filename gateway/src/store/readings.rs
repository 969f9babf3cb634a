//! The table of readings.

use std::ops::Range;

use fogline_engine::history::ReadingsRow;
use rusqlite::{Connection, Row, params};

use super::database::Database;

/// Times beyond what SQLite has are in no row.
fn time(unix_us: u64) -> i64 {
    unix_us.try_into().unwrap_or(i64::MAX)
}

pub(super) fn insert(
    connection: &Connection,
    id: i64,
    task: &str,
    row: &ReadingsRow,
) -> rusqlite::Result<()> {
    let (from_us, to_us) = (time(row.during_us.start), time(row.during_us.end));
    let mut insert =
        connection.prepare_cached("REPLACE INTO readings VALUES (?, ?, ?, ?, ?, 0, ?)")?;
    insert.execute(params![id, task, row.subject, from_us, to_us, &row.sealed[..]]).map(drop)
}

pub(super) fn during_us(row: &Row<'_>) -> rusqlite::Result<Range<u64>> {
    Ok(row.get::<_, i64>("from_us")?.cast_unsigned()..row.get::<_, i64>("to_us")?.cast_unsigned())
}

pub(super) fn read(row: &Row<'_>) -> rusqlite::Result<ReadingsRow> {
    let sealed = row.get::<_, Vec<u8>>("sealed")?.into();
    Ok(ReadingsRow { subject: row.get("subject")?, during_us: during_us(row)?, sealed })
}

impl Database {
    /// See [`ReadingsStore::rows`](fogline_engine::history::ReadingsStore::rows).
    pub fn readings(
        &self,
        task: &str,
        subject: &str,
        during_us: Range<u64>,
    ) -> rusqlite::Result<Vec<ReadingsRow>> {
        // The index finds the rows, and only those are then read.
        let mut query = self.connection.prepare_cached(
            "SELECT * FROM readings WHERE id IN (
                SELECT id FROM readings WHERE task = ? AND subject = ? AND to_us BETWEEN ? AND ? AND from_us <= ?
            ) ORDER BY id",
        )?;
        let [first_end_us, last_end_us, last_start_us] = match during_us.is_empty() {
            true => [0; 3],
            false => [during_us.start + 1, u64::MAX, during_us.end - 1].map(time),
        };
        query
            .query_map(params![task, subject, first_end_us, last_end_us, last_start_us], read)?
            .collect()
    }

    /// The subject and the time of each of a task's rows.
    pub fn recorded(&self, task: &str) -> rusqlite::Result<Vec<(String, Range<u64>)>> {
        let mut query = self
            .connection
            .prepare("SELECT subject, from_us, to_us FROM readings WHERE task = ?")?;
        query.query_map([task], |row| Ok((row.get("subject")?, during_us(row)?)))?.collect()
    }
}
