//! Writes the gateway's notices to the log, where none that repeats can fill it.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};

use fogline_agent::internal::Throttle;
use tracing::{debug, error, info, warn};

use crate::engine::{Notice, Rejection};

#[derive(Default)]
pub(super) struct Log {
    throttles: HashMap<(Discriminant<Notice>, Option<Discriminant<Rejection>>), Throttle>,
}

impl Log {
    pub fn write(&mut self, task: Option<&str>, notice: &Notice) {
        let rejection = match notice {
            Notice::Joined { .. }
            | Notice::Trouble(_)
            | Notice::Incident { .. }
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
            Notice::Rejected { rejection, .. } if rejection.is_routine() => {
                return debug!("{notice}");
            }
            Notice::Rejected { rejection, .. } => Some(discriminant(rejection)),
            _ => None,
        };
        let Some(so_far) =
            self.throttles.entry((discriminant(notice), rejection)).or_default().admit()
        else {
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
