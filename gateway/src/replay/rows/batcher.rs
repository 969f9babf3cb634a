//! Batches the rows of a fast recording, which are samples, into one record for each period.
//!
//! A record's readings are a table with a line for each tick of the task's highest rate, as
//! `RowSensors` expects them.

use fogline_core::learn::Class;
use fogline_core::time::SECOND_US;
use fogline_core::{Key, Reading};
use fogline_engine::task::TaskPlan;
use fogline_host::failure::Failure;
use tracing::warn;

use super::{TableRow, dated_us};

/// Of one record, in memory.
const MAX_READINGS: usize = 1 << 26;
/// Rows may share a time, as where a logger writes whole seconds, for this long.
const LONGEST_LEAD_US: u64 = SECOND_US;

pub(crate) struct SampleBatcher {
    per_slot: u64,
    period_us: u64,
    /// The tick of the last row that was used, counted from 1970.
    last_tick: Option<u64>,
    last_time_us: u64,
    /// Added to each row's tick, to make up for times that stepped back.
    shift: u64,
    batch: Option<SampleBatch>,
    surplus_rows: u64,
}

struct SampleBatch {
    record: TableRow,
    /// For each column of labels, each class with its count of rows. The latest is last.
    labels: Vec<Vec<(Class, u32)>>,
}

impl SampleBatcher {
    /// `None` for a task that takes one row as one record.
    pub fn new(plan: &TaskPlan) -> Option<Self> {
        Some(plan.samples_a_slot().into()).filter(|per_slot| *per_slot > 1).map(|per_slot| Self {
            per_slot,
            period_us: plan.schedule.period_us,
            last_tick: None,
            last_time_us: 0,
            shift: 0,
            batch: None,
            surplus_rows: 0,
        })
    }

    /// Refuses a task whose fast recording could not be played.
    pub fn check(plan: &TaskPlan) -> Result<(), Failure> {
        let columns = plan.settings.recorded_columns();
        let (per_slot, width) = (plan.samples_a_slot() as usize, columns.features.len());
        let cause = if per_slot > 1 && columns.source.is_some() {
            "a task that samples faster than its period needs a recording with a column for each room's sensor. Remove `each_column`".to_owned()
        } else if per_slot.saturating_mul(width) > MAX_READINGS {
            format!(
                "a replay holds up to {MAX_READINGS} samples a period, and this task takes {per_slot} of each of {width} columns. Shorten `period`"
            )
        } else {
            return Ok(());
        };
        Err(Failure::BadInput(cause))
    }

    /// Takes a row, and returns the previous record if the row begins a new one.
    pub fn add(&mut self, unix_us: Option<u64>, row: TableRow) -> Option<TableRow> {
        let Some(tick) = self.tick_of(unix_us) else {
            self.surplus_rows += 1;
            return None;
        };
        self.last_tick = Some(tick);
        // A slot is sensed at its start, from the samples of the period before.
        let (key, width) = (Key(tick / self.per_slot).next(), row.readings.len());
        let complete =
            self.batch.take_if(|batch| batch.record.key != key).map(SampleBatch::into_record);
        let batch = self.batch.get_or_insert_with(|| {
            let readings = vec![Reading::MISSING; self.per_slot as usize * width];
            let labels = vec![Vec::new(); row.labels.len()];
            SampleBatch { record: TableRow { key, readings, ..row.clone() }, labels }
        });
        let line = (tick % self.per_slot) as usize;
        batch.record.readings[line * width..][..width].copy_from_slice(&row.readings);
        batch.record.item = row.item;
        for (counts, label) in batch.labels.iter_mut().zip(row.labels) {
            let Some(class) = label else { continue };
            let place = counts.iter().position(|(counted, _)| *counted == class);
            let so_far = place.map_or(0, |place| counts.remove(place).1);
            counts.push((class, so_far + 1));
        }
        complete
    }

    /// The last record.
    pub fn finish(&mut self) -> Option<TableRow> {
        if let rows @ 1.. = std::mem::take(&mut self.surplus_rows) {
            let rate_hz = self.ticks_in(1_000 * SECOND_US) as f64 / 1e3;
            warn!(
                "left out {rows} rows that came faster than the task's rate of {rate_hz} Hz, as a device would miss them"
            );
        }
        self.batch.take().map(SampleBatch::into_record)
    }

    fn ticks_in(&self, span_us: u64) -> u64 {
        let (scaled, period_us) =
            (u128::from(span_us) * u128::from(self.per_slot), u128::from(self.period_us));
        ((scaled + period_us / 2) / period_us) as u64
    }

    /// The nearest free tick. `None` if the rows are coming faster than the rate.
    fn tick_of(&mut self, unix_us: Option<u64>) -> Option<u64> {
        let free = self.last_tick.map(|last| last + 1);
        let Some(unix_us) = unix_us else {
            return free.or_else(|| Some(self.ticks_in(dated_us(0, self.period_us))));
        };
        let unix_us = dated_us(unix_us, self.period_us);
        let own = self.ticks_in(unix_us);
        if std::mem::replace(&mut self.last_time_us, unix_us) > unix_us + LONGEST_LEAD_US {
            self.shift = free.unwrap_or(0).saturating_sub(own);
        }
        let due = own + self.shift;
        let tick = due.max(free.unwrap_or(0));
        (tick - due <= self.ticks_in(LONGEST_LEAD_US)).then_some(tick)
    }
}

impl SampleBatch {
    /// The record's label is the commonest of its rows, and the latest on a tie.
    fn into_record(self) -> TableRow {
        let commonest =
            |counts: Vec<(Class, u32)>| Some(counts.into_iter().max_by_key(|it| it.1)?.0);
        TableRow { labels: self.labels.into_iter().map(commonest).collect(), ..self.record }
    }
}

#[cfg(test)]
mod tests {
    use fogline_engine::testing::parse;

    use super::*;
    use crate::replay::rows::RowItem;

    const START_S: u64 = 1_800_000_000;

    /// Batches rows at 4 Hz, whose value is their number. Each record is its slot, its samples and its label.
    fn batch_rows(rows: &[(Option<f64>, u8)]) -> Vec<(u64, String, u8)> {
        let deployment = parse(
            "name = 'x'\n[tasks.t]\nkind = 'fusion'\nclasses = [0, 1]\nperiod = '1s'
            sites.a.features = [{ input = 'a', rate = 4, operation = 'mean' }]",
        );
        let mut batcher = SampleBatcher::new(&deployment.tasks[0]).unwrap();
        let mut records = Vec::new();
        for (number, &(at_s, class)) in rows.iter().enumerate() {
            let (readings, labels) = (vec![Reading::new(number as f32)], vec![Some(Class(class))]);
            let row = TableRow { key: Key(0), readings, labels, item: RowItem::default() };
            let unix_us = at_s.map(|at_s| START_S * SECOND_US + (at_s * 1e6) as u64);
            records.extend(batcher.add(unix_us, row));
        }
        records.extend(batcher.finish());
        let text = |reading: &Reading| {
            reading.get().map_or("-".to_owned(), |it| format!("{:x}", it as u8))
        };
        let first = records[0].key.0;
        let brief = |it: TableRow| {
            (it.key.0 - first, it.readings.iter().map(text).collect(), it.labels[0].unwrap().0)
        };
        records.into_iter().map(brief).collect()
    }

    fn samples(times_s: &[f64]) -> Vec<String> {
        let rows: Vec<_> = times_s.iter().map(|at_s| (Some(*at_s), 0)).collect();
        batch_rows(&rows)
            .into_iter()
            .map(|(slot, samples, _)| format!("{slot}:{samples}"))
            .collect()
    }

    #[test]
    fn undated_rows_fill_one_period_after_another_and_the_commonest_label_wins() {
        let records = batch_rows(&[0, 0, 0, 1, 0, 1, 0, 1, 1].map(|class| (None, class)));
        let expected = [(0, "0123", 0), (1, "4567", 1), (2, "8---", 1)];
        assert_eq!(records, expected.map(|(slot, text, class)| (slot, text.to_owned(), class)));
    }

    #[test]
    fn rows_go_by_their_times_through_jitter_coarse_times_gaps_and_steps_back() {
        assert_eq!(samples(&[0.0, 0.3, 0.45, 0.76, 1.25, 5.0]), ["0:0123", "1:-4--", "5:5---"]);
        assert_eq!(samples(&[0.0, 0.0, 0.0, 0.0, 1.0, 1.0]), ["0:0123", "1:45--"]);
        assert_eq!(samples(&[9.0, 9.25, 0.0, 0.25, 0.75]), ["0:0123", "1:-4--"]);
    }

    #[test]
    fn a_recording_at_twice_the_rate_is_thinned_and_not_slowed_down() {
        let times_s: Vec<_> = (0..16).map(|row| f64::from(row) / 8.0).collect();
        assert_eq!(samples(&times_s), ["0:0123", "1:4567", "2:89bd", "3:f---"]);
    }
}
