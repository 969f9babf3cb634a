//! A table of settings that is kept in a CSV file: a row is an entry, and a column a key.

use super::document::{Origin, SettingsError};
use super::value::{Content, Value};
use crate::recording::{Column, Layout, Recording, RecordingError, Row, folded, truth};
use crate::wording::quoted;

/// Columns that are for people. Passing over any other unknown one could hide a misspelt key.
const REMARKS: [&str; 10] = [
    "note",
    "notes",
    "comment",
    "comments",
    "description",
    "address",
    "lat",
    "lon",
    "latitude",
    "longitude",
];

/// How the text of a column's cells is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellType {
    /// As it is.
    Text,
    /// One of some fixed words, in any case.
    Keyword,
    /// A number or a flag.
    Literal,
    /// Several names, with spaces between them.
    Names,
    /// A list of one.
    Single,
}

impl Value {
    /// The entries of the file that this value names. The column `name` has their keys.
    pub fn entries_from_csv(
        &self,
        most: usize,
        cell_of: impl Fn(&str) -> CellType,
    ) -> Result<Vec<Self>, SettingsError> {
        let path = self.path()?;
        let unreadable = |error: RecordingError| self.error(error);
        let mut table =
            Recording::open_with(&path, &Layout::default().wide()).map_err(unreadable)?;
        let name_column = table.column("name").map_err(|cause| {
            self.error(format!("`{}` needs a column \"name\", {cause}", self.key))
        })?;
        let columns = key_columns(&table, name_column).map_err(unreadable)?;
        let mut entries = Vec::new();
        while let Some(row) = table.next_row().map_err(unreadable)? {
            let origin = Origin::at(&path, row.line());
            if entries.len() == most {
                return Err(origin.error(format!("there are more rows than the limit of {most}")));
            }
            let mut keys = Vec::new();
            for (column, key) in &columns {
                let value = |content| Self { key: key.clone(), origin: origin.clone(), content };
                keys.extend(
                    content(row, *column, cell_of(key), value).map_err(unreadable)?.map(value),
                );
            }
            entries.push(Self {
                key: row.text(name_column).map_err(unreadable)?.to_owned(),
                origin,
                content: Content::Table(keys),
            });
        }
        Ok(entries)
    }
}

/// Each column that stands for a key, and that key: `Listens to` is `listens_to`.
fn key_columns(
    table: &Recording,
    name_column: Column,
) -> Result<Vec<(Column, String)>, RecordingError> {
    let mut columns: Vec<(Column, String)> = Vec::new();
    for column in table.columns().filter(|column| *column != name_column) {
        let key = folded(table.name(column)).replace([' ', '-'], "_");
        let is_row_number = key.is_empty() && column.index() == 0;
        if is_row_number || key.starts_with('_') || REMARKS.contains(&key.as_str()) {
            continue;
        }
        if columns.iter().any(|(_, other)| *other == key) {
            return Err(table.error(format!("the header has {} twice", quoted(&key))));
        }
        columns.push((column, key));
    }
    Ok(columns)
}

/// `None` for an empty cell, which leaves the key to its default.
fn content(
    row: Row<'_>,
    column: Column,
    cell: CellType,
    value: impl Fn(Content) -> Value,
) -> Result<Option<Content>, RecordingError> {
    let text = row.text(column)?;
    let as_text = |text: &str| Content::Text(text.to_owned());
    let item = |text| value(as_text(text));
    Ok(Some(match cell {
        _ if text.is_empty() => return Ok(None),
        CellType::Text => as_text(text),
        CellType::Keyword => Content::Text(folded(text)),
        CellType::Literal => {
            let number = row.number(column)?.and_then(|number| number.parse().ok());
            number
                .map(Content::Number)
                .or(truth(text).map(Content::Flag))
                .unwrap_or_else(|| as_text(text))
        }
        CellType::Names => Content::List(text.split_whitespace().map(item).collect()),
        CellType::Single => Content::List(vec![item(text)]),
    }))
}
