//! The `home_assistant` key.

use fogline_core::wire::Topic;
use fogline_host::settings::{SettingsError, Value};

/// The discovery prefix that the deployment's `home_assistant` key gives, unless that is `false`.
pub fn read_prefix(value: Option<&Value>) -> Result<Option<String>, SettingsError> {
    let usual = || "homeassistant".to_owned();
    let Some(value) = value else { return Ok(Some(usual())) };
    if value.any_section().is_err() {
        return Ok(value.flag()?.then(usual));
    }
    value.section(&["prefix"])?.or("prefix", Some(usual()), |prefix| {
        let text = prefix.text()?;
        let cause = format!("each part of `prefix` must be a name, and {}", Topic::NAME_RULE);
        text.split('/')
            .all(Topic::allows_name)
            .then_some(Some(text))
            .ok_or_else(|| prefix.error(cause))
    })
}
