//! What an operator would want to hear of a chain.

use std::fmt;

use fogline_host::wording::quoted;

use super::items::ItemOutcome;
use crate::task::{KindNotice, Severity};

/// A stage, and the device that runs it unless that is the gateway.
#[derive(Clone, Debug, PartialEq)]
pub struct StageLocation {
    pub stage: String,
    pub device: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ChainNotice {
    Ready(StageLocation),
    Unfit {
        at: StageLocation,
        cause: String,
    },
    WorkerFailed {
        at: StageLocation,
        cause: String,
    },
    Overdue(StageLocation),
    ItemFailed {
        source: String,
        cause: String,
    },
    Shed {
        source: String,
        outcome: ItemOutcome,
    },
    /// No cycle of turns keeps every deadline.
    Infeasible(String),
}

impl fmt::Display for StageLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.device.as_deref().map_or_else(|| "the gateway".to_owned(), quoted);
        write!(f, "stage {} on {place}", quoted(&self.stage))
    }
}

impl fmt::Display for ChainNotice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ready(at) => write!(f, "{at} is ready"),
            Self::Unfit { at, cause } => write!(f, "{at} cannot run: {cause}"),
            Self::WorkerFailed { at, cause } => write!(f, "{at} failed: {cause}"),
            Self::Overdue(at) => {
                write!(
                    f,
                    "{at} has not answered in time, so its item is offered to the other workers too"
                )
            }
            Self::ItemFailed { source, cause } => {
                write!(f, "an item of source {} has no decision: {cause}", quoted(source))
            }
            Self::Shed { source, outcome } => {
                let what = match outcome {
                    ItemOutcome::Late => "was served after its deadline",
                    ItemOutcome::Overflowed => "was pushed out of its full queue",
                    ItemOutcome::Lost => "came incomplete",
                    _ => "expired before it could be served",
                };
                write!(f, "an item of source {} {what}", quoted(source))
            }
            Self::Infeasible(why) => write!(f, "{why}. Meanwhile each source has one item a turn"),
        }
    }
}

impl KindNotice for ChainNotice {
    /// A source or worker that keeps failing must hide no other's first fault.
    fn severity(&self) -> Severity {
        Severity::Warning(match self {
            Self::Ready(_) => return Severity::Info,
            Self::Unfit { .. } => return Severity::Error,
            Self::Overdue(at) => format!("overdue {at}"),
            Self::WorkerFailed { at, .. } => format!("failed {at}"),
            Self::ItemFailed { source, .. } => format!("failed source {source}"),
            Self::Shed { source, .. } => format!("shed source {source}"),
            Self::Infeasible(_) => "infeasible".to_owned(),
        })
    }
}
