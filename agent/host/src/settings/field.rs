//! The wrappers that keep a value's key and origin for later errors.

use std::fmt::Display;
use std::ops::Deref;

use serde::Deserialize;

use super::{Checked, Origin, SettingsError};
use crate::wording::quoted;

/// A value that was written, with its key and origin. An item of a list has the list's key.
#[derive(Deserialize)]
pub struct Setting<T> {
    #[serde(rename = "$key")]
    key: String,
    #[serde(rename = "$origin")]
    origin: Origin,
    #[serde(rename = "$value")]
    value: T,
}

impl<T> Setting<T> {
    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// An error at its line.
    pub fn error(&self, cause: impl Display) -> SettingsError {
        self.origin.error(cause)
    }

    /// Another value, as if it had been written in this one's place.
    pub fn with<U>(&self, value: U) -> Setting<U> {
        Setting { key: self.key.clone(), origin: self.origin.clone(), value }
    }

    /// The error for a value of the wrong type or size.
    pub fn must_be(&self, expected: impl Display, found: impl Display) -> SettingsError {
        self.error(format!("`{}` must be {expected}, not {found}", self.key.escape_debug()))
    }
}

impl<T> Deref for Setting<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// A key of a table, which may be absent.
#[derive(Deserialize)]
pub struct Field<T> {
    #[serde(rename = "$setting")]
    setting: Option<Setting<T>>,
    #[serde(rename = "$key")]
    key: String,
    #[serde(rename = "$table")]
    table: String,
    #[serde(rename = "$origin")]
    origin: Origin,
}

impl<T> Field<T> {
    pub fn get(&self) -> Option<&Setting<T>> {
        self.setting.as_ref()
    }

    pub fn is_set(&self) -> bool {
        self.setting.is_some()
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    /// For a key that has no default. The error suggests `example` as its value.
    pub fn require(&self, example: &str) -> Checked<&Setting<T>> {
        let Self { key, table, .. } = self;
        self.get().ok_or_else(|| {
            let owner = if table.is_empty() { "the deployment".to_owned() } else { quoted(table) };
            self.error(format!("{owner} needs `{key}`, such as {key} = {example}"))
        })
    }

    /// Its value as a plain type, such as `String` for [`Text`](super::Text).
    pub fn value<U>(&self) -> Option<U>
    where
        T: Clone + Into<U>,
    {
        self.get().map(|setting| setting.value.clone().into())
    }

    pub fn or<U>(&self, default: U) -> U
    where
        T: Clone + Into<U>,
    {
        self.value().unwrap_or(default)
    }

    /// What `check` makes of it, if it is set.
    pub fn try_map<'a, U>(
        &'a self,
        check: impl FnOnce(&'a Setting<T>) -> Checked<U>,
    ) -> Checked<Option<U>> {
        self.get().map(check).transpose()
    }

    /// An error at its line or, if it is absent, at its table's.
    pub fn error(&self, cause: impl Display) -> SettingsError {
        self.origin.error(cause)
    }
}

/// A [`Field`] of any type, for checks of which keys go together.
pub trait AnyField {
    /// Its key and origin, if it is set.
    fn place(&self) -> Option<Setting<()>>;
}

impl<T> AnyField for Field<T> {
    fn place(&self) -> Option<Setting<()>> {
        self.get().map(|setting| setting.with(()))
    }
}

pub fn first_set(fields: &[&dyn AnyField]) -> Option<Setting<()>> {
    fields.iter().find_map(|field| field.place())
}

/// An error if any of these keys is set. `cause` follows the key's name.
pub fn refuse(fields: &[&dyn AnyField], cause: impl Display) -> Checked<()> {
    first_set(fields).map_or(Ok(()), |set| Err(set.error(format!("`{}` {cause}", set.key))))
}
