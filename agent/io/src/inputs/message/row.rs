//! A line of cells: a CSV row or its header, `name:value` pairs, or one bare value.

use fogline_host::recording::split_time_prefix;

use super::{BadMessage, Datum, Decoded, MessageField, WHOLE, unit};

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

    pub(super) fn wants(&self, name: &str) -> bool {
        self.wanted.iter().any(|wanted| wanted == name)
    }

    pub(super) fn read(&mut self, line: &str) -> Decoded {
        let (cells, delimiter) =
            split(split_time_prefix(line).map_or(line, |(_, rest)| rest.trim_start()));
        let field = |name: &str, cell: &str| {
            // Where commas do not part the cells, one can only be a decimal comma.
            let pointed = cell.replacen(',', ".", 1);
            let is_decimal = delimiter != ','
                && (pointed.parse::<f64>().is_ok() || unit::split(&pointed).is_some());
            MessageField::new(name, Datum::Text(if is_decimal { pointed } else { cell.to_owned() }))
        };
        if cells.iter().any(|cell| self.wants(cell))
            && cells.iter().all(|cell| cell.parse::<f64>().is_err())
        {
            self.columns = cells;
            return Ok(Vec::new());
        }
        // A sketch that prints in a loop leaves a delimiter at the end.
        let filled = cells.iter().filter(|cell| !cell.is_empty());
        if let Some(pairs) = filled.map(|cell| pairs(cell)).collect::<Option<Vec<_>>>()
            && !pairs.is_empty()
        {
            return Ok(pairs.into_iter().flatten().map(|(name, cell)| field(name, cell)).collect());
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
    // Spaces part only numbers, since a word or a unit may have them too.
    let words = line.split(' ').filter(|word| !word.is_empty());
    if words.clone().nth(1).is_some() && words.clone().all(|word| word.parse::<f64>().is_ok()) {
        return (words.map(str::to_owned).collect(), ' ');
    }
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

/// As Arduino's serial plotter reads them, so spaces may part several in one cell. Teleplot's start with `>`.
fn pairs(cell: &str) -> Option<Vec<(&str, &str)>> {
    let (first, rest) = cell.strip_prefix('>').unwrap_or(cell).split_once([':', '='])?;
    if !first.starts_with(char::is_alphabetic) {
        return None;
    }
    let (mut pairs, mut name, mut start, mut last_mark) = (Vec::new(), first.trim(), 0, 0);
    for (place, _) in rest.match_indices([':', '=']) {
        // A mark with no name before it is part of a value, as in `12:30`.
        if let Some(next) = last_name(&rest[last_mark..place]) {
            let end = rest[..place].trim_end().len() - next.len();
            pairs.push((name, rest[start..end].trim().trim_end_matches([',', ';', '|', ' '])));
            (name, start) = (next, place + 1);
        }
        last_mark = place + 1;
    }
    pairs.push((name, rest[start..].trim()));
    Some(pairs)
}

/// The name at the end of `21.5 °C hum`. After two spaces or a bar it may have several words.
fn last_name(text: &str) -> Option<&str> {
    let after = |gap| Some(text.trim().rsplit_once(gap)?.1.trim_start());
    ["| ", "  ", " "].into_iter().filter_map(after).find(|it| it.starts_with(char::is_alphabetic))
}
