//! A table of settings that is kept in a CSV file: a row is an entry, and a column a key.

use serde::de::DeserializeOwned;

use super::document::{Node, Value};
use super::{Checked, FilePath, Origin, Setting, Table};
use crate::recording::{Column, Layout, Recording, RecordingError, Row, folded, truth};
use crate::wording::quoted;

/// Columns that are for people. Ignoring any other unknown one could hide a misspelt key.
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

/// Parses each row of a file as a table. The column `name` has the tables' keys.
pub fn rows_from_csv<T: DeserializeOwned>(
    file: &Setting<FilePath>,
    most: usize,
    cell_type: impl Fn(&str) -> CellType,
) -> Checked<Vec<Setting<T>>> {
    let unreadable = |error: RecordingError| file.error(error);
    let mut table =
        Recording::open_with(file, &Layout::fixed().wide().with_every_row()).map_err(unreadable)?;
    let name_column = table.column("name").map_err(|cause| {
        file.error(format!("`{}` needs a column \"name\", {cause}", file.key()))
    })?;
    let columns = key_columns(&table, name_column).map_err(unreadable)?;
    let mut rows = Vec::new();
    while let Some(row) = table.next_row().map_err(unreadable)? {
        let origin = Origin::new(file.display(), row.line() as usize);
        if rows.len() == most {
            return Err(origin.error(format!("there are more rows than the limit of {most}")));
        }
        let node = |key: &str, value| Node { key: key.to_owned(), origin: origin.clone(), value };
        let mut entries = Vec::new();
        for (column, key) in &columns {
            let value = cell(row, *column, cell_type(key), |item| node(key, item));
            entries.extend(value.map_err(unreadable)?.map(|value| node(key, value)));
        }
        let name = row.text(name_column).map_err(unreadable)?;
        rows.push(Table::new(&node(name, Value::Table(entries))).parse()?);
    }
    Ok(rows)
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
fn cell(
    row: Row<'_>,
    column: Column,
    cell_type: CellType,
    node: impl Fn(Value) -> Node,
) -> Result<Option<Value>, RecordingError> {
    let text = row.text(column)?;
    let item = |text: &str| node(Value::Text(text.to_owned()));
    Ok(Some(match cell_type {
        _ if text.is_empty() => return Ok(None),
        CellType::Text => Value::Text(text.to_owned()),
        CellType::Keyword => Value::Text(folded(text)),
        CellType::Literal => {
            let number = row.number(column)?.and_then(|number| number.parse().ok());
            number
                .map(Value::Number)
                .or(truth(text).map(Value::Flag))
                .unwrap_or_else(|| Value::Text(text.to_owned()))
        }
        CellType::Names => Value::List(text.split_whitespace().map(item).collect()),
        CellType::Single => Value::List(vec![item(text)]),
    }))
}
