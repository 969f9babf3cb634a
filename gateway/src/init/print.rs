//! A draft as a commented deployment file.

use std::fmt;
use std::fmt::{Display, Formatter};

use fogline_host::recording::Layout;
use fogline_host::settings::duration_text;
use fogline_host::wording::{listed, quoted};

use super::draft::{Draft, LabelGuess, LogGuess};

const COMMENT_COLUMN: usize = 36;
const MAX_LISTED_CLASSES: usize = 12;
/// So that the file stays within the size that a deployment may have.
const MAX_REMARKS: usize = 200;

impl Display for Draft {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let paths: Vec<_> = self.recordings.iter().map(|path| path.to_string_lossy()).collect();
        let sources = listed(paths.iter().map(AsRef::as_ref));
        comment(f, format!("Guessed from {} rows of {sources}.", self.rows))?;
        let log = self.log.as_ref().map(|log| format!(" --labels {}", log.path.display()));
        let flag = log.unwrap_or_default();
        comment(f, format!("Try it with: fogline-gateway replay THIS_FILE RECORDING...{flag}"))?;
        for warning in self.warnings.iter().take(MAX_REMARKS) {
            comment(f, format!("Warning: {warning}"))?;
        }
        entry(f, "name", text(&self.name), "in topics, and the agents' --deployment")?;
        let zone = text(self.time_zone.as_deref().unwrap_or("UTC"));
        entry(f, "time_zone", zone, "of recorded times that have no offset")?;
        self.print_settings(f)?;
        self.print_task(f)?;
        self.print_sites(f)
    }
}

impl Draft {
    fn print_settings(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.settings.is_empty() {
            writeln!(f, "\n[recording]")?;
        }
        for key in Layout::KEYS {
            let values = self.settings.iter().filter(|(other, _)| *other == key);
            match &values.map(|(_, value)| value.clone()).collect::<Vec<_>>()[..] {
                [] => {}
                [bare] if key.ends_with("_line") || key == "row_names" => {
                    writeln!(
                        f,
                        "{key} = {}",
                        bare.parse::<u64>().map_or(bare.to_lowercase(), |n| n.to_string())
                    )?;
                }
                values => writeln!(f, "{key} = {}", text_or_list(values))?,
            }
        }
        Ok(())
    }

    fn print_task(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let LabelGuess { column, guessed_from, classes } = &self.label;
        writeln!(f, "\n[tasks.{}]", key(&self.task))?;
        entry(f, "kind", text("fusion"), "the sites see different features of one thing")?;
        let counts = classes
            .iter()
            .take(MAX_LISTED_CLASSES)
            .map(|(class, rows)| format!("{rows} of {}", quoted(class)));
        let unit = if self.log.is_some() { "intervals" } else { "rows" };
        let more = if classes.len() > MAX_LISTED_CLASSES { ", ..." } else { "" };
        let rows = format!("{unit}: {}{more}", counts.collect::<Vec<_>>().join(", "));
        entry(f, "classes", list(classes.iter().map(|(class, _)| class)), &rows)?;
        let guessed =
            guessed_from.map(|clue| format!("guessed from {clue}; --label names another"));
        let remark = guessed.as_deref().unwrap_or("the column of true classes");
        match self.log.as_ref().zip(classes.first()) {
            Some((log, (usual, _))) => print_log(f, log, usual)?,
            None => entry(f, "label", text(column), remark)?,
        }
        if !self.time.is_empty() {
            entry(f, "time", text_or_list(&self.time), "when each row was taken")?;
        }
        entry(f, "period", text(&duration_text(self.period.length_us)), self.period.reason)?;
        entry(f, "method", text("codes"), "compare others with: replay --set method=votes")
    }

    fn print_sites(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f)?;
        comment(
            f,
            "Columns that name one place share a site. Each site runs on a device of its own name;",
        )?;
        comment(
            f,
            "to put several on one device, give each the same `device`, as in device = \"pi-1\".",
        )?;
        writeln!(f, "[tasks.{}.sites]", key(&self.task))?;
        let is_by_room = self.log.as_ref().is_some_and(|log| log.each_column.is_some());
        let device = if is_by_room { r#", device = "{each}""# } else { "" };
        for site in &self.sites {
            writeln!(f, "{} = {{ features = {}{device} }}", key(&site.name), list(&site.features))?;
        }
        if !self.left_out.is_empty() {
            writeln!(f)?;
        }
        self.left_out.iter().take(MAX_REMARKS).try_for_each(|column| comment(f, column))?;
        match self.left_out.len().saturating_sub(MAX_REMARKS) {
            0 => Ok(()),
            more => comment(f, format!("So are {more} more columns.")),
        }
    }
}

fn print_log(f: &mut Formatter<'_>, log: &LogGuess, usual: &str) -> fmt::Result {
    let (class, after) = (text(usual), text(&duration_text(log.after_us)));
    let unlabelled = format!("{{ class = {class}, after = {after} }}");
    entry(f, "unlabelled", unlabelled, "what the log does not list by then")?;
    let path = text(&log.path.to_string_lossy());
    entry(
        f,
        "# labels_from",
        path,
        "live, labels must come from this or elsewhere, or all is learned as `unlabelled`",
    )?;
    if !log.each.is_empty() {
        entry(f, "each", list(&log.each), "the rooms, which the log names too")?;
        entry(
            f,
            "share_model",
            "true".to_owned(),
            "a new room starts trained; false for a model each",
        )?;
    }
    if let Some(column) = &log.each_column {
        entry(f, "each_column", text(column), "names each row's room")?;
    }
    if !log.common.is_empty() {
        entry(f, "common", list(&log.common), "sites that are the same for every room")?;
    }
    Ok(())
}

fn entry(f: &mut Formatter<'_>, key: &str, value: String, remark: &str) -> fmt::Result {
    write!(f, "{:COMMENT_COLUMN$} ", format!("{key} = {value}"))?;
    comment(f, remark)
}

/// A line break in a file's name must not end the comment.
fn comment(f: &mut Formatter<'_>, remark: impl Display) -> fmt::Result {
    writeln!(f, "# {}", remark.to_string().replace(char::is_control, " "))
}

fn key(name: &str) -> String {
    if name.is_ascii() { name.to_owned() } else { text(name) }
}

fn text(value: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04X}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", value.chars().map(escape).collect::<String>())
}

fn list<'a>(values: impl IntoIterator<Item = &'a String>) -> String {
    format!("[{}]", values.into_iter().map(|value| text(value)).collect::<Vec<_>>().join(", "))
}

fn text_or_list(values: &[String]) -> String {
    if let [only] = values { text(only) } else { list(values) }
}
