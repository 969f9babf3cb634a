//! Time as the machines see it. They read no clock: the driver passes the time in.

mod zone;

use bytemuck::{Pod, Zeroable};
use minicbor::{Decode, Encode};

pub use self::zone::Zone;

/// Microseconds in a second.
pub const SECOND_US: u64 = 1_000_000;

/// A point on the driver's monotonic clock, which starts when the program does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
#[cbor(transparent)]
pub struct Instant(#[n(0)] u64);

impl Instant {
    /// The instant this many microseconds after the origin.
    pub const fn from_micros(micros: u64) -> Self {
        Self(micros)
    }

    /// Microseconds since the origin.
    pub const fn as_micros(self) -> u64 {
        self.0
    }

    /// The instant `delay_us` later.
    #[must_use]
    pub const fn after(self, delay_us: u64) -> Self {
        Self(self.0.saturating_add(delay_us))
    }

    /// Microseconds since `earlier`, or 0 if that is later.
    pub const fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

/// The sooner of two wake-ups, where `None` is never.
pub fn sooner(a: Option<Instant>, b: Option<Instant>) -> Option<Instant> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.min(b)),
        _ => a.or(b),
    }
}

/// Local time in seconds, from a whole number of weeks before 1970, so that no offset makes it negative.
pub(crate) const fn local_s(unix_us: u64, zone_offset_s: i32) -> u64 {
    const WEEKS_BEFORE_S: u64 = 7 * 86_400 * 4_096;
    (unix_us / SECOND_US + WEEKS_BEFORE_S).wrapping_add_signed(zone_offset_s as i64)
}

/// Names a record: the slot, floor(Unix time / period) on the gateway's clock.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable, Encode, Decode,
)]
#[cbor(transparent)]
#[repr(transparent)]
pub struct Key(#[n(0)] pub u64);

crate::snapshot::stored_as_cbor!(Key);

impl Key {
    /// The key of the following slot.
    #[must_use]
    pub const fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }
}

/// When a task's sites read their sensors, and how often they must send.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Schedule {
    /// The length of a slot; never 0.
    #[n(0)]
    pub period_us: u64,
    /// How long after its start a slot is decided at the latest.
    #[n(1)]
    pub wait_us: u64,
    /// A device that has sent nothing for this many slots sends a heartbeat.
    #[n(2)]
    pub heartbeat_slots: u32,
    /// A device asks for the time again after this many slots.
    #[n(3)]
    pub sync_slots: u32,
    /// How long a device may hold a reliable message back, to fill a packet. `wait_us` includes it.
    #[n(4)]
    pub batch_us: u64,
}

crate::snapshot::stored_as_cbor!(Schedule);

impl Schedule {
    /// The slot that holds a time.
    pub const fn slot_at(&self, unix_us: u64) -> Key {
        Key(unix_us / self.period_us)
    }

    /// The Unix time at which a slot starts.
    pub const fn start_us(&self, key: Key) -> u64 {
        key.0.saturating_mul(self.period_us)
    }

    /// The Unix time at which a site that decides for itself does so. That is before the next
    /// slot, in which a late vote counts instead.
    pub fn local_deadline_us(&self, key: Key) -> u64 {
        self.start_us(key).saturating_add(self.wait_us.min(self.period_us / 2))
    }

    /// The Unix time by which a slot is decided.
    pub const fn deadline_us(&self, key: Key) -> u64 {
        self.start_us(key).saturating_add(self.wait_us)
    }
}
