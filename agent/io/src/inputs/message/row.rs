//! A line of cells: a CSV row or its header, `name:value` pairs, or one bare value.

use super::{BadMessage, Datum, MessageField, WHOLE};

/// The names of the cells, as last announced.
#[derive(Clone, Debug, Default)]
pub(crate) struct RowHeader {
    columns: Vec<String>,
    /// A header is told from a board's chatter by naming one of these.
    wanted: Vec<String>,
}

impl RowHeader {
    pub fn new(columns: Vec<String>, wanted: Vec<String>) -> Self {
        Self { columns, wanted }
    }

    pub(super) fn read(&mut self, line: &str) -> Result<Vec<MessageField>, BadMessage> {
        let (cells, delimiter) = split(line);
        let field = |name: &str, cell: &str| {
            // Where commas do not part the cells, one can only be a decimal comma.
            let pointed = cell.replacen(',', ".", 1);
            let is_decimal = delimiter != ',' && pointed.parse::<f64>().is_ok();
            MessageField::new(name, Datum::Text(if is_decimal { pointed } else { cell.to_owned() }))
        };
        if cells.iter().any(|cell| self.wanted.contains(cell))
            && cells.iter().all(|cell| cell.parse::<f64>().is_err())
        {
            self.columns = cells;
            return Ok(Vec::new());
        }
        if let Some(pairs) = cells.iter().map(|cell| pair(cell)).collect::<Option<Vec<_>>>() {
            return Ok(pairs.into_iter().map(|(name, cell)| field(name, cell)).collect());
        }
        match (self.columns.len(), cells.len()) {
            (0, 1) => Ok(vec![field(WHOLE, &cells[0])]),
            (0, _) => Err(BadMessage::Unnamed),
            (expected, found) if expected != found => Err(BadMessage::Ragged { found, expected }),
            _ => {
                Ok(self.columns.iter().zip(&cells).map(|(name, cell)| field(name, cell)).collect())
            }
        }
    }
}

/// There is always at least one cell.
fn split(line: &str) -> (Vec<String>, char) {
    let delimiter = ['\t', ';'].into_iter().find(|mark| line.contains(*mark)).unwrap_or(',');
    let mut is_quoted = false;
    let ends_cell = |c: char| {
        is_quoted ^= c == '"';
        c == delimiter && !is_quoted
    };
    let unquote = |cell: &str| match cell.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
        Some(inside) => inside.replace("\"\"", "\""),
        None => cell.to_owned(),
    };
    (line.split(ends_cell).map(str::trim).map(unquote).collect(), delimiter)
}

/// As Arduino's serial plotter reads them.
fn pair(cell: &str) -> Option<(&str, &str)> {
    let (name, value) = cell.split_once([':', '='])?;
    name.starts_with(char::is_alphabetic).then(|| (name.trim(), value.trim()))
}
