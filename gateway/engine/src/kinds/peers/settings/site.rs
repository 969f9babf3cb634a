//! One site of a peers task, as the deployment describes it.

use fogline_core::Reading;
use fogline_core::kinds::peers::{AlarmDirection, Condition, LimitRole, PeersRole};
use fogline_core::time::SECOND_US;
use fogline_host::models::Models;
use fogline_host::settings::{CellType, Origin, Section, SettingsError, Value};
use fogline_host::wording::quoted;

use crate::settings::{ColumnName, FeatureSettings, SiteModel};

const KEYS: [&str; 10] = [
    "features",
    "device",
    "label",
    "decides",
    "watch_for",
    "road",
    "position",
    "direction",
    "listens_to",
    "class",
];
/// Any of these makes a site go by a limit.
const WATCH_KEYS: [&str; 6] = ["limit", "baseline", "deviations", "while", "settle", "hold"];
const DAY_US: u64 = 86_400 * SECOND_US;
const ANY_VALUE: std::ops::RangeInclusive<f64> = -(Reading::LIMIT as f64)..=Reading::LIMIT as f64;

/// A point on one carriageway.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RoadPlace {
    pub road: String,
    pub position: f64,
    /// Whether traffic moves toward higher positions.
    pub is_rising: bool,
}

impl RoadPlace {
    pub const DIRECTIONS: [(&str, bool); 2] = [("rising", true), ("falling", false)];

    /// How far the other lies downstream, on either carriageway. `None` if it is on another road.
    pub fn ahead(&self, other: &Self) -> Option<f64> {
        (self.road == other.road).then_some(if self.is_rising {
            other.position - self.position
        } else {
            self.position - other.position
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct ConditionSettings {
    pub feature: String,
    pub threshold: f32,
    pub is_above: bool,
}

#[derive(Clone, Debug, Default)]
pub struct LimitSettings {
    pub baseline_slots: u32,
    pub settle_slots: u32,
    pub hold_slots: u32,
    pub deviations: f32,
    pub limit: Option<f32>,
    pub condition: Option<ConditionSettings>,
}

#[derive(Clone, Debug, Default)]
pub struct PeersSiteSettings {
    pub name: String,
    pub device: String,
    /// One, or its model's inputs.
    pub features: Vec<FeatureSettings>,
    pub model: Option<SiteModel>,
    pub trouble: AlarmDirection,
    /// `None` until the task has settled it.
    pub(super) decides: Option<bool>,
    pub place: Option<RoadPlace>,
    pub listens_to: Vec<String>,
    pub watch: Option<LimitSettings>,
    pub(super) label: Option<ColumnName>,
    pub(super) origin: Origin,
}

pub(super) fn read_trouble(value: &Value) -> Result<AlarmDirection, SettingsError> {
    value.choice(&[("fall", AlarmDirection::Fall), ("rise", AlarmDirection::Rise)])
}

/// How `sites_from` takes a column.
pub(super) fn cell_of(key: &str) -> CellType {
    match key {
        "features" => CellType::Single,
        "listens_to" => CellType::Names,
        "direction" | "watch_for" => CellType::Keyword,
        "position" | "decides" | "limit" | "deviations" | "class" | "logits" => CellType::Literal,
        _ => CellType::Text,
    }
}

impl PeersSiteSettings {
    pub(super) fn read(
        value: &Value,
        trouble: AlarmDirection,
        period_us: u64,
        models: &mut Models,
    ) -> Result<Self, SettingsError> {
        let name = value.key_as_name()?;
        let site = value.section(&[&KEYS[..], &WATCH_KEYS, &SiteModel::KEYS].concat())?;
        let listed = site.require("features", r#"["speed"]"#)?;
        let features = FeatureSettings::read_list(listed, PeersRole::MAX_INPUTS, period_us)?;
        let model = SiteModel::read(&site, 1, models)?;
        if features.len() > 1 && model.is_none() {
            return Err(listed.error(
                "a peers site reads one feature. Give each its own site, on the same `device`, or give this one a `model`",
            ));
        }
        if let Some(direction) = site.get("watch_for").filter(|_| model.is_some()) {
            return Err(direction.error(
                "a site with a model watches for a rise in its score. Choose the score with `class`",
            ));
        }
        let trouble = if model.is_some() { AlarmDirection::Rise } else { trouble };
        let settings = Self {
            device: site.or("device", name.clone(), Value::name)?,
            trouble: site.or("watch_for", trouble, read_trouble)?,
            decides: site.get("decides").map(Value::flag).transpose()?,
            place: read_place(&site)?,
            listens_to: site.or("listens_to", Vec::new(), |names| {
                names.distinct_texts(0..=PeersRole::MAX_PEERS - 1)
            })?,
            watch: WATCH_KEYS
                .iter()
                .any(|key| site.get(key).is_some())
                .then(|| LimitSettings::read(&site, period_us))
                .transpose()?,
            label: ColumnName::read(site.get("label"))?,
            origin: value.origin().clone(),
            name,
            features,
            model,
        };
        if settings.watch.is_some() && !settings.listens_to.is_empty() {
            return Err(value.error(format!(
                "site {} goes by a limit, and so listens to nobody. Others may listen to it",
                quoted(&settings.name)
            )));
        }
        Ok(settings)
    }

    pub fn decides(&self) -> bool {
        self.decides == Some(true)
    }

    /// Whether it weighs votes, and so has a use for labels.
    pub fn learns(&self) -> bool {
        self.decides() && self.watch.is_none()
    }

    pub(super) fn sensor_names(&self) -> impl Iterator<Item = &str> {
        let condition = self.watch.as_ref().and_then(|watch| watch.condition.as_ref());
        self.features
            .iter()
            .filter_map(FeatureSettings::sensor)
            .chain(condition.map(|condition| condition.feature.as_str()))
    }
}

fn read_place(site: &Section<'_>) -> Result<Option<RoadPlace>, SettingsError> {
    if ["road", "position", "direction"].iter().all(|key| site.get(key).is_none()) {
        return Ok(None);
    }
    Ok(Some(RoadPlace {
        road: site.or("road", String::new(), Value::text)?,
        position: site.require("position", "3.2")?.number(-1e12..=1e12)?,
        is_rising: site.require("direction", "\"rising\"")?.choice(&RoadPlace::DIRECTIONS)?,
    }))
}

impl LimitSettings {
    fn read(site: &Section<'_>, period_us: u64) -> Result<Self, SettingsError> {
        let slots = |key, usual: u64, least_us| {
            let usual_us = usual * period_us;
            site.or(key, usual_us, |span| span.duration_us(least_us..=1_000_000 * period_us))
                .map(|span_us| span_us.div_ceil(period_us) as u32)
        };
        Ok(Self {
            baseline_slots: slots(
                "baseline",
                (DAY_US / period_us).clamp(30, 86_400),
                2 * period_us,
            )?,
            settle_slots: slots("settle", (300 * SECOND_US).div_ceil(period_us).min(300), 0)?,
            hold_slots: slots("hold", 16, period_us)?,
            deviations: site.or("deviations", 4.0, |count| count.number(0.1..=1e6))? as f32,
            limit: site
                .get("limit")
                .map(|limit| limit.number(ANY_VALUE))
                .transpose()?
                .map(|limit| limit as f32),
            condition: site.get("while").map(read_condition).transpose()?,
        })
    }

    pub fn as_role(&self) -> LimitRole<'_> {
        let Self { baseline_slots, settle_slots, hold_slots, deviations, limit, .. } = *self;
        let condition =
            self.condition.as_ref().map(|ConditionSettings { feature, threshold, is_above }| {
                Condition { feature, threshold: *threshold, is_above: *is_above }
            });
        LimitRole { baseline_slots, settle_slots, hold_slots, deviations, limit, condition }
    }
}

/// `"current > 1.5"`, `"flow < 3"`, or just a feature that is 1 or 0.
fn read_condition(value: &Value) -> Result<ConditionSettings, SettingsError> {
    let text = value.text()?;
    let Some(sign) = text.rfind(['<', '>']) else {
        return Ok(ConditionSettings {
            feature: text.trim().to_owned(),
            threshold: 0.5,
            is_above: true,
        });
    };
    let (feature, threshold) = (
        text[..sign].trim(),
        text[sign + 1..].trim().parse().ok().filter(|threshold| ANY_VALUE.contains(threshold)),
    );
    let Some(threshold) = threshold.filter(|_| !feature.is_empty()) else {
        let forms = r#"a feature, or compare one with < or >, as in "current > 1.5""#;
        return Err(value.error(format!("`while` must be {forms}, not {}", quoted(&text))));
    };
    let is_above = text[sign..].starts_with('>');
    Ok(ConditionSettings { feature: feature.to_owned(), threshold: threshold as f32, is_above })
}
