//! What has been heard on a broker. Only numbers are kept, so no text of a payload is ever shown.

use std::collections::{BTreeMap, BTreeSet};

use toml_edit::{Table, Value};

use super::listing::{Found, Listing, ListingEntry, is_nameable};
use crate::inputs::message::{Datum, RowHeader, decode};
use crate::inputs::mqtt::says_online;
use crate::inputs::settings::MAX_INPUTS;

const MAX_FIELDS: usize = 64;
/// Topics that carry settings and commands. Zigbee2MQTT's bridge may publish the network's key.
const SKIPPED_ROOTS: [&str; 4] = ["fogline/", "homeassistant/", "tasmota/discovery/", "cmnd/"];
const SKIPPED_LEVELS: [&str; 6] = ["bridge", "set", "get", "command", "config", "debug"];
/// Tasmota's `Time` is not among them, since its zone is unknown.
const TIME_FIELDS: [&str; 2] = ["last_seen", "time"];

#[derive(Default)]
pub struct HeardTopics {
    topics: BTreeMap<String, HeardTopic>,
    availabilities: BTreeSet<String>,
    has_overflowed: bool,
}

#[derive(Default)]
struct HeardTopic {
    /// Each with whether it is a flag.
    values: BTreeMap<String, (f64, bool)>,
    time_field: Option<&'static str>,
    is_live: bool,
}

impl HeardTopics {
    pub fn note(&mut self, name: String, payload: &[u8], is_retained: bool) {
        if !is_nameable(&name)
            || name.contains("://")
            || SKIPPED_ROOTS.iter().any(|root| name.starts_with(root))
            || name.split('/').skip(1).any(|level| SKIPPED_LEVELS.contains(&level))
        {
            return;
        }
        let fields = decode(payload, &mut RowHeader::default()).unwrap_or_default();
        if fields.len() == 1 && says_online(payload).is_some() {
            if self.availabilities.len() < MAX_INPUTS {
                self.availabilities.insert(name);
            }
            return;
        }
        if self.topics.len() == MAX_INPUTS && !self.topics.contains_key(&name) {
            self.has_overflowed = true;
            return;
        }
        let topic = self.topics.entry(name).or_default();
        topic.is_live |= !is_retained;
        for field in fields {
            if let Some(time_field) = TIME_FIELDS.into_iter().find(|name| *name == field.name) {
                topic.time_field = Some(time_field);
            } else if let Some(value) = field.datum.number().filter(|value| value.is_finite())
                && (topic.values.len() < MAX_FIELDS || topic.values.contains_key(&field.name))
            {
                topic.values.insert(field.name, (value, matches!(field.datum, Datum::Flag(_))));
            }
        }
    }

    pub fn list(&self, broker: &str, listing: &mut Listing) {
        for (name, topic) in &self.topics {
            let mut keys = vec![("mqtt", Value::from(name)), ("broker", broker.into())];
            keys.extend(self.availability_of(name).map(|topic| ("availability", topic.into())));
            keys.extend(topic.time_field.map(|field| ("time", field.into())));
            if topic.time_field.is_none()
                && !topic.is_live
                && let Some((_, last)) = keys.last_mut()
            {
                last.decor_mut().set_suffix(
                    "\n# retained = true  # only a retained message of unknown age was heard",
                );
            }
            let has_battery = topic.values.contains_key("battery");
            let found = |(field, &(value, is_flag)): (&String, &(f64, bool))| Found {
                name: field.clone(),
                field: field.clone(),
                is_battery_flag: is_flag && has_battery,
                remark: (value as f32).to_string(),
            };
            let name =
                name.strip_prefix("zigbee2mqtt/").or(name.strip_prefix("tele/")).unwrap_or(name);
            let name = name.strip_suffix("/state").or(name.strip_suffix("/SENSOR")).unwrap_or(name);
            listing.add(ListingEntry {
                name: name.to_owned(),
                keys: Table::from_iter(keys),
                features: topic.values.iter().map(found).collect(),
            });
        }
        if self.has_overflowed {
            listing.comment(&["There are more topics. Narrow the search with --topic."]);
        } else if self.topics.values().all(|topic| topic.values.is_empty()) {
            listing.comment(&["No readings were heard. Some devices speak only every few minutes: try --duration 10m."]);
        }
    }

    /// Where Zigbee2MQTT, Tasmota or ESPHome would have it.
    fn availability_of(&self, topic: &str) -> Option<&String> {
        let parent = topic.rsplit_once('/').map_or(topic, |(parent, _)| parent);
        let root = topic.split('/').next().unwrap_or(topic);
        let usual =
            [format!("{topic}/availability"), format!("{parent}/LWT"), format!("{root}/status")];
        usual.iter().find_map(|name| self.availabilities.get(name))
    }
}
