//! InfluxDB's line protocol. A line's tags and fields are named by their keys.

use influxdb_line_protocol::{FieldValue, ParsedLine, parse_lines, split_lines};

use super::{BadMessage, Datum, Decoded, MAX_NAME_BYTES, MessageField, Stamp, number_in, unix_us};

/// The field that holds a line's measurement, as InfluxDB calls it.
const MEASUREMENT: &str = "_measurement";

/// One entry for each line, or `None` if no line is in this format.
pub(super) fn lines(text: &str) -> Option<Vec<Decoded>> {
    if !text.contains('=') {
        return None;
    }
    let lines =
        split_lines(text).map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    let read = |line| parse(line).or_else(|| parse(&quote_missing_values(line)));
    let lines: Vec<_> = lines.map(|line| read(line).ok_or(BadMessage::NotLineProtocol)).collect();
    lines.iter().any(Result::is_ok).then_some(lines)
}

fn parse(line: &str) -> Option<Vec<MessageField>> {
    let ParsedLine { series, field_set, timestamp } = parse_lines(line).next()?.ok()?;
    // The parser would take the first pair of `t=21 h=40` for a measurement.
    if series.measurement.contains(['=', ':']) {
        return None;
    }
    let tag = |key: &str, value: &str| MessageField {
        is_tag: true,
        ..MessageField::new(key, Datum::Text(value.to_owned()))
    };
    let stamp = timestamp.map(|time| Stamp::UnixUs(unix_us(time as f64)));
    let mut fields = vec![tag(MEASUREMENT, &series.measurement)];
    fields.extend(series.tag_set.iter().flatten().map(|(key, value)| tag(key, value)));
    fields.extend(field_set.iter().map(|(key, it)| MessageField::new(key.as_str(), datum(it))));
    fields.retain(|field| field.name.len() <= MAX_NAME_BYTES);
    fields.iter_mut().for_each(|field| field.stamp = stamp);
    Some(fields)
}

fn datum(value: &FieldValue<'_>) -> Datum {
    match value {
        FieldValue::I64(number) => {
            u64::try_from(*number).map_or(Datum::Number(*number as f64), Datum::whole)
        }
        FieldValue::U64(number) => Datum::whole(*number),
        FieldValue::F64(number) => Datum::Number(*number),
        FieldValue::String(text) => Datum::Text(text.to_string()),
        FieldValue::Boolean(flag) => Datum::Flag(*flag),
    }
}

/// The format has no word for a missing value, but firmware prints `nan` all the same.
fn quote_missing_values(line: &str) -> String {
    let (series, rest) = line.split_once(' ').unwrap_or((line, ""));
    let mend = |piece: &str| {
        let (pair, mark) = piece.split_at(piece.trim_end_matches([',', ' ']).len());
        match pair.split_once('=') {
            Some((key, value)) if number_in(value).is_some_and(|it| !it.is_finite()) => {
                format!("{key}=\"\"{mark}")
            }
            _ => piece.to_owned(),
        }
    };
    format!("{series} {}", rest.split_inclusive([',', ' ']).map(mend).collect::<String>())
}
