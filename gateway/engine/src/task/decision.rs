//! What the gateway has to tell people and other programs.

use fogline_core::Key;
use fogline_core::learn::Vote;
use fogline_host::published::published_confidence;
use fogline_host::time::timestamp;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::notice::Notice;
use super::plan::TaskPlan;
use super::receipt::Receipt;
use crate::kinds::chain::ItemDetails;
use crate::kinds::fusion::Effort;

/// Tasks are numbered as in the deployment.
#[derive(Debug)]
pub enum Output {
    Decision { task: usize, decision: Decision },
    Receipt(Box<Receipt>),
    Notice { task: Option<usize>, notice: Notice },
}

/// How far a decision can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DecisionStatus {
    Ok,
    /// Too few labels have been learned.
    WarmingUp,
    /// Some site is missing.
    Degraded,
}

impl DecisionStatus {
    pub fn of(is_warm: bool, has_every_site: bool) -> Self {
        match (is_warm, has_every_site) {
            (false, _) => Self::WarmingUp,
            (true, false) => Self::Degraded,
            (true, true) => Self::Ok,
        }
    }
}

/// A site that decides for itself, and publishes that itself; a chain's source; or a fleet's room.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decider {
    pub name: String,
    /// Only of a site.
    pub in_incident: Option<bool>,
}

impl Decider {
    /// One that the gateway decides for.
    pub fn named(name: String) -> Self {
        Self { name, in_incident: None }
    }
}

#[derive(Clone, Debug)]
pub struct Decision {
    pub key: Key,
    /// Where the key is an id: the slot of the record's first report.
    pub slot: Option<Key>,
    /// `None` if it is the gateway's.
    pub by: Option<Decider>,
    /// `None` if there was nothing to go on.
    pub vote: Option<Vote>,
    pub status: DecisionStatus,
    /// The sites that it was made without.
    pub missing: Vec<String>,
    /// Only under a method with trouble sites.
    pub effort: Option<Effort>,
    /// Of a chain's item.
    pub passage: Option<Box<ItemDetails>>,
}

impl Decision {
    pub fn of_site(
        name: &str,
        key: Key,
        vote: Vote,
        status: fogline_core::Status,
        in_incident: bool,
    ) -> Self {
        let status = match status {
            fogline_core::Status::Ok => DecisionStatus::Ok,
            fogline_core::Status::WarmingUp => DecisionStatus::WarmingUp,
            _ => DecisionStatus::Degraded,
        };
        Self {
            key,
            slot: None,
            by: Some(Decider { name: name.to_owned(), in_incident: Some(in_incident) }),
            vote: Some(vote),
            status,
            missing: Vec::new(),
            effort: None,
            passage: None,
        }
    }

    /// To four decimals, and 0 without a class.
    pub fn confidence(&self) -> f64 {
        published_confidence(Vote::confidence_of(self.vote).probability())
    }

    /// The start of its slot, or its item's capture.
    pub fn unix_us(&self, plan: &TaskPlan) -> u64 {
        self.slot.unwrap_or(self.key).0.saturating_mul(plan.key_us())
    }

    /// Whether a site has published it already.
    pub fn is_of_site(&self) -> bool {
        self.by.as_ref().is_some_and(|by| by.in_incident.is_some())
    }

    /// The form in which it is published.
    pub fn public<'a>(&'a self, plan: &'a TaskPlan) -> impl Serialize + 'a {
        #[derive(Serialize)]
        struct Public<'a> {
            key: u64,
            time: Timestamp,
            #[serde(skip_serializing_if = "Option::is_none")]
            about_key: Option<u64>,
            #[serde(skip_serializing_if = "Option::is_none")]
            about_time: Option<Timestamp>,
            by: &'a str,
            class: Option<&'a str>,
            confidence: f64,
            status: DecisionStatus,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            missing: &'a [String],
            #[serde(flatten)]
            passage: Option<&'a ItemDetails>,
        }
        let about_key = (plan.horizon_slots() > 0).then(|| self.key.0 + plan.horizon_slots());
        Public {
            key: self.key.0,
            about_key,
            about_time: about_key.map(|key| timestamp(plan.schedule.start_us(Key(key)))),
            time: timestamp(self.unix_us(plan)),
            by: self.by.as_ref().map_or(&plan.name, |by| &by.name),
            class: self.vote.map(|vote| plan.classes().name(vote.class)),
            confidence: self.confidence(),
            status: self.status,
            missing: &self.missing,
            passage: self.passage.as_deref(),
        }
    }
}
