//! One source of a chain, and what it does in its own way.

use fogline_core::kinds::chain::{ChainRole, SourceOverride};
use fogline_core::wire::Topic;
use fogline_host::models::Models;
use fogline_host::settings::{Section, SettingsError, Value};
use minicbor::{Decode, Encode};

use super::DAY_US;
use super::adaptive::Adaptive;
use super::stage::{RECIPE_KEYS, StageSettings, read_crop, read_threshold};
use crate::settings::MODEL_KEYS;

const KEYS: [&str; 7] =
    ["rate", "device", "importance", "false_alarm_weight", "deadline", "crop", "stages"];
/// A timer fires no more often.
const MAX_DECLARED_RATE: f64 = 1_000.0;
const LEAST_RATE: f64 = 1e-6;
const MAX_WEIGHT: f64 = 1e6;

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct SourceSettings {
    #[n(0)]
    pub name: String,
    #[n(1)]
    pub device: String,
    /// Items a second.
    #[n(2)]
    pub rate: f64,
    #[n(3)]
    pub max_rate: f64,
    #[n(4)]
    pub importance: f64,
    /// What a false pass costs, where a true one gains 1.
    #[n(5)]
    pub theta: f64,
    #[n(6)]
    pub deadline_us: u64,
    /// Of each stage, until better ones are learned.
    #[n(7)]
    pub thresholds: Vec<f32>,
    /// Whether it has its own thresholds or models, so that other sources' scores say little of its.
    #[n(8)]
    pub stands_apart: bool,
}

impl SourceSettings {
    /// What it does differently is added to the stages, as exceptions for its `place`.
    pub(super) fn read(
        value: &Value,
        place: u16,
        task: &Section<'_>,
        adaptive: Option<Adaptive>,
        stages: &mut [StageSettings],
        models: &mut Models,
    ) -> Result<Self, SettingsError> {
        let (name, own) = (value.key_as_name()?, value.section(&KEYS)?);
        let rate = own.or("rate", 1.0, |rate| rate.number(0.0..=MAX_DECLARED_RATE))?;
        let rate = if rate > 0.0 { rate.max(LEAST_RATE) } else { 0.0 };
        let theta = own.get("false_alarm_weight").or(task.get("false_alarm_weight"));
        let deadline =
            own.get("deadline").map_or_else(|| task.require("deadline", "\"5s\""), Ok)?;
        let factor = adaptive.map_or(1.0, |adaptive| adaptive.max_rate_factor);
        let mut source = Self {
            device: own.or("device", name.clone(), Value::name)?,
            name,
            rate,
            max_rate: (rate * factor).min(ChainRole::MAX_RATE),
            importance: own.or("importance", 1.0, |it| it.number(1.0 / MAX_WEIGHT..=MAX_WEIGHT))?,
            theta: theta.map_or(Ok(0.5), |theta| theta.number(0.0..=MAX_WEIGHT))?,
            deadline_us: deadline.duration_us(1_000..=DAY_US)?,
            thresholds: stages.iter().map(|stage| stage.threshold).collect(),
            stands_apart: false,
        };
        let names: Vec<&str> = stages.iter().map(|stage| stage.role.name.as_str()).collect();
        let changes = own.get("stages").map(|changes| changes.section(&names)).transpose()?;
        let crop = own.get("crop").map(read_crop).transpose()?;
        if let Some(crop) = own.get("crop").filter(|_| !stages.iter().any(|it| it.needs_payload)) {
            return Err(crop.error("`crop` is for pictures, and no stage looks at one"));
        }
        for (stage, threshold) in stages.iter_mut().zip(&mut source.thresholds) {
            let mut recipe = stage.role.recipe.clone();
            recipe.crop = crop.filter(|_| stage.needs_payload).or(recipe.crop);
            if let Some(change) = changes.and_then(|changes| changes.get(&stage.role.name)) {
                let change = change.section(&[&RECIPE_KEYS[..], &MODEL_KEYS].concat())?;
                recipe = stage.amend(recipe, &change, models)?;
                *threshold = change.or("threshold", *threshold, read_threshold)?;
                let is_changed =
                    change.get("threshold").is_some() || recipe.scorer != stage.role.recipe.scorer;
                source.stands_apart |= stage.is_learned && is_changed;
            }
            if recipe != stage.role.recipe {
                stage.role.exceptions.push(SourceOverride { source: place, recipe });
            }
        }
        Ok(source)
    }

    pub(super) fn is_sound(&self, stages: usize) -> bool {
        [&self.name, &self.device].into_iter().all(|name| Topic::allows_name(name))
            && (self.rate == 0.0 || (LEAST_RATE..=MAX_DECLARED_RATE).contains(&self.rate))
            && (self.rate..=ChainRole::MAX_RATE).contains(&self.max_rate)
            && (1.0 / MAX_WEIGHT..=MAX_WEIGHT).contains(&self.importance)
            && (0.0..=MAX_WEIGHT).contains(&self.theta)
            && (1_000..=DAY_US).contains(&self.deadline_us)
            && self.thresholds.len() == stages
            && !self.thresholds.iter().any(|threshold| threshold.is_nan())
    }
}
