//! The `[inputs]` of a device file, and the keys that serve them.

mod broker;
mod each;
mod feature;
mod source;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fogline_host::settings::{Origin, Section, SettingsError, Value};
use fogline_host::wording::quoted;
use jiff::tz::TimeZone;

use self::each::Each;
pub use self::feature::FieldSettings;
pub(super) use self::feature::{Flow, Renew};
pub(super) use self::source::{Bus, Chip, CommandLine, InputSource, Subscription};
use crate::mqtt::BrokerAddress;

type Read<T> = Result<T, SettingsError>;

pub(super) const MAX_FEATURES: usize = 4_096;
pub(super) const MAX_INPUTS: usize = 1_024;
const MAX_THREADS: usize = 256;
const MAX_COLUMNS: usize = 1_024;

/// Every input of a device, with each `{each}` filled in.
#[derive(Clone, Debug)]
pub struct InputSettings {
    pub inputs: Vec<Input>,
    pub brokers: BTreeMap<String, BrokerAddress>,
    pub sysfs: PathBuf,
}

/// One source, and the features that are taken from it.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    pub origin: Origin,
    pub source: InputSource,
    pub features: Vec<FieldSettings>,
    /// The names of a line's cells, until a header gives them.
    pub columns: Vec<String>,
    /// The field that dates a message.
    pub time: Option<String>,
    pub time_zone: TimeZone,
}

impl Default for InputSettings {
    fn default() -> Self {
        Self { inputs: Vec::new(), brokers: BTreeMap::new(), sysfs: "/sys".into() }
    }
}

impl InputSettings {
    /// Its keys at the top of the file.
    pub const KEYS: [&str; 4] = ["inputs", "brokers", "each", "sysfs"];

    /// Programs will run in `folder`, which is absolute.
    pub fn read(top: Section<'_>, folder: &Path) -> Read<Self> {
        let mut settings = Self::default();
        settings.sysfs = top.or("sysfs", settings.sysfs, Value::path)?;
        settings.brokers = top.or("brokers", settings.brokers, broker::read_all)?;
        let shared_each = top.or("each", Vec::new(), each::read_list)?;
        for entry in top.or("inputs", &[][..], |table| table.entries(0..=MAX_INPUTS))? {
            let kind = source::InputKind::of(entry)?;
            let section = entry.section(&kind.keys())?;
            let features =
                section.require("features", r#"{ co2 = "co2" }"#)?.entries(1..=MAX_FEATURES)?;
            let first = settings.inputs.len();
            for each in Each::of(section, features, &shared_each)? {
                let source = InputSource::read(kind, section, &each, &settings.brokers, folder)?;
                let input = Input::read(entry, section, source, features, &each)?;
                // Rooms that share a port or a topic share its reader too.
                match settings.inputs[first..].iter_mut().find(|it| it.source == input.source) {
                    Some(earlier) => {
                        earlier.name = entry.key().to_owned();
                        earlier.features.extend(input.features);
                    }
                    None => settings.inputs.push(input),
                }
                settings.check_size(entry)?;
            }
        }
        settings.check_clashes()?;
        Ok(settings)
    }

    pub fn features(&self) -> impl Iterator<Item = &FieldSettings> {
        self.inputs.iter().flat_map(|input| &input.features)
    }

    fn check_size(&self, latest: &Value) -> Read<()> {
        let sum = |count: fn(&Input) -> usize| self.inputs.iter().map(count).sum();
        for (count, limit, what) in [
            (self.inputs.len(), MAX_INPUTS, "inputs"),
            (sum(|input| input.features.len()), MAX_FEATURES, "features"),
            (sum(Input::threads), MAX_THREADS, "ports, programs and sysfs features"),
        ] {
            if count > limit {
                return Err(latest.error(format!(
                    "this makes more {what} than the limit of {limit}. Share them among several agents"
                )));
            }
        }
        Ok(())
    }

    fn check_clashes(&self) -> Read<()> {
        let mut named = BTreeMap::new();
        for FieldSettings { name, origin, .. } in self.features() {
            if let Some(first) = named.insert(name, origin) {
                let advice = match first == origin {
                    true => "Put {each} in its name".to_owned(),
                    false => format!("The other is at {first}"),
                };
                let name = quoted(name);
                return Err(origin.error(format!("there are two features called {name}. {advice}")));
            }
        }
        let mut claimed = BTreeMap::new();
        for input in &self.inputs {
            if let Some(what) = input.source.sole_claim()
                && let Some(first) = claimed.insert(what.clone(), &input.name)
            {
                return Err(input.origin.error(format!(
                    "{what} can serve only one input. Move these features to {}",
                    quoted(first)
                )));
            }
        }
        Ok(())
    }
}

impl Input {
    fn read(
        entry: &Value,
        section: Section<'_>,
        source: InputSource,
        features: &[Value],
        each: &Each,
    ) -> Read<Self> {
        let usual = FieldSettings::usual(section, &source)?;
        Ok(Self {
            name: each.qualify(entry.key()),
            origin: entry.origin().clone(),
            features: features
                .iter()
                .map(|entry| FieldSettings::read(entry, &usual, &source, each))
                .collect::<Read<_>>()?,
            columns: section.or("columns", Vec::new(), |it| it.distinct_texts(1..=MAX_COLUMNS))?,
            time: section.or("time", None, |value| value.text().map(Some))?,
            time_zone: section.or("time_zone", TimeZone::system(), read_zone)?,
            source,
        })
    }

    fn threads(&self) -> usize {
        match self.source {
            InputSource::Mqtt(_) => 0,
            InputSource::Sysfs { .. } => self.features.len(),
            _ => 1,
        }
    }
}

fn read_zone(value: &Value) -> Read<TimeZone> {
    let name = value.text()?;
    TimeZone::get(&name).map_err(|_| {
        let name = quoted(&name);
        value.error(format!(r#"there is no time zone {name}. Use a name such as "Europe/Oslo""#))
    })
}
