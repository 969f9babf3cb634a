//! Hands a document's values to serde, each with its key and its origin.
//!
//! The `toml` crate's own deserializer gives a field neither its key nor its file, and its errors
//! repeat the value, which may be a password. This one has three conventions:
//!
//! - A field named `$key`, `$table`, `$source` or `$line` gets that fact about the value, and any
//!   other `$name` gets the value itself.
//! - A field named `..name` is a struct with more keys of the same table.
//! - An enum's variant is chosen by the value's type, and is `Other` if none is named after that.

use std::cell::RefCell;
use std::fmt::Display;
use std::iter::once;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, Visitor,
};

use super::document::{Node, Value};
use super::{Any, Checked, Origin, Setting, SettingsError};
use crate::wording::{did_you_mean, quoted};

/// A table that is still to be parsed, for one whose keys depend on another's value.
#[derive(Clone)]
pub struct Table<'a> {
    cursor: Cursor<'a>,
    taken: RefCell<Vec<&'static str>>,
}

impl<'a> Table<'a> {
    pub(super) fn new(node: &'a Node) -> Self {
        Self { cursor: Cursor::at(node), taken: RefCell::default() }
    }

    /// Parses the keys that `T` has, and leaves the others to [`parse`](Self::parse).
    pub fn take<T: DeserializeOwned>(&mut self) -> Checked<T> {
        T::deserialize(Cursor { known: Some(&self.taken), ..self.cursor })
    }

    /// Parses the keys that `T` has, and refuses any other that was not taken.
    pub fn parse<T: DeserializeOwned>(mut self) -> Checked<T> {
        let parsed = self.take()?;
        self.cursor.refuse_unknown(&self.taken.borrow()).map(|()| parsed)
    }

    /// Refuses a likely misspelling of `key`, for when the other keys cannot be known without it.
    pub fn refuse_misspelling(&self, key: &str) -> Checked<()> {
        let entries = self.cursor.entries().iter().map(|entry| entry.key.as_str());
        let others = entries.filter(|it| strsim::damerau_levenshtein(&it.to_lowercase(), key) > 1);
        self.cursor.refuse_unknown(&Vec::from_iter(once(key).chain(others)))
    }

    /// The table under one of its keys. An absent one is empty.
    pub fn child(&self, key: &'a str) -> Self {
        Self { cursor: self.cursor.entry(key), taken: RefCell::default() }
    }

    /// The tables under all of its keys, from the top of the file down.
    pub fn children(&self) -> Vec<Self> {
        self.cursor.entries().iter().map(Self::new).collect()
    }

    pub fn is_set(&self) -> bool {
        self.cursor.value.is_some()
    }

    pub fn key(&self) -> &'a str {
        self.cursor.key
    }

    pub fn origin(&self) -> &'a Origin {
        self.cursor.origin
    }

    pub fn error(&self, cause: impl Display) -> SettingsError {
        self.origin().error(cause)
    }
}

#[derive(Clone, Copy)]
struct Cursor<'a> {
    /// `None` for a key that is absent.
    value: Option<&'a Value>,
    key: &'a str,
    /// For an absent key, the key of its table, whose origin it has too.
    table: &'a str,
    origin: &'a Origin,
    /// Collects the keys of all the structs that share this table.
    known: Option<&'a RefCell<Vec<&'static str>>>,
}

impl<'a> Cursor<'a> {
    fn at(Node { key, origin, value }: &'a Node) -> Self {
        Self { value: Some(value), key, table: "", origin, known: None }
    }

    fn entries(self) -> &'a [Node] {
        if let Some(Value::Table(entries)) = self.value { entries } else { &[] }
    }

    fn entry(self, key: &'a str) -> Self {
        let absent = Self { value: None, key, table: self.key, origin: self.origin, known: None };
        self.entries().iter().find(|entry| entry.key == key).map_or(absent, Self::at)
    }

    fn refuse_unknown(self, known: &[&str]) -> Checked<()> {
        let unknown = self.entries().iter().find(|entry| !known.contains(&&*entry.key));
        let Some(Node { key, origin, .. }) = unknown else { return Ok(()) };
        let advice = did_you_mean(key, known.iter().copied());
        Err(origin.error(format!("unknown key {}. {advice}", quoted(key))))
    }

    fn must_be<T>(self, expected: &str) -> Checked<T> {
        let found: Setting<Any> = serde::Deserialize::deserialize(self)?;
        Err(found.must_be(expected, &*found))
    }
}

/// Gives a struct every one of its fields, so that an absent one learns its key too.
struct Fields<'a> {
    cursor: Cursor<'a>,
    names: &'static [&'static str],
}

impl Fields<'_> {
    /// A fact about the value is put in `fact`, so that each type is compiled for one deserializer only.
    #[inline(never)]
    fn next_cursor<'b>(&'b mut self, fact: &'b mut Option<Value>) -> Cursor<'b> {
        let cursor = self.cursor;
        let value = match self.names.split_off_first().copied().unwrap_or_default() {
            "$key" => Value::Text(cursor.key.to_owned()),
            "$table" => Value::Text(cursor.table.to_owned()),
            "$source" => Value::Text(cursor.origin.source.to_string()),
            "$line" => Value::Number(cursor.origin.line as f64),
            name if name.starts_with(['$', '.']) => return cursor,
            name => {
                cursor.known.inspect(|known| known.borrow_mut().push(name));
                return cursor.entry(name);
            }
        };
        Cursor { value: Some(fact.insert(value)), ..cursor }
    }
}

impl<'de> MapAccess<'de> for Fields<'_> {
    type Error = SettingsError;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Checked<Option<K::Value>> {
        self.names.first().map(|name| seed.deserialize(name.into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Checked<V::Value> {
        seed.deserialize(self.next_cursor(&mut None))
    }
}

impl<'de> Deserializer<'de> for Cursor<'_> {
    type Error = SettingsError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Checked<V::Value> {
        match self.value {
            None => visitor.visit_unit(),
            Some(Value::Text(text)) => visitor.visit_str(text),
            Some(Value::Number(number)) => visitor.visit_f64(*number),
            Some(Value::Flag(flag)) => visitor.visit_bool(*flag),
            Some(Value::List(nodes) | Value::Table(nodes)) => {
                visitor.visit_seq(SeqDeserializer::new(nodes.iter().map(Cursor::at)))
            }
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Checked<V::Value> {
        let is_wrapper = names.iter().all(|name| name.starts_with('$'));
        if !is_wrapper && !matches!(self.value, None | Some(Value::Table(_))) {
            return self.must_be("a table");
        }
        let own = RefCell::default();
        let known = if is_wrapper { self.known } else { self.known.or(Some(&own)) };
        let parsed = visitor.visit_map(Fields { cursor: Cursor { known, ..self }, names })?;
        if !is_wrapper && self.known.is_none() {
            self.refuse_unknown(&own.borrow())?;
        }
        Ok(parsed)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Checked<V::Value> {
        let variant = match self.value {
            Some(Value::Table(_)) => "Table",
            Some(Value::List(_)) => "List",
            Some(Value::Flag(_)) => "Flag",
            Some(Value::Number(_)) => "Number",
            Some(Value::Text(_)) | None => "Text",
        };
        let variant = if variants.contains(&variant) { variant } else { "Other" };
        visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new(once((variant, self)))))
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Checked<V::Value> {
        match self.value {
            Some(Value::Flag(flag)) => visitor.visit_bool(*flag),
            _ => self.must_be("true or false"),
        }
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Checked<V::Value> {
        match self.value {
            Some(Value::Number(number)) if *number as u64 as f64 == *number => {
                visitor.visit_u64(*number as u64)
            }
            _ => self.must_be("a whole number"),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Checked<V::Value> {
        if self.value.is_none() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Checked<V::Value> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 f32 f64 char str string bytes byte_buf
        unit unit_struct newtype_struct seq tuple tuple_struct map identifier
    }
}

impl IntoDeserializer<'_, SettingsError> for Cursor<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
