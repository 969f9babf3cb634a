//! JSON objects, one to a line or in an array. A nested key is a column such as `DS18B20.Temperature`.

use std::collections::{BTreeSet, HashMap};
use std::io::BufRead;

use csv::StringRecord;
use serde_json::Value;

use super::RowReader;
use crate::recording::bytes::{MAX_ROW_BYTES, Text};
use crate::recording::{MAX_COLUMNS, ReadFault};

const MAX_KEY_BYTES: usize = 1024;

pub(super) fn is_start(sample: &str) -> bool {
    let lines = sample.lines().skip_while(|line| line.starts_with("//") || line.starts_with("```"));
    let start: String = lines.flat_map(str::chars).filter(|c| !c.is_whitespace()).take(3).collect();
    ["{\"", "{}", "[{\"", "[{}"].iter().any(|opening| start.starts_with(opening))
}

/// The keys of all objects, since a sensor may first report on the last line.
pub(super) fn keys(text: Text) -> Result<Vec<String>, ReadFault> {
    let (mut objects, mut keys) = (Objects::new(text, &[]), BTreeSet::new());
    while objects.read_leaves(&mut |key, _| {
        if !keys.contains(key) {
            keys.insert(key.to_owned());
        }
    })? {
        if keys.len() > MAX_COLUMNS {
            let cause = format!("the objects have more keys than the limit of {MAX_COLUMNS}");
            return Err(ReadFault::at(objects.line, cause));
        }
    }
    Ok(keys.into_iter().collect())
}

pub(super) struct Objects {
    text: Text,
    places: HashMap<String, usize>,
    object: Vec<u8>,
    line: u64,
    next_line: u64,
}

impl Objects {
    pub fn new(text: Text, keys: &[String]) -> Self {
        let places = keys.iter().cloned().zip(0..).collect();
        Self { text, places, object: Vec::new(), line: 0, next_line: 1 }
    }

    fn next_byte(&mut self) -> Result<Option<u8>, ReadFault> {
        let buffer =
            self.text.fill_buf().map_err(|error| ReadFault::reading(self.line.max(1), &error))?;
        let byte = buffer.first().copied();
        self.text.consume(byte.is_some().into());
        self.next_line += u64::from(byte == Some(b'\n'));
        Ok(byte)
    }

    /// Skips what may stand between objects, and the brace that opens the next.
    fn find_object(&mut self) -> Result<bool, ReadFault> {
        let mut is_remark = false;
        loop {
            self.text.start_row();
            self.line = self.next_line;
            match self.next_byte()? {
                None => return Ok(false),
                Some(b'\n') => is_remark = false,
                Some(_) if is_remark => {}
                Some(b'{') => return Ok(true),
                Some(b'/' | b'`') => is_remark = true,
                // The last three are the byte-order mark of a file that was joined on.
                Some(b' ' | b'\t' | b',' | b'[' | b']' | 0 | 0xef | 0xbb | 0xbf) => {}
                Some(_) => return Err(ReadFault::at(self.line, "this line is not a JSON object")),
            }
        }
    }

    /// Puts bare words in quotes, so that Python's `NaN` passes and long numbers keep their digits.
    fn copy_object(&mut self) -> Result<(), ReadFault> {
        self.object.clear();
        self.object.push(b'{');
        let (mut depth, mut is_quoted, mut is_escaped, mut word_start) = (1, false, false, None);
        while depth > 0 {
            let byte = self
                .next_byte()?
                .filter(|_| self.object.len() <= MAX_ROW_BYTES)
                .ok_or_else(|| {
                    ReadFault::at(
                        self.line,
                        "the JSON object that starts here is not closed within 1 MiB",
                    )
                })?;
            let is_bare = !is_quoted && (byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
            if is_bare && word_start.is_none() {
                self.object.push(b'"');
                word_start = Some(self.object.len());
            } else if let Some(start) = word_start.take_if(|_| !is_bare) {
                if &self.object[start..] == b"null" {
                    self.object.truncate(start);
                }
                self.object.push(b'"');
            }
            match byte {
                b'"' if !is_escaped => is_quoted = !is_quoted,
                b'{' if !is_quoted => depth += 1,
                b'}' if !is_quoted => depth -= 1,
                _ => {}
            }
            is_escaped = is_quoted && !is_escaped && byte == b'\\';
            self.object.push(byte);
        }
        Ok(())
    }

    fn read_leaves(&mut self, visit: &mut impl FnMut(&str, String)) -> Result<bool, ReadFault> {
        if !self.find_object()? {
            return Ok(false);
        }
        self.copy_object()?;
        let object = serde_json::from_slice(&self.object).map_err(|error| {
            // Its own place counts the added quotes.
            let error = error.to_string();
            let cause = error.split(" at line").next().unwrap_or_default();
            ReadFault::at(self.line, format!("this is not valid JSON: {cause}"))
        })?;
        flatten(object, &mut String::new(), visit).ok_or_else(|| {
            ReadFault::at(
                self.line,
                format!("a key is longer than the limit of {MAX_KEY_BYTES} bytes"),
            )
        })?;
        Ok(true)
    }
}

fn flatten(value: Value, path: &mut String, visit: &mut impl FnMut(&str, String)) -> Option<()> {
    let mut descend = |key: &str, value| {
        let length = path.len();
        path.extend([if length == 0 { "" } else { "." }, key.trim()]);
        (path.len() <= MAX_KEY_BYTES).then(|| flatten(value, path, visit))??;
        path.truncate(length);
        Some(())
    };
    match value {
        Value::Object(entries) => {
            entries.into_iter().try_for_each(|(key, value)| descend(&key, value))
        }
        Value::Array(items) => items
            .into_iter()
            .enumerate()
            .try_for_each(|(place, item)| descend(&place.to_string(), item)),
        Value::String(text) => {
            visit(path, text);
            Some(())
        }
        _ => Some(()),
    }
}

impl RowReader for Objects {
    fn read(&mut self, cells: &mut StringRecord) -> Result<bool, ReadFault> {
        let places = std::mem::take(&mut self.places);
        let mut texts = vec![String::new(); places.len()];
        let more = self.read_leaves(&mut |key, text| {
            if let Some(place) = places.get(key) {
                texts[*place] = text;
            }
        });
        self.places = places;
        cells.clear();
        cells.extend(texts);
        more
    }

    fn line(&self) -> u64 {
        self.line
    }

    fn bytes_read(&self) -> u64 {
        self.text.bytes_read()
    }
}
