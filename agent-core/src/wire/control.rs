//! The messages that every kind of task shares: the handshake, heartbeats and the time.

use super::layout::on_wire;
use super::topic::TaskId;
use crate::time::{Instant, Zone};

/// What a device says on its control channel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FromDevice {
    /// Asks for roles. Each task that has one answers with a welcome and a new session.
    Hello {
        /// Differs at every start of the device.
        boot: u32,
        /// Orders one boot's hellos, and comes back in the welcome to time the round trip.
        sent_at: Instant,
        /// The oldest protocol version that the device speaks.
        oldest_version: u8,
        /// The newest.
        newest_version: u8,
        /// What the device has room for.
        capacity: Capacity,
        /// What it can do.
        abilities: Abilities,
    },
    /// The device is gone. The broker sends this as its last will.
    Goodbye {
        /// The boot that ended.
        boot: u32,
    },
    /// The device cannot take the role that it was given.
    Decline {
        /// Whose role it was.
        task: TaskId,
        /// Why not.
        refusal: Refusal,
    },
}

on_wire!(tagged FromDevice {
    0 => Hello { boot, sent_at, oldest_version, newest_version, capacity, abilities },
    1 => Goodbye { boot },
    2 => Decline { task, refusal },
});

/// What the gateway says on a device's control channel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FromGateway<'a> {
    /// Asks for a hello, because a session is missing or the clock has jumped.
    Invite,
    /// Gives a role and the time, and opens a session.
    Welcome {
        /// From the hello that this answers.
        boot: u32,
        /// Likewise.
        hello_sent_at: Instant,
        /// The protocol version of the session.
        version: u8,
        /// The task that has a role for the device.
        task: TaskId,
        /// Stands for this boot and this role in every envelope of the session.
        epoch: u16,
        /// The gateway's clock.
        unix_us: u64,
        /// An encoded role. It is nested so that a device can decline one that it cannot read.
        role: &'a [u8],
    },
    /// The deployment has no device of this name.
    Stranger,
}

on_wire!(tagged FromGateway<'a> {
    3 => Invite,
    4 => Welcome { boot, hello_sent_at, version, task, epoch, unix_us, role },
    5 => Stranger,
});

/// What keeps a session healthy. It travels in envelopes, beside the task's own messages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SessionMessage {
    /// The device is alive, however quiet.
    Heartbeat {
        /// What became of its readings.
        ledger: ReadingCounts,
        /// The device's own clock, if it wants the time.
        asked_at: Option<Instant>,
    },
    /// The gateway's answer to such a heartbeat.
    Time {
        /// From the heartbeat.
        asked_at: Instant,
        /// The gateway's clock.
        unix_us: u64,
    },
    /// The deployment's time zone, from now on.
    Zone(Zone),
}

on_wire!(tagged SessionMessage {
    6 => Heartbeat { ledger, asked_at },
    7 => Time { asked_at, unix_us },
    20 => Zone(zone),
});

/// A device's running counts for one task. They wrap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReadingCounts {
    /// Readings taken: one for each site and slot.
    pub produced: u32,
    /// Readings of which nothing was sent, on purpose.
    pub held_back: u32,
    /// Messages lost to a full queue or a closed link.
    pub dropped: u32,
    /// Labels that came for a record which the device no longer had.
    pub expired_labels: u32,
}

on_wire!(fields ReadingCounts { produced, held_back, dropped, expired_labels });

crate::stored!(ReadingCounts { produced, held_back, dropped, expired_labels });

/// How much a device can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capacity {
    /// Storage for all its roles together.
    pub memory_bytes: u32,
    /// The longest packet that it sends or takes.
    pub packet_bytes: u32,
    /// Each task's queue of messages that the gateway has not acknowledged.
    pub spool_bytes: u32,
    /// The most records that a task keeps for late labels.
    pub pending_records: u32,
}

on_wire!(fields Capacity { memory_bytes, packet_bytes, spool_bytes, pending_records });

impl Capacity {
    /// A Raspberry Pi, a phone or anything larger.
    pub const HOST: Self = Self {
        memory_bytes: 256 << 20,
        packet_bytes: 64 << 10,
        spool_bytes: 1 << 20,
        pending_records: 1 << 20,
    };

    /// A microcontroller with 16 KB of RAM. It takes 8 features and 6 classes, or 4 and 11.
    pub const BOARD: Self =
        Self { memory_bytes: 9728, packet_bytes: 256, spool_bytes: 512, pending_records: 128 };
}

/// What a device can do, a bit each. Bits are never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Abilities(pub u32);

on_wire!(wrapping Abilities);

impl Abilities {
    /// Hosts the sites of a fusion task.
    pub const FUSION: Self = Self(1);

    /// Hosts the sites of a peers task, and can hear other devices.
    pub const PEERS: Self = Self(2);

    /// Hosts the sources and stages of a chain task.
    pub const CHAIN: Self = Self(4);

    /// Runs an ONNX model as a site's classifier.
    pub const MODELS: Self = Self(8);

    /// All that the core can do by itself.
    pub const OF_CORE: Self = Self(Self::FUSION.0 | Self::PEERS.0);

    /// Whether every ability in `needed` is here.
    pub const fn cover(self, needed: Self) -> bool {
        self.0 & needed.0 == needed.0
    }
}

/// Why a device cannot take a role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The role needs a later release, or makes no sense.
    #[error("its software is too old for the role")]
    Unsupported,
    /// The role needs more memory than is free.
    #[non_exhaustive]
    #[error("the role needs {needed_bytes} bytes of memory, and it has {free_bytes} free")]
    TooLarge {
        /// What the role needs.
        needed_bytes: u32,
        /// What the device's other roles leave.
        free_bytes: u32,
    },
    /// The device has no sensor for a feature.
    #[non_exhaustive]
    #[error("it has no sensor for one of the role's features")]
    NoSuchSensor {
        /// The feature's place in the role, counting through all its sites.
        feature: u32,
    },
    /// It is a board that is in another task, or the role has more sites than it has places.
    #[error("it has no place for so many sites, or for a second task")]
    StorageSpent,
    /// One of the role's messages would be longer than the device's packets.
    #[error("the role's messages are longer than its packets")]
    PacketTooSmall,
    /// A board could not sample or be fed as much as the role asks.
    #[error("it cannot take so many samples. The log of its bridge has the limit")]
    TooManySamples,
}

#[doc(hidden)]
impl Refusal {
    /// For a bridge, which declines for its board.
    pub const fn no_such_sensor(feature: u32) -> Self {
        Self::NoSuchSensor { feature }
    }
}

on_wire!(tagged Refusal {
    0 => Unsupported,
    1 => TooLarge { needed_bytes, free_bytes },
    2 => NoSuchSensor { feature },
    3 => StorageSpent,
    4 => PacketTooSmall,
    5 => TooManySamples,
});
