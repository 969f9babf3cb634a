//! Deleting what is too old, or too much. What a kept snapshot needs in order to catch up stays.

use rusqlite::params;

use super::database::{Database, DatabaseError};

/// Each table, with the condition under which one of its rows is needed.
const DECISIONS: (&str, &str) = ("decisions", "0");
const RECORDS: (&str, &str) =
    ("records", "id > (SELECT min(last_records) FROM snapshots WHERE task = records.task)");
/// A booking ages from its end.
const LABELS: (&str, &str) = (
    "labels",
    "id > (SELECT min(last_label) FROM snapshots WHERE task = labels.task)
        OR outcome != 'unknown' AND unix_us < ?2 AND end_key * key_us >= ?2 + key_us",
);

/// So that no one deletion holds up a receipt for long.
const MOST_ROWS: i64 = 2_000;

impl Database {
    /// Deletes some of the rows from before a time, and returns whether there may be more.
    pub fn expire(&self, before_us: u64) -> Result<bool, DatabaseError> {
        let mut has_more = false;
        for table in [DECISIONS, RECORDS, LABELS] {
            has_more |= self.delete_oldest(table, MOST_ROWS, before_us.cast_signed())?
                == MOST_ROWS as usize;
        }
        Ok(has_more)
    }

    /// Deletes the oldest rows until the database fits, labels last. Returns whether it does.
    pub fn shrink_to(&self, max_bytes: u64) -> Result<bool, DatabaseError> {
        while self.used_bytes()? > max_bytes {
            let cut = |table| {
                self.delete_oldest(table, (self.span(table)? / 20).clamp(1, MOST_ROWS), i64::MAX)
            };
            if cut(DECISIONS)? + cut(RECORDS)? == 0 && cut(LABELS)? == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn used_bytes(&self) -> rusqlite::Result<u64> {
        let mut size = self.connection.prepare_cached("SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size")?;
        size.query_row([], |row| row.get(0)).map(i64::cast_unsigned)
    }

    /// About how many rows a table has.
    fn span(&self, (table, _): (&str, &str)) -> rusqlite::Result<i64> {
        self.connection.query_row(
            &format!(
                "SELECT ifnull((SELECT max(id) FROM {table}) - (SELECT min(id) FROM {table}), 0)"
            ),
            [],
            |row| row.get(0),
        )
    }

    fn delete_oldest(
        &self,
        (table, is_needed): (&str, &str),
        rows: i64,
        before_us: i64,
    ) -> rusqlite::Result<usize> {
        let oldest =
            format!("SELECT id FROM {table} WHERE NOT ifnull({is_needed}, 0) ORDER BY id LIMIT ?1");
        self.connection.execute(
            &format!("DELETE FROM {table} WHERE id IN ({oldest}) AND unix_us < ?2"),
            params![rows, before_us],
        )
    }
}
