//! A recording, with every cell read in every way. A reading is finite or missing.

#![no_main]

use std::io::Write;

use fogline_host::recording::{Layout, Recording};

/// The input's length picks one, so that a seed is still a plain file.
const SETTINGS: [(&str, &str); 9] = [
    ("max_age", "1h"),
    ("encoding", "shift_jis"),
    ("delimiter", "space"),
    ("header_line", "0"),
    ("row_names", "true"),
    ("decimal", ","),
    ("date_order", "mdy"),
    ("time_unit", "spreadsheet"),
    ("form", "long"),
];
/// Long form can make many rows of a few lines.
const MOST_ROWS: usize = 1_000;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut file = tempfile::NamedTempFile::new().expect("a temporary file");
    file.write_all(input).expect("room for the input");
    let zone = jiff::tz::TimeZone::get("Europe/Berlin").expect("a bundled zone");
    let mut layout = Layout::default().with_zone(zone.clone());
    if let Some((key, text)) = SETTINGS.get(input.len() % (2 * SETTINGS.len())) {
        layout.set(key, text).expect("a valid setting");
    }
    let Ok(mut recording) = Recording::open_with(file.path(), &layout) else { return };
    let _ = recording.column("CO2");
    let columns: Vec<_> = recording.columns().collect();
    for _ in 0..MOST_ROWS {
        let Ok(Some(row)) = recording.next_row() else { return };
        for &column in &columns {
            let _ = row.unix_us_at(column, columns.last().copied(), &zone);
            assert_eq!(row.unix_us(column, &zone).ok(), row.unix_us(column, &zone).ok());
            let value = row.reading(column).ok().and_then(|reading| reading.get());
            assert!(value.is_none_or(f32::is_finite));
            assert!(value.is_none() || !row.is_missing(column));
        }
    }
});
