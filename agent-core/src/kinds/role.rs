//! Roles, and whether one fits a device.

use minicbor::{Decode, Encode};

use super::features::Features;
use super::fusion::{FusionRole, FusionSites};
use super::peers::{PeersRole, PeersSites};
use crate::built_in::{FUSION, PEERS};
use crate::cbor::encoded_len;
use crate::delivery::Link;
use crate::device::DeviceTask;
use crate::site::GivenModel;
use crate::storage::SizeCounter;
use crate::time::Schedule;
use crate::window::Feature;
use crate::wire::{Abilities, Capacity, Refusal};

/// The longest welcome, less its role.
const WELCOME_BYTES: usize = 40;

/// What one task asks of one device.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Role<'a> {
    /// When to read and to speak.
    #[n(0)]
    pub schedule: Schedule,
    /// What to do with the readings.
    #[b(1)]
    pub duty: KindRole<'a>,
}

/// The part of a [`Role`] that depends on the kind of task.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
#[cbor(flat)]
pub enum KindRole<'a> {
    /// Sites of a fusion task.
    #[n(0)]
    Fusion(#[b(0)] FusionRole<'a>),
    /// Sites of a peers task.
    #[n(1)]
    Peers(#[b(0)] PeersRole<'a>),
    /// Sources and stages of a chain task, as an encoded role that only a host can read.
    #[n(2)]
    Chain(#[cbor(n(0), with = "minicbor::bytes")] &'a [u8]),
}

impl<'a> Role<'a> {
    /// The sensor of each feature that has one.
    pub fn sensors(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.features().filter_map(Feature::sensor)
    }

    /// The features to read in every slot.
    pub fn features(&self) -> impl Iterator<Item = Feature<'a>> + use<'a> {
        match &self.duty {
            KindRole::Fusion(role) => Features::of_fusion(role),
            KindRole::Peers(role) => Features::of_peers(role),
            KindRole::Chain(_) => Features::default(),
        }
    }

    /// The sites' given classifiers.
    pub fn given(&self) -> impl Iterator<Item = GivenModel<'a>> + Clone + use<'a> {
        let (fusion, peers) = self.kinds();
        let of_fusion = fusion.into_iter().flat_map(|role| role.given());
        of_fusion.chain(peers.into_iter().flat_map(|role| role.given()))
    }

    /// The devices to listen to. `+` is all of them.
    pub fn neighbours(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.kinds().1.into_iter().flat_map(|role| role.neighbours.iter())
    }

    /// For chaining iterators, which must have one type whatever the kind.
    fn kinds(&self) -> (Option<FusionRole<'a>>, Option<PeersRole<'a>>) {
        match self.duty {
            KindRole::Fusion(role) => (Some(role), None),
            KindRole::Peers(role) => (None, Some(role)),
            KindRole::Chain(_) => (None, None),
        }
    }

    /// What a device must be able to do.
    pub fn abilities(&self) -> Abilities {
        let (kind, has_models) = match self.duty {
            KindRole::Fusion(role) => {
                (Abilities::FUSION, role.sites.iter().any(|site| site.model.is_some()))
            }
            KindRole::Peers(role) => {
                (Abilities::PEERS, role.sites.iter().any(|site| site.model.is_some()))
            }
            KindRole::Chain(_) => (Abilities::CHAIN, false),
        };
        Abilities(kind.0 | if has_models { Abilities::MODELS.0 } else { 0 })
    }

    /// The storage that the role takes on a device of this capacity.
    pub fn memory_bytes(&self, capacity: Capacity) -> u32 {
        self.measure(encoded_len(self), capacity)
    }

    /// Not inlined, so that its task has left a board's stack before the real one is built.
    #[inline(never)]
    fn measure(&self, encoded_bytes: usize, capacity: Capacity) -> u32 {
        let mut counter = SizeCounter::default();
        DeviceTask::new(&mut counter, self, encoded_bytes, capacity).build_sites(
            &mut counter,
            self,
            capacity,
        );
        u32::try_from(counter.asked_bytes()).unwrap_or(u32::MAX)
    }

    /// Checks the role against a device that has `free_bytes` left, and returns what it takes.
    pub fn fit(&self, capacity: Capacity, free_bytes: u32) -> Result<u32, Refusal> {
        self.fit_encoded(encoded_len(self), capacity, free_bytes)
    }

    pub(crate) fn fit_encoded(
        &self,
        encoded_bytes: usize,
        capacity: Capacity,
        free_bytes: u32,
    ) -> Result<u32, Refusal> {
        let duty_is_sound = match self.duty {
            KindRole::Fusion(role) => FUSION && role.is_sound(),
            KindRole::Peers(role) => PEERS && role.is_sound(),
            #[cfg(feature = "heap")]
            KindRole::Chain(role) => {
                crate::wire::decode(role).is_ok_and(|role| super::chain::ChainRole::is_sound(&role))
            }
            #[cfg(not(feature = "heap"))]
            KindRole::Chain(_) => false,
        };
        if !duty_is_sound || self.schedule.period_us == 0 || !self.features().all(Feature::is_sound)
        {
            return Err(Refusal::Unsupported);
        }
        let longest_envelope =
            self.message_sizes().longest_bytes + Link::<SizeCounter>::ENVELOPE_OVERHEAD_BYTES;
        if longest_envelope.max(WELCOME_BYTES + encoded_bytes) > capacity.packet_bytes as usize {
            return Err(Refusal::PacketTooSmall);
        }
        match self.measure(encoded_bytes, capacity) {
            needed_bytes if needed_bytes <= free_bytes => Ok(needed_bytes),
            needed_bytes => Err(Refusal::TooLarge { needed_bytes, free_bytes }),
        }
    }

    pub(crate) fn message_sizes(&self) -> MessageSizes {
        let mut sizes = MessageSizes::default();
        let mut count = |bytes: usize| {
            sizes.longest_bytes = sizes.longest_bytes.max(bytes);
            sizes.one_slot_bytes += bytes + Link::<SizeCounter>::QUEUE_OVERHEAD_BYTES;
        };
        match &self.duty {
            KindRole::Fusion(role) => {
                FusionSites::<SizeCounter>::longest_messages(role).for_each(count)
            }
            KindRole::Peers(role) => count(PeersSites::<SizeCounter>::longest_message_bytes(role)),
            KindRole::Chain(_) => {}
        }
        sizes
    }
}

/// Of the longest message of each site.
#[derive(Clone, Copy, Default)]
pub struct MessageSizes {
    longest_bytes: usize,
    /// What they take in a queue together.
    pub one_slot_bytes: usize,
}
