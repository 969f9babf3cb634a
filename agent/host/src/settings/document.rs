//! A parsed TOML file with its `--set` overrides, in which every span has become an origin.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use toml::de::{DeTable, DeValue};

use super::{Checked, Origin, Table, Text, pasted};
use crate::wording::quoted;

const MAX_FILE_BYTES: u64 = 4 << 20;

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

/// The `toml` crate's spanned table borrows its text, so it could hold no override and no CSV row.
#[derive(Clone, Debug)]
pub(super) struct Node {
    /// An item of a list has the list's key.
    pub key: String,
    pub origin: Origin,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    Text(String),
    Number(f64),
    Flag(bool),
    List(Vec<Node>),
    /// From the top of the file down.
    Table(Vec<Node>),
}

/// A whole file.
#[derive(Clone, Debug)]
pub struct Document(Node);

impl Document {
    pub fn load(path: &Path) -> Checked<Self> {
        let file = Origin::new(path.display(), 0);
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| file.error(format!("cannot read it: {error}")))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(file.error("it is larger than the limit of 4 MiB"));
        }
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            Origin::new(path.display(), line)
                .error("this is not UTF-8 text. Save the file as UTF-8")
        })?;
        Self::parse(&file.source, text)
    }

    /// Reads text, as if from the file `name`.
    pub fn parse(name: &str, text: &str) -> Checked<Self> {
        let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let file = Origin::new(name, 0);
        let locate = |offset| Origin {
            line: 1 + line_ends.partition_point(|end| *end < offset),
            ..file.clone()
        };
        let table = DeTable::parse(text).map_err(|error| {
            let origin = locate(error.span().map_or(0, |span| span.start));
            // The parser skips a byte-order mark at the start.
            let line = text.strip_prefix('\u{feff}').unwrap_or(text).lines().nth(origin.line - 1);
            let cause = line.and_then(pasted::explain);
            let cause = cause.as_deref().unwrap_or(error.message());
            origin.error(format!("this is not valid TOML: {cause}"))
        })?;
        let value = convert(&DeValue::Table(table.into_inner()), "", &locate);
        Ok(Self(Node { key: String::new(), origin: file, value }))
    }

    /// The table that holds everything else.
    pub fn root(&self) -> Table<'_> {
        Table::new(&self.0)
    }

    /// Overrides a key of the table at `path`. The key may be dotted, and the value is TOML or else text.
    pub fn set(&mut self, path: &[&str], Override { key, value }: &Override) -> Checked<()> {
        let origin = Origin::new(format!("--set {}", quoted(&format!("{key}={value}"))), 0);
        let mut node = &mut self.0;
        for key in path.iter().copied().chain(key.split('.')) {
            node = enter(node, key, &origin)?;
        }
        node.value = match DeValue::parse(value) {
            Ok(parsed) => convert(parsed.get_ref(), &node.key, &|_| origin.clone()),
            Err(_) => Value::Text(value.clone()),
        };
        node.origin = origin;
        Ok(())
    }
}

/// A table's entry, which is added if need be, or the table of a list that has this `name`.
fn enter<'a>(node: &'a mut Node, key: &str, origin: &Origin) -> Checked<&'a mut Node> {
    let outer = quoted(&node.key);
    match &mut node.value {
        Value::Table(entries) => {
            let place = entries.iter().position(|entry| entry.key == key).unwrap_or_else(|| {
                let value = Value::Table(Vec::new());
                entries.push(Node { key: key.to_owned(), origin: origin.clone(), value });
                entries.len() - 1
            });
            Ok(&mut entries[place])
        }
        Value::List(items) => {
            let name = |item: &Node| Table::new(item).child("name").take::<Option<Text>>().ok()?;
            let named = items.iter_mut().find(|item| name(item).is_some_and(|name| *name == key));
            named.ok_or_else(|| origin.error(format!("{outer} has nothing named {}", quoted(key))))
        }
        _ => Err(origin.error(format!("{outer} has no keys inside it"))),
    }
}

/// The parser limits nesting, and so the depth of this recursion.
fn convert(value: &DeValue<'_>, key: &str, locate: &impl Fn(usize) -> Origin) -> Value {
    let child = |key: &str, offset, value| Node {
        key: key.to_owned(),
        origin: locate(offset),
        value: convert(value, key, locate),
    };
    match value {
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Integer(integer) => {
            let exact = i128::from_str_radix(integer.as_str(), integer.radix());
            Value::Number(exact.map_or(f64::INFINITY, |exact| exact as f64))
        }
        DeValue::Float(float) => Value::Number(float.as_str().parse().unwrap_or(f64::NAN)),
        DeValue::Boolean(flag) => Value::Flag(*flag),
        DeValue::Datetime(time) => Value::Text(time.to_string()),
        DeValue::Array(items) => Value::List(
            items.iter().map(|item| child(key, item.span().start, item.get_ref())).collect(),
        ),
        DeValue::Table(table) => {
            let mut entries = Vec::from_iter(table);
            entries.sort_by_key(|(key, _)| key.span().start);
            let entries = entries
                .iter()
                .map(|(key, it)| child(key.get_ref(), key.span().start, it.get_ref()));
            Value::Table(entries.collect())
        }
    }
}
