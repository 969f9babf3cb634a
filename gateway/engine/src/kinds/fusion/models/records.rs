//! The records of past slots, as the history has their readings.

use std::ops::Range;
use std::sync::Arc;

use fogline_core::Reading;
use fogline_learn::FeatureTracker;

use super::set::ModelSpec;
use crate::history::{HistoryReader, Input, ReadError, RecordReader, SeriesName};
use crate::kinds::fusion::room::series_in_room;

/// The history is read this many features at a time.
pub(super) const WINDOW_READINGS: u64 = 1 << 19;

impl ModelSpec {
    pub(super) fn inputs_of(&self, subject: &str, ensemble: usize) -> Vec<Input> {
        let series =
            Vec::from_iter(self.series[ensemble].iter().map(|it| series_in_room(it, subject)));
        series.iter().flat_map(SeriesName::inputs).collect()
    }

    /// Each slot that starts within a time: that start, and what each input read at it.
    pub(super) fn read_slots(
        &self,
        reader: &mut HistoryReader<'_>,
        subject: &str,
        inputs: &[Input],
        during_us: Range<u64>,
    ) -> Result<Vec<(u64, Vec<Reading>)>, ReadError> {
        let (period_us, blank) = (self.period_us, vec![Reading::MISSING; inputs.len()]);
        let [first, end] = [during_us.start, during_us.end].map(|it| it.div_ceil(period_us));
        let mut records = Vec::from_iter((first..end).map(|key| (key * period_us, blank.clone())));
        reader.read(subject, inputs, during_us, |place, part_us, reading| {
            let [from, to] =
                [part_us.start, part_us.end].map(|it| (it.div_ceil(period_us) - first) as usize);
            records[from..to].iter_mut().for_each(|(_, record)| record[place] = reading);
        })?;
        Ok(records)
    }
}

pub(super) struct SlotRecords {
    spec: Arc<ModelSpec>,
    subject: String,
    inputs: Vec<Input>,
}

impl SlotRecords {
    pub fn new(spec: &Arc<ModelSpec>, subject: &str) -> Self {
        let inputs = spec.inputs_of(subject, 0);
        Self { spec: Arc::clone(spec), subject: subject.to_owned(), inputs }
    }
}

impl RecordReader for SlotRecords {
    fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    fn read(
        &self,
        reader: &mut HistoryReader<'_>,
        slots: Range<u64>,
        wants_features: bool,
        visit: &mut dyn FnMut(u64, &[Reading]),
    ) -> Result<(), ReadError> {
        let Self { spec, subject, inputs } = self;
        let (shape, period_us) = (spec.shapes[0], spec.period_us);
        let (mut tracker, length) =
            (FeatureTracker::new(shape), WINDOW_READINGS / shape.width() as u64 + 1);
        for first in slots.clone().step_by(length as usize) {
            let window_us = first * period_us..slots.end.min(first + length) * period_us;
            for (at_us, mut record) in spec.read_slots(reader, subject, inputs, window_us)? {
                let slot = at_us / period_us;
                if wants_features && shape.has_features_over_time() {
                    tracker.extend(slot, spec.clock.at(slot), &mut record);
                }
                visit(slot, &record);
            }
        }
        Ok(())
    }
}
