//! The keys of `hdsm` and `podsm`.

use fogline_core::learn::GateForm;
use fogline_host::settings::{Section, SettingsError};

use super::site::FusionSiteSettings;

#[derive(Clone, Copy, Debug, Default)]
pub struct TroubleSettings {
    /// TF: the published multiplier, times the nominal features a site.
    pub(super) factor: f32,
    /// Gating starts after this many records, at a trouble site older than half as many.
    pub batch: u64,
    /// The records between one feedback of a gate and the next.
    pub feedback_interval: u64,
    pub rule: Aggregation,
    pub gate: GateForm,
}

impl TroubleSettings {
    pub const KEYS: [&str; 6] =
        ["trouble_factor", "nominal_width", "batch", "feedback_interval", "aggregation", "gate"];

    pub fn read(task: &Section<'_>, sites: &[FusionSiteSettings]) -> Result<Self, SettingsError> {
        let mean_width =
            sites.iter().map(FusionSiteSettings::width).sum::<usize>() as f64 / sites.len() as f64;
        let multiplier = task.or("trouble_factor", 1.5, |factor| factor.number(0.0..=100.0))?;
        let width =
            task.or("nominal_width", mean_width.round(), |width| width.number(1.0..=256.0))?;
        let records = |key, default, least| {
            task.or(key, default, |count| count.count(least..=1_000_000_000)).map(u64::from)
        };
        let gates = [("bayes", GateForm::Bayes), ("published", GateForm::Published)];
        Ok(Self {
            factor: (multiplier * width) as f32,
            batch: records("batch", 1_000, 0)?,
            feedback_interval: records("feedback_interval", 100, 1)?,
            rule: task.or("aggregation", Aggregation::MaxConfidence, |rule| {
                rule.choice(&Aggregation::NAMED)
            })?,
            gate: task.or("gate", GateForm::Bayes, |gate| gate.choice(&gates))?,
        })
    }

    pub fn has_aggregator_of(&self, other: &Self) -> bool {
        self.rule == other.rule
    }

    /// The rank below which a source forwards to a trouble site of `joined_width` features.
    ///
    /// A trouble source sees only the records that both of its own sources sent, so its cut is
    /// raised by as much: `thinning` is its agreement and its width.
    pub fn cut(&self, joined_width: usize, thinning: Option<(f32, usize)>) -> f32 {
        let reach = thinning
            .map_or(1.0, |(agreement, width)| agreement * (self.factor / width as f32).min(1.0));
        self.factor / (reach * joined_width as f32)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Aggregation {
    #[default]
    MaxConfidence,
    Voting,
    Stacking,
}

impl Aggregation {
    pub const NAMED: [(&str, Self); 3] = [
        ("max-confidence", Self::MaxConfidence),
        ("voting", Self::Voting),
        ("stacking", Self::Stacking),
    ];
}
