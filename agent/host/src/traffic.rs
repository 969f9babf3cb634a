//! The size of MQTT packets.

use std::ops::{Add, AddAssign};

/// A count of MQTT packets, and of their bytes with every header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub packets: u64,
    pub bytes: u64,
}

impl Traffic {
    /// A ping and its answer.
    pub const PING: Self = Self { packets: 2, bytes: 4 };

    /// One published message.
    pub fn publish(topic_bytes: usize, payload_bytes: usize) -> Self {
        Self::packet(2 + topic_bytes + payload_bytes)
    }

    pub fn packet(body_bytes: usize) -> Self {
        let length_bytes = body_bytes.max(1).ilog2() / 7 + 1;
        Self { packets: 1, bytes: 1 + u64::from(length_bytes) + body_bytes as u64 }
    }
}

impl Add for Traffic {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { packets: self.packets + other.packets, bytes: self.bytes + other.bytes }
    }
}

impl AddAssign for Traffic {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
