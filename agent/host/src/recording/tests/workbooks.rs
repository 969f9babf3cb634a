use jiff::tz::TimeZone;

use super::{assert_refused, each_row, read, read_with};
use crate::recording::layout::Layout;

/// A sheet of notes, and one with a title, dates in local formats, a failed formula and a slip.
const LOGGER: &[u8] = include_bytes!("logger.xlsx");
const TWO_TABLES: &[u8] = include_bytes!("two-tables.xlsx");

#[test]
fn a_sheet_gives_its_values_whatever_format_shows_them() {
    let names = ["time", "day", "clock", "a"];
    let rows = each_row(LOGGER, &Layout::default(), names, |row, [time, day, clock, a]| {
        let unix_us = row.unix_us(time, &TimeZone::UTC)?;
        assert_eq!(row.unix_us_at(day, Some(clock), &TimeZone::UTC)?, unix_us);
        Ok((unix_us / 1_000_000 - 1_772_495_940, row.reading(a)?.get()))
    });
    assert_eq!(rows.unwrap(), [(0, Some(1.234)), (60, None), (120, Some(2.5))]);
    assert_refused(read(LOGGER), &[r#"FILE:6: "oops" in column "b""#]);
}

#[test]
fn of_two_tables_one_must_be_named() {
    assert_refused(read(TWO_TABLES), &[r#""Hall", "Lab""#, "recording.sheet"]);
    assert_eq!(read_with(TWO_TABLES, &[("sheet", "Lab")]), Ok(vec![[Some(3.0), Some(4.0)]]));
    assert_refused(read_with(TWO_TABLES, &[("sheet", "Lap")]), &[r#"Did you mean "Lab"?"#]);
    assert_refused(read(&TWO_TABLES[..900]), &["FILE: it is a zip archive, but no .xlsx"]);
}
