//! Devices that speak the real protocol, since each is the machine that an agent runs.

use std::collections::HashMap;

use fogline_core::wire::{Direction, FromGateway, Topic, decode, to_vec};
use fogline_core::{
    Audience, Capacity, Channel, Device, Event, Heap, Instant, Key, Reading, SensorId, Sensors,
};
use rumqttc::Publish;

use super::run::{Outbox, Senders};
use super::topology::{DEPLOYMENT, Topology};

pub(super) struct Devices {
    members: Vec<LoadDevice>,
    places: HashMap<String, usize>,
    joined: usize,
    due_us: u64,
    packet: Vec<u8>,
}

struct LoadDevice {
    name: String,
    device: Device<Heap>,
    sensor: Sensor,
    due_us: u64,
    /// How far its clock is behind.
    lag_us: u64,
    /// Where its envelopes go, since that is most of what it sends.
    task_topic: Option<(Channel, String)>,
    /// The members that hear its votes. They get them directly, and the broker gets them too.
    listeners: Vec<usize>,
}

struct Sensor {
    topology: Topology,
    place: usize,
    just_read: Option<Key>,
}

impl Sensors for Sensor {
    fn find(&mut self, _: &str) -> Option<SensorId> {
        Some(SensorId(0))
    }

    fn read(&mut self, _: SensorId, key: Key) -> Reading {
        self.just_read = Some(key);
        Reading::new(self.topology.reading(self.place, key.0))
    }
}

impl Devices {
    /// Their monotonic clock is Unix time.
    pub fn new(topology: Topology, spread_us: u64, now_us: u64) -> Self {
        let member = |place| {
            let mut device = Device::new(Heap, Capacity::HOST, fastrand::u32(..));
            device.handle_connected(Instant::from_micros(now_us));
            LoadDevice {
                name: topology.device_name(place),
                device,
                sensor: Sensor { topology, place, just_read: None },
                due_us: now_us,
                lag_us: spread_us * topology.room_of(place) as u64 / topology.rooms() as u64,
                task_topic: None,
                listeners: Vec::new(),
            }
        };
        Self {
            members: (0..topology.devices).map(member).collect(),
            places: (0..topology.devices)
                .map(|place| (topology.device_name(place), place))
                .collect(),
            joined: 0,
            due_us: now_us,
            packet: vec![0; Capacity::HOST.packet_bytes as usize],
        }
    }

    fn transmit(&mut self, place: usize, now: Instant, outbox: &mut Outbox) {
        while let Some(sent) = self.members[place].device.poll_transmit(now, &mut self.packet) {
            let (member, channel) = (&self.members[place], sent.channel);
            let packet = &self.packet[..sent.len];
            match (sent.audience, &member.task_topic) {
                (Audience::Gateway, Some((task, topic))) if *task == channel => {
                    outbox.publish(place, topic, packet);
                }
                (Audience::Gateway, _) => {
                    outbox.publish(place, &member.topic(Direction::Up, channel), packet);
                }
                _ => {
                    outbox.publish(place, &member.topic(Direction::Sideways, channel), packet);
                    for listener in member.listeners.clone() {
                        self.members[listener].device.handle_neighbour_packet(now, channel, packet);
                    }
                }
            }
        }
        let member = &mut self.members[place];
        while member.device.poll_verdict().is_some() {}
        member.due_us = member.device.poll_timeout().map_or(u64::MAX, Instant::as_micros);
        self.due_us = self.due_us.min(member.due_us);
    }

    fn handle_events(&mut self, place: usize) {
        while let Some(event) = self.members[place].device.poll_event() {
            let member = &mut self.members[place];
            match event {
                Event::Joined { channel, new_role: true, .. } => {
                    self.joined += 1;
                    member.task_topic = Some((channel, member.topic(Direction::Up, channel)));
                    let neighbours = member.device.neighbours().map(|(name, _)| self.places[name]);
                    for neighbour in Vec::from_iter(neighbours) {
                        self.members[neighbour].listeners.push(place);
                    }
                }
                Event::Joined { .. } => {}
                other => panic!("device {} cannot join: {other:?}", member.name),
            }
        }
    }
}

impl LoadDevice {
    fn topic(&self, direction: Direction, channel: Channel) -> String {
        Topic { deployment: DEPLOYMENT, device: &self.name, direction, channel }.to_string()
    }
}

impl Senders for Devices {
    fn is_ready(&self) -> bool {
        self.joined == self.members.len()
    }

    fn due_us(&self) -> u64 {
        self.due_us
    }

    fn handle_timeout(&mut self, now_us: u64, outbox: &mut Outbox) {
        let now = Instant::from_micros(now_us);
        self.due_us = u64::MAX;
        for place in 0..self.members.len() {
            let LoadDevice { device, sensor, due_us, .. } = &mut self.members[place];
            if *due_us > now_us {
                self.due_us = self.due_us.min(*due_us);
                continue;
            }
            device.handle_timeout(now, sensor);
            if let Some(key) = sensor.just_read.take() {
                outbox.note_reading(place, key.0);
            }
            self.transmit(place, now, outbox);
        }
    }

    fn handle_message(&mut self, now_us: u64, message: &Publish, outbox: &mut Outbox) {
        let Some(Topic { device, channel, .. }) = Topic::parse(&message.topic) else { return };
        let (place, now) = (self.places[device], Instant::from_micros(now_us));
        let LoadDevice { device, sensor, lag_us, .. } = &mut self.members[place];
        let welcome =
            (channel == Channel::CONTROL).then(|| exact_welcome(&message.payload, now, *lag_us));
        let packet = welcome.as_ref().and_then(Option::as_deref).unwrap_or(&message.payload);
        device.handle_packet(now, channel, packet, sensor);
        self.handle_events(place);
        self.transmit(place, now, outbox);
    }
}

/// A device takes a welcome's time for that of the middle of the round trip. Making it so sets all
/// clocks exactly, where their errors would spread a slot's burst out by an unknown amount.
fn exact_welcome(packet: &[u8], now: Instant, lag_us: u64) -> Option<Vec<u8>> {
    let mut message = decode(packet).ok()?;
    let FromGateway::Welcome { hello_sent_at, unix_us, .. } = &mut message else { return None };
    *unix_us = hello_sent_at.after(now.since(*hello_sent_at) / 2).as_micros() - lag_us;
    Some(to_vec(&message))
}
