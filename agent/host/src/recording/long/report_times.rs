//! How often sensors report, and so how long a slot is and how long a value holds.

use crate::recording::cells::{is_missing, split_unit};
use crate::recording::layout::Layout;

const SECOND_US: u64 = 1_000_000;
const HOUR_US: u64 = 3_600 * SECOND_US;
const DAY_US: u64 = 24 * HOUR_US;
const USUAL_PERIOD_US: u64 = 60 * SECOND_US;
const KEPT_STEPS: usize = 255;
/// A sensor is taken for silent after this many of its longer steps.
const MISSED_REPORTS: u64 = 3;
/// What people set a logger to, in milliseconds.
const ROUND_PERIODS_MS: [u64; 30] = [
    1, 2, 5, 10, 20, 50, 100, 200, 250, 500, 1000, 2000, 5000, 10_000, 15_000, 20_000, 30_000,
    60_000, 120_000, 300_000, 600_000, 900_000, 1_200_000, 1_800_000, 3_600_000, 7_200_000,
    10_800_000, 21_600_000, 43_200_000, 86_400_000,
];

/// The median of the steps between times, rounded to a period that somebody would choose.
pub fn typical_period_us(steps_us: &[u64]) -> Option<u64> {
    let median_us = quantile(steps_us, 50)?.clamp(1000, 7 * DAY_US);
    let round_us = ROUND_PERIODS_MS.iter().map(|period_ms| period_ms * 1000);
    let nearest_us = round_us.min_by_key(|period_us| period_us.abs_diff(median_us))?;
    let unit_us = if median_us >= 10 * SECOND_US { SECOND_US } else { 1000 };
    // A loop that sleeps for a round time takes a little longer, and the shorter period merges no rows.
    let is_near =
        (nearest_us - nearest_us / 50..=nearest_us + nearest_us / 10).contains(&median_us);
    Some(if is_near { nearest_us } else { median_us / unit_us * unit_us })
}

fn quantile(values: &[u64], percent: usize) -> Option<u64> {
    let mut values = values.to_vec();
    values.sort_unstable();
    values.get(values.len().saturating_sub(1) * percent / 100).copied()
}

/// Steps from all over a recording, since its start may be unlike the rest.
#[derive(Default)]
struct StepSample {
    steps_us: Vec<u64>,
    seen: usize,
}

impl StepSample {
    fn add(&mut self, step_us: u64) {
        self.seen += 1;
        if self.seen <= KEPT_STEPS {
            return self.steps_us.push(step_us);
        }
        let place = fastrand::Rng::with_seed(self.seen as u64).u64(..self.seen as u64);
        self.steps_us.get_mut(place as usize).into_iter().for_each(|kept| *kept = step_us);
    }
}

/// One sensor's reports, in the file's order.
#[derive(Default)]
pub(super) struct ReportTimes {
    last: Option<(u64, String)>,
    /// From one whole hour to another, as Home Assistant's statistics are where its states have been purged.
    hourly_steps: StepSample,
    other_steps: StepSample,
    /// It has repeated itself or given a quantity, which a switch that reports changes does not.
    is_periodic: bool,
    has_quantities: bool,
}

impl ReportTimes {
    pub fn add(&mut self, unix_us: u64, text: &str) {
        let is_quantity =
            text.len() > 1 && split_unit(text).0.parse::<f64>().is_ok() && !is_missing(text);
        self.is_periodic |= is_quantity;
        self.has_quantities |= is_quantity;
        if let Some((last_us, last_text)) = self.last.replace((unix_us, text.to_owned()))
            && last_us != unix_us
        {
            self.is_periodic |= last_text == text;
            let is_hourly = [last_us, unix_us].iter().all(|it| it.is_multiple_of(HOUR_US));
            let steps = if is_hourly { &mut self.hourly_steps } else { &mut self.other_steps };
            steps.add(last_us.abs_diff(unix_us));
        }
    }

    /// Those of the kind that it has more of.
    fn usual_steps_us(&self) -> &[u64] {
        &std::cmp::max_by_key(&self.hourly_steps, &self.other_steps, |it| it.seen).steps_us
    }
}

pub(super) struct Timing {
    pub period_us: u64,
    /// How long after a slot's start a report still belongs to it.
    pub slack_us: u64,
    /// For each sensor, how long its value holds.
    pub max_ages_us: Vec<u64>,
    /// A longer silence of all sensors is a gap in the recording, and has no rows.
    pub longest_silence_us: u64,
}

pub(super) fn timing(report_times: &[ReportTimes], logs_changes: bool, layout: &Layout) -> Timing {
    let period_of = |steps_us: fn(&ReportTimes) -> Option<&[u64]>| {
        let medians = report_times.iter().filter_map(|it| quantile(steps_us(it)?, 50));
        typical_period_us(&Vec::from_iter(medians))
    };
    let has_states = logs_changes && report_times.iter().any(|it| it.other_steps.seen > 0);
    let own_period_us = if has_states {
        // How often switches change says nothing of how soon an answer is wanted.
        period_of(|it| it.has_quantities.then_some(&it.other_steps.steps_us))
    } else {
        period_of(|it| it.is_periodic.then(|| it.usual_steps_us()))
            .or_else(|| period_of(|it| Some(it.usual_steps_us())).filter(|_| !logs_changes))
    };
    let period_us = layout.period_us.or(own_period_us).unwrap_or(USUAL_PERIOD_US);
    let own_age_us = |report_times: &ReportTimes| {
        let step_us = quantile(report_times.usual_steps_us(), 90).unwrap_or(period_us);
        (report_times.is_periodic && !logs_changes).then(|| step_us.saturating_mul(MISSED_REPORTS))
    };
    let ages_us = report_times
        .iter()
        .map(|report_times| layout.max_age_us.or_else(|| own_age_us(report_times)));
    // The switches of an empty house are silent for a weekend.
    let usual_silence_us = if logs_changes { 7 * DAY_US } else { DAY_US };
    Timing {
        period_us,
        // Loggers jitter. A log of changes does not, and a live slot has only what came before it.
        slack_us: if logs_changes { 0 } else { period_us.div_ceil(2) - 1 },
        longest_silence_us: ages_us.clone().flatten().max().unwrap_or(usual_silence_us),
        max_ages_us: ages_us.map(|age_us| age_us.unwrap_or(u64::MAX)).collect(),
    }
}
