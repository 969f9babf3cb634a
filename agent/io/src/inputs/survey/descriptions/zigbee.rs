//! Zigbee2MQTT's `BASE/bridge/devices`: each device, and the fields that it exposes.

use serde::Deserialize;
use serde_json::Value;

use super::{DescribedDevice, Description, MAX_DESCRIPTIONS, label};

/// Bits of `access`.
const PUBLISHED: u8 = 1;
const SETTABLE: u8 = 2;
/// What can be set, and yet is what a light, switch, lock, cover or thermostat is doing.
const STATES: [&str; 5] = ["state", "brightness", "position", "local_temperature", "running_state"];

#[derive(Deserialize)]
struct Device {
    friendly_name: String,
    disabled: Option<bool>,
    power_source: Option<Value>,
    /// The coordinator has none.
    definition: Option<Definition>,
}

#[derive(Deserialize)]
struct Definition {
    #[serde(default)]
    exposes: Vec<Expose>,
}

#[derive(Deserialize)]
struct Expose {
    #[serde(rename = "type")]
    kind: Option<String>,
    name: Option<String>,
    label: Option<String>,
    property: Option<String>,
    endpoint: Option<Value>,
    unit: Option<String>,
    access: Option<u8>,
    category: Option<String>,
    features: Option<Vec<Expose>>,
}

/// `None` for any other topic.
pub(super) fn read(source: &str, payload: &[u8]) -> Option<Vec<Description>> {
    let base = source.strip_suffix("/bridge/devices")?;
    let devices: Vec<Device> = serde_json::from_slice(payload).unwrap_or_default();
    let described = devices.iter().filter(|it| it.disabled != Some(true)).flat_map(|device| {
        let name = &device.friendly_name;
        let shared = Description {
            topic: format!("{base}/{name}"),
            device: DescribedDevice {
                id: None,
                name: label(&name.replace('/', " ")),
                // Its manual suggests names such as `kitchen/floor_light`.
                area: name.rsplit_once('/').and_then(|(folder, _)| label(folder)),
                has_battery: device.power_source.as_ref().is_some_and(|it| it == "Battery"),
            },
            availability: Some(format!("{base}/bridge/state")),
            ..Description::default()
        };
        let exposes = device.definition.iter().flat_map(|definition| &definition.exposes);
        // A name that no topic can have would be copied for each field.
        let exposes = exposes.filter(move |_| name.len() <= usize::from(u8::MAX));
        exposes.flat_map(Expose::parts).filter_map(move |expose| expose.describe(&shared))
    });
    Some(described.take(MAX_DESCRIPTIONS + 1).collect())
}

impl Expose {
    /// A light or a thermostat is made of several. A composite is a colour or a setting, and is left out.
    fn parts(&self) -> &[Self] {
        match (&self.features, &self.property) {
            (Some(features), None) if self.kind.as_deref() != Some("composite") => features,
            _ => std::slice::from_ref(self),
        }
    }

    fn describe(&self, shared: &Description) -> Option<Description> {
        let (access, field) = (self.access?, self.property.as_ref()?);
        if access & PUBLISHED == 0
            || !matches!(self.kind.as_deref()?, "binary" | "numeric" | "enum")
        {
            return None;
        }
        let is_state = self.name.as_deref().is_some_and(|name| STATES.contains(&name));
        let endpoint = self.endpoint.as_ref().and_then(Value::as_str).unwrap_or_default();
        Some(Description {
            field: field.clone(),
            label: self.label.as_ref().and_then(|text| label(&format!("{text} {endpoint}"))),
            unit: self.unit.as_deref().and_then(label),
            is_minor: self.category.is_some() || access & SETTABLE != 0 && !is_state,
            ..shared.clone()
        })
    }
}
