//! The CSV that `record` writes. Rows are only ever added whole, and are synced as they come.

use std::fs::{File, TryLockError};
use std::io;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use fogline_host::failure::Failure;
use fogline_host::settings::SettingsError;
use fogline_host::state::try_lock;
use fogline_host::wording::{listed, quoted};
use fogline_io::inputs::{FieldSettings, SensedValue};
use tokio::sync::mpsc;
use tracing::warn;

const TIME: &str = "time";
/// As for any recording.
const MAX_LINE_BYTES: u64 = 1 << 20;
const ROWS_AT_ONCE: usize = 256;

pub(super) struct SensedRow {
    pub time: String,
    pub readings: Vec<SensedValue>,
}

#[derive(Clone, Copy)]
enum SensedColumn {
    Time,
    Feature(usize),
    /// The user's own, such as a label. It is left empty.
    Other,
}

pub(super) struct CsvFile {
    file: File,
    shown: String,
    columns: Vec<SensedColumn>,
    line_end: &'static str,
    /// The length of its whole lines. A pipe has none.
    length: Option<u64>,
}

/// Refuses a name that could not be read back as the same column.
pub(super) fn check_name(
    FieldSettings { name, origin, .. }: &FieldSettings,
) -> Result<(), SettingsError> {
    let cause = match name {
        _ if name.eq_ignore_ascii_case(TIME) => "the rows' times have that column",
        _ if name.starts_with(['=', '+', '-', '@']) => "a spreadsheet would take it for a formula",
        _ if name.trim() != name => "it begins or ends with a space",
        _ => return Ok(()),
    };
    Err(origin.error(format!("{} cannot be recorded, since {cause}. Rename it", quoted(name))))
}

impl CsvFile {
    pub fn open(path: Option<&Path>, features: &[&str]) -> Result<Self, Failure> {
        let shown =
            path.map_or_else(|| "standard output".to_owned(), |it| it.display().to_string());
        if path.is_some_and(|path| path.extension().is_some_and(|it| it == "gz")) {
            return Err(Failure::bad_input(format!(
                "{shown}: rows cannot be added safely to gzip. Name a .csv file"
            )));
        }
        let file = match path {
            Some(path) => File::options().read(true).append(true).create(true).open(path),
            None => io::stdout().as_fd().try_clone_to_owned().map(File::from),
        };
        let file = file.map_err(|error| Failure::writing(&shown, &error))?;
        let columns = [SensedColumn::Time]
            .into_iter()
            .chain((0..features.len()).map(SensedColumn::Feature))
            .collect();
        let mut csv_file = Self { file, shown, columns, line_end: "\n", length: None };
        let header = header_of(features);
        if let Some(path) = path.filter(|path| path.is_file()) {
            csv_file.resume(path, features, &header)?;
        }
        if csv_file.length.unwrap_or(0) == 0 {
            csv_file.append(&header)?;
        }
        Ok(csv_file)
    }

    /// Until the sender is dropped. Returns how many rows it wrote.
    pub fn write_all(mut self, mut waiting: mpsc::Receiver<SensedRow>) -> Result<u64, Failure> {
        let (mut rows, mut written) = (Vec::new(), 0);
        while waiting.blocking_recv_many(&mut rows, ROWS_AT_ONCE) > 0 {
            written += rows.len() as u64;
            let text: String = rows.drain(..).map(|row| self.line_of(&row)).collect();
            self.append(&text)?;
        }
        Ok(written)
    }

    fn line_of(&self, row: &SensedRow) -> String {
        let cell = |column: &SensedColumn| match *column {
            SensedColumn::Time => row.time.clone(),
            // A word starts with a letter and has no comma, so it needs no quotes.
            SensedColumn::Feature(place) => match &row.readings[place] {
                SensedValue { word: Some(word), .. } => word.to_string(),
                SensedValue { reading, .. } => {
                    reading.get().map(|it| it.to_string()).unwrap_or_default()
                }
            },
            SensedColumn::Other => String::new(),
        };
        self.columns.iter().map(cell).collect::<Vec<_>>().join(",") + self.line_end
    }

    fn append(&mut self, text: &str) -> Result<(), Failure> {
        let mut outcome = self.file.write_all(text.as_bytes());
        if let Some(length) = &mut self.length {
            match outcome {
                Ok(()) => {
                    *length += text.len() as u64;
                    outcome = self.file.sync_data();
                }
                // A full disk may have taken half a line.
                Err(_) => drop(self.file.set_len(*length)),
            }
        }
        outcome.map_err(|error| Failure::writing(&self.shown, &error))
    }

    /// Takes a file's own order of columns, and cuts off a torn last line. Any other file is left as it is.
    fn resume(&mut self, path: &Path, features: &[&str], own_header: &str) -> Result<(), Failure> {
        let shown = self.shown.clone();
        let failure = |error: io::Error| Failure::writing(&shown, &error);
        if let Err(TryLockError::WouldBlock) = try_lock(&self.file) {
            return Err(Failure::Other(format!("{shown} is being recorded by another process")));
        }
        let mut first = Vec::new();
        BufReader::new((&self.file).take(MAX_LINE_BYTES))
            .read_until(b'\n', &mut first)
            .map_err(failure)?;
        // After a power cut, what was not yet written may read as zeros.
        let written =
            &first[..first.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)];
        let is_torn_header = !first.ends_with(b"\n") && own_header.as_bytes().starts_with(written);
        if !is_torn_header {
            self.columns = columns_of(&first, features).map_err(|cause| {
                Failure::bad_input(format!(
                    "{shown}:1: {cause}. Record to another file, or mend this one's header"
                ))
            })?;
            self.line_end = if first.ends_with(b"\r\n") { "\r\n" } else { "\n" };
        }
        self.length = Some(self.cut_torn_line(path).map_err(failure)?);
        Ok(())
    }

    /// Its last number may be cut short, so it cannot stay. But it may be whole, so it is kept aside.
    fn cut_torn_line(&self, path: &Path) -> io::Result<u64> {
        let length = self.file.metadata()?.len();
        let mut tail = vec![0; length.min(MAX_LINE_BYTES) as usize];
        let start = length - tail.len() as u64;
        self.file.read_exact_at(&mut tail, start)?;
        let torn = match tail.iter().rposition(|byte| *byte == b'\n') {
            Some(end) => &tail[end + 1..],
            None if start == 0 => &tail,
            None => return Err(io::Error::other("its last line is longer than 1 MiB")),
        };
        if !torn.is_empty() {
            let aside = path.with_added_extension("torn");
            let mut kept = File::options().append(true).create(true).open(&aside)?;
            kept.write_all(&[torn, b"\n"].concat())?;
            kept.sync_data()?;
            self.file.set_len(length - torn.len() as u64)?;
            warn!("the last line of {} had no end, and is now in {}", self.shown, aside.display());
        }
        // A new file's name is safe only once its folder is synced. Some file systems cannot do that.
        let folder = std::path::absolute(path)?.with_file_name("");
        drop(File::open(folder).and_then(|folder| folder.sync_all()));
        Ok(length - torn.len() as u64)
    }
}

fn header_of(features: &[&str]) -> String {
    // Readers guess the delimiter, so the other candidates are quoted too.
    let cell = |name: &&str| match name.contains([',', ';', '"', ' ']) {
        true => format!("\"{}\"", name.replace('"', "\"\"")),
        false => (*name).to_owned(),
    };
    [TIME].iter().chain(features).map(cell).collect::<Vec<_>>().join(",") + "\n"
}

fn columns_of(line: &[u8], features: &[&str]) -> Result<Vec<SensedColumn>, String> {
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(line);
    let names = reader
        .headers()
        .ok()
        .filter(|names| line.ends_with(b"\n") && names.iter().any(|it| it == TIME));
    let names = names
        .ok_or(r#"this is not a line of names with commas between them, one of them "time""#)?;
    let mut absent =
        features.iter().copied().filter(|it| names.iter().all(|name| name != *it)).peekable();
    if absent.peek().is_some() {
        return Err(format!("there is no column for {}", listed(absent)));
    }
    let column = |name| match features.iter().position(|feature| *feature == name) {
        Some(place) => SensedColumn::Feature(place),
        None if name == TIME => SensedColumn::Time,
        None => SensedColumn::Other,
    };
    Ok(names.iter().map(column).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The file after one more row, and what was set aside.
    fn resumed(before: &[u8]) -> Result<(String, String), String> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.csv");
        std::fs::write(&path, before).unwrap();
        let mut csv_file = CsvFile::open(Some(&path), &["a", "b,c"]).map_err(|error| {
            assert_eq!(std::fs::read(&path).unwrap(), before);
            error.to_string()
        })?;
        let number = SensedValue { reading: fogline_core::Reading::new(0.1), word: None };
        let row =
            SensedRow { time: "T".to_owned(), readings: vec![number, SensedValue::default()] };
        csv_file.append(&csv_file.line_of(&row)).unwrap();
        let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap_or_default();
        Ok((read("a.csv"), read("a.csv.torn")))
    }

    #[test]
    fn a_power_cut_at_any_byte_costs_only_the_torn_line() {
        let whole = "time,a,\"b,c\"\nS,21.5,400\nS,21.75,410\n";
        for (cut, zeros) in (0..=whole.len()).flat_map(|cut| [(cut, 0), (cut, 100)]) {
            let before = whole[..cut].to_owned() + &"\0".repeat(zeros);
            let (after, aside) = resumed(before.as_bytes()).unwrap();
            let kept = before.rfind('\n').map_or(0, |end| end + 1);
            assert_eq!(after, whole[..kept.max(13)].to_owned() + "T,0.1,\n");
            assert_eq!(aside.trim_end_matches('\n'), &before[kept..]);
        }
    }

    #[test]
    fn rows_follow_the_columns_and_line_ends_of_a_file_that_was_edited() {
        let before = "\u{feff}time,class,\"b,c\", a\r\nS,busy,1,2\r\n";
        assert_eq!(resumed(before.as_bytes()).unwrap().0, before.to_owned() + "T,,,0.1\r\n");
    }

    #[test]
    fn any_other_file_is_left_untouched() {
        assert!(
            resumed(b"time,a\nS,1")
                .unwrap_err()
                .contains(r#"a.csv:1: there is no column for "b,c""#)
        );
        for other in [
            &b"time;a;b\n"[..],
            b"a note",
            b"\x1f\x8b\x08\n",
            b"\0\0\x01\x02",
            b"time,a,\"b,c\"\rS,1,2\r",
        ] {
            assert!(resumed(other).unwrap_err().contains("not a line of names"));
        }
    }
}
