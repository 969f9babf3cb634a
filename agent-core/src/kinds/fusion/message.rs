//! The messages of a fusion task. The envelope says which record each is about.

use crate::learn::{Class, Gate, Vote};
use crate::wire::{Floats, on_wire};

/// From a site to the gateway.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Up<'a> {
    /// A site's answer for one record.
    Vote {
        /// The site.
        seat: u8,
        /// Absent until the site has had a label.
        vote: Option<Vote>,
        /// Its readings, for the trouble site that it feeds.
        fragment: Option<Floats<'a>>,
    },
    /// A site's readings, which stand until its next.
    Readings {
        /// The site.
        seat: u8,
        /// See [`read_code`](super::read_code).
        code: &'a [u8],
    },
    /// How a site ranks the classes, which stands until its next.
    Ballot {
        /// The site.
        seat: u8,
        /// For each class, how far it trails the likeliest. Empty if the site has no readings.
        lags: &'a [u8],
    },
    /// A site's answer to a pull.
    Fragment {
        /// The site.
        seat: u8,
        /// Its readings.
        readings: Floats<'a>,
    },
    /// A site's readings of the record with an id. The envelope has the slot that it saw that in.
    Sighting {
        /// The site.
        seat: u8,
        /// The record.
        id: u64,
        /// Its readings.
        readings: Floats<'a>,
    },
}

on_wire!(tagged Up<'a> {
    8 => Vote { seat, vote, fragment },
    11 => Readings { seat, code },
    12 => Ballot { seat, lags },
    13 => Fragment { seat, readings },
    30 => Sighting { seat, id, readings },
});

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
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Down<'a> {
    /// The truth about a record, for every site on the device.
    Label {
        /// What it was.
        class: Class,
    },
    /// When a site is to attach its fragment, from now on.
    Route {
        /// The site.
        seat: u8,
        /// It is unsure when its confidence ranks below this. 0 while it feeds no trouble site.
        cut: f32,
        /// What it may withhold even so. A gate of an unknown form is read as none.
        gate: Option<Gate<'a>>,
    },
    /// How far each of a site's readings may move before it is sent, from now on.
    Deadbands {
        /// The site.
        seat: u8,
        /// A [`Level`](super::Level) for each feature.
        levels: &'a [u8],
    },
    /// Asks every site on the device that is not private for its readings of a record.
    Pull,
}

on_wire!(tagged Down<'a> {
    9 => Label { class },
    10 => Route { seat, cut, gate },
    14 => Deadbands { seat, levels },
    15 => Pull,
});

impl Down<'_> {
    /// The site that it is for, unless it is for all of them.
    pub fn seat(&self) -> Option<u8> {
        match *self {
            Self::Label { .. } | Self::Pull => None,
            Self::Route { seat, .. } | Self::Deadbands { seat, .. } => Some(seat),
        }
    }
}
