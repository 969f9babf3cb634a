//! `[recording]`: how the recordings of a replay are written, where they do not show it themselves.

use fogline_host::recording::Layout;
use fogline_host::settings::{SettingsError, Value};

const MAX_SENSOR_COLUMNS: usize = 8;

pub(super) fn read_layout(table: Option<&Value>) -> Result<Layout, SettingsError> {
    let mut layout = Layout::default();
    let Some(table) = table else { return Ok(layout) };
    let section = table.section(&Layout::KEYS)?;
    for value in Layout::KEYS.iter().filter_map(|key| section.get(key)) {
        let most = if value.key() == "sensor_column" { MAX_SENSOR_COLUMNS } else { 1 };
        for text in value.one_or_more_texts(most)? {
            layout
                .set(value.key(), &text)
                .map_err(|cause| value.error(format!("`{}` {cause}", value.key())))?;
        }
    }
    Ok(layout)
}
