//! The settings that say how a recording is written, where the file itself does not.

use encoding_rs::Encoding;
use jiff::SignedDuration;
use jiff::tz::TimeZone;

use super::cells::{DateOrder, DecimalMark, TimeUnit};
use crate::wording::{did_you_mean, listed, quoted};

const MAX_LINE: u64 = 1_000_000;

/// How to read a recording. Whatever is not set is worked out from the file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    pub(super) encoding: Option<&'static Encoding>,
    log_encoding: Option<&'static Encoding>,
    pub(super) encoding_key: EncodingKey,
    pub(super) sheet: Option<String>,
    log_class_column: Option<String>,
    /// Whether a damaged line is refused, and not passed over.
    pub(super) needs_every_row: bool,
    /// A space stands for any run of spaces and tabs.
    pub(super) delimiter: Option<u8>,
    /// 0 if there is no header.
    pub(super) header_line: Option<u64>,
    pub(super) data_line: Option<u64>,
    pub(super) row_names: Option<bool>,
    pub(super) decimal: Option<DecimalMark>,
    pub(super) date_order: Option<DateOrder>,
    pub(super) time_unit: Option<TimeUnit>,
    pub(super) is_long: Option<bool>,
    pub(super) time_columns: Vec<String>,
    pub(super) sensor_columns: Vec<String>,
    pub(super) ids: IdSearch,
    pub(super) value_column: Option<String>,
    pub(super) max_age_us: Option<u64>,
    pub(super) period_us: Option<u64>,
    pub(super) zone: Option<TimeZone>,
}

impl Layout {
    /// The keys that [`set`](Self::set) takes.
    pub const KEYS: [&str; 15] = [
        "encoding",
        "log_encoding",
        "log_class_column",
        "sheet",
        "delimiter",
        "header_line",
        "data_line",
        "row_names",
        "decimal",
        "date_order",
        "time_unit",
        "form",
        "sensor_column",
        "value_column",
        "max_age",
    ];

    /// Sets a key from its text. Each `sensor_column` is added to those before it.
    ///
    /// The error is the text after the key's name.
    pub fn set(&mut self, key: &str, text: &str) -> Result<(), String> {
        use TimeUnit::*;
        match key {
            "encoding" => self.encoding = Some(encoding(text)?),
            "log_encoding" => self.log_encoding = Some(encoding(text)?),
            "log_class_column" => self.log_class_column = Some(text.to_owned()),
            "sheet" => self.sheet = Some(text.to_owned()),
            "delimiter" => self.delimiter = Some(delimiter(text)?),
            "header_line" => self.header_line = Some(line(text, 0)?),
            "data_line" => self.data_line = Some(line(text, 1)?),
            "row_names" => self.row_names = Some(choose(text, [("true", true), ("false", false)])?),
            "decimal" => {
                self.decimal =
                    Some(choose(text, [(".", DecimalMark::Point), (",", DecimalMark::Comma)])?)
            }
            "date_order" => self.date_order = Some(choose(text, DateOrder::NAMED)?),
            "time_unit" => {
                let units = [
                    ("s", Seconds),
                    ("ms", Milliseconds),
                    ("us", Microseconds),
                    ("ns", Nanoseconds),
                    ("spreadsheet", SpreadsheetDays),
                ];
                self.time_unit = Some(choose(text, units)?);
            }
            "form" => self.is_long = Some(choose(text, [("wide", false), ("long", true)])?),
            "sensor_column" => self.sensor_columns.push(text.to_owned()),
            "value_column" => self.value_column = Some(text.to_owned()),
            "max_age" => self.max_age_us = Some(duration_us(text)?),
            _ => return Err(format!("is not a setting. {}", did_you_mean(key, Self::KEYS))),
        }
        Ok(())
    }

    /// Its rows are taken as they are, even if they look like long form.
    #[must_use]
    pub fn wide(self) -> Self {
        Self { is_long: Some(false), ..self }
    }

    /// Its rows are not told apart by a device's id, since the task does that itself.
    #[must_use]
    pub fn without_ids(self) -> Self {
        Self { ids: IdSearch::Off, ..self }
    }

    /// These columns are read for what they are, so none is a device's id.
    #[must_use]
    pub fn with_wanted_columns(self, names: Vec<String>) -> Self {
        Self { ids: IdSearch::Except(names), ..self }
    }

    /// A damaged line is refused, where a recording's would be passed over.
    #[must_use]
    pub fn with_every_row(self) -> Self {
        Self { needs_every_row: true, ..self }
    }

    /// The column of a log that has the classes. It is `none` if the log is said to have none.
    pub fn log_class_column(&self) -> Option<&str> {
        self.log_class_column.as_deref()
    }

    /// For a log of labels, which shares only the recordings' way of writing times.
    #[must_use]
    pub fn of_log(&self) -> Self {
        Self {
            encoding: self.log_encoding,
            encoding_key: EncodingKey::Log,
            date_order: self.date_order,
            time_unit: self.time_unit,
            ..Self::default().wide().with_every_row()
        }
    }

    /// For the CSV that a workbook's sheet is turned into.
    pub(super) fn of_sheet(&self) -> Self {
        Self { encoding: None, delimiter: Some(b','), ..self.clone() }
    }

    /// For a file that no setting applies to.
    pub fn fixed() -> Self {
        Self { encoding_key: EncodingKey::None, ..Self::default() }
    }

    /// Long form is resampled to this period, and not to one that suits its sensors.
    #[must_use]
    pub fn with_period_us(self, period_us: u64) -> Self {
        Self { period_us: Some(period_us.max(1)), ..self }
    }

    /// Long form takes its times from this column, or this date and this time column.
    #[must_use]
    pub fn with_time_columns(self, time_columns: Vec<String>) -> Self {
        Self { time_columns, ..self }
    }

    /// Long form takes times without an offset to be in this zone, and not in UTC.
    #[must_use]
    pub fn with_zone(self, zone: TimeZone) -> Self {
        Self { zone: Some(zone), ..self }
    }
}

/// Which columns may tell several devices' rows apart.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum IdSearch {
    #[default]
    All,
    Except(Vec<String>),
    Off,
}

/// The setting that gives a file's encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum EncodingKey {
    #[default]
    Recording,
    Log,
    None,
}

impl EncodingKey {
    /// What to do about a file that is `likely` in another encoding.
    pub fn advice(self, likely: &str) -> String {
        let key = match self {
            Self::Recording => "encoding",
            Self::Log => "log_encoding",
            Self::None => return "Save it as CSV in UTF-8".to_owned(),
        };
        format!(r#"Save it as CSV in UTF-8, or set {}, such as {key} = "{likely}""#, setting(key))
    }
}

/// A key of `[recording]` as an error names it.
pub fn setting(key: &str) -> String {
    format!("`recording.{key}` (--{} of `init`)", key.replace('_', "-"))
}

fn choose<T: Copy, const N: usize>(text: &str, choices: [(&str, T); N]) -> Result<T, String> {
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    chosen.map(|(_, value)| *value).ok_or_else(|| {
        format!("is {}, and must be one of {}", quoted(text), listed(choices.map(|(name, _)| name)))
    })
}

fn encoding(text: &str) -> Result<&'static Encoding, String> {
    Encoding::for_label_no_replacement(text.as_bytes()).ok_or_else(|| {
        format!(r#"is {}, and must be a name such as "windows-1251" or "shift_jis""#, quoted(text))
    })
}

fn delimiter(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | b"\t" | b"\\t" => Ok(b'\t'),
        b"space" | b" " => Ok(b' '),
        &[mark] if mark.is_ascii_punctuation() && mark != b'"' => Ok(mark),
        _ => Err(format!(r#"is {}, and must be "tab", "space" or one mark, as ";""#, quoted(text))),
    }
}

fn line(text: &str, least: u64) -> Result<u64, String> {
    text.parse().ok().filter(|line| (least..=MAX_LINE).contains(line)).ok_or_else(|| {
        format!("is {}, and must be a line's number, from {least} to {MAX_LINE}", quoted(text))
    })
}

fn duration_us(text: &str) -> Result<u64, String> {
    let span = text.parse::<jiff::Span>().ok();
    let duration =
        span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
    duration
        .as_ref()
        .map(SignedDuration::as_micros)
        .and_then(|micros| micros.try_into().ok())
        .ok_or_else(|| format!(r#"is {}, and must be a duration such as "15m""#, quoted(text)))
}
