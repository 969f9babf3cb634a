//! Takes apart the CBOR values that the transcoder has written, and puts others together.

use serde::de::DeserializeOwned;
use serde_cbor::Value;

use super::transcoder::{Malformed, Transcoded};

pub(super) trait Fields: Sized {
    fn field(&self, name: &str) -> Result<&Value, Malformed>;

    fn take(&mut self, name: &str) -> Result<Value, Malformed>;

    fn put(&mut self, name: &str, value: Value) -> Transcoded;

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<T, Malformed> {
        serde_cbor::value::from_value(self.field(name)?.clone()).map_err(|_| Malformed)
    }
}

impl Fields for Value {
    fn field(&self, name: &str) -> Result<&Value, Malformed> {
        let Value::Map(fields) = self else { return Err(Malformed) };
        fields.get(&name.to_owned().into()).ok_or(Malformed)
    }

    fn take(&mut self, name: &str) -> Result<Value, Malformed> {
        let Value::Map(fields) = self else { return Err(Malformed) };
        fields.remove(&name.to_owned().into()).ok_or(Malformed)
    }

    fn put(&mut self, name: &str, value: Value) -> Transcoded {
        let Value::Map(fields) = self else { return Err(Malformed) };
        fields.insert(name.to_owned().into(), value);
        Ok(())
    }
}

pub(super) fn map<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Map(fields.into_iter().map(|(name, value)| (name.to_owned().into(), value)).collect())
}

pub(super) fn items(array: Value) -> Result<Vec<Value>, Malformed> {
    if let Value::Array(items) = array { Ok(items) } else { Err(Malformed) }
}

/// A table's rows, each as a map.
pub(super) fn rows(table: Value) -> Result<Vec<Value>, Malformed> {
    let mut rows = items(table)?.into_iter();
    let names = rows.next().map_or(Ok(Vec::new()), items)?;
    rows.map(|row| Ok(Value::Map(names.iter().cloned().zip(items(row)?).collect()))).collect()
}

/// The other way round. The rows must have the same fields.
pub(super) fn table(rows: Vec<Value>) -> Value {
    let fields =
        rows.into_iter().filter_map(|row| if let Value::Map(it) = row { Some(it) } else { None });
    let mut fields = fields.peekable();
    let names = fields.peek().map(|first| Value::Array(first.keys().cloned().collect()));
    Value::Array(
        names
            .into_iter()
            .chain(fields.map(|it| Value::Array(it.into_values().collect())))
            .collect(),
    )
}

/// Each key and value of a table of pages, which have up to 64 values, each after its length.
pub(super) fn unpaged(pages: Value) -> Result<Vec<(u64, Vec<u8>)>, Malformed> {
    let mut entries = Vec::new();
    for page in rows(pages)? {
        let (first, present): (u64, u64) = (page.read("first")?, page.read("present")?);
        let Value::Bytes(bytes) = page.field("bytes")? else { return Err(Malformed) };
        let mut rest = &bytes[..];
        for place in (0..u64::BITS.into()).filter(|place| present >> place & 1 == 1) {
            let (value, after) = split_value(rest).ok_or(Malformed)?;
            entries.push((first.checked_add(place).ok_or(Malformed)?, value.to_vec()));
            rest = after;
        }
    }
    Ok(entries)
}

fn split_value(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    match bytes.split_first()? {
        (&u8::MAX, rest) => {
            let (len, rest) = rest.split_first_chunk()?;
            rest.split_at_checked(u32::from_le_bytes(*len) as usize)
        }
        (&len, rest) => rest.split_at_checked(len.into()),
    }
}
