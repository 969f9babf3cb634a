//! The devices that have been heard on one topic, told apart by their ids.

use std::collections::{BTreeMap, BTreeSet};

use crate::inputs::message::{Datum, MessageField};
use crate::inputs::senders::{Id, IdKind, ids_of, is_next_count, is_uuid};

const MAX_FIELDS: usize = 64;
/// Of different sets of ids, on one topic.
const MAX_DEVICES: usize = 256;
/// An id with this many values, none of which recurs, numbers the messages.
const COUNTER_VALUES: usize = 8;

/// Each field's last value, with whether it is a flag.
pub(super) type Values = BTreeMap<String, (f64, bool)>;

#[derive(Default)]
pub(super) struct HeardDevices {
    /// In the order in which they were first heard.
    devices: Vec<HeardDevice>,
    has_overflowed: bool,
}

struct HeardDevice {
    ids: Vec<Id>,
    values: Values,
    has_recurred: bool,
}

impl HeardDevices {
    pub fn note(&mut self, fields: &[MessageField]) {
        // In a list, an id tells apart the items of one message, such as a LoRaWAN packet's gateways.
        let is_sender = |id: &Id| {
            let is_reading = id.kind == IdKind::MaybeReading && id.value.parse::<f64>().is_ok();
            !is_reading && !id.name.contains('[')
        };
        let ids: Vec<_> = ids_of(fields).into_iter().filter(is_sender).collect();
        let known = self.devices.iter().position(|device| device.ids == ids);
        if known.is_none() {
            if self.devices.len() == MAX_DEVICES {
                self.has_overflowed = true;
                return;
            }
            self.devices.push(HeardDevice { ids, values: Values::new(), has_recurred: false });
        }
        let place = known.unwrap_or(self.devices.len() - 1);
        let HeardDevice { ids, values, has_recurred } = &mut self.devices[place];
        *has_recurred = known.is_some();
        let is_id =
            |field: &MessageField| fields.len() > 1 && ids.iter().any(|it| it.name == field.name);
        for field in fields.iter().filter(|field| !field.is_tag && !is_id(field)) {
            if let Some((value, _)) = field.datum.quantity().filter(|(value, _)| value.is_finite())
            {
                insert(values, &field.name, (value, matches!(field.datum, Datum::Flag(_))));
            }
        }
    }

    /// Each device that has readings, with the ids that select it. A lone one needs none.
    pub fn list(&self) -> Vec<(Vec<Id>, Values)> {
        let counters = self.counters();
        let mut merged = BTreeMap::<Vec<Id>, Values>::new();
        for device in &self.devices {
            let ids = device.ids.iter().filter(|id| !counters.contains(&*id.name)).cloned();
            let values = merged.entry(ids.collect()).or_default();
            device.values.iter().for_each(|(name, value)| insert(values, name, *value));
        }
        let is_shared = merged.len() > 1;
        let with_readings = merged.into_iter().filter(|(_, values)| !values.is_empty());
        with_readings
            .map(|(ids, values)| (if is_shared { ids } else { Vec::new() }, values))
            .collect()
    }

    /// Whether there were more devices than it keeps.
    pub fn is_incomplete(&self) -> bool {
        self.has_overflowed && self.counters().is_empty()
    }

    /// The fields that number the messages, and so select no device.
    fn counters(&self) -> BTreeSet<&str> {
        let mut heard = BTreeMap::<&str, Vec<(&str, &HeardDevice)>>::new();
        for device in &self.devices {
            for id in device.ids.iter().filter(|id| id.kind == IdKind::MaybeCounter) {
                heard.entry(&id.name).or_default().push((&id.value, device));
            }
        }
        let is_counter = |name: &str, values: &[(&str, &HeardDevice)]| {
            let follows = |value| values.iter().any(|(other, _)| is_next_count(other, value));
            let steps = values.iter().filter(|(value, _)| is_uuid(value) || follows(value)).count();
            let others = |device: &HeardDevice| -> Vec<Id> {
                device.ids.iter().filter(|id| id.name != name).cloned().collect()
            };
            let groups: BTreeSet<_> = values.iter().map(|(_, device)| others(device)).collect();
            values.iter().all(|(_, device)| !device.has_recurred)
                && groups.len() < values.len()
                && (2 * steps >= values.len()
                    || groups.len() == 1 && values.len() >= COUNTER_VALUES)
        };
        heard
            .iter()
            .filter(|(name, values)| is_counter(name, values))
            .map(|(name, _)| *name)
            .collect()
    }
}

fn insert(values: &mut Values, name: &str, value: (f64, bool)) {
    if values.len() < MAX_FIELDS || values.contains_key(name) {
        values.insert(name.to_owned(), value);
    }
}
