//! JSON, whose leaves are named by their paths: `DS18B20-1.Temperature`, `values[0]`.

use serde_json::Value;

use super::{BadMessage, Datum, MAX_NAME_BYTES, MessageField};

pub(super) const MAX_DEPTH: usize = 16;

/// Also takes what firmware prints where JSON has no word: `nan`, `None`, `1e999`.
pub(super) fn parse(text: &str) -> Result<Value, BadMessage> {
    serde_json::from_str(text)
        .or_else(|_| serde_json::from_str(&quote_strange_words(text)))
        .map_err(|_| BadMessage::NotJson)
}

fn quote_strange_words(mut rest: &str) -> String {
    let is_mark = |c: char| c.is_ascii_whitespace() || "{}[]:,\"".contains(c);
    let mut mended = String::with_capacity(rest.len());
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '"' => string_length(rest),
            _ if is_mark(first) => 1,
            _ => rest.find(is_mark).unwrap_or(rest.len()),
        };
        let token;
        (token, rest) = rest.split_at(length);
        if is_mark(first) || serde_json::from_str::<Value>(token).is_ok() {
            mended.push_str(token);
        } else {
            mended.extend(["\"", token, "\""]);
        }
    }
    mended
}

/// Of the string that `text` begins with, quotes included.
fn string_length(text: &str) -> usize {
    let mut bytes = text.bytes().enumerate().skip(1);
    while let Some((place, byte)) = bytes.next() {
        match byte {
            b'"' => return place + 1,
            b'\\' => _ = bytes.next(),
            _ => {}
        }
    }
    text.len()
}

pub(super) fn fields(tree: &Value) -> Result<Vec<MessageField>, BadMessage> {
    let mut fields = Vec::new();
    gather(tree, String::new(), 0, &mut fields)?;
    Ok(fields)
}

fn gather(
    tree: &Value,
    path: String,
    depth: usize,
    fields: &mut Vec<MessageField>,
) -> Result<(), BadMessage> {
    match tree {
        _ if depth > MAX_DEPTH => return Err(BadMessage::TooDeep),
        _ if path.len() > MAX_NAME_BYTES => {}
        Value::Object(members) => {
            let dot = if depth == 0 { "" } else { "." };
            for (key, member) in members {
                gather(member, format!("{path}{dot}{key}"), depth + 1, fields)?;
            }
        }
        Value::Array(items) => {
            for (place, item) in items.iter().enumerate() {
                gather(item, format!("{path}[{place}]"), depth + 1, fields)?;
            }
        }
        leaf => fields.push(MessageField::new(path, datum(leaf))),
    }
    Ok(())
}

pub(super) fn datum(leaf: &Value) -> Datum {
    match leaf {
        Value::Bool(flag) => Datum::Flag(*flag),
        Value::String(text) => Datum::Text(text.clone()),
        _ => match leaf.as_u64() {
            Some(number) => Datum::whole(number),
            None => leaf.as_f64().map_or(Datum::Missing, Datum::Number),
        },
    }
}
