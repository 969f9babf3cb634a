//! One source's rows of a recording, played by the clock.

use std::path::Path;

use fogline_core::kinds::chain::ChainRole;
use fogline_core::time::SECOND_US;
use fogline_host::recording::{Column, Layout, Recording, RecordingError};
use fogline_host::wording::quoted;

pub(super) struct RowFeed {
    /// One row after another.
    readings: Vec<f32>,
    width: usize,
    count: u64,
    rate: f64,
}

impl RowFeed {
    pub fn load(path: &Path, role: &ChainRole, source: &str, rate: f64) -> Result<Self, String> {
        let mut recording = Recording::open_with(path, &Layout::fixed().wide().with_every_row())
            .map_err(|error| error.to_string())?;
        let column_of = |name: &String| {
            recording
                .column(name)
                .map_err(|cause| format!("the task reads {}, {cause}", quoted(name)))
        };
        let is_present =
            |name: &&String| recording.columns().any(|column| recording.name(column) == *name);
        let features = role.features.iter().map(column_of).collect::<Result<Vec<_>, _>>()?;
        let owner = role.source_column.as_ref().filter(is_present).map(column_of).transpose()?;
        let mut rows = Self { readings: Vec::new(), width: features.len(), count: 0, rate };
        rows.read(&mut recording, &features, owner, source).map_err(|error| error.to_string())?;
        match (rows.count, owner) {
            (0, None) => Err(recording.no_rows().to_string()),
            (0, Some(owner)) => Err(format!(
                "no row of {} has this source's name in the column {}",
                path.display(),
                quoted(recording.name(owner))
            )),
            _ => Ok(rows),
        }
    }

    fn read(
        &mut self,
        recording: &mut Recording,
        features: &[Column],
        owner: Option<Column>,
        source: &str,
    ) -> Result<(), RecordingError> {
        while let Some(row) = recording.next_row()? {
            if owner.map(|owner| row.text(owner)).transpose()?.is_none_or(|name| name == source) {
                for &feature in features {
                    self.readings.push(row.reading(feature)?.get().unwrap_or(f32::NAN));
                }
                self.count += 1;
            }
        }
        Ok(())
    }

    /// By the clock alone, so that agents started at different times agree.
    pub fn at(&self, unix_us: u64) -> &[f32] {
        let row = (unix_us as f64 / SECOND_US as f64 * self.rate) as u64 % self.count;
        &self.readings[row as usize * self.width..][..self.width]
    }
}
