//! Guesses a fusion deployment from recordings.
//!
//! [`guess`] reads them and gives a [`Draft`], which says what was chosen and why. Printing it is
//! a step of its own, so whatever else knows about the task can change the draft in between.

mod draft;
mod features;
mod label;
mod leaks;
mod log;
mod names;
mod print;
mod profile;
mod sites;
#[cfg(test)]
mod tests;
mod time;

use std::collections::HashSet;
use std::path::PathBuf;

use fogline_host::failure::Failure;
use fogline_host::recording::{Layout, Recording};
use jiff::tz::TimeZone;

use self::draft::Draft;
use self::profile::RecordingProfile;

/// What the user has said. The rest is guessed.
#[derive(Default)]
pub(crate) struct InitRequest {
    pub recordings: Vec<PathBuf>,
    /// Keys of `[recording]`, with their values.
    pub settings: Vec<(&'static str, String)>,
    pub label: Option<String>,
    /// A log of intervals, in place of that.
    pub labels: Option<PathBuf>,
    /// One column, or a date's and a time of day's.
    pub time: Vec<String>,
    pub time_zone: Option<TimeZone>,
    pub period_us: Option<u64>,
}

impl InitRequest {
    fn zone(&self) -> TimeZone {
        self.time_zone.clone().unwrap_or(TimeZone::UTC)
    }

    fn layout(&self) -> Result<Layout, Failure> {
        let mut layout =
            Layout::default().with_zone(self.zone()).with_time_columns(self.time.clone());
        for (key, text) in &self.settings {
            let flag = key.replace('_', "-");
            layout
                .set(key, text)
                .map_err(|cause| Failure::BadInput(format!("--{flag} {cause}")))?;
        }
        Ok(match self.period_us {
            Some(period_us) => layout.with_period_us(period_us),
            None => layout,
        })
    }
}

pub(crate) fn guess(mut request: InitRequest) -> Result<Draft, Failure> {
    let path =
        request.recordings.first().ok_or_else(|| Failure::bad_input("name a recording"))?.clone();
    let mut first = Recording::open_with(&path, &request.layout()?)?;
    let resampled_us = first.resampled_period_us();
    let time = time::find(&mut first, &request)?;
    if let Some(unit) = time::unit_in_name(&time)
        && request.settings.iter().all(|(key, _)| *key != "time_unit")
    {
        request.settings.push(("time_unit", unit.to_owned()));
    }
    request.period_us = request.period_us.or(resampled_us);
    let profile = RecordingProfile::read(&request, &time)?;
    let (label, rooms) = match &request.labels {
        Some(_) if time.is_empty() && resampled_us.is_none() => {
            return Err(Failure::bad_input(
                "--labels needs the recording to have times. Name their column with --time",
            ));
        }
        Some(log) => log::read(log, &request.zone(), &request.layout()?)?,
        None => (label::choose(&profile, &first, request.label.as_deref())?, Default::default()),
    };
    let column = request.labels.is_none().then_some(&label);
    let label_profile =
        column.and_then(|label| profile.columns.iter().find(|it| it.name == label.column));
    let (features, left_out) = features::choose(&profile, label_profile)?;
    let mut warnings: Vec<_> =
        profile.steps.warning().into_iter().chain(column.and_then(label::warning)).collect();
    warnings.extend(left_out.iter().filter(|column| column.is_surprising).map(ToString::to_string));
    let names = HashSet::<_>::from_iter(&features);
    let sensors = profile.columns.iter().filter(|column| names.contains(&column.name));
    warnings.extend(label_profile.and_then(|label| leaks::warning(sensors, label)));
    let stem = path.file_name().unwrap_or_default().to_string_lossy();
    let mut draft = Draft {
        name: names::safe(stem.split('.').next().unwrap_or_default(), "recording"),
        task: names::safe(names::without_domain(&label.column), "task"),
        rows: profile.rows,
        period: profile.steps.period(request.period_us, resampled_us.is_some()),
        time: if resampled_us.is_some() { request.time } else { time },
        time_zone: request.time_zone.and_then(|zone| zone.iana_name().map(str::to_owned)),
        settings: request.settings,
        recordings: request.recordings,
        sites: sites::group(&features),
        label,
        log: None,
        left_out,
        warnings,
    };
    request.labels.inspect(|path| log::apply(&mut draft, path, &rooms, &profile));
    Ok(draft)
}
