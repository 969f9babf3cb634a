//! Reads recordings as a task's rows: each is a slot, or a chain's item.
//!
//! The `batcher` joins rows that are samples into records, and the `grouper` joins rooms' rows into slots.
//! `teacher` reads what the task's teacher would have said.

mod batcher;
mod grouper;
mod teacher;

use std::path::{Path, PathBuf};

use bytes::Bytes;
use fogline_core::kinds::chain::MAX_PAYLOAD_BYTES;
use fogline_core::learn::Class;
use fogline_core::time::SECOND_US;
use fogline_core::{Key, Reading};
use fogline_engine::deployment::Deployment;
use fogline_engine::settings::{Classes, ColumnName, Columns, TimeColumns};
use fogline_host::failure::Failure;
use fogline_host::recording::{Column, Layout, Recording, RecordingError, Row};
use fogline_host::wording::quoted;

pub(super) use self::batcher::SampleBatcher;
use self::grouper::SlotAssigner;
pub(super) use self::grouper::{RowGrouper, SlotRows, SubjectRow};
use self::teacher::TeacherColumns;
use super::log_labels::LogLabels;

/// Rows without a date are played from 2020-01-01, so that their keys take as many bytes as real ones.
const UNDATED_START_US: u64 = 1_577_836_800 * SECOND_US;
/// A time before 1980 is taken for one that counts from the start of the recording.
const FIRST_DATE_US: u64 = 315_532_800 * SECOND_US;

/// Its readings and labels are in the order of the task's [`Columns`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TableRow {
    pub key: Key,
    pub readings: Vec<Reading>,
    pub labels: Vec<Option<Class>>,
    pub item: RowItem,
}

/// A row's subject, ids and picture, where it has them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RowItem {
    pub source: usize,
    /// Where records have ids, one for each label.
    pub ids: Vec<Option<u64>>,
    pub payload: Bytes,
    /// What the teacher says of each subject, if the recording has its columns.
    pub taught: Option<Vec<(usize, Class)>>,
}

struct OpenRecording {
    recording: Recording,
    features: Vec<Column>,
    labels: Vec<Option<Column>>,
    /// With the time of day, if that has a column of its own.
    time: Option<(Column, Option<Column>)>,
    ids: Vec<Column>,
    source: Option<Column>,
    /// With the folder that its files are relative to.
    image: Option<(Column, PathBuf)>,
    teacher: Option<TeacherColumns>,
    has_rows: bool,
}

/// The rows of some recordings, one file after another, for a deployment's only task.
pub(crate) struct Rows<'a> {
    deployment: &'a Deployment,
    columns: Columns,
    layout: Layout,
    paths: &'a [PathBuf],
    table: Option<OpenRecording>,
    previous: Option<Key>,
    slot_assigner: SlotAssigner,
    /// Where rows are samples, and not records.
    batcher: Option<SampleBatcher>,
    finished_bytes: u64,
    /// A log that replaces the columns of labels.
    log_labels: Option<LogLabels>,
    /// Whether another task's decisions teach, so that the recordings need no labels.
    pub has_teaching_task: bool,
    /// Whether any row so far has had a date of its own.
    pub has_dates: bool,
}

impl<'a> Rows<'a> {
    pub fn new(deployment: &'a Deployment, paths: &'a [PathBuf]) -> Self {
        let plan = &deployment.tasks[0];
        let columns = plan.settings.recorded_columns();
        let layout = (deployment.layout.clone())
            .with_period_us(plan.schedule.period_us.div_ceil(plan.samples_a_slot().into()))
            .with_zone(deployment.time_zone.clone())
            .with_time_columns(columns.time.as_ref().map(TimeColumns::names).unwrap_or_default());
        let wanted = columns.features.iter().chain(columns.labels.iter().flatten());
        let layout = if columns.source.is_some() || !columns.ids.is_empty() {
            layout.without_ids()
        } else {
            layout.with_wanted_columns(wanted.map(|column| column.name.to_string()).collect())
        };
        Self {
            deployment,
            columns,
            // A chain's row is an item, whatever its columns are called.
            layout: if plan.shape.has_items() { layout.wide() } else { layout },
            paths,
            table: None,
            previous: None,
            slot_assigner: SlotAssigner::default(),
            batcher: SampleBatcher::new(plan),
            finished_bytes: 0,
            log_labels: None,
            has_teaching_task: false,
            has_dates: false,
        }
    }

    /// Takes the labels from a log, and none from the recordings.
    pub fn label_from(&mut self, log: &Path) -> Result<(), Failure> {
        self.columns.labels.fill(None);
        self.log_labels = Some(LogLabels::read(log, self.deployment)?);
        Ok(())
    }

    /// How much of the files has been read.
    pub fn bytes_read(&self) -> u64 {
        self.finished_bytes + self.table.as_ref().map_or(0, |table| table.recording.bytes_read())
    }

    pub fn read(&mut self) -> Result<Option<TableRow>, Failure> {
        let (plan, zone) = (&self.deployment.tasks[0], &self.deployment.time_zone);
        // A chain's stages and a site that decides for itself work with sizes.
        let takes_words = !plan.shape.has_items() && !plan.shape.sites_decide;
        loop {
            if let Some(OpenRecording {
                recording,
                features,
                labels,
                ids,
                time,
                source,
                image,
                teacher,
                has_rows,
            }) = &mut self.table
            {
                if let Some(row) = recording.next_row()? {
                    *has_rows = true;
                    let unix_us = time
                        .filter(|&(date, _)| !row.is_missing(date))
                        .map(|(date, time_of_day)| row.unix_us_at(date, time_of_day, zone))
                        .transpose()?;
                    self.has_dates |= unix_us >= Some(FIRST_DATE_US);
                    let after = |previous| key_after(previous, unix_us, plan.shape.key_us);
                    let mut key = *self.previous.insert(after(self.previous));
                    let mut readings = Vec::with_capacity(features.len());
                    for &column in &*features {
                        readings.push(if takes_words {
                            row.reading_or_word(column)?
                        } else {
                            row.reading(column)?
                        });
                    }
                    let (columns, mut labels) = (&*labels, Vec::with_capacity(labels.len()));
                    for column in columns {
                        labels.push(
                            column
                                .map_or(Ok(None), |it| read_label(&plan.shape.classes, row, it))?,
                        );
                    }
                    let ids = ids.iter().map(|&column| row.id(column)).collect::<Result<_, _>>()?;
                    let mut item = RowItem { ids, ..RowItem::default() };
                    if let Some(column) = *source {
                        let subject =
                            plan.settings.find_subject(row.text(column)?.trim(), &plan.shape);
                        item.source = subject.map_err(|cause| row.error(column, cause))?;
                        if !plan.shape.has_items() {
                            let slot = self.slot_assigner.assign(
                                item.source,
                                plan.shape.key_us,
                                after,
                                unix_us.is_some(),
                            );
                            key = slot.map_err(|cause| row.error(column, cause))?;
                        }
                    }
                    if let Some((column, folder)) = image {
                        item.payload = read_payload(row, *column, folder)?;
                    }
                    item.taught =
                        teacher.as_ref().map(|it| it.read(plan, row, item.source)).transpose()?;
                    // With nothing better, decisions are scored against the teacher.
                    for &(subject, class) in item.taught.iter().flatten() {
                        let [own, first] =
                            [subject, item.source].map(|it| plan.shape.subjects[it].target);
                        let place = usize::from(own - first);
                        if let Some(label) =
                            labels.get_mut(place).filter(|_| columns[place].is_none())
                        {
                            *label = Some(class);
                        }
                    }
                    if let Some((log_labels, unix_us)) = self.log_labels.as_mut().zip(unix_us) {
                        log_labels.label(plan, unix_us, item.source, &mut labels);
                    }
                    let row = TableRow { item, key, readings, labels };
                    let Some(batcher) = &mut self.batcher else { return Ok(Some(row)) };
                    match batcher.add(unix_us, row) {
                        None => continue,
                        record => return Ok(record),
                    }
                }
                if !*has_rows {
                    return Err(recording.no_rows().into());
                }
                features.iter().try_for_each(|column| recording.check_words(*column))?;
                recording.passed_over().inspect(|warning| tracing::warn!("{warning}"));
                self.finished_bytes = self.bytes_read();
                self.table = None;
            }
            let Some(path) = self.paths.split_off_first() else {
                let last = self.batcher.as_mut().and_then(SampleBatcher::finish);
                return self
                    .log_labels
                    .as_ref()
                    .map_or(Ok(()), LogLabels::check_matched)
                    .map(|()| last);
            };
            let recording = Recording::open_with(path, &self.layout)?;
            let teacher = TeacherColumns::find(&recording, plan, self.columns.source.is_some());
            let needs_labels = teacher.is_none() && !self.has_teaching_task;
            let table = OpenRecording {
                teacher,
                ..OpenRecording::new(recording, &self.columns, needs_labels)?
            };
            let has_labels = self.log_labels.is_some() || table.labels.iter().any(Option::is_some);
            if let Some(teacher) =
                plan.labelling.teacher.as_ref().filter(|_| needs_labels && !has_labels)
            {
                let cause = format!(
                    "{} is not in {}, and the task has no `label`",
                    teacher.name(),
                    path.display()
                );
                return Err(teacher.origin.error(cause).into());
            }
            // Checked for each file, since a recording in long form has times without `time`.
            if self.log_labels.is_some() && table.time.is_none() {
                return Err(Failure::bad_input(
                    "--labels needs the task to have `time`, the recording's column of times",
                ));
            }
            if !self.columns.may_read_labels {
                table.check_label_is_no_feature(&self.columns)?;
            }
            self.table = Some(table);
        }
    }
}

impl OpenRecording {
    fn new(recording: Recording, columns: &Columns, needs_labels: bool) -> Result<Self, Failure> {
        let find = |ColumnName { name, origin, wanted_as }: &ColumnName| {
            recording
                .column(name)
                .map_err(|cause| origin.error(format!("{wanted_as} {}, {cause}", quoted(name))))
        };
        let features = columns.features.iter().map(find).collect::<Result<_, _>>()?;
        let labels = columns
            .labels
            .iter()
            .map(|label| {
                label.as_ref().map(find).filter(|it| needs_labels || it.is_ok()).transpose()
            })
            .collect::<Result<_, _>>()?;
        let time = match (recording.resampled_time(), &columns.time) {
            (Some(slots), _) => Some((slots, None)),
            (None, Some(time)) => {
                Some((find(&time.date)?, time.time_of_day.as_ref().map(find).transpose()?))
            }
            (None, None) => None,
        };
        Ok(Self {
            features,
            labels,
            time,
            ids: columns.ids.iter().map(find).collect::<Result<_, _>>()?,
            source: columns.source.as_ref().map(find).transpose()?,
            image: (columns.image.as_ref().map(find).transpose()?)
                .map(|column| (column, recording.path().with_file_name(""))),
            recording,
            teacher: None,
            has_rows: false,
        })
    }

    /// Refuses a feature that is the label's column. Names that differ in case can match the same one.
    fn check_label_is_no_feature(&self, columns: &Columns) -> Result<(), Failure> {
        let mut features = self.features.iter().zip(&columns.features);
        match features.find(|(column, _)| self.labels.contains(&Some(**column))) {
            Some((_, ColumnName { name, origin, wanted_as })) => {
                let cause = "which is the label, so it would be told the answer";
                Err(origin.error(format!("{wanted_as} {}, {cause}", quoted(name))).into())
            }
            None => Ok(()),
        }
    }
}

/// A time that counts from the start of the recording is given a date, at the start of a slot.
fn dated_us(unix_us: u64, period_us: u64) -> u64 {
    match unix_us {
        ..FIRST_DATE_US => (UNDATED_START_US + period_us / 2) / period_us * period_us + unix_us,
        _ => unix_us,
    }
}

/// Loggers jitter, so a row takes the nearest slot that is still free, and none is merged or dropped.
fn key_after(previous: Option<Key>, unix_us: Option<u64>, period_us: u64) -> Key {
    let slot = Key((dated_us(unix_us.unwrap_or(0), period_us) + period_us / 2) / period_us);
    match (previous, unix_us) {
        (None, _) => slot,
        (Some(previous), None) => previous.next(),
        (Some(previous), Some(_)) => slot.max(previous.next()),
    }
}

fn read_payload(row: Row<'_>, column: Column, folder: &Path) -> Result<Bytes, RecordingError> {
    let path = folder.join(row.text(column)?);
    let unreadable =
        |error| row.error(column, format!("names a file that cannot be read: {error}"));
    let file = path.metadata().map_err(unreadable)?;
    if !file.is_file() || file.len() > MAX_PAYLOAD_BYTES as u64 {
        let limit = MAX_PAYLOAD_BYTES >> 20;
        return Err(row.error(column, format!("is not a file of at most {limit} MiB")));
    }
    std::fs::read(path).map(Bytes::from).map_err(unreadable)
}

fn read_label(
    classes: &Classes,
    row: Row<'_>,
    column: Column,
) -> Result<Option<Class>, RecordingError> {
    let text = row.text(column)?;
    // A class may be called "none", so classes come first.
    match classes.find(text).or_else(|| classes.find(&row.number(column).ok()??)) {
        None if !row.is_missing(column) => Err(row.error(column, classes.complaint(text))),
        class => Ok(class),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE_US: u64 = 60 * SECOND_US;

    fn keys(times_s: &[Option<u64>]) -> Vec<u64> {
        let step = |previous: &mut Option<Key>, time_s: &Option<u64>| {
            Some(
                previous
                    .insert(key_after(
                        *previous,
                        time_s.map(|time_s| time_s * SECOND_US),
                        MINUTE_US,
                    ))
                    .0,
            )
        };
        times_s.iter().scan(None, step).collect()
    }

    #[test]
    fn jitter_repeats_and_steps_back_merge_no_rows_and_gaps_stay() {
        let start = 30_000_000;
        let times = [0, 59, 121, 121, 10, 600].map(|offset_s| Some(start * 60 + offset_s));
        assert_eq!(keys(&times), [0, 1, 2, 3, 4, 10].map(|slot| start + slot));
    }

    #[test]
    fn rows_without_a_date_count_from_the_same_start() {
        let start = UNDATED_START_US / MINUTE_US;
        assert_eq!(keys(&[None, None, None]), [start, start + 1, start + 2]);
        assert_eq!(keys(&[Some(0), None, Some(300)]), [start, start + 1, start + 5]);
    }
}
