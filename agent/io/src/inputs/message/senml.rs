//! SenML (RFC 8428), whose fields are named by base name and name together.

use serde_cbor::Value as Cbor;
use serde_json::{Map, Value};

use super::{BadMessage, Datum, MAX_NAME_BYTES, MessageField, Stamp, json};

const VERSION: f64 = 10.0;
/// A smaller time is relative to now.
const FIRST_ABSOLUTE_S: f64 = (1 << 28) as f64;
/// The labels that CBOR numbers, from -6 up.
const LABELS: [&str; 15] =
    ["bs", "bv", "bu", "bt", "bn", "bver", "n", "u", "v", "vs", "vb", "s", "t", "ut", "vd"];

pub(super) fn is_pack(items: &[Value]) -> bool {
    items.iter().all(Value::is_object)
        && items.iter().any(|record| record["n"].is_string() || record["bn"].is_string())
}

/// The same pack as JSON would have it.
pub(super) fn from_cbor(payload: &[u8]) -> Option<Vec<Value>> {
    let Cbor::Array(records) = serde_cbor::from_slice(payload).ok()? else { return None };
    let label = |key: Cbor| match key {
        Cbor::Text(label) => Some(label),
        Cbor::Integer(number) => Some((*LABELS.get(usize::try_from(number + 6).ok()?)?).to_owned()),
        _ => None,
    };
    let value = |value: Cbor| match value {
        Cbor::Text(text) => text.into(),
        Cbor::Bool(flag) => flag.into(),
        Cbor::Integer(number) => (number as f64).into(),
        Cbor::Float(number) => number.into(),
        // A decimal fraction, whose tag the decoder drops.
        Cbor::Array(parts) => match parts[..] {
            [Cbor::Integer(exponent), Cbor::Integer(mantissa)] => {
                format!("{mantissa}e{exponent}").parse::<f64>().ok().into()
            }
            _ => Value::Null,
        },
        _ => Value::Null,
    };
    let record = |record: Cbor| {
        let Cbor::Map(entries) = record else { return None };
        Some(entries.into_iter().filter_map(|(key, it)| Some((label(key)?, value(it)))).collect())
    };
    records.into_iter().map(record).collect()
}

/// Oldest first.
pub(super) fn fields(pack: &[Value]) -> Result<Vec<MessageField>, BadMessage> {
    let (mut base_name, mut base_time, mut base_value, mut base_sum) = ("", 0.0, 0.0, 0.0);
    let mut timed = Vec::new();
    for record in pack.iter().filter_map(Value::as_object) {
        check(record)?;
        let text = |label| record.get(label).and_then(Value::as_str);
        let number =
            |label| record.get(label).map(|it| json::datum(it).number().unwrap_or(f64::NAN));
        base_name = text("bn").unwrap_or(base_name);
        base_time = number("bt").unwrap_or(base_time);
        base_value = number("bv").unwrap_or(base_value);
        base_sum = number("bs").unwrap_or(base_sum);
        let datum = (number("v").map(|value| Datum::Number(base_value + value)))
            .or_else(|| record.get("vb").or(record.get("vs")).map(json::datum))
            .or_else(|| number("s").map(|sum| Datum::Number(base_sum + sum)));
        let name = text("n").unwrap_or_default();
        if let Some(datum) = datum.filter(|_| base_name.len() + name.len() <= MAX_NAME_BYTES) {
            let time_s = base_time + number("t").unwrap_or(0.0);
            let stamp = match time_s >= FIRST_ABSOLUTE_S {
                true => Stamp::UnixUs((time_s * 1e6) as u64),
                false => Stamp::BeforeSendingUs((-time_s * 1e6) as u64),
            };
            let field = MessageField::new([base_name, name].concat(), datum);
            timed.push((time_s, MessageField { stamp: Some(stamp), ..field }));
        }
    }
    // What is relative to now goes after what has a date.
    let is_relative = |time_s: f64| time_s < FIRST_ABSOLUTE_S;
    timed.sort_by(|(a, _), (b, _)| is_relative(*a).cmp(&is_relative(*b)).then(a.total_cmp(b)));
    Ok(timed.into_iter().map(|(_, field)| field).collect())
}

fn check(record: &Map<String, Value>) -> Result<(), BadMessage> {
    if record.keys().any(|label| label.ends_with('_')) {
        Err(BadMessage::NotSenml("it has a field that ends in _, and so must be understood"))
    } else if record.get("bver").and_then(Value::as_f64).is_some_and(|version| version > VERSION) {
        Err(BadMessage::NotSenml("its version is later than 10"))
    } else {
        Ok(())
    }
}
