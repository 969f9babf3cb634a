//! Device topics: `f1/DEPLOYMENT/DEVICE/u/CHANNEL` up to the gateway, `.../d/CHANNEL` down,
//! and `.../p/CHANNEL` to its peers.
//!
//! Each device has its own subtree, so that a broker's access list can confine it.

use core::fmt;
use core::num::NonZeroU16;

use crc::{CRC_16_IBM_3740, Crc, NoTable};
use minicbor::{Decode, Encode};

/// Short, because it is sent with every packet. The digit is the version of this layout.
const PREFIX: &str = "f1";

/// Names a task on the wire.
///
/// It is a hash of the task's name, so every gateway agrees on it, in any order of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(transparent)]
pub struct TaskId(#[n(0)] NonZeroU16);

impl TaskId {
    /// The id of the task with this name.
    pub fn of(name: &str) -> Self {
        let hash = Crc::<u16, NoTable>::new(&CRC_16_IBM_3740).checksum(name.as_bytes());
        Self(NonZeroU16::new(hash).unwrap_or(NonZeroU16::MIN))
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}", self.0)
    }
}

/// One conversation between a device and the gateway.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(transparent)]
pub struct Channel(#[n(0)] u16);

impl Channel {
    /// Hellos, welcomes and goodbyes.
    pub const CONTROL: Self = Self(0);

    /// The channel with this number, for links that are not MQTT.
    pub const fn from_number(number: u16) -> Self {
        Self(number)
    }

    /// Its number.
    pub const fn number(self) -> u16 {
        self.0
    }

    /// The task whose envelopes it carries, unless it is the control channel.
    pub fn task(self) -> Option<TaskId> {
        NonZeroU16::new(self.0).map(TaskId)
    }
}

impl From<TaskId> for Channel {
    fn from(task: TaskId) -> Self {
        Self(task.0.get())
    }
}

/// Which way a packet goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From a device to the gateway.
    Up,
    /// From the gateway to a device.
    Down,
    /// From a device to those that listen to it.
    Sideways,
}

impl Direction {
    const fn segment(self) -> &'static str {
        match self {
            Self::Up => "u",
            Self::Down => "d",
            Self::Sideways => "p",
        }
    }
}

/// A device topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topic<'a> {
    /// The deployment's name.
    pub deployment: &'a str,
    /// The device's name.
    pub device: &'a str,
    /// Which way its packets go.
    pub direction: Direction,
    /// What they are about.
    pub channel: Channel,
}

impl<'a> Topic<'a> {
    /// What [`allows_name`](Self::allows_name) asks of a deployment, device, task or site.
    pub const NAME_RULE: &'static str = "a name has 1 to 64 bytes, and no space, /, +, # or $";

    /// Whether a name stays one literal segment in every broker's topics.
    pub fn allows_name(name: &str) -> bool {
        let reserved = |c: char| c.is_control() || c.is_whitespace() || "/+#$".contains(c);
        (1..=64).contains(&name.len()) && !name.contains(reserved)
    }

    /// Reads a topic, if it is a device's.
    pub fn parse(topic: &'a str) -> Option<Self> {
        let mut segments = topic.split('/');
        let [prefix, deployment, device, way, channel, more] = [(); 6].map(|()| segments.next());
        let direction = [Direction::Up, Direction::Down, Direction::Sideways]
            .into_iter()
            .find(|d| way == Some(d.segment()))?;
        let channel = Channel(u16::from_str_radix(channel?, 16).ok()?);
        (prefix == Some(PREFIX) && more.is_none()).then_some(Self {
            deployment: deployment?,
            device: device?,
            direction,
            channel,
        })
    }

    /// The filter for what a neighbour sends on a channel, or all of them if that is `+`.
    pub fn neighbour(deployment: &'a str, device: &'a str, channel: Channel) -> Self {
        Self { deployment, device, direction: Direction::Sideways, channel }
    }

    /// The filter for every channel of a device, or of all devices if that is `+`.
    pub fn filter(deployment: &str, device: &str, direction: Direction) -> impl fmt::Display {
        fmt::from_fn(move |f| write!(f, "{PREFIX}/{deployment}/{device}/{}/+", direction.segment()))
    }
}

impl fmt::Display for Topic<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { deployment, device, direction, channel } = self;
        write!(f, "{PREFIX}/{deployment}/{device}/{}/{:x}", direction.segment(), channel.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_reads_back_as_it_was_written() {
        // 29b1 is the published check value of this CRC.
        let channel = TaskId::of("123456789").into();
        let topic =
            Topic { deployment: "office", device: "pi-1", direction: Direction::Up, channel };
        assert_eq!(topic.to_string(), "f1/office/pi-1/u/29b1");
        assert_eq!(Topic::parse("f1/office/pi-1/u/29b1"), Some(topic));
        assert_eq!(Topic::filter("office", "+", Direction::Down).to_string(), "f1/office/+/d/+");
    }

    #[test]
    fn other_topics_are_not_a_devices() {
        for topic in ["", "f1/a/b/u", "f1/a/b/u/0/1", "f2/a/b/u/0", "f1/a/b/x/0", "f1/a/b/u/10000"]
        {
            assert_eq!(Topic::parse(topic), None, "{topic}");
        }
    }

    #[test]
    fn a_name_cannot_widen_or_split_a_topic() {
        for name in ["", "a/b", "+", "a#", "a b", "a\0", &"x".repeat(65)] {
            assert!(!Topic::allows_name(name), "{name:?}");
        }
        assert!(Topic::allows_name("Küche_2.a-b"));
    }
}
