use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Settings, assert_refused, each_row, layout};
use crate::recording::layout::Layout;

fn times_in(zone: &str, cells: &[&str], settings: Settings<'_>) -> Result<Vec<String>, String> {
    let zone = TimeZone::get(zone).unwrap();
    let saved = format!("t;n\n{};1\n", cells.join(";1\n"));
    each_row(saved, &layout(settings), ["t"], |row, [time]| {
        let unix_us = row.unix_us(time, &zone)?;
        assert_eq!(row.unix_us(time, &zone)?, unix_us);
        Ok(Timestamp::from_microsecond(unix_us as i64).unwrap().to_string())
    })
}

fn first(cells: &[&str], settings: Settings<'_>) -> Result<String, String> {
    times_in("UTC", cells, settings).map(|mut times| times.swap_remove(0))
}

#[test]
fn every_spelling_of_a_time_reads_the_same() {
    for spelling in [
        "2026-03-02T08:15:00Z",
        "2026-03-02 09:15:00+01:00",
        "2026-03-02 08:15",
        "2026-03-02 08:15:00 UTC",
        "2026-03-02 09:15:00.000 +0100 CET",
        "2026/3/2 8:15",
        "02.03.2026 08.15.00",
        "2 Mar 2026 8:15 am",
        "02-MAR-26 08:15:00,0",
        "March 2, 2026, 8:15:00 AM",
        "Mon, 02 Mar 2026 08:15:00 GMT",
        "20260302081500",
        "1772439300",
        "1772439300,0",
        "1772439300000",
        "1772439300000000",
        "1772439300000000000",
    ] {
        assert_eq!(first(&[spelling], &[]).as_deref(), Ok("2026-03-02T08:15:00Z"), "{spelling}");
    }
    assert_eq!(first(&["2026/3/2 12:05 AM"], &[]).unwrap(), "2026-03-02T00:05:00Z");
    assert_eq!(first(&["2026/3/2 24:00"], &[]).unwrap(), "2026-03-03T00:00:00Z");
    for bad in
        ["", "nan", "-5", "1e30", "1969-12-31T00:00:00Z", "2026-02-30", "2026-03-02 08:15 CST"]
    {
        assert_refused(first(&["0", bad], &[]), &["FILE:3", "is not a time"]);
    }
}

#[test]
fn a_later_row_settles_the_order_of_day_and_month() {
    let mut cells = vec!["03/04/2025 08:15"; 30_000];
    assert_refused(first(&cells, &[]), &[r#"FILE:2: "03/04/2025 08:15""#, "recording.date_order"]);
    assert_eq!(first(&cells, &[("date_order", "mdy")]).unwrap(), "2025-03-04T08:15:00Z");
    cells.push("13/04/2025 08:15");
    assert_eq!(first(&cells, &[]).unwrap(), "2025-04-03T08:15:00Z");
    assert_refused(first(&cells, &[("date_order", "mdy")]), &["FILE:30002", "date_order"]);
    cells.push("04/14/2025 08:15");
    assert_refused(first(&cells, &[]), &["FILE:2", "date_order"]);
}

#[test]
fn a_short_year_may_come_first() {
    assert_refused(first(&["13/04/25"], &[]), &["date_order"]);
    assert_eq!(first(&["13/04/25"], &[("date_order", "ymd")]).unwrap(), "2013-04-25T00:00:00Z");
    assert_eq!(first(&["3/4/25", "3/14/25"], &[]).unwrap(), "2025-03-04T00:00:00Z");
}

#[test]
fn a_spreadsheet_day_is_not_taken_for_seconds() {
    assert_refused(first(&["46083.34375"], &[]), &["recording.time_unit"]);
    let days = first(&["46083.34375"], &[("time_unit", "spreadsheet")]);
    assert_eq!(days.unwrap(), "2026-03-02T08:15:00Z");
    assert_eq!(times_in("UTC", &["0", "46083"], &[]).unwrap()[1], "1970-01-01T12:48:03Z");
    assert_eq!(first(&["46083"], &[("time_unit", "ms")]).unwrap(), "1970-01-01T00:00:46.083Z");
}

#[test]
fn the_hour_that_comes_twice_is_told_apart_by_the_order_of_the_rows() {
    for (local, utc) in [
        (
            &["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"][..],
            &["23:30", "00:00", "00:30", "01:00", "01:30", "02:00"][..],
        ),
        (
            &["00:00", "01:00", "02:00", "02:00", "03:00"],
            &["22:00", "23:00", "00:00", "01:00", "02:00"],
        ),
        (
            &["02:10", "02:11", "02:10", "02:12", "02:59", "02:00"],
            &["00:10", "00:11", "00:10", "00:12", "00:59", "01:00"],
        ),
        (
            &["03:30", "03:00", "02:30", "02:00", "02:30", "02:00"],
            &["02:30", "02:00", "01:30", "01:00", "00:30", "00:00"],
        ),
    ] {
        let cells: Vec<_> = local.iter().map(|time| format!("2025-10-26 {time}")).collect();
        let cells: Vec<_> = cells.iter().map(String::as_str).collect();
        let times = times_in("Europe/Berlin", &cells, &[]).unwrap();
        assert_eq!(times.iter().map(|time| &time[11..16]).collect::<Vec<_>>(), utc);
    }
    assert_refused(
        times_in("Europe/Berlin", &["2025-03-30 02:30"], &[]),
        &["skipped", "time_zone"],
    );
}

#[test]
fn a_date_and_a_time_of_day_may_have_a_column_each() {
    let saved = "Date,Time\n02/03/2026,8:15:00\n13/03/2026,8:15 PM\n";
    let times = each_row(saved, &Layout::default(), ["date", "time"], |row, [date, time]| {
        row.unix_us_at(date, Some(time), &TimeZone::UTC).map(|unix_us| unix_us / 1_000_000)
    });
    assert_eq!(times, Ok(vec![1_772_439_300, 1_772_439_300 + 11 * 86_400 + 43_200]));
    assert_refused(first(&["08:15:00"], &[]), &["has no date", r#"["Date", "Time"]"#]);
}
