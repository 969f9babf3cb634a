//! Spots values that a sender repeats from its cache, by comparing each message with the last.

use std::collections::BTreeMap;

use super::MessageField;

/// What Zigbee2MQTT says of a battery.
const BATTERY: [&str; 5] =
    ["battery", "battery_low", "battery_state", "battery_voltage", "voltage"];
/// What it says of the radio, which may change with any message.
const RADIO: [&str; 3] = ["linkquality", "last_seen", "elapsed"];

#[derive(Debug, Default)]
pub(crate) struct EchoDetector {
    previous: Vec<MessageField>,
}

impl EchoDetector {
    /// A message in which only the battery changed has the other values from Zigbee2MQTT's cache.
    pub fn mark_battery_report(&mut self, fields: &mut [MessageField]) {
        let changed = self.changed_fields(fields);
        let is_in = |names: &[&str], field: &MessageField| names.contains(&field.name.as_str());
        let changed_fields =
            || fields.iter().zip(&changed).filter(|(_, changed)| **changed).map(|(it, _)| it);
        // On a mains plug, `voltage` is a measurement like any other.
        if fields.iter().any(|field| field.name.starts_with("battery"))
            && changed_fields().any(|field| is_in(&BATTERY, field))
            && changed_fields().all(|field| is_in(&BATTERY, field) || is_in(&RADIO, field))
        {
            fields.iter_mut().for_each(|field| field.is_echo = !is_in(&BATTERY, field));
        }
    }

    /// termux-sensor prints a sensor's last values again when Android has stopped delivering. One
    /// value may well stand still, but noise never leaves all the axes of a live sensor unchanged.
    pub fn mark_frozen_axes(&mut self, fields: &mut [MessageField]) {
        let mut changed = self.changed_fields(fields).into_iter();
        let sensor =
            |field: &MessageField| field.name.rsplit_once('[').map(|(name, _)| name.to_owned());
        for axes in fields.chunk_by_mut(|a, b| sensor(a) == sensor(b)) {
            let moved = changed.by_ref().take(axes.len()).filter(|changed| *changed).count();
            let is_frozen = axes.len() > 1 && moved == 0;
            axes.iter_mut().for_each(|axis| axis.is_echo = is_frozen);
        }
    }

    fn changed_fields(&mut self, fields: &[MessageField]) -> Vec<bool> {
        let previous = std::mem::replace(&mut self.previous, fields.to_vec());
        let before: BTreeMap<_, _> = previous.iter().map(|it| (&it.name, &it.datum)).collect();
        fields.iter().map(|field| before.get(&field.name) != Some(&&field.datum)).collect()
    }
}
