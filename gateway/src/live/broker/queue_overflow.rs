//! Counts the messages that a session's queue drops. The crate reports them only in a log event.

use tokio::sync::mpsc;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::subscriber::{DefaultGuard, Interest};
use tracing::{Dispatch, Event, Metadata, Subscriber, span};

use super::counters::{BrokerCounters, Dropped};

const TARGET: &str = "mqtt5::broker::storage::client_queue";
const FIELD: &str = "dropped";

/// Counts until the guard is dropped. Every other event goes to the usual log.
pub(super) fn count_on_this_thread(counters: BrokerCounters) -> DefaultGuard {
    // A task does the logging, since an event cannot be logged while another is being handled.
    let (overflows, mut received) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Some(messages) = received.recv().await {
            let event = format_args!("dropped the oldest of a queue: its client is away or slow");
            counters.record(Dropped::Backlog, messages, event);
        }
    });
    tracing::subscriber::set_default(OverflowSubscriber {
        log: tracing::dispatcher::get_default(Dispatch::clone),
        level: LevelFilter::current().max(LevelFilter::WARN),
        overflows,
    })
}

struct OverflowSubscriber {
    log: Dispatch,
    level: LevelFilter,
    overflows: mpsc::UnboundedSender<usize>,
}

fn is_overflow(metadata: &Metadata<'_>) -> bool {
    metadata.target() == TARGET && metadata.fields().field(FIELD).is_some()
}

impl Visit for &OverflowSubscriber {
    fn record_u64(&mut self, field: &Field, messages: u64) {
        if field.name() == FIELD {
            let _ = self.overflows.send(messages as usize);
        }
    }

    fn record_debug(&mut self, _: &Field, _: &dyn std::fmt::Debug) {}
}

impl Subscriber for OverflowSubscriber {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        match is_overflow(metadata) {
            true => Interest::always(),
            false => self.log.register_callsite(metadata),
        }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level)
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        is_overflow(metadata) || self.log.enabled(metadata)
    }

    fn event(&self, event: &Event<'_>) {
        match is_overflow(event.metadata()) {
            true => event.record(&mut &*self),
            false => self.log.event(event),
        }
    }

    // The broker has no spans that are worth showing.
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
