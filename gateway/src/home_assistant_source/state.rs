//! An entity's state in the compressed form of subscriptions and of the history.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Map, Value};

/// In a change, only what has changed.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct EntityState {
    #[serde(rename = "s")]
    pub state: Option<String>,
    #[serde(rename = "a")]
    pub attributes: Option<Map<String, Value>>,
    /// In Unix seconds.
    #[serde(rename = "lu")]
    pub updated_s: f64,
}

impl EntityState {
    /// Its state or one of its attributes as a sensor's text, if it has that.
    pub fn text(&self, attribute: Option<&str>) -> Option<Cow<'_, str>> {
        match attribute {
            None => self.state.as_deref().map(Cow::from),
            Some(name) => self.attributes.as_ref()?.get(name).map(text_of),
        }
    }
}

/// A list or an object is no value.
pub(super) fn text_of(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Number(_) | Value::Bool(_) => value.to_string().into(),
        Value::Null | Value::Array(_) | Value::Object(_) => "".into(),
    }
}
