//! What a board and its bridge say to each other. No tag serves both ways, so an echo means nothing.

use crate::kinds::peers::Status;
use crate::time::{Instant, Key};
use crate::wire::{Capacity, Channel, Floats, on_wire};

/// The version of the cable's messages that this release speaks.
pub const CABLE_VERSION: u8 = 1;
/// The most features of a role that a bridge feeds.
pub const MAX_FED: usize = 32;
/// The longest piece of a snapshot.
pub const PIECE_BYTES: usize = 192;

/// From the bridge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ToBoard<'a> {
    /// Sent every so often, and whenever it has changed. The board answers with its identity.
    Greeting(BoardHello),
    /// From the gateway or a neighbour.
    Packet(CablePacket<'a>),
    /// The answer to [`ToBridge::Want`].
    Feed {
        /// The slot.
        key: Key,
        /// For each of the role's sensors that is not the board's own.
        readings: Floats<'a>,
    },
    /// Asks for a piece of the board's snapshot. For the first, it saves one.
    Read {
        /// Where the piece starts.
        offset: u32,
    },
    /// A piece of a snapshot, from which the board starts again once it has it all.
    Write(Chunk<'a>),
}

on_wire!(tagged ToBoard<'a> {
    0 => Greeting(greeting),
    1 => Packet(packet),
    2 => Feed { key, readings },
    3 => Read { offset },
    4 => Write(piece),
});

/// From a board.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ToBridge<'a> {
    /// Sent at every start, and in answer to a greeting.
    Identity(BoardIdentity<'a>),
    /// Sent when the board takes it on, and when a greeting asks.
    Role {
        /// Its task's.
        channel: Channel,
        /// As the gateway encoded it.
        role: &'a [u8],
    },
    /// For the gateway or the neighbours.
    Packet(CablePacket<'a>),
    /// A peers site's decision, to be published.
    Verdict {
        /// The site's name.
        site: &'a str,
        /// The slot.
        key: Key,
        /// The class.
        alarm: bool,
        /// In the class.
        confidence: f32,
        /// How far it can be trusted.
        status: Status,
        /// The slot in which the open incident began. So a lost frame delays an event, and loses none.
        incident: Option<Key>,
    },
    /// Asks for the readings of a slot that has begun.
    Want {
        /// The slot.
        key: Key,
    },
    /// The answer to [`ToBoard::Read`]. Its total is 0 if the board has no snapshot.
    Piece(Chunk<'a>),
    /// The answer to [`ToBoard::Write`].
    Written {
        /// The offset that it takes next.
        next: u32,
    },
    /// Follows each turn of the board's loop that did something, while the greeting asks for that.
    Turn(LoopStats),
}

on_wire!(tagged ToBridge<'a> {
    12 => Identity(identity),
    13 => Role { channel, role },
    14 => Packet(packet),
    15 => Verdict { site, key, alarm, confidence, status, incident },
    16 => Want { key },
    17 => Piece(piece),
    18 => Written { next },
    19 => Turn(turn),
});

/// All that a bridge wants a board to know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BoardHello {
    /// A random number, which a board that has just started takes for its boot.
    pub boot: u32,
    /// The bridge's date, by which a restored role runs until the gateway answers.
    pub unix_us: u64,
    /// Differs for each connection to the broker. Absent while there is none.
    pub connection: Option<u32>,
    /// How often the board saves what it has learned.
    pub save_every_s: u32,
    /// Asks for [`ToBridge::Role`].
    pub wants_role: bool,
    /// Asks for every [`ToBridge::Turn`].
    pub wants_turns: bool,
}

on_wire!(fields BoardHello { boot, unix_us, connection, save_every_s, wants_role, wants_turns });

impl BoardHello {
    /// The longest time between two.
    pub const INTERVAL_US: u64 = 2_000_000;
    /// Either end takes the other for gone after a silence of this length.
    pub const SILENCE_US: u64 = 4 * Self::INTERVAL_US;
}

/// Who a board is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BoardIdentity<'a> {
    /// Its [`CABLE_VERSION`].
    pub version: u8,
    /// The name of its [`BoardModel`](super::BoardModel).
    pub model: &'a str,
    /// A number that its maker gave to no other.
    pub id: u64,
    /// What it has room for.
    pub capacity: Capacity,
    /// Absent until it has been greeted.
    pub boot: Option<u32>,
    /// Whether it has a role.
    pub has_role: bool,
    /// What has gone wrong since it was reset.
    pub health: BoardHealth,
}

on_wire!(fields BoardIdentity<'a> { version, model, id, capacity, boot, has_role, health });

/// A board's troubles. The counts wrap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BoardHealth {
    /// Frames that reached it damaged.
    pub damaged_frames: u32,
    /// Snapshots that its flash did not take.
    pub failed_saves: u32,
    /// A bit for each [`OwnSensor`](super::OwnSensor) whose last reading failed.
    pub failed_sensors: u32,
}

on_wire!(fields BoardHealth { damaged_frames, failed_saves, failed_sensors });

/// The payload of a device topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CablePacket<'a> {
    /// Whether it passes between neighbours, and not to or from the gateway.
    pub is_sideways: bool,
    /// What it is about.
    pub channel: Channel,
    /// The payload.
    pub bytes: &'a [u8],
}

on_wire!(fields CablePacket<'a> { is_sideways, channel, bytes });

/// Part of a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chunk<'a> {
    /// Where it starts.
    pub offset: u32,
    /// The snapshot's length.
    pub total: u32,
    /// The piece.
    pub bytes: &'a [u8],
}

on_wire!(fields Chunk<'a> { offset, total, bytes });

/// What a board did in one turn, in the order of the fields. With the frames, it lets a host do the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoopStats {
    /// The time that it went by.
    pub at: Instant,
    /// The checksum of the frame that it took.
    pub frame: Option<u32>,
    /// The connection that it then had.
    pub connection: Option<u32>,
    /// Whether it did what was due.
    pub timed_out: bool,
    /// Whether it saved a snapshot, after sending.
    pub saved: bool,
    /// How long all that took.
    pub took_us: u32,
}

on_wire!(fields LoopStats { at, frame, connection, timed_out, saved, took_us });
