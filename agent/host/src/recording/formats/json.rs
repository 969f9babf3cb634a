//! JSON objects, one to a line or in an array. A nested key is a column such as `DS18B20.Temperature`.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::io::BufRead;

use csv::StringRecord;
use serde_json::Value;

use super::sample::FileSample;
use super::serial_monitor::{self, MonitorClock};
use super::{Damage, DamagedLines, RowReader};
use crate::recording::bytes::{MAX_ROW_BYTES, Text};
use crate::recording::layout::Layout;
use crate::recording::{MAX_COLUMNS, ReadFault};

const MAX_KEY_BYTES: usize = 1024;

pub(super) fn is_start(sample: &str) -> bool {
    let lines = sample.lines().skip_while(|line| line.starts_with("//") || line.starts_with("```"));
    let start: String = lines.flat_map(str::chars).filter(|c| !c.is_whitespace()).take(3).collect();
    ["{\"", "{}", "[{\"", "[{}"].iter().any(|opening| start.starts_with(opening))
        || has_one_a_line(sample)
}

fn has_one_a_line(sample: &str) -> bool {
    let lines = || sample.lines().map(str::trim).filter(|line| !line.is_empty());
    let is_object =
        |line: &&str| line.starts_with('{') && line.trim_end_matches(',').ends_with('}');
    lines().filter(is_object).count() * 2 > lines().count()
}

pub(super) struct Objects {
    text: Text,
    /// Then a line's end shows that an object is torn, and the next line is a new start.
    has_one_a_line: bool,
    clock: Option<MonitorClock>,
    places: HashMap<String, usize>,
    object: Vec<u8>,
    line: u64,
    next_line: u64,
}

impl Objects {
    pub fn new(text: Text, sample: &FileSample) -> Self {
        Self {
            text,
            has_one_a_line: has_one_a_line(&sample.text),
            clock: sample.has_time_prefix.then(MonitorClock::default),
            places: HashMap::new(),
            object: Vec::new(),
            line: 0,
            next_line: 1,
        }
    }

    pub fn with_columns(self, keys: &[String]) -> Self {
        Self { places: keys.iter().cloned().zip(0..).collect(), ..self }
    }

    /// The keys of all objects, since a sensor may first report on the last line.
    pub fn keys(mut self, layout: &Layout) -> Result<Vec<String>, ReadFault> {
        let (mut keys, mut damaged) = (BTreeSet::new(), DamagedLines::new(layout));
        while damaged.pass_over(|| {
            self.read_leaves(&mut |key, _| {
                if !keys.contains(key) {
                    keys.insert(key.to_owned());
                }
            })
        })? {
            if keys.len() > MAX_COLUMNS {
                let cause = format!("the objects have more keys than the limit of {MAX_COLUMNS}");
                return Err(ReadFault::at(self.line, cause));
            }
        }
        Ok(keys.into_iter().collect())
    }

    fn fault(&self, cause: impl Display, damage: Damage) -> ReadFault {
        let damage = self.has_one_a_line.then_some(damage);
        ReadFault { damage, ..ReadFault::at(self.line, cause) }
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
                Some(first) => self.pass_time_prefix(first)?,
            }
        }
    }

    /// Any other text is a fault, after which the next line can be read.
    fn pass_time_prefix(&mut self, first: u8) -> Result<(), ReadFault> {
        let mut start = String::from(char::from(first));
        while let Some(byte) = self.next_byte()?.filter(|byte| *byte != b'\n') {
            start.push(byte.into());
            if self.clock.as_mut().is_some_and(|clock| clock.strip(&start) == Some("")) {
                return Ok(());
            }
        }
        Err(self.fault("this line is not a JSON object", Damage::Text))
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
            if byte == b'\n' && self.has_one_a_line {
                return Err(self.fault("the JSON object on this line is not closed", Damage::Torn));
            }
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
            self.fault(format!("this is not valid JSON: {cause}"), Damage::Torn)
        })?;
        self.clock.iter().for_each(|clock| visit(serial_monitor::COLUMN, clock.seconds()));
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
