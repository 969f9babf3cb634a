//! The `home_assistant` key.

use fogline_core::wire::Topic;
use fogline_host::settings::{Checked, Field, TableOr, Text};
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct HomeAssistantTable {
    prefix: Field<Text>,
}

/// The discovery prefix that the deployment's `home_assistant` key gives, unless that is `false`.
pub(super) fn read_prefix(
    entry: Option<&TableOr<HomeAssistantTable, bool>>,
) -> Checked<Option<String>> {
    let prefix = match entry {
        Some(TableOr::Other(false)) => return Ok(None),
        Some(TableOr::Table(table)) => table.prefix.get(),
        _ => None,
    };
    match prefix {
        None => Ok(Some("homeassistant".to_owned())),
        Some(prefix) if prefix.split('/').all(Topic::allows_name) => Ok(Some(prefix.to_string())),
        Some(prefix) => {
            Err(prefix
                .error(format!("each part of `prefix` must be a name, and {}", Topic::NAME_RULE)))
        }
    }
}
