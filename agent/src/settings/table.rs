//! A table of settings that is kept in a CSV file: a row is an entry, and a column a key.

use super::value::Content;
use super::{Origin, SettingsError, Value};
use crate::recording::{Recording, RecordingError};

/// How the text of a column's cells is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    /// As it is.
    Text,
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
        cell_of: impl Fn(&str) -> Cell,
    ) -> Result<Vec<Self>, SettingsError> {
        let path = self.path()?;
        let unreadable = |error: RecordingError| self.error(error);
        let mut table = Recording::open(&path).map_err(unreadable)?;
        let name_column = table.column("name").map_err(|cause| {
            self.error(format!("`{}` needs a column \"name\", {cause}", self.key))
        })?;
        let columns: Vec<_> = table
            .columns()
            .filter(|column| *column != name_column)
            .map(|column| (column, table.name(column).to_owned()))
            .collect();
        let mut entries = Vec::new();
        while let Some(row) = table.next_row().map_err(unreadable)? {
            let origin = Origin::at(&path, row.line());
            if entries.len() == most {
                return Err(origin.error(format!("there are more rows than the limit of {most}")));
            }
            let mut keys = Vec::new();
            for (column, key) in &columns {
                let value = |content| Self { key: key.clone(), origin: origin.clone(), content };
                let name = |text: &str| value(Content::Text(text.to_owned()));
                keys.extend(
                    Some(row.text(*column).map_err(unreadable)?)
                        .filter(|text| !text.is_empty())
                        .map(|text| match cell_of(key) {
                            Cell::Text => name(text),
                            Cell::Literal => text
                                .parse()
                                .map(Content::Number)
                                .or(text.to_lowercase().parse().map(Content::Flag))
                                .map_or_else(|_| name(text), value),
                            Cell::Names => {
                                value(Content::List(text.split_whitespace().map(name).collect()))
                            }
                            Cell::Single => value(Content::List(vec![name(text)])),
                        }),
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
