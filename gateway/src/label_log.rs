//! A log of labels: a table with a row for each interval, such as a calendar's export.

use std::path::Path;

use fogline_core::time::SECOND_US;
use fogline_engine::labels::{Label, ResolvedLabel, span};
use fogline_engine::task::TaskPlan;
use fogline_host::recording::{Column, Layout, Recording, RecordingError, Row};
use fogline_host::time::timestamp;
use fogline_host::wording::listed;
use jiff::tz::TimeZone;
use serde_json::Value;

const MAX_ROWS: usize = 200_000;

// Names are compared by their letters and digits, in lower case. The first that a log has wins.
const FROM: &[&str] =
    &["from", "start", "begin", "starts", "begins", "started", "since", "dtstart", "checkin"];
const TO: &[&str] =
    &["to", "end", "until", "ends", "ended", "finish", "stop", "till", "dtend", "checkout"];
/// What may follow one of those.
const WHOLE_TIMES: &[&str] = &["", "at", "datetime", "timestamp", "ts", "utc"];
const DATE: &[&str] = &["date", "day"];
const DURATION: &[&str] = &["duration", "length"];
const MINUTES: &[&str] = &["minutes", "durationmin", "durationminutes"];
const CLASS: &[&str] = &["class", "label"];
const BY: &[&str] =
    &["by", "room", "roomname", "site", "source", "location", "resource", "space", "zone"];
const POSITION: &[&str] = &["position", "milepost", "postmile", "milemarker", "km", "chainage"];
const STATUS: &[&str] = &["status", "state"];
const CANCELLED: &[&str] = &["cancelled", "canceled", "declined", "rejected", "deleted", "noshow"];

#[derive(Clone, Debug)]
pub(crate) struct LogRow {
    pub line: u64,
    pub label: Label,
}

impl LogRow {
    /// The row for a task. It is positive unless it names a class.
    pub fn for_task(&self, plan: &TaskPlan) -> Result<(Label, ResolvedLabel), String> {
        let mut label = self.label.clone();
        if label.class.is_none() && !label.is_withdrawal() {
            let class = plan.positive_class().ok_or(
                "it has no class. Add a column `class` or, if the task has two classes, name the other one in `unlabelled`",
            )?;
            label.class = Some(plan.shape.classes.name(class).into());
        }
        // A plain task ignores `by`, which may hold the room's name or whoever booked it.
        label.by.take_if(|_| plan.shape.is_plain);
        // A calendar has "Room 1" for room-1.
        let by = label.by.as_ref().and_then(Value::as_str);
        if let Some(by) = by.filter(|by| plan.shape.find_subject(by).is_err()).map(bare)
            && let [only] =
                Vec::from_iter(plan.shape.deciding_names().filter(|it| bare(it) == by))[..]
        {
            label.by = Some(only.into());
        }
        plan.resolve(&label).map(|resolved| (label, resolved))
    }

    /// Whether the row names a room or position that the task has no sensors for.
    pub fn is_for_others(&self, plan: &TaskPlan) -> bool {
        let has_place = self.label.by.is_some() || self.label.position.is_some();
        has_place
            && !plan.shape.is_plain
            && plan.settings.label_targets(&self.label, &plan.shape).is_err()
    }
}

/// An open log. An invalid row is an error, after which the next can still be read.
pub(crate) struct LabelLog {
    table: Recording,
    columns: LogColumns,
    zone: TimeZone,
    rows: usize,
}

impl LabelLog {
    /// Times without an offset are in `zone`. Their format is that of `recordings`.
    pub fn open(path: &Path, zone: &TimeZone, recordings: &Layout) -> Result<Self, RecordingError> {
        let table = Recording::open_with(path, &recordings.of_log())?;
        Ok(Self { columns: LogColumns::find(&table)?, table, zone: zone.clone(), rows: 0 })
    }

    /// The next row that is not cancelled. The outer error ends the log, and the inner is a row's.
    pub fn next_row(&mut self) -> Result<Option<Result<LogRow, RecordingError>>, RecordingError> {
        if self.rows == MAX_ROWS && self.table.next_row()?.is_some() {
            let cause = format!("there are more rows than the limit of {MAX_ROWS}. Split the log");
            return Err(self.table.error(cause));
        }
        self.rows += 1;
        while let Some(row) = self.table.next_row()? {
            let status = self.columns.status.map(|column| row.text(column)).transpose()?;
            if !status.is_some_and(|status| CANCELLED.contains(&bare(status).as_str())) {
                let label = self.columns.read(row, &self.zone);
                return Ok(Some(label.map(|label| LogRow { line: row.line(), label })));
            }
        }
        Ok(None)
    }

    /// Fails on the first invalid row.
    pub fn read_all(mut self) -> Result<Vec<LogRow>, RecordingError> {
        std::iter::from_fn(|| self.next_row().transpose()).map(Result::flatten).collect()
    }
}

/// Where one end of an interval is written.
#[derive(Clone, Copy)]
struct TimeCells {
    time: Column,
    /// For a time of day.
    date: Option<Column>,
}

#[derive(Clone, Copy)]
enum Extent {
    Until(TimeCells),
    Lasting(Column),
    Minutes(Column),
}

struct LogColumns {
    interval: Option<(TimeCells, Extent)>,
    key: Option<Column>,
    status: Option<Column>,
    /// Those of a label's `class`, `action`, `by`, `stage`, `road` and `direction`.
    texts: [Option<Column>; 6],
    position: Option<Column>,
}

/// A name by its letters and digits, in lower case.
pub(crate) fn bare(name: &str) -> String {
    name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}

impl LogColumns {
    fn find(table: &Recording) -> Result<Self, RecordingError> {
        let names: Vec<_> = table.columns().map(|it| (bare(table.name(it)), it)).collect();
        let named = |name: &str| names.iter().find(|(known, _)| known == name).map(|(_, it)| *it);
        let any = |spellings: &[&str]| spellings.iter().find_map(|name| named(name));
        let moment = |words: &[&str]| {
            let with = |endings: &[&str]| {
                let spelled = |word| endings.iter().find_map(|end| named(&format!("{word}{end}")));
                words.iter().find_map(spelled)
            };
            let time = with(WHOLE_TIMES).or(with(&["time"])).or(with(DATE))?;
            Some(TimeCells { time, date: with(DATE).or(any(DATE)).filter(|date| *date != time) })
        };
        let extent = (moment(TO).map(Extent::Until))
            .or(any(MINUTES).map(Extent::Minutes))
            .or(any(DURATION).map(Extent::Lasting));
        let (interval, key) = (moment(FROM).zip(extent), named("key"));
        if interval.is_none() && key.is_none() {
            return Err(table.error(format!(
                "a log of labels needs the columns `from` and `to` (or `start` and `end` or `duration`), or `key`. This one has {}",
                listed(table.columns().map(|column| table.name(column)))
            )));
        }
        let texts = [CLASS, &["action"], BY, &["stage"], &["road"], &["direction", "dir"]].map(any);
        Ok(Self { interval, key, status: any(STATUS), texts, position: any(POSITION) })
    }

    fn read(&self, row: Row<'_>, zone: &TimeZone) -> Result<Label, RecordingError> {
        // A class may be called "none", so only an empty cell says nothing.
        let text = |column: Option<Column>| {
            let text = column.map(|column| row.text(column)).transpose()?;
            Ok(text.filter(|text| !text.is_empty()).map(Value::from))
        };
        let [class, action, by, stage, road, direction] = self.texts.map(text);
        let mut label = Label {
            class: class?,
            action: action?,
            by: by?,
            stage: stage?,
            road: road?,
            direction: direction?,
            position: text(self.position)?,
            ..Label::default()
        };
        match self.interval.filter(|(from, _)| self.key.is_none() || !row.is_missing(from.time)) {
            Some((from, extent)) => {
                let from_us = from.read(row, zone)?;
                let to_us = extent.end_us(row, from, from_us, zone)?;
                [label.from, label.to] =
                    [from_us, to_us].map(|time_us| Some(timestamp(time_us).to_string().into()));
            }
            None => label.key = text(self.key)?,
        }
        Ok(label)
    }
}

impl TimeCells {
    fn read(self, row: Row<'_>, zone: &TimeZone) -> Result<u64, RecordingError> {
        match self.date.filter(|_| row.is_time_of_day(self.time)) {
            Some(date) => row.unix_us_at(date, Some(self.time), zone),
            None => row.unix_us(self.time, zone),
        }
    }
}

impl Extent {
    fn end_us(
        self,
        row: Row<'_>,
        from: TimeCells,
        from_us: u64,
        zone: &TimeZone,
    ) -> Result<u64, RecordingError> {
        let (column, span_us) = match self {
            Self::Until(to) => {
                return TimeCells { date: to.date.or(from.date), ..to }.read(row, zone);
            }
            Self::Minutes(column) => {
                let minutes = row.reading(column)?.get().map(f64::from);
                (column, minutes.map(|minutes| (minutes * 60.0 * SECOND_US as f64) as u64))
            }
            Self::Lasting(column) => {
                (column, span(row.text(column)?).and_then(|it| it.as_micros().try_into().ok()))
            }
        };
        span_us.filter(|span_us| *span_us > 0).map(|span_us| from_us.saturating_add(span_us)).ok_or_else(|| {
            row.error(column, "is not a length of time. Write it like 90m or 1:30, or name a column of bare numbers `minutes`")
        })
    }
}
