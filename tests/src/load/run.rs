//! Offers a load to whatever listens on a broker.

use std::io;
use std::sync::mpsc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant, UNIX_EPOCH};

use bytes::BytesMut;
use fogline_core::time::SECOND_US;
use fogline_core::wire::{Direction, Topic};
use rumqttc::Publish;
use serde_json::{Value, json};

use super::connection::{BlockingConnection, next_message};
use super::devices::Devices;
use super::json::JsonSensors;
use super::results::{LoadResults, PATIENCE_US, RecordTracker};
use super::topology::{DEPLOYMENT, Topology};
use crate::wait::PATIENCE;

/// Devices share this many connections. With only one, Mosquitto polls once for every message.
const CONNECTIONS: usize = 16;
/// The longest that a message waits for its device. Waking for each would cost more than sending does.
const NAP_US: u64 = 4_000;

/// How readings are put into messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// As an agent does, with its handshake and acknowledgements.
    Fogline,
    /// As in [`READINGS_FILTER`](super::READINGS_FILTER).
    Json,
}

/// A topology that runs for a time.
#[derive(Clone, Copy, Debug)]
pub struct OfferedLoad {
    /// Its devices.
    pub topology: Topology,
    /// What they speak.
    pub protocol: Protocol,
    /// Under [`Protocol::Fogline`], the rooms send evenly over this much of a slot, and not in one burst.
    pub spread: Duration,
    /// From when all have joined until the first measured slot.
    pub warm_up: Duration,
    /// Of the measured slots.
    pub duration: Duration,
    /// While they last, and at most one for each record.
    pub labels_a_second: u64,
    /// After each read of what comes back. It saves the generator's time, and adds to every delay.
    pub read_pause: Duration,
}

/// All of a topology's devices.
pub(super) trait Senders {
    fn is_ready(&self) -> bool;
    fn due_us(&self) -> u64;
    fn handle_timeout(&mut self, now_us: u64, outbox: &mut Outbox);
    fn handle_message(&mut self, now_us: u64, message: &Publish, outbox: &mut Outbox);
}

/// Each connection, with the devices and keys of the readings that it has yet to send.
pub(super) struct Outbox(Vec<(BlockingConnection, Vec<(usize, u64)>)>);

impl Outbox {
    pub fn publish(&mut self, device: usize, topic: &str, payload: &[u8]) {
        self.of(device).0.publish(topic, payload);
    }

    pub fn note_reading(&mut self, device: usize, key: u64) {
        self.of(device).1.push((device, key));
    }

    /// A room's devices are on one connection, so its messages do not wait for each other.
    fn of(&mut self, device: usize) -> &mut (BlockingConnection, Vec<(usize, u64)>) {
        &mut self.0[device / 4 % CONNECTIONS]
    }
}

/// Unix time that never jumps.
#[derive(Clone, Copy)]
struct SteadyClock(Instant, Duration);

impl SteadyClock {
    fn now_us(self) -> u64 {
        (self.1 + self.0.elapsed()).as_micros() as u64
    }
}

struct LoadRun {
    clock: SteadyClock,
    senders: Box<dyn Senders>,
    outbox: Outbox,
    /// The one that hears everything, and sends the labels.
    connection: BlockingConnection,
    heard: Receiver<(u64, BytesMut)>,
    tracker: RecordTracker,
    receipts: usize,
    learned: usize,
}

impl OfferedLoad {
    /// Runs it on a broker. `at_edge` is called as the measured slots begin, and as they end.
    pub fn offer(&self, port: u16, mut at_edge: impl FnMut()) -> io::Result<LoadResults> {
        let (topology, period_us) = (self.topology, self.topology.period_us());
        let mut run = LoadRun::start(self, port)?;
        run.wait_for("every device's welcome", |run| run.senders.is_ready())?;
        let slots = |time: Duration| (time.as_micros() as u64).div_ceil(period_us);
        let first = run.clock.now_us() / period_us + 1 + slots(self.warm_up);
        let keys = first..first + slots(self.duration);
        let (start_us, end_us) = (keys.start * period_us, keys.end * period_us);
        run.tracker = RecordTracker::new(topology, keys.clone());

        run.until(start_us - 1_000)?;
        at_edge();
        let records = (keys.end - keys.start) * topology.rooms() as u64;
        let labels = records.min(self.labels_a_second * (end_us - start_us) / SECOND_US);
        for label in 0..labels {
            let due_us = start_us + (end_us - start_us) * label / labels;
            run.until(due_us)?;
            let (room, key) = (label as usize % topology.rooms(), due_us / period_us);
            run.label(topology, room, key - slots(self.warm_up / 2))?;
        }
        run.until(end_us - 1_000)?;
        at_edge();
        // The load goes on meanwhile, so the last slots have it no easier.
        run.until(end_us + PATIENCE_US)?;
        Ok(LoadResults {
            labels: labels as usize,
            learned: run.learned,
            ..run.tracker.outcome(PATIENCE_US)
        })
    }

    /// Runs it until every measured record is decided, however late, and then labels each of them.
    ///
    /// The counts do not depend on the machine's speed, provided that the task's `wait` is long.
    pub fn run_to_completion(&self, port: u16) -> io::Result<LoadResults> {
        let (topology, period_us) = (self.topology, self.topology.period_us());
        let mut run = LoadRun::start(self, port)?;
        run.wait_for("every device's welcome", |run| run.senders.is_ready())?;
        let first = (run.clock.now_us() + self.warm_up.as_micros() as u64) / period_us + 1;
        let keys = first..first + (self.duration.as_micros() as u64).div_ceil(period_us);
        run.tracker = RecordTracker::new(topology, keys.clone());
        run.wait_for("every decision", |run| run.tracker.is_complete())?;
        let labels = keys.clone().count() * topology.rooms();
        for key in keys {
            (0..topology.rooms()).try_for_each(|room| run.label(topology, room, key))?;
        }
        run.wait_for("every receipt", |run| run.receipts == labels)?;
        Ok(LoadResults { labels, learned: run.learned, ..run.tracker.outcome(u64::MAX) })
    }
}

impl LoadRun {
    fn start(load: &OfferedLoad, port: u16) -> io::Result<Self> {
        let clock = SteadyClock(Instant::now(), UNIX_EPOCH.elapsed().map_err(io::Error::other)?);
        let connections =
            (0..CONNECTIONS).map(|_| Ok((BlockingConnection::open(port, &[])?, Vec::new())));
        let outbox = Outbox(connections.collect::<io::Result<_>>()?);
        let filters = [
            format!("fogline/{DEPLOYMENT}/decisions/+"),
            format!("fogline/{DEPLOYMENT}/receipts/+"),
            Topic::filter(DEPLOYMENT, "+", Direction::Down).to_string(),
        ];
        let connection = BlockingConnection::open(port, &filters.each_ref().map(String::as_str))?;
        let (mut reader, (sender, heard)) = (connection.reader()?, mpsc::channel());
        let pause = load.read_pause;
        // On a thread of its own, so that an arrival is timed even during a burst.
        std::thread::spawn(move || {
            while let Some((packets, _)) = reader.listen()
                && sender.send((clock.now_us(), packets)).is_ok()
            {
                std::thread::sleep(pause);
            }
        });
        let senders: Box<dyn Senders> = match load.protocol {
            Protocol::Fogline => Box::new(Devices::new(
                load.topology,
                load.spread.as_micros() as u64,
                clock.now_us(),
            )),
            Protocol::Json => Box::new(JsonSensors::new(load.topology, clock.now_us())),
        };
        let tracker = RecordTracker::new(load.topology, 0..0);
        Ok(Self { clock, senders, outbox, connection, heard, tracker, receipts: 0, learned: 0 })
    }

    /// Keeps the devices running until a condition holds.
    fn wait_for(&mut self, what: &str, is_met: impl Fn(&Self) -> bool) -> io::Result<()> {
        let start = Instant::now();
        while !is_met(self) {
            if start.elapsed() > PATIENCE {
                return Err(io::Error::other(format!("gave up waiting for {what}")));
            }
            self.until(self.clock.now_us() + 10_000)?;
        }
        Ok(())
    }

    fn label(&mut self, topology: Topology, room: usize, key: u64) -> io::Result<()> {
        let class = u8::from(topology.class(room, key));
        self.connection.publish(
            &format!("fogline/{DEPLOYMENT}/labels/{}", topology.task_of(room)),
            json!({ "by": format!("r{room}"), "key": key, "class": class }).to_string().as_bytes(),
        );
        self.connection.flush()
    }

    fn until(&mut self, end_us: u64) -> io::Result<()> {
        loop {
            while let Ok((heard_us, packets)) = self.heard.try_recv() {
                self.handle(heard_us, packets);
            }
            let now_us = self.clock.now_us();
            if self.senders.due_us() <= now_us {
                self.senders.handle_timeout(now_us, &mut self.outbox);
            }
            self.flush()?;
            if now_us >= end_us {
                return Ok(());
            }
            let idle_us = self.senders.due_us().min(end_us).saturating_sub(self.clock.now_us());
            std::thread::sleep(Duration::from_micros(idle_us.min(NAP_US)));
        }
    }

    fn handle(&mut self, heard_us: u64, mut packets: BytesMut) {
        while let Some(message) = next_message(&mut packets) {
            if !message.topic.starts_with("fogline/") {
                self.senders.handle_message(self.clock.now_us(), &message, &mut self.outbox);
            } else if message.topic.contains("/decisions/") {
                self.tracker.handle_decision(heard_us, &message.payload);
            } else {
                let receipt: Value = serde_json::from_slice(&message.payload).expect("a receipt");
                self.receipts += 1;
                self.learned += usize::from(receipt["outcome"] == "learned");
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        for (connection, readings) in &mut self.outbox.0 {
            if !readings.is_empty() {
                let now_us = self.clock.now_us();
                for (device, key) in readings.drain(..) {
                    self.tracker.handle_sent(now_us, device, key);
                }
            }
            connection.flush()?;
        }
        Ok(())
    }
}
