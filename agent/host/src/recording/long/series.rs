//! The sensors that long form turns out to have, and the columns that they become.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::report_times::ReportTimes;

/// So many of a series' runs of one value are compared with those of other devices.
const KEPT_RUNS: usize = 256;
/// Of so many comparisons one may differ, since a slow device misses a short run.
const AGREEMENTS_A_DIFFERENCE: usize = 10;

/// One device's cells of one column.
#[derive(Default)]
pub(super) struct Series {
    pub name: String,
    pub report_times: ReportTimes,
    /// The name of its column, if all devices may have the same in that, as they do in a label's.
    column: Option<String>,
    runs: Vec<(RangeInclusive<u64>, String)>,
}

impl Series {
    pub fn new(name: String, shareable_column: Option<String>) -> Self {
        Self { name, column: shareable_column, ..Self::default() }
    }

    pub fn add(&mut self, unix_us: u64, text: &str) {
        self.report_times.add(unix_us, text);
        if self.column.is_none() || self.runs.len() == KEPT_RUNS {
            return;
        }
        match self.runs.last_mut().filter(|(_, last)| last == text) {
            Some((run, _)) => *run = unix_us.min(*run.start())..=unix_us.max(*run.end()),
            None => self.runs.push((unix_us..=unix_us, text.to_owned())),
        }
    }

    /// Whether `other` had the same value, in the middle of each run that it has one for.
    fn agreements<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = bool> + 'a {
        self.runs.iter().filter_map(|(run, text)| {
            let middle_us = run.start().midpoint(*run.end());
            other.runs.iter().find(|(run, _)| run.contains(&middle_us)).map(|(_, it)| it == text)
        })
    }
}

/// Whether a column changes, and does so for all devices alike.
fn is_shared(members: &[&Series]) -> bool {
    let Some(fullest) = members.iter().max_by_key(|it| it.runs.len()) else { return false };
    let others = members.iter().filter(|it| it.name != fullest.name);
    let both_ways = others.flat_map(|it| it.agreements(fullest).chain(fullest.agreements(it)));
    let (same, all) = both_ways.fold((0, 0), |(same, all), it| (same + usize::from(it), all + 1));
    fullest.runs.len() > 1 && same > 1 && (all - same) * AGREEMENTS_A_DIFFERENCE <= same
}

/// Makes one series of each shared column. Returns what is left, and each old one's place in that.
pub(super) fn merge_shared(all: Vec<Series>) -> (Vec<Series>, Vec<u16>) {
    let mut by_column = HashMap::<_, Vec<_>>::new();
    for series in &all {
        series.column.iter().for_each(|it| by_column.entry(it.clone()).or_default().push(series));
    }
    let shared = by_column.into_iter().filter(|(_, members)| is_shared(members));
    let mut shared: HashMap<_, Option<u16>> = shared.map(|(column, _)| (column, None)).collect();
    let (mut merged, mut places) = (Vec::new(), Vec::new());
    for mut series in all {
        // The limit on columns is within 16 bits.
        let next = merged.len() as u16;
        let place = match series.column.take().and_then(|it| Some((shared.get_mut(&it)?, it))) {
            Some((place, column)) => {
                series.name = column;
                *place.get_or_insert(next)
            }
            None => next,
        };
        places.push(place);
        if place == next {
            merged.push(series);
        }
    }
    (merged, places)
}
