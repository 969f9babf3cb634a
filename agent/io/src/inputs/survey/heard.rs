//! What has been heard on a broker. Only numbers and ids are kept, so no other text of a payload is shown.

use std::collections::{BTreeMap, BTreeSet};

use toml_edit::{Table, Value};

use super::devices::HeardDevices;
use super::listing::{Found, Listing, ListingEntry, is_nameable};
use crate::inputs::availability::{plain_word, says_online};
use crate::inputs::message::{RowHeader, decode};
use crate::inputs::senders::where_table;
use crate::inputs::settings::MAX_INPUTS;

/// Topics that carry settings and commands. Zigbee2MQTT's bridge may publish the network's key.
const SKIPPED_ROOTS: [&str; 4] = ["fogline/", "homeassistant/", "tasmota/discovery/", "cmnd/"];
const SKIPPED_LEVELS: [&str; 6] = ["bridge", "set", "get", "command", "config", "debug"];
/// Tasmota's `Time` is not among them, since its zone is unknown.
const TIME_FIELDS: [&str; 2] = ["last_seen", "time"];
/// The last levels of the availability topics of Zigbee2MQTT, Tasmota, Shelly and Homie.
const AVAILABILITY_LEVELS: [&str; 4] = ["availability", "LWT", "online", "$state"];

#[derive(Default)]
pub struct HeardTopics {
    topics: BTreeMap<String, HeardTopic>,
    availabilities: BTreeSet<String>,
    has_overflowed: bool,
}

#[derive(Default)]
struct HeardTopic {
    devices: HeardDevices,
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
        let lines: Vec<_> =
            decode(payload, &mut RowHeader::default()).into_iter().flatten().collect();
        // Elsewhere, `true` or `1` is a reading.
        let has_usual_name =
            AVAILABILITY_LEVELS.contains(&name.rsplit('/').next().unwrap_or(&name));
        if has_usual_name && says_online(payload).is_some()
            || matches!(lines.first().map(Vec::as_slice), Some([only]) if plain_word(only).is_some())
        {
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
        for mut fields in lines {
            let is_there = |name: &&str| fields.iter().any(|field| field.name == *name);
            topic.time_field = TIME_FIELDS.into_iter().rfind(is_there).or(topic.time_field);
            fields.retain(|field| !TIME_FIELDS.contains(&field.name.as_str()));
            topic.devices.note(&fields);
        }
    }

    pub fn list(&self, broker: &str, listing: &mut Listing) {
        let entries =
            self.topics.iter().flat_map(|(name, topic)| self.entries(broker, name, topic));
        let count = entries.map(|entry| listing.add(entry)).count();
        if self.has_overflowed {
            listing.comment(&["There are more topics. Narrow the search with --topic."]);
        } else if self.topics.values().any(|topic| topic.devices.is_incomplete()) {
            listing.comment(&["A topic has more devices than are listed."]);
        } else if count == 0 {
            listing.comment(&["No readings were heard. Some devices speak only every few minutes: try --duration 10m."]);
        }
    }

    /// An input for each of the topic's devices.
    fn entries(&self, broker: &str, name: &str, topic: &HeardTopic) -> Vec<ListingEntry> {
        let short =
            name.strip_prefix("zigbee2mqtt/").or(name.strip_prefix("tele/")).unwrap_or(name);
        let short = short.strip_suffix("/state").or(short.strip_suffix("/SENSOR")).unwrap_or(short);
        let mut entries = Vec::new();
        for (ids, values) in topic.devices.list() {
            let mut keys = vec![("mqtt", Value::from(name)), ("broker", broker.into())];
            keys.extend((!ids.is_empty()).then(|| ("where", where_table(&ids))));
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
            let has_battery = values.contains_key("battery");
            let found = |(field, (value, is_flag)): (String, (f64, bool))| Found {
                name: field.clone(),
                field,
                is_battery_flag: is_flag && has_battery,
                remark: (value as f32).to_string(),
            };
            entries.push(ListingEntry {
                name: ids.iter().fold(short.to_owned(), |name, id| format!("{name} {}", id.value)),
                keys: Table::from_iter(keys),
                features: values.into_iter().map(found).collect(),
            });
        }
        entries
    }

    /// The nearest one at or above the topic. ESPHome's is called `status`.
    fn availability_of(&self, topic: &str) -> Option<&String> {
        let ancestors = std::iter::successors(Some(topic), |it| Some(it.rsplit_once('/')?.0));
        let below = |ancestor| {
            let mut levels = AVAILABILITY_LEVELS.iter().chain(&["status"]);
            levels.find_map(|level| self.availabilities.get(&format!("{ancestor}/{level}")))
        };
        ancestors.filter_map(below).next()
    }
}
