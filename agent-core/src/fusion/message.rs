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
}

impl Up<'_> {
    /// The site that it comes from.
    pub fn seat(&self) -> u8 {
        match *self {
            Self::Vote { seat, .. } => seat,
        }
    }
}

/// From the gateway to a device's sites.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum Down<'a> {
    /// The truth about a record, for every site on the device.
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
        #[cbor(b(2), decode_with = "crate::wire::whole")]
        gate: Option<Gate<'a>>,
    },
}

impl Down<'_> {
    /// The site that it is for, unless it is for all of them.
    pub fn seat(&self) -> Option<u8> {
        match *self {
            Self::Label { .. } => None,
            Self::Route { seat, .. } => Some(seat),
        }
    }
}
