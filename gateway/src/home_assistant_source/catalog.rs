//! The entities and attributes that can be features, with their areas and units.

use std::collections::HashMap;

use fogline_host::recording::{is_missing, word_reading};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::client::{Client, SourceError};
use super::state::text_of;

const MAX_FEATURES: usize = 20_000;
/// Their states are times or commands, which say nothing as readings.
const UNREAD_DOMAINS: [&str; 14] = [
    "automation",
    "button",
    "conversation",
    "date",
    "datetime",
    "image",
    "input_button",
    "notify",
    "scene",
    "script",
    "stt",
    "tts",
    "update",
    "wake_word",
];
const SUGGESTED_DOMAINS: [&str; 9] = [
    "binary_sensor",
    "climate",
    "cover",
    "fan",
    "light",
    "lock",
    "media_player",
    "sensor",
    "switch",
];
/// They describe the device, or only ever grow.
const UNSUGGESTED_CLASSES: [&str; 8] = [
    "battery",
    "battery_charging",
    "connectivity",
    "energy",
    "monetary",
    "signal_strength",
    "tamper",
    "update",
];
/// These describe the entity, and never its state.
const FIXED_ATTRIBUTES: [&str; 14] = [
    "access_token",
    "assumed_state",
    "attribution",
    "device_class",
    "editable",
    "entity_picture",
    "friendly_name",
    "icon",
    "id",
    "restored",
    "state_class",
    "step",
    "supported_features",
    "unit_of_measurement",
];

#[derive(Debug, PartialEq)]
pub(crate) struct ListedFeature {
    pub feature: String,
    pub name: String,
    pub area: Option<String>,
    pub unit: Option<String>,
    pub value: Option<String>,
    pub is_suggested: bool,
}

#[derive(Deserialize)]
pub(super) struct State {
    entity_id: String,
    state: String,
    attributes: Map<String, Value>,
}

#[derive(Deserialize)]
pub(super) struct Area {
    area_id: String,
    name: String,
}

#[derive(Deserialize)]
pub(super) struct Device {
    id: String,
    area_id: Option<String>,
    manufacturer: Option<String>,
}

#[derive(Deserialize)]
struct Registry {
    entities: Vec<Entry>,
}

#[derive(Deserialize)]
pub(super) struct Entry {
    #[serde(rename = "ei")]
    entity_id: String,
    #[serde(rename = "ai")]
    area_id: Option<String>,
    #[serde(rename = "di")]
    device_id: Option<String>,
    /// Configuration or diagnostics.
    #[serde(rename = "ec")]
    category: Option<u8>,
}

pub(crate) async fn list_features(client: &mut Client) -> Result<Vec<ListedFeature>, SourceError> {
    let command = |name: &str| json!({ "type": name });
    let states = client.ask(command("get_states")).await?;
    let areas: Vec<_> = client.ask(command("config/area_registry/list")).await?;
    let devices: Vec<_> = client.ask(command("config/device_registry/list")).await?;
    let registry: Registry = client.ask(command("config/entity_registry/list_for_display")).await?;
    Ok(features_of(states, &registry.entities, &devices, &areas))
}

pub(super) fn features_of(
    mut states: Vec<State>,
    entries: &[Entry],
    devices: &[Device],
    areas: &[Area],
) -> Vec<ListedFeature> {
    let entries = HashMap::<_, _>::from_iter(entries.iter().map(|it| (&it.entity_id, it)));
    let devices = HashMap::<_, _>::from_iter(devices.iter().map(|it| (&it.id, it)));
    let areas = HashMap::<_, _>::from_iter(areas.iter().map(|it| (&it.area_id, &it.name)));
    states.sort_by(|a, b| a.entity_id.cmp(&b.entity_id));
    let of_entity = |state: &State| {
        let entry = entries.get(&state.entity_id);
        let device = entry.and_then(|it| devices.get(it.device_id.as_ref()?));
        let area_id =
            entry.and_then(|it| it.area_id.as_ref()).or(device.and_then(|it| it.area_id.as_ref()));
        // A task that read its own answer would only ever agree with itself.
        let is_own = device.is_some_and(|it| it.manufacturer.as_deref() == Some("Fogline"));
        let is_primary = !is_own && entry.is_none_or(|it| it.category.is_none());
        state.features(area_id.and_then(|it| areas.get(it)).copied(), is_primary)
    };
    states.iter().flat_map(of_entity).take(MAX_FEATURES).collect()
}

impl State {
    fn features(&self, area: Option<&String>, is_primary: bool) -> Vec<ListedFeature> {
        let Self { entity_id, state, attributes } = self;
        let domain = entity_id.split('.').next().unwrap_or_default();
        if UNREAD_DOMAINS.contains(&domain) {
            return Vec::new();
        }
        let text = |name: &str| attributes.get(name).and_then(Value::as_str);
        let name = text("friendly_name").unwrap_or(entity_id);
        let listed = |feature, name, value: &str| ListedFeature {
            feature,
            name,
            area: area.cloned(),
            unit: None,
            value: Some(value.to_owned()).filter(|it| !is_missing(it)),
            is_suggested: false,
        };
        let own = is_reading(state).then(|| ListedFeature {
            unit: text("unit_of_measurement").map(str::to_owned),
            is_suggested: is_primary
                && SUGGESTED_DOMAINS.contains(&domain)
                && !is_missing(state)
                && text("device_class").is_none_or(|it| !UNSUGGESTED_CLASSES.contains(&it))
                && text("state_class").is_none_or(|it| !it.starts_with("total")),
            ..listed(entity_id.clone(), name.to_owned(), state)
        });
        let varies = |key: &str| {
            !FIXED_ATTRIBUTES.contains(&key) && !key.starts_with("min") && !key.starts_with("max")
        };
        let of_attributes = attributes.iter().filter_map(|(key, value)| {
            let (text, is_single) = (text_of(value), !value.is_array() && !value.is_object());
            (is_single && varies(key) && is_reading(&text)).then(|| {
                listed(
                    format!("{entity_id}/{key}"),
                    format!("{name}: {}", key.replace('_', " ")),
                    &text,
                )
            })
        });
        own.into_iter().chain(of_attributes).collect()
    }
}

/// One that is missing now may be a reading later.
fn is_reading(text: &str) -> bool {
    is_missing(text) || text.parse::<f64>().is_ok() || word_reading(text).is_some()
}
