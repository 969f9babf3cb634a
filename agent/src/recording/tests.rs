use std::io::Write;

use super::{Recording, RecordingError, cell};

/// The readings of columns `a` and `b`, or the error with the file called `FILE`.
fn read(bytes: &[u8]) -> Result<Vec<[Option<f32>; 2]>, String> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let rows = || -> Result<_, String> {
        let text = |error: RecordingError| error.to_string();
        let mut recording = Recording::open(file.path()).map_err(text)?;
        let (a, b) = (recording.column("a")?, recording.column("b")?);
        let mut rows = Vec::new();
        while let Some(row) = recording.next_row().map_err(text)? {
            rows.push([row.reading(a).map_err(text)?.get(), row.reading(b).map_err(text)?.get()]);
        }
        Ok(rows)
    };
    rows().map_err(|error| error.replace(file.path().to_str().unwrap(), "FILE"))
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_way_of_saving_a_table_reads_the_same() {
    for saved in [
        &b"a,b\n1,2.5\n3,\n"[..],
        b"\xef\xbb\xbfa,b\r\n1,2.5\r\n3,",
        b"a;b\r1;2.5\r3;\r",
        b"\n b\t a\t\"x,y,z\"\n\n2.5 \t 1\t\xff\n\t\t\nNA\t\"3\"\t\n",
        b"a,b,note\n1,2.5,5\" wide\n3,,\"two\nlines\n\"",
        &gzip("a,b\n1,2.5\n3,\n"),
    ] {
        assert_eq!(read(saved), Ok(vec![[Some(1.0), Some(2.5)], [Some(3.0), None]]));
    }
}

#[test]
fn a_missing_value_is_missing_and_the_other_field_is_kept() {
    for missing in ["nan", "NaN", "None", "unavailable", "null", "", "1e999", "-inf", "N/A"] {
        assert_eq!(read(format!("a,b\n{missing},7\n").as_bytes()), Ok(vec![[None, Some(7.0)]]));
    }
    assert_eq!(read(b"a,b\nON,false\n"), Ok(vec![[Some(1.0), Some(0.0)]]));
}

#[test]
fn an_error_names_the_file_the_line_and_the_cause() {
    let endless = format!("a,b\n1,2\n\"{}", "x\n".repeat(1 << 20));
    let zipped = gzip("a,b\n1,2\n");
    for (bytes, start) in [
        (&b"a,b\n1,2\n3,x\n"[..], r#"FILE:3: "x" in column "b" is not a number"#),
        (b"a,b\r\n\r\n1,2\r\n\r\n3,x", r#"FILE:5: "x" in column "b" is not a number"#),
        (b"a;b\n1;2,5\n", r#"FILE:2: "2,5" in column "b" is not a number"#),
        (b"a,b\n1,2\n\"3\n\",4,5\n", "FILE:3: the row has 3 fields, but the header has 2"),
        (b"a,b,note\n1,2,\n\n3,4,\"ajar\n5,6,", "FILE:4: a quote is opened in this row"),
        (b"a,B\n", r#"which the header at FILE:1 does not have. Did you mean "B"?"#),
        (b"a,b,a\n", "which the header at FILE:1 has twice"),
        (b"\n\n", "FILE: it is empty"),
        (b"\xff\xfea\0,\0b\0", "FILE: it is not UTF-8 text"),
        (endless.as_bytes(), "FILE:3: cannot read on: the row is longer than the limit of 1 MiB"),
        (&zipped[..zipped.len() - 6], "FILE:3: cannot read on"),
        (
            ",".repeat(20_000).replacen(',', "a,", 1).as_bytes(),
            "FILE:1: the header has 20001 columns",
        ),
    ] {
        let error = read(bytes).unwrap_err();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn times_are_read_as_iso_or_unix() {
    let spellings = [
        "2026-03-02T08:15:00Z",
        "2026-03-02 09:15:00+01:00",
        "2026-03-02 08:15",
        "1772439300",
        "1772439300000",
    ];
    for spelling in spellings {
        assert_eq!(
            cell::unix_us(spelling, &jiff::tz::TimeZone::UTC),
            Some(1_772_439_300_000_000),
            "{spelling}"
        );
    }
    for bad in ["03/04/2025", "", "nan", "-5", "1e30", "1969-12-31T00:00:00Z"] {
        assert_eq!(cell::unix_us(bad, &jiff::tz::TimeZone::UTC), None, "{bad}");
    }
}
