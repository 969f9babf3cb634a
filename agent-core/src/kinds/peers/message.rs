//! The messages of a peers task.

use minicbor::{Decode, Encode};

use crate::learn::Confidence;
use crate::site::Status;

/// From a device to its neighbours. Each is a packet by itself, of no session.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum PeerMessage<'a> {
    /// Votes that are new, repeated or due for a heartbeat. Each stands until its next.
    #[n(16)]
    Votes {
        /// The slot in which they are sent.
        #[n(0)]
        key: u64,
        /// Seven bytes each, little-endian: the site's id (4), the slots since it voted (2), the vote.
        #[cbor(n(1), with = "minicbor::bytes")]
        votes: &'a [u8],
    },
    /// The sum of a device's weighted votes, where sites share one label. It is sent in every slot.
    #[n(17)]
    Weighted {
        /// The slot.
        #[n(0)]
        key: u64,
        /// By the weights that learn.
        #[n(1)]
        learning: f32,
        /// By the weights that decide.
        #[n(2)]
        deciding: f32,
    },
}

/// From a site to the gateway. The envelope says which slot it is about.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum Up {
    /// A decision that differs from the site's last, for the history.
    #[n(18)]
    Decided {
        /// The site.
        #[n(0)]
        seat: u8,
        /// Its class.
        #[n(1)]
        alarm: bool,
        /// Whether an incident is open.
        #[n(2)]
        in_incident: bool,
        /// In the class.
        #[n(3)]
        confidence: Confidence,
        /// How far it can be trusted.
        #[n(4)]
        status: Status,
    },
    /// The answer to [`Down::Weigh`].
    #[n(33)]
    Weight {
        /// The site.
        #[n(0)]
        seat: u8,
        /// The place among its peers.
        #[n(1)]
        peer: u8,
        /// What that peer's vote toward trouble adds to the site's score.
        #[n(2)]
        toward: f32,
        /// What one away from it adds.
        #[n(3)]
        away: f32,
    },
}

/// From the gateway to a device's sites.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum Down {
    /// The label of a run of slots, which starts at the envelope's key.
    #[n(19)]
    Labels {
        /// The site.
        #[n(0)]
        seat: u8,
        /// How many slots.
        #[n(1)]
        slots: u32,
        /// Whether there was an incident.
        #[n(2)]
        is_incident: bool,
    },
    /// Asks how a site weighs one peer, for the page and the API.
    #[n(32)]
    Weigh {
        /// The site.
        #[n(0)]
        seat: u8,
        /// The place among its peers.
        #[n(1)]
        peer: u8,
    },
    /// Replaces two of a site's weights by those that the gateway has derived from the history.
    #[n(36)]
    SetWeights {
        /// The site.
        #[n(0)]
        seat: u8,
        /// The place among its peers. The one after the last is the bias.
        #[n(1)]
        place: u16,
        /// For a vote toward trouble; or, of a perceptron, as learned.
        #[n(2)]
        first: f32,
        /// For a vote away from trouble; or, of a perceptron, averaged.
        #[n(3)]
        second: f32,
    },
}
