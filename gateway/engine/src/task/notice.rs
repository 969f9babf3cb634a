//! What an operator would want to find in the log.

use std::fmt;

use fogline_host::wording::quoted;

use crate::devices::Rejection;
use crate::events::AlarmEvent;
use crate::kinds::chain::ChainNotice;
use crate::kinds::fusion::TroubleEvent;

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    Joined {
        device: String,
    },
    /// Its last will has come.
    Left {
        device: String,
    },
    /// It has missed three heartbeats.
    Silent {
        device: String,
    },
    Declined {
        device: String,
        cause: String,
    },
    /// Hellos alternate between two starts of one device.
    Twins {
        device: String,
    },
    /// A device that the deployment does not have has said hello.
    Stranger {
        device: String,
    },
    Rejected {
        sender: String,
        rejection: Rejection,
    },
    InvalidLabel {
        cause: String,
    },
    Teaching(String),
    ClockJump {
        by_us: i64,
    },
    /// Pending labels whose records never came.
    LabelsExpired {
        count: u64,
    },
    /// The task's definition has changed, at this cost.
    Redefined {
        resets: Vec<String>,
    },
    StoreFailed {
        cause: String,
    },
    StoreRecovered,
    BacklogDropped {
        decisions: usize,
    },
    Incident {
        site: String,
        is_open: bool,
    },
    Trouble(TroubleEvent),
    Chain(ChainNotice),
    Alarm(AlarmEvent),
    MemoryCap {
        model: String,
    },
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Joined { device } => write!(f, "device {} has joined", quoted(device)),
            Self::Left { device } => {
                write!(f, "device {} has left, and decisions go on without it", quoted(device))
            }
            Self::Silent { device } => write!(
                f,
                "device {} has missed three heartbeats, and decisions go on without it",
                quoted(device)
            ),
            Self::Declined { device, cause } => {
                write!(f, "device {} cannot take its role: {cause}", quoted(device))
            }
            Self::Twins { device } => write!(
                f,
                "two processes take turns at being device {}. Was its identity copied? Give each its own --device",
                quoted(device)
            ),
            Self::Stranger { device } => write!(
                f,
                "device {} said hello, but the deployment has nothing on it",
                quoted(device)
            ),
            Self::Rejected { sender, rejection } => {
                write!(f, "ignored a message from {}: it is {rejection}", quoted(sender))
            }
            Self::InvalidLabel { cause } => write!(f, "ignored a label: {cause}"),
            Self::Teaching(news) => f.write_str(news),
            Self::ClockJump { by_us } => write!(
                f,
                "the clock has jumped by {:+.3} s, and the devices are being told",
                *by_us as f64 / 1e6
            ),
            Self::LabelsExpired { count } => {
                write!(f, "{count} pending labels have expired, because their records never came")
            }
            Self::Redefined { resets } if resets.is_empty() => {
                write!(f, "its definition has changed, and all that it learned is kept")
            }
            Self::Redefined { resets } => {
                write!(f, "its definition has changed: {}", resets.join("; "))
            }
            Self::StoreFailed { cause } => write!(
                f,
                "{cause}. Decisions go on, but no label is acknowledged until the store can be written"
            ),
            Self::Incident { site, is_open } => write!(
                f,
                "an incident has {} at site {}",
                if *is_open { "opened" } else { "cleared" },
                quoted(site)
            ),
            Self::StoreRecovered => {
                write!(f, "the store is being written again, and has caught up")
            }
            Self::BacklogDropped { decisions } => write!(
                f,
                "the store has been failing for too long: {decisions} decisions and their records will be missing from it"
            ),
            Self::Trouble(TroubleEvent { name, removal: None, .. }) => {
                write!(f, "created trouble site {name}")
            }
            Self::Trouble(TroubleEvent { name, removal: Some(removal), .. }) => {
                write!(f, "removed trouble site {name}: {removal}")
            }
            Self::Chain(news) => news.fmt(f),
            Self::Alarm(event) => event.fmt(f),
            Self::MemoryCap { model } => write!(
                f,
                "{model} has reached its share of `memory_mb`. It goes on learning, but stops growing"
            ),
        }
    }
}
