//! The messages of a peers task.

use crate::learn::Confidence;
use crate::wire::on_wire;

/// From a device to its neighbours. Each is a packet by itself, of no session.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PeerMessage<'a> {
    /// Votes that are new, repeated or due for a heartbeat. Each stands until its next.
    Votes {
        /// The slot in which they are sent.
        key: u64,
        /// Seven bytes each, little-endian: the site's id (4), the slots since it voted (2), the vote.
        votes: &'a [u8],
    },
    /// The sum of a device's weighted votes, where sites share one label. It is sent in every slot.
    Weighted {
        /// The slot.
        key: u64,
        /// By the weights that learn.
        learning: f32,
        /// By the weights that decide.
        deciding: f32,
    },
}

on_wire!(tagged PeerMessage<'a> {
    16 => Votes { key, votes },
    17 => Weighted { key, learning, deciding },
});

/// From a site to the gateway. The envelope says which slot it is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Up {
    /// A decision that differs from the site's last, for the history.
    Decided {
        /// The site.
        seat: u8,
        /// Its class.
        alarm: bool,
        /// Whether an incident is open.
        in_incident: bool,
        /// In the class.
        confidence: Confidence,
        /// How far it can be trusted.
        status: super::verdict::Status,
    },
    /// The answer to [`Down::Weigh`].
    Weight {
        /// The site.
        seat: u8,
        /// The place among its peers.
        peer: u8,
        /// What that peer's vote toward trouble adds to the site's score.
        toward: f32,
        /// What one away from it adds.
        away: f32,
    },
}

on_wire!(tagged Up {
    18 => Decided { seat, alarm, in_incident, confidence, status },
    33 => Weight { seat, peer, toward, away },
});

/// From the gateway to a device's sites.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Down {
    /// The truth about a run of slots, which starts at the envelope's key.
    Labels {
        /// The site.
        seat: u8,
        /// How many slots.
        slots: u32,
        /// Whether there was an incident.
        is_incident: bool,
    },
    /// Asks how a site weighs one peer, for somebody who is looking.
    Weigh {
        /// The site.
        seat: u8,
        /// The place among its peers.
        peer: u8,
    },
}

on_wire!(tagged Down {
    19 => Labels { seat, slots, is_incident },
    32 => Weigh { seat, peer },
});
