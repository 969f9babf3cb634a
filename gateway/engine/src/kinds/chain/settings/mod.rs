//! A chain task, as the deployment defines it.
//!
//! The numbers on the fields are the stored form of the definition, and are never reused.

mod adaptive;
mod check;
mod source;
mod stage;
mod stored;

use std::ops::RangeInclusive;

use fogline_core::kinds::chain::{MAX_PAYLOAD_BYTES, MAX_STAGES};
use fogline_core::time::{SECOND_US, Schedule};
use fogline_host::models::Models;
use fogline_host::settings::{Origin, Section, SettingsError, Value};
use fogline_host::wording::{did_you_mean, quoted};
use minicbor::{Decode, Encode};

use self::adaptive::Adaptive;
use self::source::SourceSettings;
pub(super) use self::stage::{Placement, StageSettings};
use crate::settings::{ColumnName, Columns, TimeColumns};

/// The shares of items that can be audited.
pub(super) const AUDITS: RangeInclusive<f32> = 0.001..=1.0;
const MAX_SOURCES: usize = 1_024;
const MAX_FEATURES: usize = 256;
const MAX_QUEUE_ITEMS: u32 = 100_000;
const MAX_LABEL_WINDOW: u32 = 1_000_000;
const DAY_US: u64 = 86_400 * SECOND_US;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Scheduler {
    #[default]
    #[n(0)]
    Continuous,
    #[n(1)]
    Turns,
}

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct ChainSettings {
    /// By name.
    #[n(0)]
    pub sources: Vec<SourceSettings>,
    #[n(1)]
    pub stages: Vec<StageSettings>,
    #[n(2)]
    pub scheduler: Scheduler,
    /// Whether all sources have one operating point.
    #[n(3)]
    pub is_shared: bool,
    /// Whether each stage's concept implies that of the one before.
    #[n(4)]
    pub is_nested: bool,
    #[n(5)]
    pub audit: f32,
    /// How many of each source's items are kept for their labels.
    #[n(6)]
    pub label_window: u32,
    /// Of each source.
    #[n(7)]
    pub queue_items: u32,
    #[n(8)]
    pub queue_bytes: u64,
    #[n(9)]
    pub switch_us: u64,
    #[n(10)]
    pub discharge_rate: Option<f64>,
    #[n(11)]
    pub latency_us: Option<u64>,
    #[n(12)]
    pub adaptive: Option<Adaptive>,
    #[n(13)]
    pub source_column: Option<String>,
    #[cbor(skip)]
    pub recorded: Recorded,
    #[cbor(skip)]
    pub models: Models,
}

/// What only a replay needs.
#[derive(Clone, Debug, Default)]
pub struct Recorded {
    pub origin: Origin,
    pub source: Option<ColumnName>,
    pub label: Option<ColumnName>,
    pub time: Option<TimeColumns>,
    pub image: Option<ColumnName>,
}

impl ChainSettings {
    #[rustfmt::skip]
    pub const KEYS: [&str; 21] = [
        "kind", "heartbeat", "sources", "stages", "deadline", "false_alarm_weight",
        "scheduler", "discharge_rate", "latency", "switch_time", "adaptive", "queue", "queue_mb",
        "configuration", "concepts", "audit", "label_window", "source", "label", "time", "image",
    ];

    pub fn read(task: &Section<'_>) -> Result<(Self, Schedule), SettingsError> {
        let mut models = Models::new();
        let mut stages: Vec<StageSettings> = Vec::new();
        let tables = task.require("stages", "[{ name = \"moving\", feature = \"energy\" }]")?;
        let tables = tables.list(1..=MAX_STAGES)?;
        for (place, table) in tables.iter().enumerate() {
            stages.push(StageSettings::read(
                table,
                &stages,
                place + 1 == tables.len(),
                &mut models,
            )?);
        }
        let adaptive = task.or("adaptive", None, Adaptive::read)?;
        let entries = task.require("sources", "{ camera = { rate = 2.0 } }")?;
        let mut entries: Vec<&Value> = entries.entries(1..=MAX_SOURCES)?.iter().collect();
        entries.sort_by_key(|entry| entry.key());
        let sources = (0..).zip(entries).map(|(place, entry)| {
            SourceSettings::read(entry, place, task, adaptive, &mut stages, &mut models)
        });
        let sources = sources.collect::<Result<Vec<_>, _>>()?;
        let column = |key| ColumnName::read(task.get(key));
        let recorded = Recorded {
            origin: task.origin().clone(),
            source: column("source")?,
            label: column("label")?,
            time: TimeColumns::read(task.get("time"))?,
            image: column("image")?,
        };
        let either = |key, [no, yes]: [&str; 2]| {
            task.or(key, false, |value| value.choice(&[(no, false), (yes, true)]))
        };
        let usual_window = (100_000 / sources.len() as u32).clamp(500, 10_000);
        let least_mb = (MAX_PAYLOAD_BYTES >> 20) as u32;
        let settings = Self {
            scheduler: match either("scheduler", ["continuous", "turns"])? {
                true => Scheduler::Turns,
                false => Scheduler::Continuous,
            },
            is_shared: either("configuration", ["per-source", "shared"])?,
            is_nested: either("concepts", ["independent", "nested"])?,
            audit: task.or("audit", 0.05, |audit| audit.number(0.001..=1.0))? as f32,
            label_window: task
                .or("label_window", usual_window, |n| n.count(1..=MAX_LABEL_WINDOW))?,
            queue_items: task.or("queue", 1_000, |items| items.count(1..=MAX_QUEUE_ITEMS))?,
            queue_bytes: u64::from(task.or("queue_mb", 32, |mb| mb.count(least_mb..=4_096))?) << 20,
            switch_us: task.or("switch_time", 0, |time| time.duration_us(0..=DAY_US))?,
            discharge_rate: task.or("discharge_rate", None, |l| l.number(1e-6..=1e6).map(Some))?,
            latency_us: task.or("latency", None, |time| time.duration_us(0..=DAY_US).map(Some))?,
            source_column: recorded.source.as_ref().map(|column| column.name.clone()),
            sources,
            stages,
            adaptive,
            recorded,
            models,
        };
        if settings.features().len() > MAX_FEATURES {
            return Err(task.error(format!("the stages read more than {MAX_FEATURES} features")));
        }
        let heartbeat_us =
            task.or("heartbeat", 5 * SECOND_US, |beat| beat.duration_us(10_000..=DAY_US))?;
        let schedule = settings.schedule(heartbeat_us);
        Ok((settings, schedule))
    }

    /// A chain has no slots, so these only pace the heartbeats and the clock.
    fn schedule(&self, heartbeat_us: u64) -> Schedule {
        let period_us = heartbeat_us / 2;
        let shortest_us = self.sources.iter().map(|source| source.deadline_us).min();
        let wait_us = (shortest_us.unwrap_or(0) / 10).clamp(SECOND_US / 10, SECOND_US);
        // A crystal that is 50 ppm out then drifts by a twentieth of the wait at most.
        let sync_slots = (1_000 * wait_us / period_us).max(1) as u32;
        Schedule { period_us, wait_us, heartbeat_slots: 2, sync_slots, batch_us: 0 }
    }

    pub(super) fn is_sound(&self) -> bool {
        let is_on_source = |stage: &StageSettings| stage.place == Placement::Source;
        (1..=MAX_SOURCES).contains(&self.sources.len())
            && (1..=MAX_STAGES).contains(&self.stages.len())
            && self.sources.is_sorted_by(|a, b| a.name < b.name)
            && self.sources.iter().all(|source| source.is_sound(self.stages.len()))
            && (0..).zip(&self.stages).all(|(place, stage)| stage.is_sound(place))
            && !self.stages[self.stages_on_source()..].iter().any(is_on_source)
            && AUDITS.contains(&self.audit)
            && (1..=MAX_LABEL_WINDOW).contains(&self.label_window)
            && (1..=MAX_QUEUE_ITEMS).contains(&self.queue_items)
            && self.switch_us.max(self.latency_us.unwrap_or(0)) <= DAY_US
            && self.discharge_rate.is_none_or(|rate| (1e-6..=1e6).contains(&rate))
            && self.adaptive.is_none_or(|adaptive| adaptive.is_sound())
    }

    pub fn method_name(&self) -> &'static str {
        match self.scheduler {
            Scheduler::Continuous => "continuous",
            Scheduler::Turns => "turns",
        }
    }

    /// How many of the first stages run on each source's own device.
    pub fn stages_on_source(&self) -> usize {
        self.stages.iter().take_while(|stage| stage.place == Placement::Source).count()
    }

    /// How many of the first stages have fixed thresholds. What they stop is not audited.
    pub fn binding_stages(&self) -> usize {
        self.stages.iter().take_while(|stage| !stage.is_learned).count()
    }

    /// What every item carries: each stage's inputs, once.
    pub fn features(&self) -> Vec<String> {
        let mut features = Vec::new();
        for input in self.stages.iter().flat_map(|stage| &stage.role.inputs) {
            if !features.contains(input) {
                features.push(input.clone());
            }
        }
        features
    }

    /// The place of a source, or why there is none. The latter goes on from the name.
    pub fn source(&self, name: &str) -> Result<usize, String> {
        self.sources.binary_search_by(|source| source.name.as_str().cmp(name)).map_err(|_| {
            let names = self.sources.iter().map(|source| source.name.as_str());
            format!("is not one of the task's sources. {}", did_you_mean(name, names))
        })
    }

    /// Its labels are the task's, and then each stage's.
    pub fn columns(&self) -> Columns {
        let feature = |name: &String| {
            let stage = self.stages.iter().find(|stage| stage.role.inputs.contains(name))?;
            let wanted_as = format!("stage {} reads", quoted(&stage.role.name));
            Some(ColumnName { name: name.clone(), origin: stage.origin.clone(), wanted_as })
        };
        let of_stages = self.stages.iter().map(|stage| stage.truth_column.clone());
        Columns {
            may_read_labels: true,
            features: self.features().iter().filter_map(feature).collect(),
            labels: [self.recorded.label.clone()].into_iter().chain(of_stages).collect(),
            time: self.recorded.time.clone(),
            source: self.recorded.source.clone(),
            image: self.recorded.image.clone(),
            ..Columns::default()
        }
    }
}
