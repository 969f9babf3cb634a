//! What the gateway asks of a device in a peers task.

use crate::learn::Reading;
use crate::site::GivenModel;
use crate::window::Feature;
use crate::wire::{List, Topic, on_wire};

/// A device's part of a peers task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PeersRole<'a> {
    /// The task's name, under which its sites publish.
    pub task: &'a str,
    /// How its sites vote and decide.
    pub method: PeersMethod,
    /// How many slots a site keeps for late labels, if the device has the room.
    pub label_window: u32,
    /// The devices to listen to. `+` is all of them.
    pub neighbours: List<'a, &'a str>,
    /// Every site whose vote the device holds, its own too, by rising id.
    pub origins: List<'a, VoteOrigin>,
    /// The device's sites. Messages name one by its *seat*: its place here.
    pub sites: List<'a, PeersSiteRole<'a>>,
}

on_wire!(fields PeersRole<'a> { task, method, label_window, neighbours, origins, sites });

/// How sites vote and decide.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PeersMethod {
    /// Votes grade the evidence of a change, and a site weighs what is new in them.
    Graded {
        /// The share of slots without an incident that may have an alarm.
        false_alarm_rate: f32,
    },
    /// Votes say whether a reading is past a share of its usual value, and a perceptron weighs them.
    Published(ErrorCosts),
    /// The same where all sites share one label: each keeps only its own weight, and sends its weighted vote.
    Shared {
        /// As for the full form.
        costs: ErrorCosts,
        /// How many devices take part, this one included.
        devices: u16,
    },
}

on_wire!(tagged PeersMethod {
    0 => Graded { false_alarm_rate },
    1 => Published(costs),
    2 => Shared { costs, devices },
});

/// The settings of the published method.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ErrorCosts {
    /// A fall to this share of the usual value is trouble, or a rise to its inverse.
    pub beta: f32,
    /// Of a miss.
    pub miss: f32,
    /// Of a false alarm.
    pub false_alarm: f32,
    /// Whether decisions use the weights' running mean.
    pub averaging: bool,
}

on_wire!(fields ErrorCosts { beta, miss, false_alarm, averaging });

crate::stored!(ErrorCosts { beta, miss, false_alarm, averaging });

/// A site whose vote a device holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VoteOrigin {
    /// A hash of the site's name.
    pub id: u32,
    /// Whether another device needs to hear it from this one.
    pub is_passed_on: bool,
}

on_wire!(fields VoteOrigin { id, is_passed_on });

/// One site of a [`PeersRole`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PeersSiteRole<'a> {
    /// The site's name, which identifies it from one role to the next.
    pub name: &'a str,
    /// What it reads: one feature, or its model's inputs.
    pub features: List<'a, Feature<'a>>,
    /// Which way that moves when there is trouble.
    pub trouble: AlarmDirection,
    /// Its own place among the role's origins.
    pub origin: u16,
    /// The votes that it weighs, its own among them. With none, it only informs others.
    pub peers: List<'a, Peer>,
    /// If it goes by a limit, and not by the task's method.
    pub watching: Option<LimitRole<'a>>,
    /// An encoded model, whose chance of an incident is the site's reading.
    pub model: Option<&'a [u8]>,
}

on_wire!(fields PeersSiteRole<'a> { name, features, trouble, origin, peers, watching, model });

/// The way a reading moves when there is trouble.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AlarmDirection {
    /// As a speed does, or a pressure.
    #[default]
    Fall,
    /// As vibration does.
    Rise,
}

on_wire!(numbered AlarmDirection { 0 => Fall, 1 => Rise });

impl AlarmDirection {
    /// Turns a value so that more is worse.
    pub(super) fn orient(self, value: f32) -> f32 {
        if self == Self::Rise { value } else { -value }
    }
}

/// A vote that a site weighs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    /// Its place among the role's origins.
    pub origin: u16,
    /// It sets where the peer's weights start.
    pub relation: Relation,
}

on_wire!(fields Peer { origin, relation });

/// What a peer is to a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// The site itself, or one that it is said to listen to.
    Witness,
    /// Within range. It may be on either side of a blockage, which starves what lies past it.
    Downstream,
    /// The first one out of range, which can only be past the blockage.
    Beyond,
    /// On the other carriageway, which shares the weather but not the collisions.
    Opposite,
}

on_wire!(numbered Relation { 0 => Witness, 1 => Downstream, 2 => Beyond, 3 => Opposite });

/// The settings of a site that needs no peers and no labels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LimitRole<'a> {
    /// The baseline is learned from this many readings, and then frozen.
    pub baseline_slots: u32,
    /// Readings are ignored for this long after the condition has come to hold.
    pub settle_slots: u32,
    /// The lead that readings past the limit need over the others.
    pub hold_slots: u32,
    /// Without a fixed limit, how many of the baseline's deviations from it the limit is.
    pub deviations: f32,
    /// A fixed limit.
    pub limit: Option<f32>,
    /// Readings count only while this holds.
    pub condition: Option<Condition<'a>>,
}

on_wire!(fields LimitRole<'a> {
    baseline_slots, settle_slots, hold_slots, deviations, limit, condition
});

/// That another feature is above a threshold, or below it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Condition<'a> {
    /// The feature.
    pub feature: &'a str,
    /// The threshold.
    pub threshold: f32,
    /// Which side of it.
    pub is_above: bool,
}

on_wire!(fields Condition<'a> { feature, threshold, is_above });

impl<'a> PeersSiteRole<'a> {
    pub(crate) fn condition(&self) -> Option<&'a str> {
        Some(self.watching?.condition?.feature)
    }

    /// How many readings it has: its own, and that of any condition.
    pub(super) fn width(&self) -> usize {
        1 + usize::from(self.condition().is_some())
    }
}

impl<'a> PeersRole<'a> {
    /// The most sites of one task on one device.
    pub const MAX_SITES: usize = 256;
    /// The most votes that one site weighs.
    pub const MAX_PEERS: usize = 256;
    /// The most features of one site's model.
    pub const MAX_INPUTS: usize = 256;

    pub(crate) fn given(&self) -> impl Iterator<Item = GivenModel<'a>> + Clone + use<'a> {
        let mut end = 0;
        (0..=u8::MAX).zip(self.sites.iter()).filter_map(move |(seat, site)| {
            let (first_input, inputs) = (end, site.features.len());
            end += inputs + usize::from(site.condition().is_some());
            Some(GivenModel {
                site: site.name,
                seat,
                model: site.model?,
                first_input,
                inputs,
                scores: 1,
            })
        })
    }

    /// They go into topics. A board leaves those to its bridge, which checks the role too.
    fn has_names(&self) -> bool {
        Topic::allows_name(self.task)
            && self.sites.iter().all(|site| Topic::allows_name(site.name))
            && self.neighbours.iter().all(|name| name == "+" || Topic::allows_name(name))
    }

    #[inline(never)]
    pub(crate) fn is_sound(&self) -> bool {
        let is_origin = |origin: u16| usize::from(origin) < self.origins.len();
        let is_sound = |site: PeersSiteRole<'_>| {
            let most_features = if site.model.is_some() { Self::MAX_INPUTS } else { 1 };
            is_origin(site.origin)
                && (1..=most_features).contains(&site.features.len())
                && site.peers.len() <= Self::MAX_PEERS
                && site.peers.iter().all(|peer| is_origin(peer.origin))
        };
        let is_positive = |value: f32| Reading::new(value).get().is_some_and(|value| value > 0.0);
        let has_settings = match self.method {
            PeersMethod::Graded { false_alarm_rate } => is_positive(false_alarm_rate),
            PeersMethod::Published(costs) | PeersMethod::Shared { costs, .. } => {
                [costs.beta, costs.miss, costs.false_alarm].into_iter().all(is_positive)
            }
        };
        has_settings
            && (cfg!(not(feature = "heap")) || self.has_names())
            && (1..=Self::MAX_SITES).contains(&self.sites.len())
            && self.sites.iter().all(is_sound)
            && self.origins.iter().is_sorted_by(|a, b| a.id < b.id)
    }
}
