//! Reads a teacher's sensor or topic from the recording's column of that name.

use fogline_core::learn::Class;
use fogline_engine::task::TaskPlan;
use fogline_host::recording::{Column, Recording, RecordingError, Row};

/// Each after its subject. Where a row names its own subject, there is one, with `None`.
pub(super) struct TeacherColumns(Vec<(Option<usize>, Column)>);

impl TeacherColumns {
    /// `None` unless the task has such a teacher, and the recording has all its columns.
    pub fn find(recording: &Recording, plan: &TaskPlan, rows_name_subjects: bool) -> Option<Self> {
        let teacher = plan.labelling.teacher.as_ref()?;
        let column = |subject: Option<usize>| {
            let name = teacher.column(subject.map(|it| &*plan.shape.subjects[it].name))?;
            Some((subject, recording.column(&name).ok()?))
        };
        match rows_name_subjects {
            true => column(None).map(|it| vec![it]),
            false => plan.shape.deciding().map(|(subject, _)| column(Some(subject))).collect(),
        }
        .map(Self)
    }

    /// What a row teaches each subject. `own` is the one that it names.
    pub fn read(
        &self,
        plan: &TaskPlan,
        row: Row<'_>,
        own: usize,
    ) -> Result<Vec<(usize, Class)>, RecordingError> {
        let mut classes = Vec::new();
        for &(subject, column) in self.0.iter().filter(|(_, column)| !row.is_missing(*column)) {
            // A number may have a decimal comma.
            let value = row
                .number(column)
                .ok()
                .flatten()
                .map_or(row.text(column)?.trim().to_owned(), |it| it.to_string());
            let class = plan.labelling.teacher.as_ref().and_then(|it| it.rule.classify(&value));
            classes.extend(class.map(|class| (subject.unwrap_or(own), class)));
        }
        Ok(classes)
    }
}
