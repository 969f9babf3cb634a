//! Which columns tell several devices' rows apart, as rtl_433's `id` does.
//!
//! A name only makes a column a candidate. It is an id if its values report over the same time.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use jiff::tz::TimeZone;

use crate::recording::cells::{TimeContext, is_value};
use crate::recording::table::{Column, Recording};
use crate::recording::{MAX_COLUMNS, RecordingError};

/// An `id` with more values than this counts rows or packets.
const MAX_PLAIN_IDS: usize = 99;
/// A device may write a few rows in a row, such as one for each of its sensors.
const MAX_ROWS_A_TURN: u64 = 8;

/// A column that may be an id.
pub(super) struct Candidate {
    pub column: Column,
    /// Its name, such as `room`, may as well be that of a state, which changes now and then.
    pub may_be_state: bool,
    /// Otherwise a number in it is a reading, as in a column called `sensor`.
    pub may_be_number: bool,
}

/// The rows that have one value.
struct Reports {
    /// Rows of one time count once.
    rows: u64,
    /// Runs of rows.
    turns: u64,
    first_us: u64,
    last_us: u64,
    /// The hashes of all candidates' cells in its first row.
    beside: Vec<u64>,
}

/// The values of a candidate, or of the columns that are known to name the sensor.
struct Values {
    by_hash: HashMap<u64, Reports>,
    most: usize,
    last: Option<(u64, u64)>,
    /// By candidate: whether that has differed among rows with one value of this.
    is_split_by: Vec<bool>,
}

impl Values {
    fn is_ruled_out(&self) -> bool {
        self.by_hash.len() > self.most
    }

    fn add(&mut self, hash: u64, unix_us: u64, row: &[u64]) {
        let reports = self.by_hash.entry(hash).or_insert_with(|| Reports {
            rows: 0,
            turns: 0,
            first_us: unix_us,
            last_us: unix_us,
            beside: row.to_vec(),
        });
        let last = self.last.replace((hash, unix_us));
        reports.rows += u64::from(last != Some((hash, unix_us)));
        reports.turns += u64::from(last.is_none_or(|(last, _)| last != hash));
        reports.first_us = reports.first_us.min(unix_us);
        reports.last_us = reports.last_us.max(unix_us);
        for ((is_split, first), now) in self.is_split_by.iter_mut().zip(&reports.beside).zip(row) {
            *is_split |= first != now;
        }
    }

    /// Whether they take turns, or each has a block of rows and those are of the same time.
    fn are_concurrent(&self, may_be_state: bool) -> bool {
        let all = || self.by_hash.values();
        let (rows, turns) =
            all().fold((0, 0), |(rows, turns), it| (rows + it.rows, turns + it.turns));
        let takes_turns = |it: &Reports| it.turns > 2 && it.rows <= MAX_ROWS_A_TURN * it.turns;
        let blocks = all().filter(|it| it.turns == 1 && it.rows > 1);
        let mut blocks = Vec::from_iter(blocks.map(|it| (it.first_us, it.last_us)));
        blocks.sort_unstable();
        all().any(takes_turns) && (!may_be_state || rows <= 2 * turns)
            || blocks.windows(2).any(|pair| pair[1].0 < pair[0].1)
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
    let values = |most| Values {
        by_hash: HashMap::new(),
        most,
        last: None,
        is_split_by: vec![false; candidates.len()],
    };
    let is_plain = |it: &Candidate| table.name(it.column).eq_ignore_ascii_case("id");
    let most = |it| if is_plain(it) { MAX_PLAIN_IDS } else { MAX_COLUMNS };
    let mut of_candidates = Vec::from_iter(candidates.iter().map(|it| values(most(it))));
    let (mut of_known, hasher) = (values(MAX_COLUMNS), RandomState::new());
    while !of_candidates.iter().all(Values::is_ruled_out)
        && !of_known.is_ruled_out()
        && let Some(row) = table.next_row()?
    {
        // Only the order of times matters here, and a bad one is reported by whoever reads it.
        let time = row.follow(&mut TimeContext::default(), date, time_of_day, &TimeZone::UTC);
        let Ok(unix_us) = time else { continue };
        let hashes =
            Vec::from_iter(candidates.iter().map(|it| hasher.hash_one(row.cell(it.column))));
        let sensor = hasher.hash_one(Vec::from_iter(known.iter().map(|it| row.cell(*it))));
        of_known.add(sensor, unix_us, &hashes);
        for ((values, hash), candidate) in of_candidates.iter_mut().zip(&hashes).zip(candidates) {
            if !values.is_ruled_out() {
                values.add(*hash, unix_us, &hashes);
                if !candidate.may_be_number && is_value(row.cell(candidate.column)) {
                    values.most = 0;
                }
            }
        }
    }
    let (mut ids, mut chosen) = (Ids::default(), vec![&of_known]);
    for (place, (candidate, values)) in candidates.iter().zip(&of_candidates).enumerate() {
        if values.is_ruled_out() {
            continue;
        } else if !chosen.iter().all(|it| it.is_split_by[place]) {
            ids.redundant.push(candidate.column);
        } else if values.are_concurrent(candidate.may_be_state) {
            ids.needed.push(candidate.column);
            chosen.push(values);
        }
    }
    Ok(ids)
}
