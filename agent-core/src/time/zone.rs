//! Local time, as far as a device needs it.

use minicbor::{Decode, Encode};

use super::local_s;

const DAY_S: u64 = 86_400;

/// How far local time is ahead of UTC. It includes the next change, so that a device
/// follows that even without its gateway.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Zone {
    /// In seconds.
    #[n(0)]
    pub offset_s: i32,
    /// The Unix time at which that changes, if it ever does.
    #[n(1)]
    pub until_us: Option<u64>,
    /// The offset from then on.
    #[n(2)]
    pub later_offset_s: i32,
}

crate::snapshot::stored_as_cbor!(Zone);

impl Zone {
    pub(crate) fn offset_s_at(self, unix_us: u64) -> i32 {
        let has_changed = self.until_us.is_some_and(|until_us| until_us <= unix_us);
        if has_changed { self.later_offset_s } else { self.offset_s }
    }

    /// The local time of day in hours, from 0 up to 24.
    pub fn hours_at(self, unix_us: u64) -> f32 {
        (local_s(unix_us, self.offset_s_at(unix_us)) % DAY_S) as u32 as f32 / 3_600.0
    }
}
