//! What a recording has, for the page's set-up. Unlike a draft, that needs no label.

use fogline_host::failure::Failure;
use fogline_host::recording::{Layout, Recording};

use super::profile::RecordingProfile;
use super::{InitRequest, features, label};

pub(crate) struct Description {
    pub layout: Layout,
    pub time: Vec<String>,
    pub period_us: u64,
    pub features: Vec<String>,
    /// The column, and its classes.
    pub label: Option<(String, Vec<String>)>,
    pub warnings: Vec<String>,
}

/// Of the request's first recording. An empty `label` says that it has none.
pub(crate) fn describe(mut request: InitRequest) -> Result<Description, Failure> {
    let path = request.recordings.first().cloned().unwrap_or_default();
    let has_none = request.label.take_if(|name| name.is_empty()).is_some();
    request.find_time(&path)?;
    let layout = request.layout()?;
    let recording = Recording::open_with(&path, &layout)?;
    let profile = RecordingProfile::read(&request, &layout, &request.time)?;
    let chosen = label::choose(&profile, &recording, request.label.as_deref());
    // Beside Home Assistant's entities, one called "occupancy" is far likelier a sensor.
    let is_unlikely = has_none || recording.is_home_assistants();
    let label =
        if request.label.is_some() { Some(chosen?) } else { chosen.ok().filter(|_| !is_unlikely) };
    let column =
        label.as_ref().and_then(|it| profile.columns.iter().find(|own| own.name == it.column));
    let (features, left_out) = features::choose(&profile, column)?;
    let surprises = left_out.iter().filter(|it| it.is_surprising).map(ToString::to_string);
    let of_label = label.as_ref().and_then(label::warning);
    let resampled_us = recording.resampled_period_us();
    Ok(Description {
        layout,
        time: request.time,
        period_us: profile.steps.period(resampled_us, resampled_us.is_some()).length_us,
        features,
        warnings: profile.passed_over.iter().cloned().chain(surprises).chain(of_label).collect(),
        label: label
            .map(|it| (it.column, it.classes.into_iter().map(|(class, _)| class).collect())),
    })
}
