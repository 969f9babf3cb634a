//! A network with seeded faults, on a clock that jumps to the next wake-up.

use std::collections::BTreeMap;

use crate::delivery::link::{Delivery, Link};
use crate::storage::Heap;
use crate::time::{Instant, Key, sooner};
use crate::wire::{Envelope, decode};

pub const PACKET_BYTES: usize = 256;
pub const LATENCY_US: u64 = 1000;
/// What a message takes in a queue, if its number is under 24.
pub const ENTRY_BYTES: usize = Link::<Heap>::QUEUE_OVERHEAD_BYTES + 1;

/// The two ends. They are alike, but most tests send from `NEAR`.
pub const NEAR: usize = 0;
pub const FAR: usize = 1;

#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    pub loss: f64,
    pub duplication: f64,
    /// The most that a packet is delayed, which reorders them.
    pub jitter_us: u64,
}

pub struct End {
    pub link: Link<Heap>,
    /// The numbers that arrived here, in order.
    pub received: Vec<u64>,
    pub packets_sent: usize,
}

pub struct Network {
    pub now: Instant,
    pub ends: [End; 2],
    pub faults: Faults,
    rng: fastrand::Rng,
    /// The addressee and the packet, by arrival and then by order of sending.
    in_flight: BTreeMap<(Instant, usize), (usize, Vec<u8>)>,
    launched: usize,
}

impl Network {
    /// A faultless network with an open session.
    pub fn new(spool_bytes: usize, seed: u64) -> Self {
        let end = |()| {
            let link = Link::new(&mut Heap, spool_bytes, 4 * ENTRY_BYTES, PACKET_BYTES);
            End { link, received: Vec::new(), packets_sent: 0 }
        };
        let mut network = Self {
            now: Instant::default(),
            ends: [(); 2].map(end),
            faults: Faults::default(),
            rng: fastrand::Rng::with_seed(seed),
            in_flight: BTreeMap::new(),
            launched: 0,
        };
        network.open(1);
        network
    }

    /// One whose spools never fill.
    pub fn roomy() -> Self {
        Self::new(2 << 20, 0)
    }

    pub fn open(&mut self, epoch: u16) {
        self.ends.iter_mut().for_each(|end| end.link.open(self.now, epoch));
    }

    /// Queues a number, as both the key and the message.
    pub fn queue(&mut self, from: usize, delivery: Delivery, number: u64) -> bool {
        self.ends[from].link.send(self.now, delivery, Key(number), &number)
    }

    /// Sends a reliable number at once.
    pub fn send(&mut self, from: usize, number: u64) {
        assert!(self.queue(from, Delivery::Reliable, number));
        self.transmit();
    }

    /// Runs `action`, and loses every packet that is sent meanwhile.
    pub fn losing(&mut self, action: impl FnOnce(&mut Self)) {
        let loss = std::mem::replace(&mut self.faults.loss, 1.0);
        action(self);
        self.transmit();
        self.faults.loss = loss;
    }

    pub fn transmit(&mut self) {
        let mut buffer = [0; PACKET_BYTES];
        for (from, to) in [(NEAR, FAR), (FAR, NEAR)] {
            while let Some(len) = self.ends[from].link.poll_transmit(self.now, &mut buffer) {
                self.ends[from].packets_sent += 1;
                for _ in 0..1 + usize::from(self.rng.f64() < self.faults.duplication) {
                    let arrival =
                        self.now.after(LATENCY_US + self.rng.u64(..=self.faults.jitter_us));
                    if self.rng.f64() >= self.faults.loss {
                        self.launched += 1;
                        self.in_flight
                            .insert((arrival, self.launched), (to, buffer[..len].to_vec()));
                    }
                }
            }
        }
    }

    pub fn run_for(&mut self, duration_us: u64) {
        let until = self.now.after(duration_us);
        self.run_until(until);
        self.now = until;
    }

    /// Runs until nothing is in flight and neither end wants waking.
    pub fn settle(&mut self) {
        self.run_until(Instant::from_micros(u64::MAX));
    }

    fn run_until(&mut self, until: Instant) {
        for _ in 0..1_000_000 {
            self.transmit();
            let arrival = self.in_flight.keys().next().map(|(at, _)| *at);
            let next = self.ends.iter().map(|end| end.link.poll_timeout()).fold(arrival, sooner);
            let Some(next) = next.filter(|next| *next <= until) else { return };
            self.now = self.now.max(next);
            if arrival == Some(next) {
                self.deliver();
            }
        }
        panic!("the links never fall quiet");
    }

    fn deliver(&mut self) {
        let (_, (to, packet)) = self.in_flight.pop_first().unwrap();
        let End { link, received, .. } = &mut self.ends[to];
        let envelope = Envelope::decode(&packet).unwrap();
        for (key, message) in link.handle_envelope(self.now, &envelope).into_iter().flatten() {
            assert_eq!(decode(message), Ok(key.0));
            received.push(key.0);
        }
    }
}
