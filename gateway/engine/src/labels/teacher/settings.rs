//! A task's `teacher`.

use std::collections::BTreeMap;

use fogline_core::learn::Class;
use fogline_core::time::SECOND_US;
use fogline_host::settings::{Origin, Section, SettingsError, Value};
use fogline_host::wording::quoted;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::for_subject;
use super::rule::TeacherRule;
use crate::labels::times::{unix_us, when};
use crate::settings::TaskShape;

const HOUR_US: u64 = 3_600 * SECOND_US;
const YEAR_US: u64 = 365 * 24 * HOUR_US;

#[derive(Clone, Debug)]
pub struct Teacher {
    pub source: TeacherSource,
    pub rule: TeacherRule,
    /// The stretch of time that one reading or item speaks for.
    pub period_us: u64,
    pub until_us: Option<u64>,
    /// From its first label.
    pub for_us: Option<u64>,
    pub origin: Origin,
}

/// Names may have `{each}` in them.
#[derive(Clone, Debug)]
pub enum TeacherSource {
    Sensor {
        device: String,
        feature: String,
    },
    Topic {
        template: String,
        /// Each topic, with the places of its pupils.
        topics: BTreeMap<String, Vec<usize>>,
        /// A JSON pointer, or empty for the whole payload.
        pointer: String,
        max_age_us: u64,
    },
    Task {
        name: String,
        by: Option<String>,
        min_confidence: f64,
        /// How long a chain's pass stands.
        hold_us: u64,
    },
}

impl Teacher {
    pub fn read(
        value: &Value,
        shape: &TaskShape,
        positive: Option<Class>,
        zone: &TimeZone,
    ) -> Result<Self, SettingsError> {
        if shape.has_ids() {
            return Err(value.error(
                "a teacher labels times, but this task's records have ids. Label them by `key`",
            ));
        }
        let kinds: [&[&str]; 3] = [
            &["feature", "device"],
            &["topic", "field", "max_age"],
            &["task", "by", "min_confidence", "hold"],
        ];
        let common: &[&str] =
            if shape.has_items() { &["until", "for", "period"] } else { &["until", "for"] };
        let any = value.section(&[&kinds.concat(), common, &TeacherRule::KEYS].concat())?;
        let [keys] =
            Vec::from_iter(kinds.into_iter().filter(|keys| any.get(keys[0]).is_some()))[..]
        else {
            return Err(value.error(
                r#"a teacher needs one of `task`, `topic` and `feature`, such as teacher = { task = "camera" }"#,
            ));
        };
        let table = value.section(&[keys, common, &TeacherRule::KEYS].concat())?;

        let until = |until: &Value| {
            // A time such as "tomorrow" would move with every start, so only a date can pass.
            let long_ago = (Timestamp::UNIX_EPOCH - jiff::SignedDuration::from_hours(24 * 36_500))
                .to_zoned_datetime(zone.clone());
            let time = when(&until.text()?, &long_ago).map(unix_us).map(Some);
            time.map_err(|_| until.error(r#"`until` must be a date, such as "2027-01-08" or "2027-01-08 18:00". For a length of time, use `for`"#))
        };
        Ok(Self {
            source: TeacherSource::read(&table, shape)?,
            rule: TeacherRule::read(&table, &shape.classes, positive)?,
            period_us: table.or("period", shape.step_us(), |it| it.duration_us(1_000..=HOUR_US))?,
            until_us: table.or("until", None, until)?,
            for_us: table.or("for", None, |it| it.duration_us(1_000..=10 * YEAR_US).map(Some))?,
            origin: value.origin().clone(),
        })
    }

    /// Tells it from any other, whatever its rule and its end.
    pub fn name(&self) -> String {
        match &self.source {
            TeacherSource::Sensor { device, feature } => {
                format!("feature {} of device {}", quoted(feature), quoted(device))
            }
            TeacherSource::Topic { template, .. } => format!("topic {}", quoted(template)),
            TeacherSource::Task { name, .. } => format!("task {}", quoted(name)),
        }
    }
}

impl TeacherSource {
    fn read(table: &Section<'_>, shape: &TaskShape) -> Result<Self, SettingsError> {
        if let Some(feature) = table.get("feature") {
            let device = table.require("device", "\"pi-1\"")?.text()?;
            return Ok(Self::Sensor { device, feature: feature.text()? });
        }
        let Some(topic) = table.get("topic") else {
            return Ok(Self::Task {
                name: table.require("task", "\"camera\"")?.text()?,
                by: table.get("by").map(Value::text).transpose()?,
                min_confidence: table.or("min_confidence", 0.0, |it| it.number(0.0..=1.0))?,
                hold_us: table.or("hold", 0, |hold| hold.duration_us(0..=24 * HOUR_US))?,
            });
        };
        let template = topic.text()?;
        if template.contains(['+', '#']) || template.contains(char::is_control) {
            return Err(topic.error("a teacher's `topic` has no wildcard or control character. Write {each} for the room"));
        }
        let mut topics = BTreeMap::<_, Vec<_>>::new();
        for (place, subject) in shape.deciding() {
            topics.entry(for_subject(&template, &subject.name)).or_default().push(place);
        }
        if topics.keys().any(|topic| topic.starts_with("fogline/")) {
            return Err(topic
                .error("that topic is Fogline's own. To learn from a task, name it with `task`"));
        }
        Ok(Self::Topic {
            template,
            topics,
            pointer: table
                .or("field", String::new(), |field| field.text().map(|it| pointer(&it)))?,
            max_age_us: table.or("max_age", HOUR_US, |age| age.duration_us(1_000..=YEAR_US))?,
        })
    }
}

/// Of a path such as `state.values[0]`.
fn pointer(path: &str) -> String {
    let escaped = path.replace('~', "~0").replace('/', "~1");
    format!("/{}", escaped.replace(']', "").replace(['.', '['], "/").trim_start_matches('/'))
}
