//! A recording, with every cell read in every way. A reading is finite or missing.

#![no_main]

use std::io::Write;

use fogline_agent::internal::Recording;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut file = tempfile::NamedTempFile::new().expect("a temporary file");
    file.write_all(input).expect("room for the input");
    let Ok(mut recording) = Recording::open(file.path()) else { return };
    let _ = recording.column("CO2");
    let columns: Vec<_> = recording.columns().collect();
    while let Ok(Some(row)) = recording.next_row() {
        for &column in &columns {
            let _ = row.unix_us(column, &jiff::tz::TimeZone::UTC);
            let value = row.reading(column).ok().and_then(|reading| reading.get());
            assert!(value.is_none_or(f32::is_finite));
            assert!(value.is_none() || !row.is_missing(column));
        }
    }
});
