//! Which columns tell several devices' rows apart, as rtl_433's `id` does.
//!
//! A name only makes a column a candidate. It is an id if its values report over the same time.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use jiff::tz::TimeZone;

use crate::recording::cells::{TimeContext, is_value};
use crate::recording::table::{Column, Recording};
use crate::recording::{MAX_COLUMNS, RecordingError, parse_id};

/// An `id` with more values than this counts rows or packets, unless a few have most of the rows, as
/// a home's own sensors have among those of passing cars.
const MAX_PLAIN_IDS: usize = 99;
const FEW_IDS: usize = 32;
/// A device may write a few rows in a row, such as one for each of its sensors.
const MAX_ROWS_A_TURN: u64 = 8;

/// A column that may be an id.
pub(super) struct Candidate {
    pub column: Column,
    pub kind: NameKind,
}

/// What a candidate's name says. The likeliest ids come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum NameKind {
    Id,
    /// A radio may change its channel for every packet.
    Channel,
    /// Such as `room`, which may as well be a state.
    IdOrState,
    /// Such as `sensor` in a table with no `value`, in which a number may as well be a reading.
    IdOrReading,
    /// One sensor's readings in two units are never one series.
    Unit,
}

/// The rows that have one value.
#[derive(Clone)]
struct Reports {
    /// Rows of one time count once.
    rows: u64,
    /// Runs of rows.
    turns: u64,
    first_us: u64,
    last_us: u64,
    /// The time of its last row, and the step to that.
    previous: (u64, u64),
    /// The hashes of all candidates' first cells.
    beside: Vec<Option<u64>>,
}

/// The values of a candidate, or of the columns that are known to name the sensor.
#[derive(Clone, Default)]
struct Values {
    by_hash: HashMap<u64, Reports>,
    is_ruled_out: bool,
    has_numbers: bool,
    last: Option<(u64, u64)>,
    /// Steps from a row to the next with its value, and those about as long as the one before.
    steps: u64,
    even_steps: u64,
    /// By candidate: whether that has differed among rows with one value of this.
    is_split_by: Vec<bool>,
}

impl Values {
    fn add(&mut self, hash: u64, unix_us: u64, row: &[Option<u64>]) {
        let reports = self.by_hash.entry(hash).or_insert_with(|| Reports {
            rows: 0,
            turns: 0,
            first_us: unix_us,
            last_us: unix_us,
            previous: (unix_us, 0),
            beside: row.to_vec(),
        });
        let step_us = unix_us.abs_diff(reports.previous.0);
        let (_, last_step_us) = std::mem::replace(&mut reports.previous, (unix_us, step_us));
        self.steps += u64::from(reports.rows > 0);
        self.even_steps += u64::from(4 * step_us.abs_diff(last_step_us) < step_us);
        let last = self.last.replace((hash, unix_us));
        reports.rows += u64::from(last != Some((hash, unix_us)));
        reports.turns += u64::from(last.is_none_or(|(last, _)| last != hash));
        reports.first_us = reports.first_us.min(unix_us);
        reports.last_us = reports.last_us.max(unix_us);
        let beside = reports.beside.iter_mut().zip(row);
        for (is_split, (first, now)) in self.is_split_by.iter_mut().zip(beside) {
            *is_split |= now.is_some_and(|now| *first.get_or_insert(now) != now);
        }
        self.is_ruled_out |= self.by_hash.len() > MAX_COLUMNS;
    }

    /// Whether each value has a row at even steps, as one device has.
    fn are_periodic(&self) -> bool {
        2 * self.even_steps > self.steps
    }

    fn count_packets(&self) -> bool {
        let mut rows = Vec::from_iter(self.by_hash.values().map(|it| it.rows));
        rows.sort_unstable();
        rows.len() > MAX_PLAIN_IDS
            && 2 * rows.iter().rev().take(FEW_IDS).sum::<u64>() < rows.iter().sum()
    }

    /// Whether these tell devices apart among rows that `so_far` does not.
    fn are_ids(&self, kind: NameKind, so_far: &Self) -> bool {
        let is_one_device = so_far.are_periodic() && !self.are_periodic();
        match kind {
            NameKind::Id => self.are_concurrent(false),
            NameKind::Channel => self.are_concurrent(false) && !is_one_device,
            NameKind::IdOrReading if self.has_numbers => {
                self.are_concurrent(true) && self.are_periodic() && !so_far.are_periodic()
                    || self.have_overlapping_blocks()
            }
            NameKind::IdOrState | NameKind::IdOrReading => {
                self.are_concurrent(true) && !is_one_device
            }
            NameKind::Unit => true,
        }
    }

    /// Whether they take turns, or each has a block of rows and those are of the same time.
    fn are_concurrent(&self, may_be_state: bool) -> bool {
        let all = || self.by_hash.values();
        let (rows, turns) =
            all().fold((0, 0), |(rows, turns), it| (rows + it.rows, turns + it.turns));
        let takes_turns = |it: &Reports| it.turns > 2 && it.rows <= MAX_ROWS_A_TURN * it.turns;
        all().any(takes_turns) && (!may_be_state || rows <= 2 * turns)
            || self.have_overlapping_blocks()
    }

    fn have_overlapping_blocks(&self) -> bool {
        let blocks = self.by_hash.values().filter(|it| it.turns == 1 && it.rows > 1);
        let mut blocks = Vec::from_iter(blocks.map(|it| (it.first_us, it.last_us)));
        blocks.sort_unstable();
        blocks.windows(2).any(|pair| pair[1].0 < pair[0].1)
    }
}

/// The ids among some candidates, and those that say no more than the ids and `known` do.
#[derive(Default)]
pub(super) struct Ids {
    pub needed: Vec<Column>,
    pub redundant: Vec<Column>,
}

/// Reads `table` through. `known` name the sensor already. Of two that say the same, the first is taken.
pub(super) fn find(
    mut table: Recording,
    (date, time_of_day): (Column, Option<Column>),
    known: &[Column],
    candidates: &[Candidate],
) -> Result<Ids, RecordingError> {
    let mut of_known = Values { is_split_by: vec![false; candidates.len()], ..Values::default() };
    let (mut of_candidates, hasher) =
        (vec![of_known.clone(); candidates.len()], RandomState::new());
    while !of_candidates.iter().all(|it| it.is_ruled_out)
        && !of_known.is_ruled_out
        && let Some(row) = table.next_row()?
    {
        // Only the order of times matters here, and a bad one is reported by whoever reads it.
        let time = row.follow(&mut TimeContext::default(), date, time_of_day, &TimeZone::UTC);
        let Ok(unix_us) = time else { continue };
        let hash = |it: &Candidate| {
            let has_no_unit = it.kind == NameKind::Unit && row.is_missing(it.column);
            (!has_no_unit).then(|| hasher.hash_one(row.cell(it.column)))
        };
        let hashes = Vec::from_iter(candidates.iter().map(hash));
        let sensor = hasher.hash_one(Vec::from_iter(known.iter().map(|it| row.cell(*it))));
        of_known.add(sensor, unix_us, &hashes);
        for ((values, hash), candidate) in of_candidates.iter_mut().zip(&hashes).zip(candidates) {
            if let Some(hash) = hash.filter(|_| !values.is_ruled_out) {
                values.add(hash, unix_us, &hashes);
                let cell = row.cell(candidate.column);
                if candidate.kind == NameKind::IdOrReading && is_value(cell) {
                    values.has_numbers = true;
                    values.is_ruled_out |= parse_id(cell).is_none();
                }
            }
        }
    }
    let (mut ids, mut chosen) = (Ids::default(), vec![&of_known]);
    for (place, (candidate, values)) in candidates.iter().zip(&of_candidates).enumerate() {
        let is_plain = table.name(candidate.column).eq_ignore_ascii_case("id");
        if values.is_ruled_out || is_plain && values.count_packets() {
            continue;
        } else if !chosen.iter().all(|it| it.is_split_by[place]) {
            // A reading that happens to be steady is still one.
            ids.redundant.extend(Some(candidate.column).filter(|_| !values.has_numbers));
        } else if values.are_ids(candidate.kind, chosen[chosen.len() - 1]) {
            ids.needed.push(candidate.column);
            chosen.push(values);
        }
    }
    Ok(ids)
}
