//! Which columns have the time, and how far apart the rows are.

use fogline_host::failure::Failure;
use fogline_host::recording::{Column, Recording, Row, typical_period_us};
use fogline_host::settings::MAX_TEXT_BYTES;
use jiff::tz::TimeZone;

use super::InitRequest;
use super::draft::PeriodGuess;
use super::names::{has_word, words};

pub(super) const TIME_WORDS: [&str; 12] = [
    "time",
    "timestamp",
    "datetime",
    "date",
    "ts",
    "epoch",
    "unix",
    "utc",
    "elapsed",
    "seconds",
    "millis",
    "micros",
];
/// These stand for other things too, so the numbers must rise in every row.
const SHORT_TIME_WORDS: [&str; 4] = ["t", "s", "sec", "ms"];
const ROWS_LOOKED_AT: usize = 500;
const KEPT_STEPS: usize = 100_000;
const USUAL_PERIOD_US: u64 = 60_000_000;

/// How many of a column's first cells are of each kind.
#[derive(Clone, Default)]
struct StepCounts {
    filled: usize,
    dates: usize,
    times_of_day: usize,
    numbers: usize,
    /// Numbers that are a Unix time of this century, in some unit.
    epochs: usize,
    rises: usize,
    falls: usize,
    has_clock: bool,
    varies: bool,
    last: Option<String>,
}

impl StepCounts {
    fn add(&mut self, row: Row<'_>, column: Column) {
        let Some(text) = row.text(column).ok().filter(|_| !row.is_missing(column)) else { return };
        let number = row.number(column).ok().flatten();
        let text = number.as_deref().unwrap_or(text);
        let last = self.last.replace(text.to_owned());
        self.filled += 1;
        self.varies |= last.as_ref().is_some_and(|last| last != text);
        if let Ok(value) = text.parse::<f64>() {
            let last = last.and_then(|last| last.parse().ok()).unwrap_or(value);
            self.numbers += 1;
            self.epochs += usize::from(
                [1e9, 1e12, 1e15, 1e18].iter().any(|unit| (1.0..4.0).contains(&(value / unit))),
            );
            self.rises += usize::from(value > last);
            self.falls += usize::from(value < last);
            return;
        }
        // `10.03.25` is both, until other cells tell.
        self.times_of_day += usize::from(row.is_time_of_day(column));
        let time = row.unix_us(column, &TimeZone::UTC);
        self.dates += usize::from(time.map_or_else(|error| error.is_ambiguity(), |_| true));
        self.has_clock |= text.contains(':');
    }

    fn is_mostly(&self, count: usize) -> bool {
        count * 10 > self.filled * 9
    }

    fn counts_time(&self, name: &str) -> bool {
        let always_rises = self.rises > 0 && self.rises + 1 == self.filled;
        let is_named = has_word(name, &TIME_WORDS);
        let is_steady = self.falls * 20 <= self.rises && self.rises > 0;
        self.is_mostly(self.numbers)
            && (is_named && (is_steady || self.is_mostly(self.epochs))
                || always_rises
                    && (self.is_mostly(self.epochs) && !has_word(name, &["id"])
                        || matches!(&words(name)[..], [first, ..] if SHORT_TIME_WORDS.contains(&first.as_str()))
                            && self.filled > 10))
    }
}

/// The names of a time column, of a date's and a time of day's, or of none.
pub(super) fn find(
    recording: &mut Recording,
    request: &InitRequest,
) -> Result<Vec<String>, Failure> {
    if !request.time.is_empty() || recording.resampled_time().is_some() {
        return Ok(request.time.clone());
    }
    let label = request.label.as_ref().and_then(|name| recording.column(name).ok());
    let can_be_named = |column: &Column| {
        let name = recording.name(*column);
        (1..=MAX_TEXT_BYTES).contains(&name.len())
            && recording.column(name).is_ok()
            && label != Some(*column)
    };
    let mut tallies: Vec<_> = recording
        .columns()
        .filter(can_be_named)
        .map(|column| (column, StepCounts::default()))
        .collect();
    for _ in 0..ROWS_LOOKED_AT {
        let Some(row) = recording.next_row()? else { break };
        tallies.iter_mut().for_each(|(column, tally)| tally.add(row, *column));
    }
    // Of two that would do, one whose name says so, and then the first.
    tallies.sort_by_key(|(column, _)| !has_word(recording.name(*column), &TIME_WORDS));
    let first = |test: &dyn Fn(Column, &StepCounts) -> bool| {
        tallies.iter().find(|(column, tally)| test(*column, tally)).map(|(column, _)| *column)
    };
    let is_date = |tally: &StepCounts| tally.is_mostly(tally.dates);
    let moment = first(&|_, tally| is_date(tally) && tally.has_clock && tally.varies);
    let date = first(&|_, tally| is_date(tally) && !tally.has_clock);
    let time_of_day =
        first(&|column, tally| tally.is_mostly(tally.times_of_day) && Some(column) != date);
    let counts_time = |column, tally: &StepCounts| tally.counts_time(recording.name(column));
    let count = first(&|column, tally| counts_time(column, tally) && tally.is_mostly(tally.epochs))
        .or_else(|| first(&counts_time));
    let columns = match (moment, date, time_of_day) {
        (None, Some(date), Some(time_of_day)) => vec![date, time_of_day],
        _ => moment
            .or(count)
            .or(first(&|_, tally| is_date(tally) && tally.varies))
            .into_iter()
            .collect(),
    };
    Ok(columns.into_iter().map(|column| recording.name(column).to_owned()).collect())
}

/// The `time_unit` that a name such as `millis` gives, which the size of a small number cannot.
pub(super) fn unit_in_name(time: &[String]) -> Option<&'static str> {
    let [name] = time else { return None };
    let units: [(_, &[_]); 3] = [
        ("ms", &["ms", "millis", "milliseconds"]),
        ("us", &["us", "μs", "micros", "microseconds"]),
        ("s", &["s", "sec", "seconds"]),
    ];
    units.into_iter().find(|(_, words)| has_word(name, words)).map(|(unit, _)| unit)
}

/// The steps in time from each row to the next.
#[derive(Default)]
pub(super) struct TimeSteps {
    last_us: Option<u64>,
    lengths_us: Vec<u64>,
    forward: u64,
    back: u64,
    still: u64,
}

impl TimeSteps {
    pub fn add(&mut self, unix_us: u64) {
        let Some(last_us) = self.last_us.replace(unix_us) else { return };
        self.forward += u64::from(unix_us > last_us);
        self.back += u64::from(unix_us < last_us);
        self.still += u64::from(unix_us == last_us);
        if unix_us != last_us && self.lengths_us.len() < KEPT_STEPS {
            self.lengths_us.push(unix_us.abs_diff(last_us));
        }
    }

    /// To the nearest whole number.
    fn rows_per_time(&self) -> u64 {
        let moves = (self.forward + self.back).max(1);
        1 + (self.still + moves / 2) / moves
    }

    pub fn period(&self, given_us: Option<u64>, is_resampled: bool) -> PeriodGuess {
        let rows_per_time = self.rows_per_time();
        let steps_us: Vec<_> =
            self.lengths_us.iter().map(|step_us| step_us / rows_per_time).collect();
        let (length_us, reason) = match (given_us, typical_period_us(&steps_us)) {
            (Some(period_us), _) if is_resampled => {
                (period_us, "the sensors' reports are resampled to this")
            }
            (Some(period_us), _) => (period_us, "the length of a slot"),
            (None, Some(period_us)) => (period_us, "the usual step from one row to the next"),
            (None, None) => (USUAL_PERIOD_US, "a placeholder, since no column has dated times"),
        };
        PeriodGuess { length_us, reason }
    }

    pub fn warning(&self) -> Option<String> {
        if self.back * 3 > self.forward && self.back > 2 {
            Some("the rows are not in the order of time, and a replay takes them as they come. Sort them, oldest first".to_owned())
        } else if self.forward > 0 && self.rows_per_time() > 1 {
            Some(format!(
                "about {} rows share each time, and a replay plays them one after another. If a column says which sensor or device each is of, give --sensor-column",
                self.rows_per_time()
            ))
        } else {
            None
        }
    }
}
