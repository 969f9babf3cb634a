//! The same readings as JSON, for receivers that do not speak Fogline's protocol.

use std::io::{self, Write};

use rumqttc::Publish;
use serde_json::Value;

use super::connection::{BlockingConnection, next_message};
use super::run::{Outbox, Senders};
use super::topology::{DEPLOYMENT, Topology};

/// Where they are published, each as `{"record":1750,"key":7,"by":"r0","site":"co2","value":20.5}`.
///
/// `record` is one number for the key and the room, so that a join has nothing to work out.
pub const READINGS_FILTER: &str = "readings/+";

pub(super) struct JsonSensors {
    topology: Topology,
    /// Each device's topic, and the part of its messages that never changes.
    devices: Vec<(String, String)>,
    next_key: u64,
    payload: Vec<u8>,
}

impl JsonSensors {
    pub fn new(topology: Topology, now_us: u64) -> Self {
        let device = |device| {
            let (room, site) = (topology.room_of(device), Topology::sensor_of(device));
            let topic = READINGS_FILTER.replace('+', &topology.device_name(device));
            (topic, format!(r#""by":"r{room}","site":"{site}""#))
        };
        let devices = (0..topology.devices).map(device).collect();
        Self { topology, devices, next_key: now_us / topology.period_us() + 1, payload: Vec::new() }
    }
}

impl Senders for JsonSensors {
    fn is_ready(&self) -> bool {
        true
    }

    fn due_us(&self) -> u64 {
        self.next_key * self.topology.period_us()
    }

    fn handle_timeout(&mut self, _: u64, outbox: &mut Outbox) {
        let key = self.next_key;
        self.next_key += 1;
        for (device, (topic, names)) in self.devices.iter().enumerate() {
            let value = self.topology.reading(device, key);
            let record = key * self.topology.rooms() as u64 + self.topology.room_of(device) as u64;
            self.payload.clear();
            let _ = write!(
                self.payload,
                r#"{{"record":{record},"key":{key},{names},"value":{value}}}"#
            );
            outbox.publish(device, topic, &self.payload);
            outbox.note_reading(device, key);
        }
    }

    fn handle_message(&mut self, _: u64, _: &Publish, _: &mut Outbox) {}
}

/// The least that a subscriber can do: it finds where each message ends, and counts it.
///
/// Whenever the count has grown by a slot's worth, it publishes that slot's key as if it had decided
/// every room. It reads no payload but the first, and runs until the broker goes.
pub fn count_readings(port: u16, devices: u64, on_subscribed: impl FnOnce()) -> io::Result<()> {
    let mut connection = BlockingConnection::open(port, &[READINGS_FILTER])?;
    let mut reader = connection.reader()?;
    on_subscribed();
    let topic = format!("fogline/{DEPLOYMENT}/decisions/all");
    let (mut next_key, mut counted) = (None, 0);
    while let Some((mut packets, count)) = reader.listen() {
        next_key = next_key.or_else(|| {
            let first: Value = serde_json::from_slice(&next_message(&mut packets)?.payload).ok()?;
            first["key"].as_u64()
        });
        counted += count;
        while counted >= devices
            && let Some(key) = &mut next_key
        {
            connection.publish(&topic, format!(r#"{{"key":{key}}}"#).as_bytes());
            (*key, counted) = (*key + 1, counted - devices);
        }
        connection.flush()?;
    }
    Ok(())
}
