//! The usual reading, by type of day and time of day.

use super::mean::Mean;
use crate::storage::Storage;
use crate::time::{SECOND_US, local_s};

const BIN_S: u64 = 1_800;
const BINS_A_DAY: u64 = 86_400 / BIN_S;
const DAYS_REMEMBERED: u64 = 5;
/// Beyond this, an `f32` mean would stop moving.
const LONGEST_MEMORY: u64 = 1 << 16;

/// A half-hour of a weekday, or of a day of the weekend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ProfileSlot(usize);

impl ProfileSlot {
    pub fn at(unix_us: u64, zone_offset_s: i32) -> Self {
        let bin = local_s(unix_us, zone_offset_s) / BIN_S;
        // 1970 began on a Thursday.
        let is_weekend = (bin / BINS_A_DAY + 3) % 7 >= 5;
        Self((u64::from(is_weekend) * BINS_A_DAY + bin % BINS_A_DAY) as usize)
    }
}

pub(super) struct Profile<S: Storage> {
    bins: S::Slice<Mean>,
    memory: u32,
}

crate::stored!(Profile<S: Storage> { bins });

impl<S: Storage> Profile<S> {
    pub fn new(storage: &mut S, period_us: u64) -> Self {
        let slots_per_bin = (BIN_S * SECOND_US / period_us.max(1)).max(1);
        Self {
            bins: storage.take(2 * BINS_A_DAY as usize),
            memory: (DAYS_REMEMBERED * slots_per_bin).min(LONGEST_MEMORY) as u32,
        }
    }

    pub fn inherit(&mut self, old: &Self) {
        self.bins.copy_from_slice(&old.bins);
    }

    /// Returns what was usual until now, and learns the reading.
    pub fn get_and_update(&mut self, ProfileSlot(bin): ProfileSlot, reading: f32) -> Option<f32> {
        let usual = self.bins[bin].get();
        let reading = self.bins[bin].admit(reading);
        self.bins[bin].add(reading, self.memory);
        usual
    }
}
