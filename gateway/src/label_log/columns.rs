//! Which columns of a log say what, and reading a row by them.

use fogline_core::time::SECOND_US;
use fogline_engine::labels::{Label, span, unix_us};
use fogline_host::recording::{Column, Recording, RecordingError, Row, setting, truth};
use fogline_host::settings::MAX_TEXT_BYTES;
use fogline_host::time::timestamp;
use fogline_host::wording::{listed, quoted};
use jiff::tz::TimeZone;
use serde_json::Value;

use super::{LogRow, bare};
use crate::output::unguarded;

// Names are compared by their letters and digits, in lower case. The first that a log has wins.
const FROM: &[&str] =
    &["from", "start", "begin", "starts", "begins", "started", "since", "dtstart", "checkin"];
const TO: &[&str] =
    &["to", "end", "until", "ends", "ended", "finish", "stop", "till", "dtend", "checkout"];
/// What may follow one of those.
const WHOLE_TIMES: &[&str] = &["", "at", "datetime", "timestamp", "ts", "utc"];
const DATE: &[&str] = &["date", "day"];
const DURATION: &[&str] = &["duration", "length"];
/// What may follow one of those, and its seconds. The first of each is a column's name by itself too.
const UNITS: [(&[&str], f64); 4] = [
    (&["seconds", "s", "sec", "secs"], 1.0),
    (&["minutes", "m", "min", "mins", "inminutes", "mmss", "minsec"], 60.0),
    (&["hours", "h", "hr", "hrs", "inhours"], 3_600.0),
    (&["days", "d"], 86_400.0),
];
/// An end that is earlier in the day than its start is on the next day, unless that makes it longer
/// than this. A time that lacks its `PM` always does.
const LONGEST_NIGHT_US: u64 = 12 * 3_600 * SECOND_US;
const CLASS: &[&str] = &[
    "class",
    "label",
    "activity",
    "adl",
    "annotation",
    "behaviour",
    "behavior",
    "occupied",
    "occupancy",
    "presence",
];
/// What may follow one of those.
const NAMES: &[&str] = &["", "name", "label", "type", "class"];
/// These describe a booking, and are no classes even where they recur.
const REMARKS: &[&str] = &[
    "subject",
    "title",
    "summary",
    "description",
    "note",
    "comment",
    "name",
    "user",
    "who",
    "person",
    "organi",
    "booked",
    "host",
    "owner",
    "mail",
    "attendee",
    "team",
    "department",
    "purpose",
    "priority",
    "sensitivity",
    "showtime",
    "allday",
    "private",
    "reminder",
    "recurr",
    "cancel",
    "zone",
    "task",
    "assumed",
    "outcome",
    "received",
];
const MAX_OTHER_COLUMNS: usize = 16;
const BY: &[&str] =
    &["by", "room", "roomname", "site", "source", "location", "resource", "space", "zone"];
const POSITION: &[&str] = &["position", "milepost", "postmile", "milemarker", "km", "chainage"];
const STATUS: &[&str] = &["status", "state"];
const CANCELLED: &[&str] = &["cancelled", "canceled", "declined", "rejected", "deleted", "noshow"];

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
    /// A number of units, each of so many seconds.
    Counted(Column, f64),
}

pub(super) struct LogColumns {
    interval: Option<(TimeCells, Extent)>,
    key: Option<Column>,
    statuses: Vec<Column>,
    /// Such as `Cancelled` or `cancelled_at`.
    cancellations: Vec<Column>,
    /// Those of a label's `class`, `action`, `by`, `stage`, `road` and `direction`.
    texts: [Option<Column>; 6],
    position: Option<Column>,
    pub others: Vec<Column>,
}

impl LogColumns {
    pub fn find(table: &Recording, class_column: Option<&str>) -> Result<Self, RecordingError> {
        // What follows a bracket or a comma is a unit, a zone or a format.
        let stem = |name: &str| bare(name.split(['(', '[', ',']).next().unwrap_or_default());
        let names = table
            .columns()
            .flat_map(|it| [bare(table.name(it)), stem(table.name(it))].map(|name| (name, it)));
        let names = Vec::from_iter(names);
        let named = |name: &str| names.iter().find(|(known, _)| known == name).map(|(_, it)| *it);
        let any = |spellings: &[&str]| spellings.iter().find_map(|name| named(name));
        let ending_in = |words: &[&str], endings: &[&str]| {
            let spelled = |word| endings.iter().find_map(|end| named(&format!("{word}{end}")));
            words.iter().find_map(spelled)
        };
        let moment = |words: &[&str]| {
            let with = |endings| ending_in(words, endings);
            let time = with(WHOLE_TIMES).or(with(&["time", "timeutc"])).or(with(DATE))?;
            Some(TimeCells { time, date: with(DATE).or(any(DATE)).filter(|date| *date != time) })
        };
        let counted = UNITS.iter().find_map(|(units, seconds)| {
            Some(Extent::Counted(ending_in(DURATION, units).or(named(units[0]))?, *seconds))
        });
        let extent =
            moment(TO).map(Extent::Until).or(counted).or(any(DURATION).map(Extent::Lasting));
        let (interval, key) = (moment(FROM).zip(extent), named("key"));
        let moments = [FROM, TO].into_iter().filter_map(moment);
        let times = moments.flat_map(|it| [it.time].into_iter().chain(it.date));
        table.share_time_format(&Vec::from_iter(times));
        if interval.is_none() && key.is_none() {
            return Err(table.error(format!(
                "a log of labels needs the columns `from` and `to` (or `start` and `end` or `duration`), or `key`. This one has {}",
                listed(table.columns().map(|column| table.name(column)))
            )));
        }
        let class = match class_column {
            None => ending_in(CLASS, NAMES),
            Some("none") => None,
            Some(name) => Some(table.column(name).map_err(|cause| {
                table.error(format!("{} is {}, {cause}", setting("log_class_column"), quoted(name)))
            })?),
        };
        let [action, by, stage, road, direction] =
            [&["action"], BY, &["stage"], &["road"], &["direction", "dir"]]
                .map(|names| any(names).filter(|it| class != Some(*it)));
        let (texts, position) = ([class, action, by, stage, road, direction], any(POSITION));
        let is_remark =
            |it: &Column| REMARKS.iter().any(|word| bare(table.name(*it)).contains(word));
        let others = table.columns().filter(|it| !texts.contains(&Some(*it)) && !is_remark(it));
        let others = others.take(if class.is_none() && class_column.is_none() {
            MAX_OTHER_COLUMNS
        } else {
            0
        });
        let called = |test: fn(&str) -> bool| {
            table.columns().filter(|it| test(&bare(table.name(*it)))).collect()
        };
        Ok(Self {
            interval,
            key,
            statuses: called(|name| STATUS.iter().any(|it| name.ends_with(it))),
            cancellations: called(|name| says_cancelled(name.trim_start_matches("is"))),
            texts,
            position,
            others: others.collect(),
        })
    }

    pub fn is_cancelled(&self, row: Row<'_>) -> Result<bool, RecordingError> {
        let texts = |columns: &[Column]| -> Result<Vec<_>, _> {
            columns.iter().filter(|it| !row.is_missing(**it)).map(|it| row.text(*it)).collect()
        };
        let is_set = |text: &&str| *text != "0" && truth(text) != Some(false);
        Ok(texts(&self.statuses)?.iter().any(|status| says_cancelled(&bare(status)))
            || texts(&self.cancellations)?.iter().any(is_set))
    }

    pub fn read(&self, row: Row<'_>, zone: &TimeZone) -> Result<LogRow, RecordingError> {
        // A class may be called "none", so only an empty cell says nothing.
        let text = |column: Option<Column>| {
            let text = column.map(|column| row.text(column)).transpose()?;
            Ok(text.filter(|text| !text.is_empty()).map(unguarded).map(Value::from))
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
        let mut during_us = None;
        match self.interval.filter(|(from, _)| self.key.is_none() || !row.is_missing(from.time)) {
            Some((from, extent)) => {
                let from_us = from.read(row, zone)?;
                let to_us = extent.end_us(row, from, from_us, zone)?;
                during_us = Some(from_us..to_us);
                [label.from, label.to] =
                    [from_us, to_us].map(|time_us| Some(timestamp(time_us).to_string().into()));
            }
            None => label.key = text(self.key)?,
        }
        let other = |column: &Column| {
            row.text(*column).map(|it| it[..it.floor_char_boundary(MAX_TEXT_BYTES)].to_owned())
        };
        let others = self.others.iter().map(other).collect::<Result<_, _>>()?;
        Ok(LogRow { line: row.line(), label, during_us, others })
    }
}

fn says_cancelled(text: &str) -> bool {
    CANCELLED.iter().any(|word| text.starts_with(word))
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
        let span_us = |text: &str| span(text).and_then(|it| it.as_micros().try_into().ok());
        let (column, span_us) = match self {
            Self::Until(to) => {
                let to = TimeCells { date: to.date.or(from.date), ..to };
                let to_us = to.read(row, zone)?;
                let is_one_date = to.date == from.date && row.is_time_of_day(to.time);
                let next_day = timestamp(to_us).to_zoned_datetime(zone.clone()).tomorrow();
                let is_night =
                    |end_us: &u64| (from_us..=from_us + LONGEST_NIGHT_US).contains(end_us);
                let night_us = next_day.ok().map(|it| unix_us(it.timestamp())).filter(is_night);
                return Ok(night_us.filter(|_| is_one_date).unwrap_or(to_us));
            }
            Self::Counted(column, seconds) => match row.text(column)? {
                // Under `mm:ss`, and not under `minutes`, since `1:30` is 90 of those.
                text if text.matches(':').count() == 1 && row.name(column).contains(':') => {
                    (column, span_us(&format!("0:{text}")))
                }
                text if row.number(column)?.is_none() => (column, span_us(text)),
                _ => {
                    let count = row.reading(column)?.get().map(f64::from);
                    (column, count.map(|it| (it * seconds * 1e3).round() * 1e3).map(|us| us as u64))
                }
            },
            Self::Lasting(column) => (column, span_us(row.text(column)?)),
        };
        span_us.filter(|span_us| *span_us > 0).map(|span_us| from_us.saturating_add(span_us)).ok_or_else(|| {
            row.error(column, "is not a length of time. Write it like 90m or 1:30, or name a column of bare numbers `minutes`")
        })
    }
}
