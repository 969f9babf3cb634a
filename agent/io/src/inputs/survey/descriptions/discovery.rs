//! Home Assistant's discovery messages, of one entity or of a whole device.

use serde_json::Value;

use super::template::field_of;
use super::{DescribedDevice, Description, label};
use crate::inputs::availability::says_online;
use crate::inputs::message::WHOLE;

const MAX_MESSAGE_BYTES: usize = 256 << 10;
/// Of one message. With the limit on texts, it bounds what that can be made to cost.
const MAX_COMPONENTS: usize = 1_024;
const MAX_TOPIC_BYTES: usize = 255;

/// A key, and its abbreviation.
type Key = [&'static str; 2];

const STATE_TOPIC: Key = ["state_topic", "stat_t"];
const VALUE_TEMPLATE: Key = ["value_template", "val_tpl"];
const NAME: Key = ["name", "name"];
const COMPONENTS: Key = ["components", "cmps"];

/// The keys that say where one of an entity's values is, and what to call it after the entity.
struct State {
    topic: Key,
    template: Key,
    label: &'static str,
}

const USUAL: [State; 1] = [State { topic: STATE_TOPIC, template: VALUE_TEMPLATE, label: "" }];
const SWITCHED: [State; 1] =
    [State { topic: STATE_TOPIC, template: ["state_value_template", "stat_val_tpl"], label: "" }];
const CLIMATE: [State; 2] = [
    State {
        topic: ["current_temperature_topic", "curr_temp_t"],
        template: ["current_temperature_template", "curr_temp_tpl"],
        label: "temperature",
    },
    State {
        topic: ["action_topic", "act_t"],
        template: ["action_template", "act_tpl"],
        label: "action",
    },
];

const MINOR_CLASSES: [&str; 9] = [
    "battery",
    "battery_charging",
    "connectivity",
    "data_size",
    "energy",
    "signal_strength",
    "tamper",
    "update",
    "voltage",
];

/// One entity's configuration.
struct Entity<'a> {
    own: &'a Value,
    /// The message that it is in, which may be itself.
    whole: &'a Value,
    /// The part of the device that it belongs to.
    child: Option<&'a Value>,
}

/// `None` unless the topic is `PREFIX/PLATFORM/[NODE/]OBJECT/config`.
pub(super) fn read(source: &str, payload: &[u8]) -> Option<Vec<Description>> {
    let levels: Vec<_> = source.strip_suffix("/config")?.split('/').collect();
    let ([_, platform, _] | [_, platform, _, _]) = levels[..] else { return None };
    let payload = if payload.len() > MAX_MESSAGE_BYTES { &[] } else { payload };
    let whole = &serde_json::from_slice(payload).unwrap_or(Value::Null);
    // A task must not be offered its own decisions.
    if get(whole, ["origin", "o"]).and_then(|origin| text(origin, NAME)) == Some("Fogline") {
        return Some(Vec::new());
    }
    if platform != "device" {
        let child = get(whole, ["device", "dev"]).and_then(|it| get(it, ["child_device", "cdev"]));
        return Some(Entity { own: whole, whole, child }.describe(platform));
    }
    let children = get(whole, ["child_devices", "cdevs"]).map(as_list).unwrap_or_default();
    let entities = [None].into_iter().chain(children.iter().map(Some)).flat_map(|child| {
        let components = get(child.unwrap_or(whole), COMPONENTS).and_then(Value::as_object);
        components.into_iter().flatten().map(move |(_, own)| Entity { own, whole, child })
    });
    let describe = |entity: Entity<'_>| {
        entity.describe(text(entity.own, ["platform", "p"]).unwrap_or_default())
    };
    Some(entities.take(MAX_COMPONENTS).flat_map(describe).collect())
}

impl Entity<'_> {
    fn describe(&self, platform: &str) -> Vec<Description> {
        let states: &[State] = match platform {
            "alarm_control_panel"
            | "binary_sensor"
            | "cover"
            | "device_tracker"
            | "event"
            | "lock"
            | "number"
            | "select"
            | "sensor"
            | "switch"
            | "valve" => &USUAL,
            "fan" | "humidifier" | "light" => &SWITCHED,
            "climate" => &CLIMATE,
            _ => &[],
        };
        states.iter().filter_map(|state| self.describe_state(platform, state)).collect()
    }

    fn describe_state(&self, platform: &str, state: &State) -> Option<Description> {
        let class = text(self.own, ["device_class", "dev_cla"]).unwrap_or_default();
        let field = match (text(self.own, state.template), platform, text(self.own, ["schema"; 2]))
        {
            _ if matches!(class, "date" | "timestamp") => return None,
            (_, "light", Some("template")) => return None,
            (_, "light", Some("json")) => "state".to_owned(),
            (None, "event", _) => "event_type".to_owned(),
            (Some(template), ..) => field_of(template)?,
            (None, ..) => WHOLE.to_owned(),
        };
        // An entity without a name is called by its class, unless its field says more.
        let unnamed = if field == WHOLE && self.own.get("name").is_none() { class } else { "" };
        let name = text(self.own, NAME).unwrap_or(unnamed);
        let lifetimes = [["expire_after", "exp_aft"], ["off_delay", "off_dly"]];
        Some(Description {
            topic: self.expand(self.shared(state.topic)?.as_str()?)?,
            field,
            device: self.device(),
            label: label(&format!("{name} {}", state.label)),
            unit: text(self.own, ["unit_of_measurement", "unit_of_meas"]).and_then(label),
            availability: self.availability(),
            expires_after_s: lifetimes.into_iter().find_map(|key| seconds(get(self.own, key)?)),
            is_minor: matches!(platform, "number" | "select")
                || MINOR_CLASSES.contains(&class)
                || text(self.own, ["entity_category", "ent_cat"]).is_some()
                || text(self.own, ["state_class", "stat_cla"])
                    .is_some_and(|it| it.starts_with("total"))
                || get(self.own, ["enabled_by_default", "en"]).is_some_and(|it| it == false),
        })
    }

    /// A key that a device's message may give for all its entities.
    fn shared(&self, key: Key) -> Option<&Value> {
        get(self.own, key).or_else(|| get(self.child?, key)).or_else(|| get(self.whole, key))
    }

    /// A `~` at either end stands for the base topic.
    fn expand(&self, topic: &str) -> Option<String> {
        let base = || self.shared(["~"; 2])?.as_str().filter(|base| base.len() <= MAX_TOPIC_BYTES);
        match (topic.strip_prefix('~'), topic.strip_suffix('~')) {
            _ if topic.len() > MAX_TOPIC_BYTES => None,
            (Some(rest), _) => Some(format!("{}{rest}", base()?)),
            (_, Some(rest)) => Some(format!("{rest}{}", base()?)),
            (None, None) => Some(topic.to_owned()),
        }
    }

    /// Of several, the last: Zigbee2MQTT names its bridge's and then the device's own.
    fn availability(&self) -> Option<String> {
        let listed = self.shared(["availability", "avty"]).and_then(|list| as_list(list).last());
        let lookup = |key| listed.map_or_else(|| self.shared(key), |listed| get(listed, key));
        let topic = lookup(["topic", "t"]).or_else(|| lookup(["availability_topic", "avty_t"]))?;
        // An input cannot be told other words than those that it knows.
        let is_known = |key, meaning| {
            let word = lookup(key).and_then(Value::as_str);
            word.is_none_or(|word| {
                word.len() <= MAX_TOPIC_BYTES && says_online(word.as_bytes()) == Some(meaning)
            })
        };
        let has_known_words = is_known(["payload_available", "pl_avail"], true)
            && is_known(["payload_not_available", "pl_not_avail"], false);
        self.expand(topic.as_str().filter(|_| has_known_words)?)
    }

    fn device(&self) -> DescribedDevice {
        let Some(device) = get(self.whole, ["device", "dev"]) else {
            return DescribedDevice::default();
        };
        let part = self.child.unwrap_or(device);
        let id = get(part, ["identifiers", "ids"]).and_then(|ids| as_list(ids).first()?.as_str());
        DescribedDevice {
            id: id.filter(|id| id.len() <= MAX_TOPIC_BYTES).map(str::to_owned),
            name: text(part, NAME).and_then(label),
            area: text(device, ["suggested_area", "sa"]).and_then(label),
            has_battery: false,
        }
    }
}

fn get(object: &Value, [whole, abbreviated]: Key) -> Option<&Value> {
    object.get(abbreviated).or_else(|| object.get(whole))
}

fn text(object: &Value, key: Key) -> Option<&str> {
    get(object, key)?.as_str()
}

/// One item may be written without its list.
fn as_list(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Zero means that there is no limit.
fn seconds(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok()).filter(|seconds| *seconds > 0)
}
