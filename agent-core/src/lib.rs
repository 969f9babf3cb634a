//! The half of Fogline that runs on a device: its sites, and the protocol that joins them to the
//! gateway.
//!
//! The crate is `no_std`, needs no allocator and does no I/O. A driver owns a [`Device`], tells it
//! what happened through the `handle_*` methods, and asks what to do through the `poll_*` ones.
//! The agent, the firmware and the gateway's replay all drive this same machine.
//!
//! ```
//! use fogline_core::{Arena, Capacity, Channel, Device, Instant};
//!
//! let mut memory = [0; Capacity::BOARD.memory_bytes as usize / 8];
//! let mut device = Device::new(Arena::<1>::new(&mut memory), Capacity::BOARD, 7);
//! let now = Instant::from_micros(0);
//! device.handle_connected(now);
//!
//! // The first thing that a device says is hello.
//! let mut packet = [0; Capacity::BOARD.packet_bytes as usize];
//! let transmit = device.poll_transmit(now, &mut packet).unwrap();
//! assert_eq!(transmit.channel, Channel::CONTROL);
//! ```

#![cfg_attr(not(test), no_std)]

#[cfg(feature = "heap")]
extern crate alloc;

mod built_in;
mod cable;
#[cfg(feature = "heap")]
mod chain;
mod delivery;
mod device;
mod fusion;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(test)]
mod garbage;
mod learn;
#[cfg(feature = "heap")]
mod model;
mod peers;
mod root;
mod snapshot;
mod storage;
mod time;
mod window;
mod wire;

pub use device::{Audience, Device, Event, SensorId, Sensors, Tick, Transmit};
pub use learn::Reading;
pub use peers::{Status, Transition, Verdict};
pub use snapshot::RestoreError;
#[cfg(feature = "heap")]
pub use storage::Heap;
pub use storage::{Arena, Storage};
pub use time::{Instant, Key};
pub use wire::{Capacity, Channel, Refusal};

/// What the agent and the gateway share with the core. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::delivery::{Backoff, Delivery, Link, LinkCounts};
    pub use crate::device::{Duty, Given, Port, Role};
    #[cfg(feature = "heap")]
    pub use crate::learn::PrimedBayes;
    pub use crate::learn::{
        Class, Confidence, ConfidenceWindow, Gate, GateForm, GateStatistics, Gaussian, NaiveBayes,
        Sent, Spread, Vote, explores,
    };
    #[cfg(feature = "heap")]
    pub use crate::model::{Channels, Model, ModelFile, Picture, Transfer};
    pub use crate::snapshot::{Format, Loader, Restored, Saver, Stored, require};
    #[cfg(feature = "heap")]
    pub use crate::snapshot::{copy_by_snapshot, pack, unpack};
    pub use crate::time::{SECOND_US, Schedule, sooner};
    pub use crate::window::{Feature, Operation, Window, Zone};
    #[cfg(feature = "heap")]
    pub use crate::wire::to_vec;
    pub use crate::wire::{
        Abilities, Direction, Envelope, Floats, FromDevice, FromGateway, Ledger, List, Message,
        PROTOCOL_VERSION, TaskId, Topic, Unreadable, Upkeep, decode,
    };

    /// What passes between a board and its bridge.
    pub mod cable {
        pub use crate::cable::{
            BoardModel, CABLE_VERSION, Damaged, Deframer, Frame, Greeting, Health, Identity,
            MAX_FED, OwnSensor, PIECE_BYTES, Packet, Piece, ToBoard, ToBridge, Turn, frame,
            frame_bytes,
        };
    }

    /// The chain kind's roles and messages.
    #[cfg(feature = "heap")]
    pub mod chain {
        pub use crate::chain::{
            Assembly, ChainRole, Crop, Down, Exception, Fault, FaultKind, Item, Job,
            MAX_PAYLOAD_BYTES, MAX_STAGES, MAX_TEXT_BYTES, Parcel, Recipe, Scored, Scorer,
            SourceRole, StageRole, Up,
        };
    }

    /// The peers kind's roles and messages.
    pub mod peers {
        pub use crate::peers::{
            Condition, Costs, Down, Method, Origin, Peer, PeersRole, Relation, Sideways, SiteRole,
            Trouble, Up, Watching,
        };
    }

    /// The fusion kind's roles and messages.
    pub mod fusion {
        pub use crate::fusion::{
            Down, EXACT_WIDTH, FusionRole, Level, Policy, SiteRole, Up, read_code, read_lag,
        };
    }
}
