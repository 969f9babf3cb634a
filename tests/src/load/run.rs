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

use super::devices::Devices;
use super::json::JsonSensors;
use super::line::{Line, next_message};
use super::plant::{DEPLOYMENT, Plant};
use super::tally::{Outcome, PATIENCE_US, Tally};
use crate::wait::PATIENCE;

/// Devices share this many connections. With only one, Mosquitto polls once for every message.
const LINES: usize = 16;
/// The longest that a message waits for its device. Waking for each would cost more than sending does.
const NAP_US: u64 = 4_000;

/// How readings are put into messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speech {
    /// As an agent does, with its handshake and acknowledgements.
    Fogline,
    /// As in [`READINGS_FILTER`](super::READINGS_FILTER).
    Json,
}

/// A plant that runs for a time.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// Its devices.
    pub plant: Plant,
    /// What they speak.
    pub speech: Speech,
    /// Under [`Speech::Fogline`], the rooms send evenly over this much of a slot, and not in one burst.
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

/// All of a plant's devices.
pub(super) trait Swarm {
    fn is_ready(&self) -> bool;
    fn due_us(&self) -> u64;
    fn handle_timeout(&mut self, now_us: u64, outbox: &mut Outbox);
    fn handle_message(&mut self, now_us: u64, message: &Publish, outbox: &mut Outbox);
}

/// Each connection, with the devices and keys of the readings that it has yet to send.
pub(super) struct Outbox(Vec<(Line, Vec<(usize, u64)>)>);

impl Outbox {
    pub fn publish(&mut self, device: usize, topic: &str, payload: &[u8]) {
        self.of(device).0.publish(topic, payload);
    }

    pub fn note_reading(&mut self, device: usize, key: u64) {
        self.of(device).1.push((device, key));
    }

    /// A room's devices are on one connection, so its messages do not wait for each other.
    fn of(&mut self, device: usize) -> &mut (Line, Vec<(usize, u64)>) {
        &mut self.0[device / 4 % LINES]
    }
}

/// Unix time that never jumps.
#[derive(Clone, Copy)]
struct Clock(Instant, Duration);

impl Clock {
    fn now_us(self) -> u64 {
        (self.1 + self.0.elapsed()).as_micros() as u64
    }
}

struct Run {
    clock: Clock,
    swarm: Box<dyn Swarm>,
    outbox: Outbox,
    /// The one that hears everything, and sends the labels.
    line: Line,
    heard: Receiver<(u64, BytesMut)>,
    tally: Tally,
    receipts: usize,
    learned: usize,
}

impl Load {
    /// Runs it on a broker. `at_edge` is called as the measured slots begin, and as they end.
    pub fn offer(&self, port: u16, mut at_edge: impl FnMut()) -> io::Result<Outcome> {
        let (plant, period_us) = (self.plant, self.plant.period_us());
        let mut run = Run::start(self, port)?;
        run.wait_for("every device's welcome", |run| run.swarm.is_ready())?;
        let slots = |time: Duration| (time.as_micros() as u64).div_ceil(period_us);
        let first = run.clock.now_us() / period_us + 1 + slots(self.warm_up);
        let keys = first..first + slots(self.duration);
        let (start_us, end_us) = (keys.start * period_us, keys.end * period_us);
        run.tally = Tally::new(plant, keys.clone());

        run.until(start_us - 1_000)?;
        at_edge();
        let records = (keys.end - keys.start) * plant.rooms() as u64;
        let labels = records.min(self.labels_a_second * (end_us - start_us) / SECOND_US);
        for label in 0..labels {
            let due_us = start_us + (end_us - start_us) * label / labels;
            run.until(due_us)?;
            let (room, key) = (label as usize % plant.rooms(), due_us / period_us);
            run.label(plant, room, key - slots(self.warm_up / 2))?;
        }
        run.until(end_us - 1_000)?;
        at_edge();
        // The load goes on meanwhile, so the last slots have it no easier.
        run.until(end_us + PATIENCE_US)?;
        Ok(Outcome {
            labels: labels as usize,
            learned: run.learned,
            ..run.tally.outcome(PATIENCE_US)
        })
    }

    /// Runs it until every measured record is decided, however late, and then labels each of them.
    ///
    /// The counts do not depend on the machine's speed, provided that the task's `wait` is long.
    pub fn run_to_completion(&self, port: u16) -> io::Result<Outcome> {
        let (plant, period_us) = (self.plant, self.plant.period_us());
        let mut run = Run::start(self, port)?;
        run.wait_for("every device's welcome", |run| run.swarm.is_ready())?;
        let first = (run.clock.now_us() + self.warm_up.as_micros() as u64) / period_us + 1;
        let keys = first..first + (self.duration.as_micros() as u64).div_ceil(period_us);
        run.tally = Tally::new(plant, keys.clone());
        run.wait_for("every decision", |run| run.tally.is_complete())?;
        let labels = keys.clone().count() * plant.rooms();
        for key in keys {
            (0..plant.rooms()).try_for_each(|room| run.label(plant, room, key))?;
        }
        run.wait_for("every receipt", |run| run.receipts == labels)?;
        Ok(Outcome { labels, learned: run.learned, ..run.tally.outcome(u64::MAX) })
    }
}

impl Run {
    fn start(load: &Load, port: u16) -> io::Result<Self> {
        let clock = Clock(Instant::now(), UNIX_EPOCH.elapsed().map_err(io::Error::other)?);
        let lines = (0..LINES).map(|_| Ok((Line::open(port, &[])?, Vec::new())));
        let outbox = Outbox(lines.collect::<io::Result<_>>()?);
        let filters = [
            format!("fogline/{DEPLOYMENT}/decisions/+"),
            format!("fogline/{DEPLOYMENT}/receipts/+"),
            Topic::filter(DEPLOYMENT, "+", Direction::Down).to_string(),
        ];
        let line = Line::open(port, &filters.each_ref().map(String::as_str))?;
        let (mut ear, (sender, heard)) = (line.ear()?, mpsc::channel());
        let pause = load.read_pause;
        // On a thread of its own, so that an arrival is timed even during a burst.
        std::thread::spawn(move || {
            while let Some((packets, _)) = ear.listen()
                && sender.send((clock.now_us(), packets)).is_ok()
            {
                std::thread::sleep(pause);
            }
        });
        let swarm: Box<dyn Swarm> = match load.speech {
            Speech::Fogline => {
                Box::new(Devices::new(load.plant, load.spread.as_micros() as u64, clock.now_us()))
            }
            Speech::Json => Box::new(JsonSensors::new(load.plant, clock.now_us())),
        };
        let tally = Tally::new(load.plant, 0..0);
        Ok(Self { clock, swarm, outbox, line, heard, tally, receipts: 0, learned: 0 })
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

    fn label(&mut self, plant: Plant, room: usize, key: u64) -> io::Result<()> {
        let class = u8::from(plant.class(room, key));
        self.line.publish(
            &format!("fogline/{DEPLOYMENT}/labels/{}", plant.task_of(room)),
            json!({ "by": format!("r{room}"), "key": key, "class": class }).to_string().as_bytes(),
        );
        self.line.flush()
    }

    fn until(&mut self, end_us: u64) -> io::Result<()> {
        loop {
            while let Ok((heard_us, packets)) = self.heard.try_recv() {
                self.handle(heard_us, packets);
            }
            let now_us = self.clock.now_us();
            if self.swarm.due_us() <= now_us {
                self.swarm.handle_timeout(now_us, &mut self.outbox);
            }
            self.flush()?;
            if now_us >= end_us {
                return Ok(());
            }
            let idle_us = self.swarm.due_us().min(end_us).saturating_sub(self.clock.now_us());
            std::thread::sleep(Duration::from_micros(idle_us.min(NAP_US)));
        }
    }

    fn handle(&mut self, heard_us: u64, mut packets: BytesMut) {
        while let Some(message) = next_message(&mut packets) {
            if !message.topic.starts_with("fogline/") {
                self.swarm.handle_message(self.clock.now_us(), &message, &mut self.outbox);
            } else if message.topic.contains("/decisions/") {
                self.tally.handle_decision(heard_us, &message.payload);
            } else {
                let receipt: Value = serde_json::from_slice(&message.payload).expect("a receipt");
                self.receipts += 1;
                self.learned += usize::from(receipt["outcome"] == "learned");
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        for (line, readings) in &mut self.outbox.0 {
            if !readings.is_empty() {
                let now_us = self.clock.now_us();
                for (device, key) in readings.drain(..) {
                    self.tally.handle_sent(now_us, device, key);
                }
            }
            line.flush()?;
        }
        Ok(())
    }
}
