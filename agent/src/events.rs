//! Events as both programs publish them: a peers site its own, and the gateway all others.

use std::collections::VecDeque;

use fogline_core::Key;
use jiff::Timestamp;
use serde::Serialize;
use tracing::warn;

use crate::link::Connection;
use crate::publications::{Publication, timestamp};

/// While the broker is away this many events wait for it, and then the oldest is dropped.
const MAX_WAITING_EVENTS: usize = 1_024;

/// The opening or the clearing of an alarm, as JSON.
#[derive(Serialize)]
pub struct PublicEvent<'a> {
    /// The same when it opens and when it clears.
    id: String,
    state: &'static str,
    key: u64,
    time: Timestamp,
    by: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    class: Option<&'a str>,
}

impl<'a> PublicEvent<'a> {
    /// What the record `key` did to the alarm that the record `opened` began.
    pub fn new(
        by: &'a str,
        class: Option<&'a str>,
        opened: Key,
        is_open: bool,
        key: Key,
        unix_us: u64,
    ) -> Self {
        let (id, state) = (format!("{by}-{}", opened.0), if is_open { "open" } else { "clear" });
        Self { id, state, key: key.0, time: timestamp(unix_us), by, class }
    }
}

/// Events that the broker has yet to be given.
#[derive(Debug, Default)]
pub struct WaitingEvents(VecDeque<Publication>);

impl WaitingEvents {
    /// Adds one.
    pub fn push(&mut self, event: Publication) {
        if self.0.len() == MAX_WAITING_EVENTS
            && let Some((topic, _)) = self.0.pop_front()
        {
            warn!("dropped an event for {topic:?}, since the broker has been away for too long");
        }
        self.0.push_back(event);
    }

    /// Gives them all to a connection that is up, oldest first.
    pub fn publish(&mut self, connection: &mut Connection) {
        self.0.drain(..).for_each(|(topic, event)| _ = connection.publish(topic, event));
    }
}
