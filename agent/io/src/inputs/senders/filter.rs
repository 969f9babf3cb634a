//! An input's `where`: the values that a message's fields must have.

use toml_edit::Value;

use super::Id;
use crate::inputs::message::MessageField;

/// Stands for every value, and says that the field tells no devices apart.
const ANY: &str = "*";

/// Fields and their values, sorted. An empty one matches every message.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter(Vec<(String, String)>);

impl Filter {
    pub fn new(mut conditions: Vec<(String, String)>) -> Self {
        conditions.sort();
        Self(conditions)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn matches(&self, fields: &[MessageField]) -> bool {
        self.0.iter().filter(|(_, value)| value != ANY).all(|(name, value)| {
            fields.iter().any(|it| it.name == *name && it.datum.text().as_ref() == Some(value))
        })
    }

    /// Whether it says that this field may have any value.
    pub fn ignores(&self, field: &str) -> bool {
        self.0.iter().any(|(name, value)| name == field && value == ANY)
    }

    /// The `where` that keeps its conditions, and also selects the device with these ids.
    pub(super) fn narrowed_line<'a>(&'a self, ids: impl Iterator<Item = &'a Id>) -> String {
        let own = self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let further = ids.filter(|id| self.0.iter().all(|(name, _)| *name != id.name));
        format!("where = {}", table(own.chain(further.map(Id::pair))))
    }
}

/// The value of the `where` that selects the device with these ids.
pub(crate) fn where_table<'a>(ids: impl IntoIterator<Item = &'a Id>) -> Value {
    table(ids.into_iter().map(Id::pair))
}

fn table<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Value {
    // A number is written bare only if it reads back as the same text.
    let value = |text: &str| match text.parse::<i32>() {
        Ok(number) if number.to_string() == text => Value::from(i64::from(number)),
        _ => text.into(),
    };
    pairs.map(|(name, text)| (name, value(text))).collect()
}
