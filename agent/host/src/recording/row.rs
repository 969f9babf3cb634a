//! One row's cells, as text, readings and times.

use std::borrow::Cow;
use std::fmt::Display;

use fogline_core::Reading;
use jiff::tz::TimeZone;

use super::cells::{
    CellError, DecimalMark, Number, TimeContext, Written, is_time_of_day, may_be_grouped,
    not_a_time, trimmed,
};
use super::layout::setting;
use super::table::{Column, Recording};
use super::{ReadFault, RecordingError};
use crate::wording::quoted;

/// One row, with as many cells as the header.
#[derive(Clone, Copy)]
pub struct Row<'a>(pub(super) &'a Recording);

impl<'a> Row<'a> {
    /// The line on which it starts.
    pub fn line(self) -> u64 {
        self.0.rows.line()
    }

    pub(super) fn cell(self, column: Column) -> &'a str {
        trimmed(self.0.cells.get(column.0).unwrap_or_default())
    }

    /// A cell's text, without the spaces around it.
    pub fn text(self, column: Column) -> Result<&'a str, RecordingError> {
        Ok(self.cell(column))
    }

    /// Whether a cell is empty, or says in a usual way that it has no value.
    pub fn is_missing(self, column: Column) -> bool {
        super::cells::is_missing(self.cell(column))
    }

    /// Whether a cell is a time of day with no date, such as `08:15:00`.
    pub fn is_time_of_day(self, column: Column) -> bool {
        is_time_of_day(self.cell(column))
    }

    /// A cell as a sensor's value.
    pub fn reading(self, column: Column) -> Result<Reading, RecordingError> {
        let text = self.cell(column);
        if let Ok(value) = text.parse()
            && self.is_plain(text, column)
        {
            return Ok(Reading::new(value));
        }
        if super::cells::is_missing(text) {
            return Ok(Reading::MISSING);
        }
        let number = self.number(column)?.and_then(|number| number.parse().ok());
        number.or_else(|| super::cells::truth(text).map(f32::from)).map(Reading::new).ok_or_else(
            || {
                let mut cause =
                    "is not a number. Write numbers like 1234.5, and leave a missing one empty"
                        .to_owned();
                if self.0.rows_read == 1 && !self.0.survey.has_plain_points {
                    cause +=
                        &format!(". If the readings start lower, set {}", setting("data_line"));
                }
                self.error(column, cause)
            },
        )
    }

    /// Whether a number that Rust can parse means what Rust takes it to.
    #[inline]
    fn is_plain(self, text: &str, column: Column) -> bool {
        let survey = &self.0.survey;
        if survey.layout.decimal == Some(DecimalMark::Comma) {
            return survey.has_plain_points || !text.contains('.');
        }
        !may_be_grouped(text) || survey.trusts_point(column.0)
    }

    /// A cell with a decimal point and no other marks, if it is a number.
    pub fn number(self, column: Column) -> Result<Option<Cow<'a, str>>, RecordingError> {
        let text = self.cell(column);
        if text.parse::<f64>().is_ok() && self.is_plain(text, column) {
            return Ok(Some(text.into()));
        }
        let plain = Number::parse(text).map(|number| self.0.survey.number(number, column.0));
        plain.transpose().map(|plain| plain.map(Cow::from)).map_err(|why| self.refuse(column, why))
    }

    /// A cell as a Unix time. One without an offset is taken to be in `zone`.
    pub fn unix_us(self, column: Column, zone: &TimeZone) -> Result<u64, RecordingError> {
        self.unix_us_at(column, None, zone)
    }

    /// A Unix time from one cell, or from a date's cell and that of a time of day.
    pub fn unix_us_at(
        self,
        date: Column,
        time_of_day: Option<Column>,
        zone: &TimeZone,
    ) -> Result<u64, RecordingError> {
        let mut times = self.0.times[date.0].get();
        if times.row != self.0.rows_read {
            (times.row, times.before_row) = (self.0.rows_read, times.after_row);
        }
        times.after_row = times.before_row;
        let unix_us = self.follow(&mut times.after_row, date, time_of_day, zone);
        self.0.times[date.0].set(times);
        unix_us
    }

    /// The time of this row, as the next of a series.
    pub(super) fn follow(
        self,
        trail: &mut TimeContext,
        date: Column,
        time_of_day: Option<Column>,
        zone: &TimeZone,
    ) -> Result<u64, RecordingError> {
        let survey = &self.0.survey;
        let mut text = Cow::from(self.cell(date));
        if let Some(column) = time_of_day {
            if !self.is_time_of_day(column) {
                return Err(self.error(column, "is not a time of day. Write it like 08:15:00"));
            }
            text = format!("{text} {}", self.cell(column)).into();
        } else if !text.contains(':')
            && let Some(number) = self.number(date)?
        {
            let unix_us = trail.follow_number(&number, survey.layout.time_unit, zone);
            return unix_us.map_err(|why| self.refuse(date, why));
        }
        let unix_us = match Written::parse(&text) {
            Some(written) => survey
                .date(&written, date.0)
                .and_then(|local| trail.follow_date(local, written.offset, zone)),
            None if self.is_time_of_day(date) => Err(CellError::Wrong(
                r#"has no date. Name the date's column first, as in time = ["Date", "Time"]"#
                    .to_owned(),
            )),
            None => Err(not_a_time()),
        };
        unix_us.map_err(|why| self.refuse(date, why))
    }

    fn refuse(self, column: Column, cause: CellError) -> RecordingError {
        match cause {
            CellError::Wrong(why) => self.error(column, why),
            CellError::Ambiguous(why) => {
                RecordingError { is_ambiguity: true, ..self.error(column, why) }
            }
        }
    }

    /// An error that quotes a cell, followed by `cause`.
    pub fn error(self, column: Column, cause: impl Display) -> RecordingError {
        let (text, name) = (quoted(self.cell(column)), quoted(self.0.name(column)));
        ReadFault::at(self.0.rows.line_of(column.0), format!("{text} in column {name} {cause}"))
            .in_file(self.0.path())
    }
}
