//! How late a replay's labels come, if the user does not say.
//!
//! People label yesterday, and not the row before. Labels that come at once let a model repeat the
//! last one, which flatters it.

use std::collections::VecDeque;

use fogline_core::time::SECOND_US;
use fogline_engine::kinds::fusion::FusionSettings;
use fogline_engine::task::TaskPlan;
use fogline_host::failure::Failure;

use super::rows::{Rows, TableRow};

const DAY_US: u64 = 86_400 * SECOND_US;
/// A short recording must still be learned from, so the delay is at most one part in this many.
const RECORDING_PARTS: usize = 10;
const MAX_ROWS: usize = 5_000;
/// Of the rows that are read ahead to find that out.
const MAX_READINGS_AHEAD: usize = 1 << 22;

/// Reads ahead, and returns the delay in rows with the rows that it has read.
///
/// Only fusion tasks are labelled by hand as a rule. A teacher is a sensor, and answers at once.
pub(crate) fn usual_label_delay(
    plan: &TaskPlan,
    rows: &mut Rows<'_>,
) -> Result<(u64, VecDeque<TableRow>), Failure> {
    let mut ahead = VecDeque::<TableRow>::new();
    let settings =
        plan.settings_as::<FusionSettings>().filter(|_| plan.labelling.teacher.is_none());
    let Some(settings) = settings else { return Ok((0, ahead)) };
    // Sites that learn must still have the record when its label comes.
    let mut delay = MAX_ROWS.min(settings.label_window as usize / 2);
    let (slots_a_day, mut slots, mut readings) = (DAY_US / plan.schedule.period_us, 0, 0);
    while ahead.len() < RECORDING_PARTS * delay
        && readings < MAX_READINGS_AHEAD
        && let Some(row) = rows.read()?
    {
        slots += u64::from(ahead.back().is_some_and(|last| last.key != row.key));
        if slots >= slots_a_day.max(1) {
            delay = delay.min(ahead.len());
        }
        readings += row.readings.len();
        ahead.push_back(row);
    }
    Ok((delay.min(ahead.len() / RECORDING_PARTS) as u64, ahead))
}
