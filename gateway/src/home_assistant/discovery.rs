//! The configurations by which Home Assistant makes its devices and entities.
//!
//! No user's text goes into a template, which Home Assistant would run.

use std::collections::BTreeSet;

use fogline_engine::deployment::Deployment;
use fogline_engine::task::TaskPlan;
use serde_json::{Value, json};

use super::Retained;

pub(super) fn gateway_topic(deployment: &Deployment) -> String {
    match deployment.gateway() {
        Some(gateway) => format!("fogline/{}/gateways/{gateway}", deployment.name),
        None => format!("fogline/{}/gateway", deployment.name),
    }
}

pub(super) fn state_topic(deployment: &Deployment, task: &TaskPlan, by: &str) -> String {
    format!("fogline/{}/state/{}/{by}", deployment.name, task.name)
}

pub(super) fn presence_topic(deployment: &Deployment, device: &str) -> String {
    format!("fogline/{}/devices/{device}", deployment.name)
}

/// Every retained topic of the deployment's gateways, except their own availability.
pub(super) fn topics(deployment: &Deployment, prefix: &str) -> BTreeSet<String> {
    let states = (deployment.tasks.iter())
        .flat_map(|task| task.shape.deciding_names().map(|by| state_topic(deployment, task, by)));
    let presences = deployment.devices.iter().map(|device| presence_topic(deployment, device));
    configs(deployment, prefix)
        .into_iter()
        .map(|(topic, _)| topic)
        .chain(states)
        .chain(presences)
        .collect()
}

/// One for each deciding subject of each task, and one for each device.
pub(super) fn configs(deployment: &Deployment, prefix: &str) -> Vec<Retained> {
    let config = |path: &[&str],
                  name: String,
                  model: &str,
                  state_topic: String,
                  mut parts: Value| {
        let id = id_of(&[&["fogline", &deployment.name], path].concat());
        for (part, component) in parts.as_object_mut().into_iter().flatten() {
            component["unique_id"] = format!("{id}_{part}").into();
        }
        let config = json!({
            "device": { "identifiers": [id], "name": name, "manufacturer": "Fogline", "model": model },
            "origin": { "name": "Fogline", "sw_version": env!("CARGO_PKG_VERSION") },
            "availability_topic": gateway_topic(deployment),
            "state_topic": state_topic,
            "components": parts,
        });
        (format!("{prefix}/device/{id}/config"), config.to_string().into_bytes())
    };
    let has_entities = |task: &&TaskPlan| entities_of(task) != json!({});
    let subjects = deployment.tasks.iter().filter(has_entities).flat_map(|task| {
        task.shape.deciding_names().map(move |by| {
            let owner = if by == task.name { &deployment.name } else { by };
            let (name, topic) =
                (format!("{owner} {}", task.name), state_topic(deployment, task, by));
            config(&["task", &task.name, by], name, "Task", topic, entities_of(task))
        })
    });
    let devices = deployment.devices.iter().filter(|it| deployment.speaks_for(it)).map(|device| {
        let connected = json!({ "connected": {
            "platform": "binary_sensor",
            "device_class": "connectivity",
            "entity_category": "diagnostic",
            "payload_on": "online",
            "payload_off": "offline",
        }});
        let (name, topic) =
            (format!("{} {device}", deployment.name), presence_topic(deployment, device));
        config(&["device", device], name, "Device", topic, connected)
    });
    subjects.chain(devices).collect()
}

fn entities_of(task: &TaskPlan) -> Value {
    let mut entities = json!({});
    if task.shape.sites_decide || !task.events.classes.is_empty() {
        entities["alarm"] = json!({
            "platform": "binary_sensor",
            "name": "Alarm",
            "value_template": "{{ 'ON' if value_json.alarm else 'OFF' }}",
        });
    }
    // Items have no current class to show.
    if task.shape.has_items() {
        return entities;
    }
    let classes: Vec<&str> = task.shape.classes.iter().map(|(_, name)| name).collect();
    entities["class"] = json!({
        "platform": "sensor",
        "name": "Class",
        "device_class": "enum",
        "options": classes,
        "value_template": "{{ value_json['class'] }}",
    });
    entities["confidence"] = json!({
        "platform": "sensor",
        "name": "Confidence",
        "entity_category": "diagnostic",
        "state_class": "measurement",
        "unit_of_measurement": "%",
        "value_template": "{{ none if value_json.confidence is none else (100 * value_json.confidence) | round(0) }}",
    });
    entities["status"] = json!({
        "platform": "sensor",
        "name": "Status",
        "entity_category": "diagnostic",
        "device_class": "enum",
        "options": ["ok", "warming-up", "degraded"],
        "value_template": "{{ value_json.status }}",
    });
    entities
}

/// An id may have only ASCII letters, digits, `_` and `-`. No two paths get the same.
fn id_of(path: &[&str]) -> String {
    let spell = |byte: u8| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!("-{byte:02x}"),
    };
    path.iter().map(|name| name.bytes().map(spell).collect()).collect::<Vec<String>>().join("_")
}
