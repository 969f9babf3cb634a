//! Reads a file's values as the types that settings need, or says why they are not.

use std::fmt::Display;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use fogline_core::wire::Topic;

use super::document::{Origin, SettingsError};
use crate::wording::{did_you_mean, quoted};

type Read<T> = Result<T, SettingsError>;

/// The longest class, feature or column name.
pub const MAX_TEXT_BYTES: usize = 255;
/// The longest path, URL or argument of a program.
const MAX_LONG_TEXT_BYTES: usize = 4_096;

#[derive(Clone, Debug)]
pub(super) enum Content {
    Text(String),
    Number(f64),
    Flag(bool),
    List(Vec<Value>),
    Table(Vec<Value>),
}

/// A value, with its key and its place. An item of a list has the list's key.
#[derive(Clone, Debug)]
pub struct Value {
    pub(super) key: String,
    pub(super) origin: Origin,
    pub(super) content: Content,
}

/// A table in which every key is known.
#[derive(Clone, Copy, Debug)]
pub struct Section<'a> {
    table: &'a Value,
    entries: &'a [Value],
}

impl<'a> Section<'a> {
    /// A key that may be absent.
    pub fn get(&self, key: &str) -> Option<&'a Value> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    /// A key that has no default. The error suggests `example` as its value.
    pub fn require(&self, key: &str, example: &str) -> Read<&'a Value> {
        let owner = if self.table.key.is_empty() {
            "the deployment".to_owned()
        } else {
            quoted(&self.table.key)
        };
        self.get(key)
            .ok_or_else(|| self.error(format!("{owner} needs `{key}`, such as {key} = {example}")))
    }

    /// A key's value as `read` takes it, or the default.
    pub fn or<T>(&self, key: &str, default: T, read: impl FnOnce(&'a Value) -> Read<T>) -> Read<T> {
        self.get(key).map_or(Ok(default), read)
    }

    /// An error at the table's line.
    pub fn error(&self, cause: impl Display) -> SettingsError {
        self.table.error(cause)
    }

    /// Where the table begins.
    pub fn origin(&self) -> &Origin {
        &self.table.origin
    }
}

impl Value {
    /// Its key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Where it was written.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// An error at its line.
    pub fn error(&self, cause: impl Display) -> SettingsError {
        self.origin.error(cause)
    }

    fn must_be(&self, expected: impl Display) -> SettingsError {
        let found = match &self.content {
            // It may hold a password.
            Content::Text(text)
                if text.contains("://") || text.contains('@') && text.contains(':') =>
            {
                "a URL".to_owned()
            }
            Content::Text(text) => quoted(text),
            Content::Number(number) => number.to_string(),
            Content::Flag(flag) => flag.to_string(),
            Content::List(items) => format!("a list of {}", items.len()),
            Content::Table(entries) => format!("a table of {}", entries.len()),
        };
        self.error(format!("`{}` must be {expected}, not {found}", self.key.escape_debug()))
    }

    /// A table that has only these keys.
    pub fn section(&self, keys: &[&str]) -> Read<Section<'_>> {
        let section = self.any_section()?;
        match section.entries.iter().find(|entry| !keys.contains(&entry.key.as_str())) {
            Some(stray) => {
                let advice = did_you_mean(&stray.key, keys.iter().copied());
                Err(stray.error(format!("unknown key {}. {advice}", quoted(&stray.key))))
            }
            None => Ok(section),
        }
    }

    /// A table whose keys cannot be checked until one of them has been read.
    pub fn any_section(&self) -> Read<Section<'_>> {
        match &self.content {
            Content::Table(entries) => Ok(Section { table: self, entries }),
            _ => Err(self.must_be("a table")),
        }
    }

    /// A table whose keys are the user's own names.
    pub fn entries(&self, count: RangeInclusive<usize>) -> Read<&[Self]> {
        match &self.content {
            Content::Table(entries) if count.contains(&entries.len()) => Ok(entries),
            _ => Err(self.must_be(format!(
                "a table of {} to {} entries",
                count.start(),
                count.end()
            ))),
        }
    }

    /// A list of any values.
    pub fn list(&self, count: RangeInclusive<usize>) -> Read<&[Self]> {
        match &self.content {
            Content::List(items) if count.contains(&items.len()) => Ok(items),
            _ if count.start() == count.end() => {
                Err(self.must_be(format!("a list of {}", count.start())))
            }
            _ => Err(self.must_be(format!("a list of {} to {} items", count.start(), count.end()))),
        }
    }

    /// A list of texts, no two alike.
    pub fn distinct_texts(&self, count: RangeInclusive<usize>) -> Read<Vec<String>> {
        let items = match &self.content {
            Content::List(items) if count.contains(&items.len()) => items,
            _ => {
                return Err(self.must_be(format!(
                    "a list of {} to {} names",
                    count.start(),
                    count.end()
                )));
            }
        };
        let mut texts = Vec::new();
        for item in items {
            let text = item.text()?;
            if texts.contains(&text) {
                return Err(item.error(format!("`{}` has {} twice", self.key, quoted(&text))));
            }
            texts.push(text);
        }
        Ok(texts)
    }

    /// One text, or a list of up to `most`.
    pub fn one_or_more_texts(&self, most: usize) -> Read<Vec<String>> {
        match self.content {
            Content::List(_) if most > 1 => self.distinct_texts(1..=most),
            _ => self.text().map(|text| vec![text]),
        }
    }

    /// Text. A bare number or boolean, as in `classes = [0, 1]`, is taken as it would be printed.
    pub fn text(&self) -> Read<String> {
        match &self.content {
            Content::Text(text) if (1..=MAX_TEXT_BYTES).contains(&text.len()) => Ok(text.clone()),
            Content::Number(number) if number.abs() < 1e15 => Ok(number.to_string()),
            Content::Flag(flag) => Ok(flag.to_string()),
            _ => Err(self.must_be(format!("text of 1 to {MAX_TEXT_BYTES} bytes"))),
        }
    }

    /// Text for the operating system, which may be empty. It may hold a password, so no error shows it.
    pub fn long_text(&self) -> Read<String> {
        match &self.content {
            Content::Text(text) if text.len() > MAX_LONG_TEXT_BYTES || text.contains('\0') => {
                let limit = format!("at most {MAX_LONG_TEXT_BYTES} bytes, and no zero byte");
                Err(self.error(format!("`{}` must have {limit}", self.key.escape_debug())))
            }
            Content::Text(text) => Ok(text.clone()),
            _ => self.text(),
        }
    }

    /// Text that no error shows. A bare number is refused, since it might not be kept as it was written.
    pub fn secret(&self) -> Read<String> {
        match self.content {
            Content::Text(_) => self.long_text(),
            _ => Err(self.error(format!("`{}` must be text in quotes", self.key.escape_debug()))),
        }
    }

    /// A path from the file's folder or, after `--set`, from the working directory.
    pub fn path(&self) -> Read<PathBuf> {
        match self.long_text()?.as_str() {
            "" => Err(self.must_be("a path")),
            path => Ok(self.origin.resolve(path)),
        }
    }

    /// Text that can stand in a topic.
    pub fn name(&self) -> Read<String> {
        self.checked_name(self.text()?)
    }

    /// The value's own key, as a name that can stand in a topic.
    pub fn key_as_name(&self) -> Read<String> {
        self.checked_name(self.key.clone())
    }

    fn checked_name(&self, name: String) -> Read<String> {
        if Topic::allows_name(&name) {
            Ok(name)
        } else {
            Err(self.error(format!(
                "{} cannot go in an MQTT topic: {}",
                quoted(&name),
                Topic::NAME_RULE
            )))
        }
    }

    /// True or false.
    pub fn flag(&self) -> Read<bool> {
        match self.content {
            Content::Flag(flag) => Ok(flag),
            _ => Err(self.must_be("true or false")),
        }
    }

    /// A number within a range.
    pub fn number(&self, range: RangeInclusive<f64>) -> Read<f64> {
        match self.content {
            Content::Number(number) if range.contains(&number) => Ok(number),
            _ => Err(self.must_be(format!("a number from {} to {}", range.start(), range.end()))),
        }
    }

    /// A whole number within a range.
    pub fn count(&self, range: RangeInclusive<u32>) -> Read<u32> {
        match self.content {
            Content::Number(number)
                if f64::from(number as u32) == number && range.contains(&(number as u32)) =>
            {
                Ok(number as u32)
            }
            _ => Err(self.must_be(format!(
                "a whole number from {} to {}",
                range.start(),
                range.end()
            ))),
        }
    }

    /// A duration with its unit, such as `"30s"`.
    pub fn duration_us(&self, range: RangeInclusive<u64>) -> Read<u64> {
        let parsed = match &self.content {
            Content::Text(text) => humantime::parse_duration(text).ok(),
            _ => None,
        };
        let micros = parsed.and_then(|duration| u64::try_from(duration.as_micros()).ok());
        micros.filter(|micros| range.contains(micros)).ok_or_else(|| {
            let [least, most] = [*range.start(), *range.end()].map(duration_text);
            self.must_be(format!("a duration with its unit, from \"{least}\" to \"{most}\""))
        })
    }

    /// One of some named options.
    pub fn choice<T: Copy>(&self, options: &[(&str, T)]) -> Read<T> {
        let text = self.text()?;
        options.iter().find(|(name, _)| *name == text).map(|(_, option)| *option).ok_or_else(|| {
            let advice = did_you_mean(&text, options.iter().map(|(name, _)| *name));
            self.error(format!("this release has no {} {}. {advice}", self.key, quoted(&text)))
        })
    }

    /// An IP address, or `localhost`, and a port.
    pub fn socket_address(&self) -> Read<SocketAddr> {
        let text = self.text().ok().map(|text| text.replacen("localhost:", "127.0.0.1:", 1));
        text.and_then(|text| text.parse().ok())
            .ok_or_else(|| self.must_be("an address and a port, such as \"127.0.0.1:1883\""))
    }
}

/// A duration as a deployment would write it.
pub fn duration_text(micros: u64) -> String {
    humantime::format_duration(Duration::from_micros(micros)).to_string()
}
