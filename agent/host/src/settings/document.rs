//! A TOML file as a tree in which every value knows where it was written.

use std::fmt;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use toml::de::{DeTable, DeValue};

use super::value::{Content, Value};
use crate::failure::Failure;
use crate::wording::quoted;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// Where a value was written: a file, perhaps with a line, or a flag.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    source: Arc<str>,
    line: Option<usize>,
}

impl Origin {
    pub(super) fn at(path: &Path, line: u64) -> Self {
        Self { source: path.display().to_string().into(), line: Some(line as usize) }
    }

    /// Where a path that was written here leads. A flag has no line, and no folder but the current.
    pub(super) fn resolve(&self, path: &str) -> PathBuf {
        let folder = self.line.and(Path::new(&*self.source).parent());
        folder.unwrap_or(Path::new("")).join(path)
    }

    /// An error that begins with this place.
    pub fn error(&self, cause: impl Display) -> SettingsError {
        SettingsError { origin: self.clone(), cause: cause.to_string() }
    }
}

impl Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// What is wrong with a file of settings, and where.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {cause}")]
pub struct SettingsError {
    origin: Origin,
    cause: String,
}

impl From<SettingsError> for Failure {
    fn from(error: SettingsError) -> Self {
        Self::bad_input(error)
    }
}

/// A `--set KEY=VALUE`.
#[derive(Clone, Debug)]
pub struct Override {
    key: String,
    value: String,
}

impl FromStr for Override {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) =
            text.split_once('=').ok_or("write it as KEY=VALUE, such as method=hdsm")?;
        Ok(Self { key: key.trim().to_owned(), value: value.trim().to_owned() })
    }
}

/// A whole file.
#[derive(Clone, Debug)]
pub struct Document(Value);

impl Document {
    /// Reads a file.
    pub fn load(path: &Path) -> Result<Self, SettingsError> {
        let name = path.display().to_string();
        let file = Origin { source: name.as_str().into(), line: None };
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| file.error(format!("cannot read it: {error}")))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(file.error("it is larger than the limit of 4 MiB"));
        }
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            Origin { line: Some(line), ..file }
                .error("this is not UTF-8 text. Save the file as UTF-8")
        })?;
        Self::parse(&name, text)
    }

    /// Reads text, as if from the file `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, SettingsError> {
        let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let source: Arc<str> = name.into();
        let locate = |offset| Origin {
            source: Arc::clone(&source),
            line: Some(1 + line_ends.partition_point(|end| *end < offset)),
        };
        let table = DeTable::parse(text).map_err(|error| {
            locate(error.span().map_or(0, |span| span.start))
                .error(format!("this is not valid TOML: {}", error.message()))
        })?;
        let content = convert(&DeValue::Table(table.into_inner()), "", &locate);
        Ok(Self(Value { key: String::new(), origin: Origin { line: None, ..locate(0) }, content }))
    }

    /// The table that holds everything else.
    pub fn root(&self) -> &Value {
        &self.0
    }

    /// Overrides a key of the table at `path`. The key may be dotted, and the value is TOML or else text.
    pub fn set(&mut self, path: &[&str], change: &Override) -> Result<(), SettingsError> {
        let origin = Origin {
            source: format!("--set {}", quoted(&format!("{}={}", change.key, change.value))).into(),
            line: None,
        };
        let mut value = &mut self.0;
        for key in path.iter().copied().chain(change.key.split('.')) {
            value = enter(value, key, &origin)?;
        }
        value.content = match DeValue::parse(&change.value) {
            Ok(parsed) => convert(parsed.get_ref(), &value.key, &|_| origin.clone()),
            Err(_) => Content::Text(change.value.clone()),
        };
        value.origin = origin;
        Ok(())
    }
}

/// A table's entry, which is added if need be, or the table of a list that has this `name`.
fn enter<'a>(
    value: &'a mut Value,
    key: &str,
    origin: &Origin,
) -> Result<&'a mut Value, SettingsError> {
    let outer = quoted(&value.key);
    match &mut value.content {
        Content::Table(entries) => {
            let place = entries.iter().position(|entry| entry.key == key).unwrap_or_else(|| {
                let content = Content::Table(Vec::new());
                entries.push(Value { key: key.to_owned(), origin: origin.clone(), content });
                entries.len() - 1
            });
            Ok(&mut entries[place])
        }
        Content::List(items) => {
            let name = |item: &Value| item.any_section().ok()?.get("name")?.text().ok();
            let named = items.iter_mut().find(|item| name(item).as_deref() == Some(key));
            named.ok_or_else(|| origin.error(format!("{outer} has nothing named {}", quoted(key))))
        }
        _ => Err(origin.error(format!("{outer} has no keys inside it"))),
    }
}

/// The parser limits nesting, and so the depth of this recursion.
fn convert(value: &DeValue<'_>, key: &str, locate: &impl Fn(usize) -> Origin) -> Content {
    let child = |key: &str, offset, value| Value {
        key: key.to_owned(),
        origin: locate(offset),
        content: convert(value, key, locate),
    };
    match value {
        DeValue::String(text) => Content::Text(text.to_string()),
        DeValue::Integer(integer) => {
            let exact = i128::from_str_radix(integer.as_str(), integer.radix());
            Content::Number(exact.map_or(f64::INFINITY, |exact| exact as f64))
        }
        DeValue::Float(float) => Content::Number(float.as_str().parse().unwrap_or(f64::NAN)),
        DeValue::Boolean(flag) => Content::Flag(*flag),
        DeValue::Datetime(time) => Content::Text(time.to_string()),
        DeValue::Array(items) => Content::List(
            items.iter().map(|item| child(key, item.span().start, item.get_ref())).collect(),
        ),
        DeValue::Table(table) => {
            let mut entries: Vec<_> = table.iter().collect();
            // Errors are then found from the top of the file down.
            entries.sort_by_key(|(key, _)| key.span().start);
            let entry = |(key, value): (&toml::Spanned<toml::de::DeString<'_>>, _)| {
                child(key.get_ref(), key.span().start, toml::Spanned::get_ref(value))
            };
            Content::Table(entries.into_iter().map(entry).collect())
        }
    }
}
