//! How a gateway asks a host which features it has. It needs no role and no session.

use alloc::string::String;
use alloc::vec::Vec;

use minicbor::{Decode, Encode};

use crate::cbor::encoded_len;

/// One feature that a device can give.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct ListedFeature {
    /// As a role names it.
    #[n(0)]
    pub name: String,
    /// Its present value, for people.
    #[n(1)]
    pub value: Option<String>,
}

/// The listing of a device's features, on its control channel.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum FeatureListing {
    /// The gateway asks.
    #[n(37)]
    Survey,
    /// The device's answer.
    #[n(38)]
    Features {
        /// Those that fit in a packet.
        #[n(0)]
        features: Vec<ListedFeature>,
        /// How many more it has.
        #[n(1)]
        left_out: u32,
    },
}

impl FeatureListing {
    /// The most that one answer's features take together.
    pub const MAX_BYTES: usize = 60 << 10;

    /// The answer with as many of the first features as fit.
    pub fn answer(mut features: Vec<ListedFeature>) -> Self {
        let mut bytes = 0;
        let fits = |feature: &&ListedFeature| {
            bytes += encoded_len(*feature);
            bytes <= Self::MAX_BYTES
        };
        let fitting = features.iter().take_while(fits).count();
        let left_out = (features.len() - fitting) as u32;
        features.truncate(fitting);
        Self::Features { features, left_out }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{Capacity, to_vec};

    #[test]
    fn an_answer_fits_a_packet_and_counts_the_rest() {
        let feature = |place| ListedFeature { name: format!("{place:097}"), value: None };
        let answer = FeatureListing::answer((0..1_000).map(feature).collect());
        assert!(to_vec(&answer).len() <= Capacity::HOST.packet_bytes as usize);
        let features = (0..614).map(feature).collect();
        assert_eq!(answer, FeatureListing::Features { features, left_out: 386 });
    }
}
