//! Writes the gateway's notices to the log, where none that repeats can fill it.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};

use fogline_agent::internal::Throttle;
use tracing::{debug, error, info, warn};

use crate::chain::News;
use crate::engine::{Notice, Rejection};

#[derive(Default)]
pub(crate) struct Log {
    throttles: HashMap<Topic, Throttle>,
}

/// Notices that share a throttle.
#[derive(PartialEq, Eq, Hash)]
enum Topic {
    Notice(Discriminant<Notice>),
    Rejection(Discriminant<Rejection>),
    /// With the task and the subject, so that one that keeps failing hides no other's first fault.
    Chain(Discriminant<News>, Option<String>, String),
}

impl Log {
    pub fn write(&mut self, task: Option<&str>, notice: &Notice) {
        let topic = match notice {
            Notice::Joined { .. }
            | Notice::Teaching(_)
            | Notice::Trouble(_)
            | Notice::Alarm(_)
            | Notice::Incident { .. }
            | Notice::Chain(News::Ready(_))
            | Notice::StoreRecovered => {
                return info!(task, "{notice}");
            }
            Notice::Left { .. }
            | Notice::Silent { .. }
            | Notice::Declined { .. }
            | Notice::ClockJump { .. }
            | Notice::MemoryCap { .. }
            | Notice::Redefined { .. } => {
                return warn!(task, "{notice}");
            }
            Notice::Chain(News::Unfit { .. }) => return error!(task, "{notice}"),
            Notice::Rejected { rejection, .. } if rejection.is_routine() => {
                return debug!("{notice}");
            }
            Notice::Rejected { rejection, .. } => Topic::Rejection(discriminant(rejection)),
            Notice::Chain(news) => {
                Topic::Chain(discriminant(news), task.map(str::to_owned), news.subject())
            }
            _ => Topic::Notice(discriminant(notice)),
        };
        let Some(so_far) = self.throttles.entry(topic).or_default().admit() else {
            return;
        };
        match notice {
            Notice::StoreFailed { .. } | Notice::BacklogDropped { .. } => {
                error!(so_far, "{notice}")
            }
            _ => warn!(task, so_far, "{notice}"),
        }
    }
}
