//! Labels as people publish them, and the receipts that answer them.

use std::ops::Range;

use fogline_agent::internal::quoted;
use fogline_core::Key;
use fogline_core::internal::Class;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Outcome, Outcomes};
use crate::chain::Question;
use crate::deployment::{Kind, TaskPlan};

const MAX_LABEL_BYTES: usize = 4 << 10;
const EXAMPLE: &str = r#"{"key":29969831,"class":"1"} or {"from":"2026-03-02T08:00:00Z","to":"2026-03-02T09:00:00Z","class":"1"}"#;

/// A label's fields as they came. Others are ignored, so that a decision can be sent back corrected.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Label {
    /// The sender's own, to find the receipt by.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stage: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    road: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    direction: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    class: Option<Value>,
}

/// A label in its task's terms.
pub(super) struct Resolved {
    /// The sites that it is for, where those decide for themselves, or a chain's question; and their names.
    pub sites: Vec<u16>,
    pub names: Vec<String>,
    pub keys: Range<Key>,
    pub class: Class,
}

impl Label {
    pub fn parse(payload: &[u8]) -> Result<Self, String> {
        if payload.len() > MAX_LABEL_BYTES {
            return Err(format!(
                "it has {} bytes, and the limit is {MAX_LABEL_BYTES}",
                payload.len()
            ));
        }
        // serde would read an array as the fields in order.
        if !payload.trim_ascii_start().starts_with(b"{") {
            return Err(format!("it is not a JSON object. Send {EXAMPLE}"));
        }
        serde_json::from_slice(payload)
            .map_err(|error| format!("it is not valid JSON: {error}. Send {EXAMPLE}"))
    }

    pub fn resolve(&self, plan: &TaskPlan) -> Result<Resolved, String> {
        let (sites, names) = self.sites(plan)?;
        let class = self
            .class
            .as_ref()
            .map(text)
            .ok_or_else(|| format!("it has no `class`. Send {EXAMPLE}"))?;
        let class = plan
            .classes()
            .find(&class)
            .ok_or_else(|| format!("{} {}", quoted(&class), plan.classes().complaint(&class)))?;
        Ok(Resolved { sites, names, keys: self.keys(plan.key_us())?, class })
    }

    fn sites(&self, plan: &TaskPlan) -> Result<(Vec<u16>, Vec<String>), String> {
        let [by, road, position, direction] =
            [&self.by, &self.road, &self.position, &self.direction]
                .map(|field| field.as_ref().map(text));
        if let Kind::Chain(settings) = &plan.kind {
            let stage = self.stage.as_ref().map(text);
            let question = Question::asked(by.as_deref(), stage.as_deref(), settings)?;
            return Ok((vec![question.number()], vec![question.name(settings)]));
        }
        let Kind::Peers(settings) = &plan.kind else {
            return match by.filter(|by| *by != plan.name) {
                Some(by) => Err(format!(
                    "`by` is {}, but this task decides as {}. Leave it out",
                    quoted(&by),
                    quoted(&plan.name)
                )),
                None => Ok(Default::default()),
            };
        };
        let sites = match (by, position) {
            (None, Some(position)) => {
                let position = position.parse().map_err(|_| "`position` must be a number")?;
                settings.sites_watching(
                    road.as_deref(),
                    position,
                    direction.as_deref().unwrap_or_default(),
                )?
            }
            (by, _) => settings.sites_named(by.as_deref())?,
        };
        let names =
            sites.iter().map(|&site| settings.sites[usize::from(site)].name.clone()).collect();
        Ok((sites, names))
    }

    fn keys(&self, period_us: u64) -> Result<Range<Key>, String> {
        match (&self.key, &self.from, &self.to) {
            (Some(key), None, None) => {
                // Some tools have only floats, or only text.
                let key = key.as_u64().or_else(|| text(key).trim_end_matches(".0").parse().ok());
                let key = Key(key.ok_or("`key` must be a whole number, as in a decision")?);
                Ok(key..key.next())
            }
            (None, Some(from), Some(to)) => match (unix_us("from", from)?, unix_us("to", to)?) {
                // A record is read at the start of its slot.
                (from, to) if from < to => {
                    Ok(Key(from.div_ceil(period_us))..Key(to.div_ceil(period_us)))
                }
                _ => Err("`to` must be later than `from`".to_owned()),
            },
            _ => Err(format!("it needs either `key`, or `from` and `to`. Send {EXAMPLE}")),
        }
    }
}

/// A string without its quotes, or anything else as it was written.
fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn unix_us(field: &str, value: &Value) -> Result<u64, String> {
    let time = match value.as_f64() {
        Some(seconds) => Timestamp::from_microsecond((seconds * 1e6).round() as i64).ok(),
        None => text(value).parse().ok(),
    };
    time.map(|time| time.as_microsecond().max(0).cast_unsigned())
        .ok_or_else(|| format!("`{field}` must be a time with its offset, such as \"2026-03-02T08:00:00Z\", or Unix seconds"))
}

/// What became of a label. It repeats the label's fields.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Receipt {
    #[serde(skip)]
    pub(super) task: String,
    #[serde(flatten)]
    label: Label,
    outcome: Outcome,
    pub records: Outcomes,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Receipt {
    pub(super) fn new(task: &str, label: Label, applied: Result<Outcomes, String>) -> Self {
        let records = *applied.as_ref().unwrap_or(&Outcome::Invalid.into());
        Self {
            task: task.to_owned(),
            label,
            outcome: records.summary(),
            records,
            error: applied.err(),
        }
    }
}
