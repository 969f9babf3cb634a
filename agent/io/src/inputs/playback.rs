//! A recording that stands in for a device's sensors.

use std::collections::BTreeMap;
use std::path::Path;

use fogline_core::wire::ListedFeature;
use fogline_core::{Key, Reading, SensorId, Sensors, Tick};
use fogline_host::recording::{Recording, RecordingError, parse_id};
use fogline_host::wording::quoted;

/// A reading holds every whole number below this.
const EXACT_IDS: u64 = 1 << f32::MANTISSA_DIGITS;

/// In slot k it gives row k modulo the row count, so agents started at different times agree.
///
/// The default has no recording, and so no sensors.
#[derive(Default)]
pub struct RecordingPlayer {
    recording: Option<Recording>,
    /// The role is not known yet, so a column that is not a sensor's is an error only once it is wanted.
    columns: Vec<Result<Vec<Reading>, RecordingError>>,
    /// The whole numbers that a reading would round, by column and row.
    long_ids: BTreeMap<(usize, usize), u64>,
    /// Why the last feature was not found.
    complaint: Option<String>,
    /// The most samples a period that any window has asked for. Each row is one of them.
    rows_a_slot: u32,
}

impl RecordingPlayer {
    pub fn load(path: &Path) -> Result<Self, RecordingError> {
        let mut recording = Recording::open(path)?;
        let places: Vec<_> = recording.columns().collect();
        let mut columns = vec![Ok(Vec::new()); places.len()];
        let (mut is_empty, mut long_ids) = (true, BTreeMap::new());
        while let Some(row) = recording.next_row()? {
            is_empty = false;
            for (column, &place) in columns.iter_mut().zip(&places) {
                if let Ok(readings) = column {
                    if let Some(id @ EXACT_IDS..) = row.text(place).ok().and_then(parse_id) {
                        long_ids.insert((place.index(), readings.len()), id);
                    }
                    match row.reading_or_word(place) {
                        Ok(reading) => readings.push(reading),
                        Err(error) => *column = Err(error),
                    }
                }
            }
        }
        if is_empty {
            return Err(recording.no_rows());
        }
        recording.passed_over().inspect(|warning| tracing::warn!("{warning}"));
        for (column, &place) in columns.iter_mut().zip(&places).filter(|(it, _)| it.is_ok()) {
            recording.check_words(place).unwrap_or_else(|error| *column = Err(error));
        }
        Ok(Self { recording: Some(recording), columns, long_ids, ..Self::default() })
    }

    /// Why the last feature that was not found is missing.
    pub fn take_complaint(&mut self) -> Option<String> {
        self.complaint.take()
    }

    /// The recording's columns.
    pub fn names(&self) -> Vec<String> {
        let names =
            |it: &Recording| it.columns().map(|column| it.name(column).to_owned()).collect();
        self.recording.as_ref().map(names).unwrap_or_default()
    }

    /// The place and the reading of one of a slot's rows, or else of its last.
    fn row(&self, sensor: SensorId, key: Key, line: Option<u32>) -> Option<(usize, Reading)> {
        let rows = self.columns.get(usize::from(sensor.0))?.as_ref().ok()?;
        let lines = self.rows_a_slot.max(1);
        let row = key.0.wrapping_mul(lines.into()).wrapping_add(line.unwrap_or(lines - 1).into());
        let place = (row % rows.len() as u64) as usize;
        Some((place, rows[place]))
    }

    fn column_of(&self, feature: &str) -> Result<SensorId, String> {
        let wanted = |cause| format!("this device's role reads {}, {cause}", quoted(feature));
        let nothing = || {
            wanted(
                "but it has no sensors. Give it [inputs] with --config, or a recording with --play"
                    .to_owned(),
            )
        };
        let place =
            self.recording.as_ref().ok_or_else(nothing)?.column(feature).map_err(wanted)?.index();
        self.columns[place].as_ref().map_err(ToString::to_string)?;
        // The limit on columns is within 16 bits.
        Ok(SensorId(place as u16))
    }
}

impl Sensors for RecordingPlayer {
    fn find(&mut self, feature: &str) -> Option<SensorId> {
        self.column_of(feature).map_err(|complaint| self.complaint = Some(complaint)).ok()
    }

    fn read(&mut self, sensor: SensorId, key: Key) -> Reading {
        self.row(sensor, key, None).unwrap_or_default().1
    }

    fn sample(&mut self, sensor: SensorId, tick: Tick) -> Reading {
        self.rows_a_slot = self.rows_a_slot.max(tick.per_slot);
        self.row(sensor, tick.key, tick.rows(self.rows_a_slot).last()).unwrap_or_default().1
    }

    fn read_id(&mut self, sensor: SensorId, key: Key) -> Option<u64> {
        let (row, reading) = self.row(sensor, key, None)?;
        self.long_ids.get(&(sensor.0.into(), row)).copied().or_else(|| reading.as_id())
    }

    /// They have no values, since the present row depends on a task's period.
    fn list(&mut self) -> Vec<ListedFeature> {
        let playable = self.names().into_iter().zip(&self.columns).filter(|(_, it)| it.is_ok());
        playable.map(|(name, _)| ListedFeature { name, value: None }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn player(text: &str) -> Result<RecordingPlayer, RecordingError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        RecordingPlayer::load(file.path())
    }

    #[test]
    fn slot_k_reads_row_k_modulo_the_row_count() {
        let mut player = player("class,co2\nbusy,10\nidle,11\nidle,12\n").unwrap();
        let co2 = player.find("co2").unwrap();
        let read =
            [0, 2, 3, 3_000_000_000_001].map(|key| player.read(co2, Key(key)).get().unwrap());
        assert_eq!(read, [10.0, 12.0, 10.0, 11.0]);
    }

    #[test]
    fn an_id_is_played_exactly_or_not_at_all() {
        let mut player =
            player("a,id\n1,7\n1,18446744073709551615\n1,\n1,1.2e11\n1,0.5\n").unwrap();
        let id = player.find("id").unwrap();
        let read = [0, 1, 2, 3, 4].map(|key| player.read_id(id, Key(key)));
        assert_eq!(read, [Some(7), Some(u64::MAX), None, None, None]);
    }

    #[test]
    fn a_bad_column_matters_only_when_it_is_wanted() {
        let mut player = player("a,b\n1,2\n3,oops\n").unwrap();
        assert!(player.find("a").is_some() && player.take_complaint().is_none());
        assert_eq!(player.find("b"), None);
        assert!(player.take_complaint().unwrap().contains(r#":3: "oops" in column "b""#));
    }

    #[test]
    fn long_form_with_decimal_commas_plays_a_slot_at_a_time() {
        let mut player = player("time;sensor;value\n60;CO2;2,5\n0;CO2;1,5\n0;door;on\n").unwrap();
        let sensors = ["co2", "door"].map(|name| player.find(name).unwrap());
        assert_eq!(sensors.map(|sensor| player.read(sensor, Key(1)).get()), [Some(2.5), Some(1.0)]);
    }

    #[test]
    fn a_header_alone_is_refused() {
        assert!(
            player("a,b\n").is_err_and(|error| error.to_string().contains(":1: there are no rows"))
        );
    }
}
