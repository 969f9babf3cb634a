//! Markdown tables, and figures beside their targets.

/// Printed when it is dropped, so that progress does not come between its rows.
pub struct MarkdownTable {
    text: String,
    has_rows: bool,
}

impl MarkdownTable {
    pub fn new(title: &str, columns: &[&str]) -> Self {
        let (header, rule) = (columns.join(" | "), "|---".repeat(columns.len()));
        Self { text: format!("\n### {title}\n\n| {header} |\n{rule}|\n"), has_rows: false }
    }

    pub fn row(&mut self, cells: &[&str]) {
        self.text += &format!("| {} |\n", cells.join(" | "));
        self.has_rows = true;
    }
}

impl Drop for MarkdownTable {
    fn drop(&mut self) {
        if self.has_rows {
            print!("{}", self.text);
        }
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

impl Target {
    /// Such as `12.5 (≤ 20: met)`. A figure that is not a number misses.
    pub fn judge(self, figure: f64) -> String {
        let (sign, bound, is_met) = match self {
            Self::AtLeast(bound) => ('≥', bound, figure >= bound),
            Self::AtMost(bound) => ('≤', bound, figure <= bound),
        };
        let verdict = if is_met { "met" } else { "**missed**" };
        format!("{} ({sign} {bound}: {verdict})", number(figure))
    }
}

/// To three significant digits, or whole with commas.
pub fn number(figure: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().take_while(|bound| figure.abs() < **bound).count();
    let mut text = format!("{figure:.decimals$}");
    let digits = text.chars().take_while(char::is_ascii_digit).count();
    (1..digits.div_ceil(3)).for_each(|group| text.insert(digits - 3 * group, ','));
    text
}

pub fn percent(part: usize, whole: usize) -> String {
    format!("{:.2}", 100.0 * part as f64 / whole as f64)
}
