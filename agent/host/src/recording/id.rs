//! Ids: a record's, which must survive exactly, and the names that a device's goes by.

use super::RecordingError;
use super::row::Row;
use super::table::Column;

/// Each of these names a device's id, alone or with one of the endings.
const DEVICES: [&str; 19] = [
    "addr", "address", "channel", "dev", "deveui", "device", "endpoint", "eui", "host", "ieeeaddr",
    "mac", "mote", "node", "rom", "sender", "serial", "sid", "src", "station",
];
/// These need an ending, since alone they may be a reading or a state.
const OWNERS: [&str; 17] = [
    "area", "client", "entity", "friendly", "ieee", "location", "logger", "machine", "meter",
    "model", "probe", "room", "sensor", "site", "slave", "unit", "zone",
];
const ENDINGS: [&str; 10] =
    ["id", "name", "address", "serialnumber", "serial", "sn", "number", "no", "nr", "#"];

/// Whether a column or a message's key is called as a device's id is, such as `MAC` or `sensor_id`.
pub fn is_device_id(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace([' ', '_', '-', '/'], "");
    let owner = ENDINGS.iter().find_map(|ending| name.strip_suffix(ending));
    name == "id"
        || DEVICES.contains(&&*name)
        || owner.is_some_and(|owner| DEVICES.contains(&owner) || OWNERS.contains(&owner))
}

/// The digits of an id. A spreadsheet's `1.2E+11` is none, since it has lost some.
pub fn parse_id(text: &str) -> Option<u64> {
    let text = text.trim();
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

impl Row<'_> {
    /// A cell as a record's id, unless it is missing.
    pub fn id(self, column: Column) -> Result<Option<u64>, RecordingError> {
        match parse_id(self.text(column)?) {
            None if !self.is_missing(column) => Err(self.error(
                column,
                format!(
                    "is not an id. Write a whole number from 0 to {}, with all its digits",
                    u64::MAX
                ),
            )),
            id => Ok(id),
        }
    }
}
