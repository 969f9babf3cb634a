//! The messages of a fusion task. The envelope says which record each is about.

use minicbor::{Decode, Encode};

use crate::learn::{Class, Gate, Vote};
use crate::wire::Floats;

/// From a site to the gateway.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum Up<'a> {
    /// A site's answer for one record.
    #[n(8)]
    Vote {
        /// The site.
        #[n(0)]
        seat: u8,
        /// Absent until the site has had a label.
        #[n(1)]
        vote: Option<Vote>,
        /// Its readings, for the trouble site that it feeds.
        #[b(2)]
        fragment: Option<Floats<'a>>,
    },
    /// A site's readings, which stand until its next.
    #[n(11)]
    Readings {
        /// The site.
        #[n(0)]
        seat: u8,
        /// See [`read_code`](super::read_code).
        #[cbor(n(1), with = "minicbor::bytes")]
        code: &'a [u8],
    },
    /// How a site ranks the classes, which stands until its next.
    #[n(12)]
    Ballot {
        /// The site.
        #[n(0)]
        seat: u8,
        /// For each class, how far it trails the likeliest. Empty if the site has no readings.
        #[cbor(n(1), with = "minicbor::bytes")]
        lags: &'a [u8],
    },
    /// A site's answer to a pull.
    #[n(13)]
    Fragment {
        /// The site.
        #[n(0)]
        seat: u8,
        /// Its readings.
        #[b(1)]
        readings: Floats<'a>,
    },
    /// A site's readings of the record with an id. The envelope has the slot that it saw that in.
    #[n(30)]
    Sighting {
        /// The site.
        #[n(0)]
        seat: u8,
        /// The record.
        #[n(1)]
        id: u64,
        /// Its readings.
        #[b(2)]
        readings: Floats<'a>,
    },
}

impl Up<'_> {
    /// The site that it comes from.
    pub fn seat(&self) -> u8 {
        match *self {
            Self::Vote { seat, .. }
            | Self::Readings { seat, .. }
            | Self::Ballot { seat, .. }
            | Self::Fragment { seat, .. }
            | Self::Sighting { seat, .. } => seat,
        }
    }
}

/// From the gateway to a device's sites.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum Down<'a> {
    /// The label of a record, for every site on the device.
    #[n(9)]
    Label {
        /// What it was.
        #[n(0)]
        class: Class,
    },
    /// When a site is to attach its fragment, from now on.
    #[n(10)]
    Route {
        /// The site.
        #[n(0)]
        seat: u8,
        /// It is unsure when its confidence ranks below this. 0 while it feeds no trouble site.
        #[n(1)]
        cut: f32,
        /// What it may withhold even so. A gate of an unknown form is read as none.
        #[cbor(b(2), decode_with = "crate::cbor::decode_item")]
        gate: Option<Gate<'a>>,
    },
    /// How far each of a site's readings may move before it is sent, from now on.
    #[n(14)]
    Deadbands {
        /// The site.
        #[n(0)]
        seat: u8,
        /// A [`DeadbandLevel`](super::DeadbandLevel) for each feature.
        #[cbor(n(1), with = "minicbor::bytes")]
        levels: &'a [u8],
    },
    /// Asks every site on the device that is not private for its readings of a record.
    #[n(15)]
    Pull,
}

impl Down<'_> {
    /// The site that it is for, unless it is for all of them.
    pub fn seat(&self) -> Option<u8> {
        match *self {
            Self::Label { .. } | Self::Pull => None,
            Self::Route { seat, .. } | Self::Deadbands { seat, .. } => Some(seat),
        }
    }
}
