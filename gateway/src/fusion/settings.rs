//! A fusion task's part of the deployment file.

use std::collections::BTreeMap;
use std::ops::Range;

use fogline_agent::internal::quoted;
use fogline_core::internal::fusion::FusionRole;
use fogline_core::stored;

use super::Method;
use super::site::{SiteSettings, read_site};
use super::trouble::{TroubleNetwork, TroubleSettings};
use crate::deployment::{
    Classes, ColumnName, Columns, DeploymentError, Origin, SCHEDULE_KEYS, Section, TimeColumns,
    group_by_device,
};

const KEYS: [&str; 9] = [
    "classes",
    "label",
    "time",
    "method",
    "sites",
    "label_window",
    "memory_mb",
    "deadband",
    "batch_delay",
];
const MAX_SITES: usize = 4_096;
/// A week of minutes.
const USUAL_LABEL_WINDOW: u32 = 10_080;
const MAX_LABEL_WINDOW: u32 = 1_000_000;
const QUEUED_LABEL_BYTES: usize = 16;
const FEEDBACK_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, Default)]
pub(crate) struct FusionSettings {
    pub classes: Classes,
    pub label: Option<ColumnName>,
    pub time: Option<TimeColumns>,
    pub method: Method,
    /// By name, so that the order in the file changes no decision.
    pub sites: Vec<SiteSettings>,
    /// How many decided records are kept for their labels.
    pub label_window: u32,
    /// The cap on the gateway's models.
    pub memory_bytes: usize,
    /// Of `delta`, as a share of the spread.
    pub deadband: f32,
    pub trouble: TroubleSettings,
    pub origin: Origin,
}

stored!(FusionSettings { classes, method, sites, label_window, memory_bytes, deadband, trouble } if is_sound);

impl FusionSettings {
    fn is_sound(&self) -> bool {
        let most_sites =
            if self.method.has_trouble_sites() { TroubleNetwork::MAX_SITES } else { MAX_SITES };
        (1..=most_sites).contains(&self.sites.len())
            && (1..=MAX_LABEL_WINDOW).contains(&self.label_window)
    }

    /// Whether a model of the other settings is one of these, as it is.
    pub(super) fn has_model_of(&self, other: &Self) -> bool {
        let same_sites = self.sites.len() == other.sites.len()
            && self.sites.iter().zip(&other.sites).all(|(site, other)| site.is_like(other));
        let same_learner = self.method.family() == other.method.family()
            && (!self.method.has_trouble_sites() || self.trouble.has_aggregator_of(&other.trouble));
        same_sites && same_learner && self.classes == other.classes
    }

    /// Every method's keys are allowed under any method, so that one file serves a comparison.
    pub fn keys() -> Vec<&'static str> {
        [&SCHEDULE_KEYS[..], &KEYS, &TroubleSettings::KEYS].concat()
    }

    pub fn read(task: &Section<'_>) -> Result<Self, DeploymentError> {
        let classes = Classes::read(task.require("classes", r#"["empty", "occupied"]"#)?)?;
        let (label, time) =
            (ColumnName::read(task.get("label"))?, TimeColumns::read(task.get("time"))?);
        let method =
            task.or("method", Method::default(), |method| method.choice(&Method::NAMED))?;
        let table = task.require("sites", r#"{ air = { features = ["CO2"] } }"#)?;
        let mut sites: Vec<_> = table
            .entries(1..=MAX_SITES)?
            .iter()
            .map(|site| read_site(site, label.as_ref(), method))
            .collect::<Result<_, _>>()?;
        sites.sort_by(|a, b| a.name.cmp(&b.name));
        if method.has_trouble_sites() && sites.len() > TroubleNetwork::MAX_SITES {
            let (count, most) = (sites.len(), TroubleNetwork::MAX_SITES);
            return Err(table.error(format!(
                "there are {count} sites, and method {} takes at most {most}",
                quoted(method.name())
            )));
        }
        let settings = Self {
            label_window: task.or("label_window", USUAL_LABEL_WINDOW, |window| {
                window.count(1..=MAX_LABEL_WINDOW)
            })?,
            memory_bytes: task.or("memory_mb", 64, |memory| memory.count(1..=4_000))? as usize
                * 1_000_000,
            deadband: task.or("deadband", 0.1, |deadband| deadband.number(0.0..=100.0))? as f32,
            trouble: TroubleSettings::read(task, &sites)?,
            origin: task.origin().clone(),
            classes,
            label,
            time,
            method,
            sites,
        };
        if let Some((device, _)) =
            settings.sites_by_device().iter().find(|(_, sites)| sites.len() > FusionRole::MAX_SITES)
        {
            return Err(table.error(format!(
                "device {} has more than the limit of {} sites",
                quoted(device),
                FusionRole::MAX_SITES
            )));
        }
        Ok(settings)
    }

    /// Each device's sites. Devices are in the order of members, and sites in that of seats.
    pub fn sites_by_device(&self) -> BTreeMap<&str, Vec<usize>> {
        group_by_device(self.sites.iter().map(|site| site.device.as_str()))
    }

    pub fn recorded_columns(&self) -> Columns {
        let features = self.sites.iter().flat_map(SiteSettings::recorded_columns);
        Columns {
            features: features.collect(),
            labels: vec![self.label.clone()],
            time: self.time.clone(),
            ..Columns::default()
        }
    }

    /// Every site's features, one site after another.
    pub fn features(&self) -> impl Iterator<Item = &str> {
        self.sites.iter().flat_map(|site| &site.features).map(String::as_str)
    }

    /// Each site's place among those.
    pub fn columns(&self) -> Vec<Range<usize>> {
        let place = |end: &mut usize, site: &SiteSettings| {
            Some(std::mem::replace(end, *end + site.features.len())..*end)
        };
        self.sites.iter().scan(0, place).collect()
    }

    pub fn width(&self) -> usize {
        self.features().count()
    }

    /// A device can be owed a window of labels, and feedback.
    pub fn spool_bytes(&self) -> usize {
        let labels =
            if self.method.label_batch().is_some() { self.label_window as usize } else { 0 };
        labels * QUEUED_LABEL_BYTES + FEEDBACK_BYTES
    }
}
