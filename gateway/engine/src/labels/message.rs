//! Labels as people publish them.

use std::ops::Range;

use fogline_core::Key;
use fogline_host::wording::quoted;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::mark::{Action, Claim};
use crate::kinds::chain::LabelTarget;
use crate::task::{Kind, TaskPlan};

pub const MAX_LABEL_BYTES: usize = 4 << 10;
const EXAMPLE: &str = r#"{"key":29969831,"class":"1"} or {"from":"2026-03-02T08:00:00Z","to":"2026-03-02T09:00:00Z","class":"1"}"#;

/// A label's fields as they came. Others are ignored, so that a decision can be sent back corrected.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Label {
    /// The sender's own, to find the receipt by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub road: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub direction: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Value>,
}

/// A label in its task's terms.
#[derive(Clone, Debug)]
pub struct ResolvedLabel {
    /// The sites that it is for, where those decide for themselves, or a chain's question; and their names.
    pub sites: Vec<u16>,
    pub names: Vec<String>,
    pub keys: Range<Key>,
    pub claim: Claim,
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

    pub fn resolve(&self, plan: &TaskPlan) -> Result<ResolvedLabel, String> {
        let (sites, names) = self.sites(plan)?;
        let (action, classes) = (self.action()?, plan.classes());
        let find = |name: String| {
            classes
                .find(&name)
                .ok_or_else(|| format!("{} {}", quoted(&name), classes.complaint(&name)))
        };
        let class = self.class.as_ref().map(text).map(find).transpose()?;
        if class.is_none() && action != Action::Withdraw {
            return Err(format!("it has no `class`. Send {EXAMPLE}"));
        }
        if plan.has_ids() && self.key.is_none() {
            return Err("this task's records have ids, so it needs one as `key`".to_owned());
        }
        let claim = Claim { action, class, looks_ahead: self.key.is_none() };
        Ok(ResolvedLabel { sites, names, keys: self.keys(plan.key_us())?, claim })
    }

    fn action(&self) -> Result<Action, String> {
        match self.action.as_ref().map(|action| text(action).to_lowercase()).as_deref() {
            None | Some("label") => Ok(Action::Label),
            Some("correct") => Ok(Action::Correct),
            Some("withdraw") => Ok(Action::Withdraw),
            Some(other) => Err(format!(
                r#"`action` is {}. Make it "correct" or "withdraw", or leave it out"#,
                quoted(other)
            )),
        }
    }

    pub fn is_withdrawal(&self) -> bool {
        self.action() == Ok(Action::Withdraw)
    }

    /// Whom it is for, by number and by name.
    pub fn sites(&self, plan: &TaskPlan) -> Result<(Vec<u16>, Vec<String>), String> {
        let [by, road, position, direction] =
            [&self.by, &self.road, &self.position, &self.direction]
                .map(|field| field.as_ref().map(text));
        if let Kind::Chain(settings) = &plan.kind {
            let stage = self.stage.as_ref().map(text);
            let question = LabelTarget::asked(by.as_deref(), stage.as_deref(), settings)?;
            return Ok((vec![question.number()], vec![question.name(settings)]));
        }
        if let Some(fleet) = plan.fleet() {
            let example = quoted(&fleet.rooms[0]);
            let by =
                by.ok_or_else(|| format!("it needs `by`, to name its room, such as {example}"))?;
            let room = fleet.room(&by).map_err(|cause| format!("{} {cause}", quoted(&by)))?;
            return Ok((vec![room as u16], vec![by]));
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
                    way(&direction.unwrap_or_default().to_lowercase()),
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

/// Mileposts rise to the east and to the north, on most roads that are signed by the compass.
fn way(direction: &str) -> &str {
    match direction.trim_end_matches("bound") {
        "east" | "e" | "eb" | "north" | "n" | "nb" => "rising",
        "west" | "w" | "wb" | "south" | "s" | "sb" => "falling",
        _ => direction,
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

impl TaskPlan {
    /// All that a label's `by` can name, each with its engine's number for it, in rising order.
    /// There is none if the task decides as a whole.
    pub fn addressees(&self) -> Vec<(u16, &str)> {
        match &self.kind {
            Kind::Fusion(settings) => {
                (0..).zip(settings.rooms().iter().map(String::as_str)).collect()
            }
            Kind::Peers(settings) => (0..)
                .zip(&settings.sites)
                .filter(|(_, site)| site.decides())
                .map(|(place, site)| (place, site.name.as_str()))
                .collect(),
            Kind::Chain(settings) => (settings.sources.iter().enumerate())
                .map(|(source, it)| (LabelTarget { source, subject: 0 }.number(), it.name.as_str()))
                .collect(),
        }
    }
}
