//! Columns and numbers for a terminal.

use std::fmt;

/// Rows of cells, indented and padded to line up.
pub struct TextTable {
    /// `<` or `>` for each column.
    alignments: &'static str,
    rows: Vec<Vec<String>>,
}

impl TextTable {
    pub fn new(alignments: &'static str) -> Self {
        Self { alignments, rows: Vec::new() }
    }

    /// Control characters are escaped, so that a user's text cannot drive the terminal.
    pub fn row<const N: usize>(&mut self, cells: [&str; N]) {
        let printable = |cell: &str| {
            cell.chars()
                .map(
                    |c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() },
                )
                .collect()
        };
        self.rows.push(cells.map(printable).into());
    }
}

impl fmt::Display for TextTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            self.rows
                .iter()
                .filter_map(|row| row.get(column))
                .map(|cell| cell.chars().count())
                .max()
        };
        let widths: Vec<usize> = (0..).map_while(width).collect();
        self.rows.iter().try_for_each(|row| {
            let cells = row.iter().zip(&widths).zip(self.alignments.chars());
            let pad = |((cell, &width), alignment)| {
                if alignment == '<' {
                    format!("  {cell:<width$}")
                } else {
                    format!("  {cell:>width$}")
                }
            };
            writeln!(f, "{}", cells.map(pad).collect::<String>().trim_end())
        })
    }
}

/// A share of 1, or a dash where there is none.
pub fn percent(share: Option<f64>) -> String {
    share.map_or_else(|| "-".to_owned(), |share| format!("{:.2}%", 100.0 * share))
}

/// A count with its thousands apart.
pub fn grouped(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

pub fn byte_size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}
