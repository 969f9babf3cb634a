//! A gateway that starts with its clock behind its own history waits for the clock to be set.
//!
//! It opens no session meanwhile. So its devices keep their own time, and spool their readings.

use fogline_core::Instant;
use fogline_core::time::SECOND_US;

use crate::clock::{LONGEST_HOLD_US, Now};
use crate::history::TaskHistory;
use crate::settings::TaskShape;

const YEAR_US: u64 = 365 * 86_400 * SECOND_US;
/// 2026. A clock that shows less has not been set.
const EARLIEST_DATE_US: u64 = 56 * YEAR_US;
/// Records this far ahead of a plausible clock were dated by a wrong one.
const FURTHEST_BEHIND_US: u64 = 5 * YEAR_US;
/// For this little, or two slots, an engine merely pauses.
const LEAST_BEHIND_US: u64 = 10 * SECOND_US;

#[derive(Clone, Copy, Debug)]
pub struct ClockHold {
    /// The end of the newest record.
    pub until_us: u64,
    give_up_at: Instant,
}

impl ClockHold {
    pub fn needed(now: Now, history: &TaskHistory, shape: &TaskShape) -> Option<Self> {
        let plausible_us = now.unix_us.max(EARLIEST_DATE_US) + FURTHEST_BEHIND_US;
        let until_us = history.recorded_to_us(plausible_us)?.saturating_sub(shape.horizon_us());
        let is_behind = until_us > now.unix_us + LEAST_BEHIND_US.max(2 * shape.step_us());
        is_behind.then(|| Self { until_us, give_up_at: now.instant.after(LONGEST_HOLD_US) })
    }

    pub fn is_over(self, now: Now) -> bool {
        now.unix_us >= self.until_us || now.instant >= self.give_up_at
    }

    /// Whether a label that ends then may have been meant for the present, and dated by this clock.
    pub fn is_in_doubt(self, now: Now, end_us: u64) -> bool {
        (now.unix_us.saturating_sub(LONGEST_HOLD_US)..=self.until_us).contains(&end_us)
    }
}
