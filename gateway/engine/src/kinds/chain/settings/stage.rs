//! One filter of a chain.

use fogline_core::kinds::chain::{Crop, Scorer, StageConfig, StageRole};
use fogline_core::model::Model;
use fogline_core::wire::Topic;
use fogline_host::models::Models;
use fogline_host::settings::{Origin, Section, SettingsError, Value};
use fogline_host::wording::quoted;
use minicbor::{Decode, Encode};

use super::{DAY_US, MAX_FEATURES};
use crate::settings::{ColumnName, MODEL_KEYS, read_model};

#[rustfmt::skip]
const KEYS: [&str; 12] = [
    "name", "feature", "change", "program", "inputs", "payload",
    "workers", "on_source", "service_time", "timeout", "learn", "label",
];
/// With the model's keys, what a source may set for itself.
pub(super) const RECIPE_KEYS: [&str; 2] = ["threshold", "crop"];
const MAX_WORKERS: usize = 256;

/// Where a stage runs.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum Placement {
    #[n(0)]
    Source,
    #[n(1)]
    Gateway,
    #[n(2)]
    Workers(#[n(0)] Vec<String>),
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct StageSettings {
    #[n(0)]
    pub role: StageRole,
    #[n(1)]
    pub place: Placement,
    /// What a replay charges, and what a live gateway starts from.
    #[n(2)]
    pub service_us: u64,
    /// Where every source starts that does not say.
    #[n(3)]
    pub threshold: f32,
    #[n(4)]
    pub is_learned: bool,
    /// Whether labels say if an item is of this stage's own concept.
    #[n(5)]
    pub has_truth: bool,
    #[n(6)]
    pub needs_payload: bool,
    /// After this long, a job goes to another worker.
    #[n(7)]
    pub timeout_us: Option<u64>,
    #[cbor(skip)]
    pub truth_column: Option<ColumnName>,
    #[cbor(skip)]
    pub origin: Origin,
}

impl StageSettings {
    pub(super) fn read(
        value: &Value,
        earlier: &[Self],
        is_last: bool,
        models: &mut Models,
    ) -> Result<Self, SettingsError> {
        let table = value.section(&[&KEYS[..], &RECIPE_KEYS, &MODEL_KEYS].concat())?;
        let named = table.require("name", "\"moving\"")?;
        let name = named.name()?;
        if earlier.iter().any(|stage| stage.role.name == name) {
            return Err(named.error(format!("two stages are called {}", quoted(&name))));
        }
        let (scorer, inputs, needs_payload) = read_scorer(&table, &name, models)?;
        let (service_us, threshold) = match scorer {
            Scorer::Feature => (1_000, None),
            Scorer::Change => (10_000, Some(0.01)),
            Scorer::Model(_) | Scorer::Program(_) => (100_000, None),
        };
        let threshold = threshold.unwrap_or(if is_last { 0.5 } else { f32::NEG_INFINITY });
        let truth_column = ColumnName::read(table.get("label"))?;
        let duration = |time: &Value| time.duration_us(1..=DAY_US);
        let mut stage = Self {
            place: read_place(&table, &scorer, earlier)?,
            service_us: table.or("service_time", service_us, duration)?,
            timeout_us: table.or("timeout", None, |time| duration(time).map(Some))?,
            threshold: table.or("threshold", threshold, read_threshold)?,
            // A change stage says what counts as a new item, which no later verdict can dispute.
            is_learned: table.or("learn", scorer != Scorer::Change, Value::flag)?,
            has_truth: truth_column.is_some(),
            role: StageRole {
                stage: earlier.len() as u8,
                name,
                inputs,
                recipe: StageConfig { scorer, crop: None },
                exceptions: Vec::new(),
            },
            needs_payload,
            truth_column,
            origin: table.origin().clone(),
        };
        stage.role.recipe.crop = stage.read_crop(&table)?;
        Ok(stage)
    }

    fn read_crop(&self, table: &Section<'_>) -> Result<Option<Crop>, SettingsError> {
        table.or("crop", None, |crop| match self.needs_payload {
            true => read_crop(crop).map(Some),
            false => Err(self.refuse(crop, "looks at no picture")),
        })
    }

    fn refuse(&self, key: &Value, because: &str) -> SettingsError {
        stray(key, &self.role.name, because)
    }

    /// A recipe with a source's own changes.
    pub(super) fn amend(
        &self,
        StageConfig { scorer, crop }: StageConfig,
        change: &Section<'_>,
        models: &mut Models,
    ) -> Result<StageConfig, SettingsError> {
        let scorer = match (scorer, MODEL_KEYS.iter().find_map(|key| change.get(key))) {
            (Scorer::Model(usual), _) => match change.get("image") {
                Some(image) if usual.picture.is_none() => {
                    return Err(self.refuse(image, "looks at no picture"));
                }
                _ => Scorer::Model(read_model(change, &usual, models)?),
            },
            (_, Some(key)) => return Err(self.refuse(key, "has no model")),
            (scorer, None) => scorer,
        };
        Ok(StageConfig { scorer, crop: self.read_crop(change)?.or(crop) })
    }

    /// The devices that work for it.
    pub fn workers(&self) -> &[String] {
        if let Placement::Workers(workers) = &self.place { workers } else { &[] }
    }

    pub(super) fn is_sound(&self, place: u8) -> bool {
        self.role.stage == place
            && self.role.is_sound()
            && (1..=DAY_US).contains(&self.service_us)
            && self.timeout_us.is_none_or(|timeout_us| (1..=DAY_US).contains(&timeout_us))
            && self.place != Placement::Workers(Vec::new())
            && self.workers().len() <= MAX_WORKERS
            && self.workers().iter().all(|worker| Topic::allows_name(worker))
    }
}

fn stray(key: &Value, stage: &str, because: &str) -> SettingsError {
    key.error(format!("stage {} {because}, so it takes no `{}`", quoted(stage), key.key()))
}

/// The kind of stage, its inputs, and whether it needs the payload.
fn read_scorer(
    table: &Section<'_>,
    name: &str,
    models: &mut Models,
) -> Result<(Scorer, Vec<String>, bool), SettingsError> {
    let kinds: Vec<&Value> =
        ["feature", "change", "model", "program"].iter().filter_map(|key| table.get(key)).collect();
    let kind = match kinds[..] {
        [kind] if kind.key() != "change" || kind.flag()? => kind,
        _ => {
            let keys = "`feature`, `change = true`, `model` and `program`";
            return Err(table.error(format!("stage {} needs exactly one of {keys}", quoted(name))));
        }
    };
    let own_keys: &[&str] = match kind.key() {
        "model" if table.get("image").is_some() => &MODEL_KEYS,
        "model" => &["model", "output", "class", "logits", "inputs"],
        "program" => &["inputs", "payload"],
        _ => &[],
    };
    let others =
        MODEL_KEYS.iter().chain(&["inputs", "payload"]).filter(|it| !own_keys.contains(it));
    if let Some(key) = others.filter_map(|key| table.get(key)).next() {
        let has = if kind.key() == "model" && key.key() == "inputs" { "image" } else { kind.key() };
        return Err(stray(key, name, &format!("has `{has}`")));
    }
    let inputs =
        table.or("inputs", Vec::new(), |inputs| inputs.distinct_texts(1..=MAX_FEATURES))?;
    Ok(match kind.key() {
        "feature" => (Scorer::Feature, vec![kind.text()?], false),
        "change" => (Scorer::Change, inputs, true),
        "program" => {
            let needs_payload = table.or("payload", inputs.is_empty(), Value::flag)?;
            (Scorer::Program(kind.name()?), inputs, needs_payload)
        }
        _ => {
            let model = read_model(table, &Model::default(), models)?;
            let needs_payload = model.picture.is_some();
            if inputs.is_empty() && !needs_payload {
                let ways =
                    "`inputs = [\"a\", \"b\"]` for features, or `image = { size = [224, 224] }`";
                return Err(kind.error(format!(
                    "stage {} must say what its model takes: {ways}",
                    quoted(name)
                )));
            }
            (Scorer::Model(model), inputs, needs_payload)
        }
    })
}

fn read_place(
    table: &Section<'_>,
    scorer: &Scorer,
    earlier: &[StageSettings],
) -> Result<Placement, SettingsError> {
    let is_on_source = table.or("on_source", false, Value::flag)?;
    match (table.get("workers"), table.get("on_source").filter(|_| is_on_source)) {
        (Some(workers), Some(_)) => {
            Err(workers.error("a stage runs either `on_source` or on `workers`. Remove one"))
        }
        (Some(workers), None) => {
            workers.distinct_texts(1..=MAX_WORKERS)?;
            let names = workers.list(1..=MAX_WORKERS)?.iter().map(Value::name);
            names.collect::<Result<_, _>>().map(Placement::Workers)
        }
        (None, Some(flag)) => match earlier.iter().find(|stage| stage.place != Placement::Source) {
            Some(stage) => Err(flag.error(format!(
                "only the first stages can run on the source, and {} before this one does not",
                quoted(&stage.role.name)
            ))),
            None => Ok(Placement::Source),
        },
        (None, None) if matches!(scorer, Scorer::Program(_)) => Err(table.error(
            "a program is named only in a device's own file, so its stage needs `workers` or `on_source = true`",
        )),
        (None, None) => Ok(Placement::Gateway),
    }
}

pub(super) fn read_threshold(value: &Value) -> Result<f32, SettingsError> {
    value.number(-1e18..=1e18).map(|threshold| threshold as f32)
}

pub(super) fn read_crop(value: &Value) -> Result<Crop, SettingsError> {
    let edges = value.list(4..=4).ok().and_then(|edges| {
        let edge = |place: usize| Some(edges[place].number(0.0..=1.0).ok()? as f32);
        Some(Crop { left: edge(0)?, top: edge(1)?, right: edge(2)?, bottom: edge(3)? })
    });
    edges.filter(Crop::is_sound).ok_or_else(|| {
        value.error("`crop` must be [left, top, right, bottom] in shares of the picture, such as [0, 0, 0.5, 1] for its left half")
    })
}
