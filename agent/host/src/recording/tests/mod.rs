mod damage;
mod devices;
mod json;
mod long;
mod numbers;
mod shapes;
mod times;
mod workbooks;

use std::io::Write;

use super::RecordingError;
use super::layout::Layout;
use super::row::Row;
use super::table::Recording;

type Settings<'a> = &'a [(&'a str, &'a str)];

fn layout(settings: Settings<'_>) -> Layout {
    let mut layout = Layout::default();
    settings.iter().for_each(|(key, text)| layout.set(key, text).unwrap());
    layout
}

/// What `read` makes of these columns in each row, or the error with the file called `FILE`.
fn each_row<T, const N: usize>(
    bytes: impl AsRef<[u8]>,
    layout: &Layout,
    names: [&str; N],
    read: impl Fn(Row<'_>, [super::table::Column; N]) -> Result<T, RecordingError>,
) -> Result<Vec<T>, String> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    let rows = || -> Result<_, String> {
        let text = |error: RecordingError| error.to_string();
        let mut recording = Recording::open_with(file.path(), layout).map_err(text)?;
        let columns: Result<Vec<_>, _> = names.iter().map(|name| recording.column(name)).collect();
        let columns = columns?.try_into().unwrap();
        let mut rows = Vec::new();
        while let Some(row) = recording.next_row().map_err(text)? {
            rows.push(read(row, columns).map_err(text)?);
        }
        Ok(rows)
    };
    rows().map_err(|error| error.replace(file.path().to_str().unwrap(), "FILE"))
}

/// The readings of columns `a` and `b`.
fn read_with(
    bytes: impl AsRef<[u8]>,
    settings: Settings<'_>,
) -> Result<Vec<[Option<f32>; 2]>, String> {
    each_row(bytes, &layout(settings), ["a", "b"], |row, [a, b]| {
        Ok([row.reading(a)?.get(), row.reading(b)?.get()])
    })
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<[Option<f32>; 2]>, String> {
    read_with(bytes, &[])
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, String>, parts: &[&str]) {
    let error = result.unwrap_err();
    assert!(parts.iter().all(|part| error.contains(part)), "{error}");
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_bad_setting_says_what_it_can_be() {
    for (key, text, advice) in [
        ("date_order", "dym", r#""dmy", "mdy", "ymd""#),
        ("delimiter", "ab", r#""tab""#),
        ("encoding", "klingon", "shift_jis"),
        ("header_line", "-1", "from 0"),
        ("max_age", "-5m", "15m"),
        ("decimol", ",", r#"Did you mean "decimal"?"#),
    ] {
        assert_refused(Layout::default().set(key, text), &[advice]);
    }
}

#[test]
fn a_pipe_is_read_twice_and_looked_ahead_in() {
    use std::os::fd::AsRawFd;
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&gzip("a;b\n1,234;x\n2,5;y\n")).unwrap();
    let path = format!("/dev/fd/{}", reader.as_raw_fd());
    drop(writer);
    for _ in 0..2 {
        let mut recording = Recording::open(path.as_ref()).unwrap();
        let a = recording.column("a").unwrap();
        assert_eq!(recording.next_row().unwrap().unwrap().reading(a).unwrap().get(), Some(1.234));
    }
}
